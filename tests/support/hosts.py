"""Real hosts, each a process of its own in a sandbox."""

import itertools
import json
import os
import random
import secrets
import subprocess
import sys

from jupyter_sessions.host.runs.ports import AUTO_PORTS, first_free

from .api import Api
from .forking import ForkedHost
from .waiting import DEADLINE, eventually

UNUSED_EXTENSIONS = ["jupyterlab", "notebook", "notebook_shim", "jupyter_lsp", "jupyter_server_proxy"]


def _own_ports():
    """This worker's share, clear of those that the system or the product may give out before one is bound."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    share = range(10100, AUTO_PORTS.start)[worker :: int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))]
    return itertools.cycle(random.sample(share, len(share)))


_PORTS = _own_ports()


def free_port():
    port = first_free(itertools.islice(_PORTS, 100))
    assert port, "No port is free"
    return port


class HostProcess:
    def __init__(self, sandbox, argv, api, env=None):
        self.sandbox, self.argv, self.api = sandbox, argv, api
        self.env = {**sandbox.env, **(env or {})}
        self.process = None
        self._log = sandbox.root / f"host-{secrets.token_hex(4)}.log"
        sandbox.cleanup.callback(self.kill)

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    def start(self):
        """It can be started again after `stop` or `kill`, at the same address."""
        self.process = self._spawn()
        eventually(self._answers, "the host to answer")
        return self

    def _spawn(self):
        with self._log.open("ab") as log:
            return subprocess.Popen(
                self.argv,
                env=self.env,
                cwd=self.sandbox.project,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _answers(self):
        assert self.process.poll() is None, self.log
        try:
            return self.api.request("GET", "sessions")
        except OSError:
            return None

    def stop(self):
        self.process.terminate()
        try:
            self.process.wait(DEADLINE)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"The host did not end. Its log:\n{self.log[-5000:]}") from None

    def kill(self):
        if self.process is not None:
            self.process.kill()
            self.process.wait()


class Server(HostProcess):
    """A Jupyter server. `app` may be "jupyterlab" or "notebook"; the default loads the fewest extensions."""

    def __init__(self, sandbox, *args, app="jupyter_server", base_url="/", env=None):
        self.port, self.token = free_port(), secrets.token_hex(8)
        self.url = f"http://127.0.0.1:{self.port}{base_url}"
        options = {
            "ServerApp.ip": "127.0.0.1",
            "ServerApp.port": self.port,
            "ServerApp.port_retries": 0,
            "ServerApp.base_url": base_url,
            "ServerApp.root_dir": sandbox.project,
            "ServerApp.allow_root": True,
            "ServerApp.open_browser": False,
            "IdentityProvider.token": self.token,
        }
        given = {arg.partition("=")[0] for arg in args}
        argv = [f"--{name}={value}" for name, value in options.items() if f"--{name}" not in given]
        if app == "jupyter_server":
            unused = dict.fromkeys(UNUSED_EXTENSIONS, False)
            folder = sandbox.root / "lean" / "jupyter_server_config.d"
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "lean.json").write_text(json.dumps({"ServerApp": {"jpserver_extensions": unused}}))
            env = {"JUPYTER_CONFIG_PATH": str(folder.parent), **(env or {})}
        api = Api(self.port, sandbox.project, base_url, self.token)
        super().__init__(sandbox, [sys.executable, "-m", app, *argv, *args], api, env)


class Standalone(HostProcess):
    """The standalone host of the sandbox's default store. It starts several times faster than a server."""

    MODULE = "jupyter_sessions.host.http.standalone"

    def __init__(self, sandbox, env=None):
        data, local = sandbox.sessions / "stores" / "0", sandbox.sessions / "run" / "0"
        argv = [sys.executable, "-m", self.MODULE, str(data), str(local)]
        super().__init__(sandbox, argv, Api(local / "host.sock", sandbox.project), env)


class ReleasedStandalone(Standalone):
    """That of the release which `env` puts on Python's path."""

    MODULE = "jupyter_sessions.server.standalone"


class ForkedStandalone(Standalone):
    """Several times faster again. Its memory is shared, and `sandbox.processes` does not list it."""

    def _spawn(self):
        self._log.touch()
        return ForkedHost(self.argv[-2:], self.env, self.sandbox.project, self._log)
