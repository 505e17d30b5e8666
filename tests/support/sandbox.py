"""A home, a project folder and a set of stores that no other test and no real session shares."""

import contextlib
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import psutil

from jupyter_sessions.store.variables import MEMORY, prefix_of

from .waiting import eventually

# What would lead a test's processes to the user's own sessions, configuration or shell set-up.
LEAKS = ("JUPYTER", "JPY_", "XDG_", "IPYTHON", "ZDOTDIR", "MAKE", "MFLAGS", "PYTEST_", "CUDA_", "SLURMD_")


class Sandbox:
    def __init__(self):
        self.root = Path(tempfile.mkdtemp(prefix="js-", dir="/tmp")).resolve()  # Short, for sockets.
        self.home, self.project = self.root / "home", self.root / "project"
        self.sessions, self.config = self.root / "sessions", self.root / "config"
        for folder in (self.home, self.project, self.config):
            folder.mkdir()
        (self.home / ".zshrc").touch()  # Or zsh opens its set-up menu.
        # With this folder there, fish does not start a background job to fill it.
        (self.home / ".local/share/fish/generated_completions").mkdir(parents=True)
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(LEAKS)}
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)  # Every host and kernel would compile us again.
        self.env.update(
            HOME=str(self.home),
            SHELL=shutil.which("bash"),
            LANG="C.UTF-8",
            PATH=os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]),
            JUPYTER_SESSIONS_DIR=str(self.sessions),
            JUPYTER_CONFIG_DIR=str(self.config),
            JUPYTER_DATA_DIR=str(self.root / "data"),
            JUPYTER_RUNTIME_DIR=str(self.root / "runtime"),
            CUDA_VISIBLE_DEVICES="0,1,2,3,4,5,6,7",  # So that this machine's own GPUs do not matter.
        )
        self.cleanup = contextlib.ExitStack()

    def enter(self, monkeypatch):
        """Give this process the sandbox's environment and folder."""
        for name in os.environ.keys() - self.env.keys():
            if not name.startswith("PYTEST_"):
                monkeypatch.delenv(name)
        for name, value in self.env.items():
            monkeypatch.setenv(name, value)
        monkeypatch.chdir(self.project)

    def write(self, path, text):
        """Write a file in the project."""
        file = self.project / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    def configure(self, **sections):
        """For the hosts that start after this: `configure(SessionsApp={"max_sessions": 2})`."""
        (self.config / "jupyter_server_config.json").write_text(json.dumps(sections))

    def forget_variables(self):
        """As a reboot does."""
        for folder in {self.sessions / "run/0", *self.sessions.glob("run*/*")}:
            for path in MEMORY.glob(f"{prefix_of(folder)}*"):
                path.unlink(missing_ok=True)

    def processes(self):
        """Every process that was started from here. Each carries a path into this sandbox."""
        found = []
        for pid in filter(self._may_be_ours, psutil.pids()):
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(pid)
                env = process.environ()
                places = (env.get(name, "") for name in ("JUPYTER_SESSIONS_DIR", "JUPYTER_SESSIONS_SOCKET"))
                if process.pid != os.getpid() and any(place.startswith(f"{self.root}/") for place in places):
                    found.append(process)
        return found

    def _may_be_ours(self, pid):
        """A tenth of the cost of psutil's look at a stranger."""
        try:
            with open(f"/proc/{pid}/environ", "rb", buffering=0) as file:
                return bytes(self.root) in file.read()
        except OSError:
            return not psutil.LINUX

    def command_lines(self):
        """Of those processes, less any that end meanwhile."""
        found = []
        for process in self.processes():
            with contextlib.suppress(psutil.Error):
                found.append(process.cmdline())
        return found

    def _call_off_takeovers(self):
        """Or each host that is killed with work in a queue would be followed by another."""
        for path in self.sessions.glob("run*/*/takeover.json"):
            path.unlink(missing_ok=True)

    def close(self):
        def kill_what_is_left():
            self._call_off_takeovers()
            left = self.processes()
            for process in left:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            return not left

        try:
            self._call_off_takeovers()
            self.cleanup.close()
        finally:
            eventually(kill_what_is_left, "the sandbox's processes to end")
            self.forget_variables()
            shutil.rmtree(self.root, ignore_errors=True)
