"""What the tests of both kinds of target do."""

import subprocess
import sys
import urllib.request

from tests.support.steps import details
from tests.support.waiting import DEADLINE, eventually

SERVE = "python -u -m http.server --bind 127.0.0.1 $PORT"
SAVES_ON_CTRL_C = "trap 'sleep 0.3; echo saved; exit 0' INT; echo working; while :; do sleep 0.05; done"
IGNORES_SIGNALS = "trap '' INT TERM HUP; echo pid $$.; while :; do sleep 0.05; done"


def until_state(api, key, state, detail=""):
    def remote():
        found = details(api, key)["remote"]
        return found if found and found["state"] == state and detail in found["detail"] else None

    return eventually(remote, f"{key} to be {state} {detail}")


def until_ready(api, key):
    eventually(lambda: details(api, key)["readiness"] == "ready", f"{key} to be ready")
    return details(api, key)


def pid_of(api, key):
    return int(api.wait(key, regex=r"pid \d+\.")["match"][4:-1])


def fetch(url, data=None):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(url, data, DEADLINE) as reply:
        return reply.read()


def run_python(host, *args, cwd="."):
    """As a user of that host would, with its environment."""
    options = {"env": host.env, "cwd": host.sandbox.project / cwd, "stdin": subprocess.DEVNULL}
    result = subprocess.run([sys.executable, *args], capture_output=True, text=True, timeout=100, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
