"""What the tests of targets do."""

import contextlib
import subprocess
import sys
import urllib.request

import psutil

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


@contextlib.contextmanager
def outage(api, sshd):
    """A start ends it, since the host's own pause between tries grows with each test."""
    with sshd.down():
        yield
    start = {"cwd": api.cwd, "on": "gpu", "mode": "command", "command": "true", "rcFiles": False}
    api.wait(eventually(lambda: api.request("POST", "create", start).json.get("runId"), "a connection"))


def far_runs(far_api, name):
    return [each for each in far_api.get("sessions")["sessions"] if each["name"].startswith(f"{name}@")]


def far_run(far_api, name):
    return far_runs(far_api, name)[0]


def far_host(far):
    pid = int((far.sessions / "run" / "0" / "host.lock").read_text())
    return next(process for process in far.processes() if process.pid == pid)


def runs(process, script):
    with contextlib.suppress(psutil.Error):
        return process.cmdline()[:2] == ["/bin/sh", str(script)]
    return False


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
