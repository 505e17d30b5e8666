"""A real container under runc, which Docker, Podman and Kubernetes run theirs with. It has no network."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import jupyter_sessions
from tests.remote.daemons import need_daemon
from tests.support.waiting import eventually


def need_root():
    if sys.platform != "linux" or os.geteuid():
        pytest.skip("Containers need root on Linux")


class Container:
    """It borrows this machine's programs and Python, and has its own /work, /tmp and home."""

    def __init__(self, sandbox):
        need_root()
        self._bundle, self._name = sandbox.root / "container", sandbox.root.name
        self._runc = [need_daemon("runc"), "--root", str(self._bundle / "state")]
        self.via = [*self._runc, "exec", self._name]
        root = self._bundle / "rootfs"
        for name in ("work", "tmp", "root", "etc"):
            (root / name).mkdir(parents=True)
        (root / "etc/hosts").write_text("127.0.0.1 localhost\n")
        (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/bash\n")
        (root / "work/index.html").write_text("inside")
        subprocess.run([*self._runc, "spec"], cwd=self._bundle, check=True)
        config = json.loads((self._bundle / "config.json").read_text())
        config["root"]["readonly"] = False
        config["process"].update(terminal=False, args=["sh", "-c", "while :; do sleep 600 & wait; done"])
        lent = {"/usr", "/bin", "/lib", "/lib64", sys.prefix, sys.base_prefix}
        lent.add(str(Path(jupyter_sessions.__file__).parents[1]))
        config["mounts"] += [
            {"source": path, "destination": path, "options": ["bind", "ro"]}
            for path in sorted(filter(os.path.exists, lent))
        ]
        (self._bundle / "config.json").write_text(json.dumps(config))
        sandbox.cleanup.callback(self.remove)
        self.start()

    def start(self):
        self.remove()
        with open(self._bundle / "log", "w+") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            done = subprocess.run([*self._runc, "run", "--detach", self._name], cwd=self._bundle, **streams)
        assert done.returncode == 0, (self._bundle / "log").read_text()

    def stop(self):
        subprocess.run([*self._runc, "kill", self._name, "KILL"], check=True)
        state = [*self._runc, "state", self._name]
        eventually(lambda: json.loads(subprocess.check_output(state))["status"] == "stopped", "it to stop")

    def remove(self):
        subprocess.run([*self._runc, "delete", "--force", self._name], capture_output=True)
