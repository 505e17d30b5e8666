"""A real JupyterHub on loopback, with its proxy and its idle culler. Each user has a store of their own."""

import contextlib
import secrets
import sys
import time
from types import SimpleNamespace

import pytest

from tests.remote.daemons import spawn
from tests.support.api import Api
from tests.support.hosts import free_port
from tests.support.waiting import eventually, need

PASSWORD = secrets.token_hex(8)

_PER_USER = """
c.Spawner.environment["JUPYTER_SESSIONS_DIR"] = lambda spawner: f"{spawner.home_dir}/.sessions"
"""


class Hub:
    def __init__(self, sandbox):
        pytest.importorskip("jupyterhub")
        pytest.importorskip("jupyterhub_idle_culler")
        proxy = need("configurable-http-proxy")
        self.sandbox, self.port, self._log = sandbox, free_port(), sandbox.root / "hub.log"
        admin, self._cullers_token = secrets.token_hex(16), secrets.token_hex(16)
        culling = ["list:users", "read:users:activity", "read:servers", "delete:servers"]
        settings = {
            "JupyterHub.bind_url": f"http://127.0.0.1:{self.port}",
            "JupyterHub.hub_bind_url": f"http://127.0.0.1:{free_port()}",
            "JupyterHub.db_url": "sqlite:///:memory:",
            "JupyterHub.cookie_secret": secrets.token_bytes(32),
            "JupyterHub.authenticator_class": "dummy",
            "JupyterHub.spawner_class": "simple",
            "JupyterHub.tornado_settings": {"slow_spawn_timeout": 0},
            "JupyterHub.services": [
                {"name": "tests", "api_token": admin},
                {"name": "culler", "api_token": self._cullers_token},
            ],
            "JupyterHub.load_roles": [
                {
                    "name": "tests",
                    "services": ["tests"],
                    "scopes": ["admin:users", "admin:servers", "tokens"],
                },
                {"name": "culler", "services": ["culler"], "scopes": culling},
            ],
            "Authenticator.allowed_users": {"ada", "bob"},
            "DummyAuthenticator.password": PASSWORD,
            "ConfigurableHTTPProxy.command": [proxy],
            "ConfigurableHTTPProxy.api_url": f"http://127.0.0.1:{free_port()}",
            "ConfigurableHTTPProxy.pid_file": str(sandbox.root / "proxy.pid"),
            "SimpleLocalProcessSpawner.home_dir_template": f"{sandbox.project}/{{username}}",
            "Spawner.cmd": [sys.executable, "-m", "jupyterhub.singleuser"],
            "Spawner.args": ["--allow-root", "--LabApp.expose_app_in_browser=True"],
            "Spawner.http_timeout": 90,
            "Spawner.env_keep": [
                "PATH",
                "PYTHONPATH",
                "LANG",
                "JUPYTER_CONFIG_DIR",
                "JUPYTER_DATA_DIR",
                "JUPYTER_RUNTIME_DIR",
            ],
            "Spawner.environment": {"JUPYTERHUB_ACTIVITY_INTERVAL": "1"},
        }
        config = sandbox.root / "jupyterhub_config.py"
        config.write_text("".join(f"c.{name} = {value!r}\n" for name, value in settings.items()) + _PER_USER)
        self._process = spawn(sandbox, [sys.executable, "-m", "jupyterhub", "-f", config], self._log)
        self.admin = Api(self.port, "", "/hub/", admin)
        eventually(self._answers, "the Hub to answer", 60)

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    def _answers(self):
        assert self._process.poll() is None, self.log
        with contextlib.suppress(OSError):
            return self.admin.request("GET", "/api/users").status == 200

    def token_of(self, user):
        return self.admin.post(f"/api/users/{user}/tokens")["token"]

    def server_of(self, user):
        """What the Hub knows of it, or None if it is stopped."""
        time.sleep(0.1)  # It is polled, and each answer costs the Hub some 10 ms.
        return self.admin.get(f"/api/users/{user}")["servers"].get("")

    def start_server(self, user):
        assert self.admin.request("POST", f"/api/users/{user}/server").status < 300
        eventually(lambda: (self.server_of(user) or pytest.fail(self.log))["ready"], f"{user}'s server", 90)
        api = Api(self.port, self.sandbox.project / user, f"/user/{user}/", self.token_of(user))
        return SimpleNamespace(api=api, url=f"http://127.0.0.1:{self.port}/user/{user}/")

    def start_culler(self, seconds):
        options = [f"--url=http://127.0.0.1:{self.port}/hub/api", f"--timeout={seconds}", "--cull-every=1"]
        env = {**self.sandbox.env, "JUPYTERHUB_API_TOKEN": self._cullers_token}
        return spawn(self.sandbox, [sys.executable, "-m", "jupyterhub_idle_culler", *options], self._log, env)
