"""pytest-jupyter's in-process server, with its loop on a thread, so that a test can use the plain clients."""

import asyncio
import threading

import pytest
from tornado.httpserver import HTTPServer

from .api import Api
from .waiting import DEADLINE


class InProcessServer:
    def __init__(self, app, loop, listener, cwd):
        self.app, self._loop = app, loop
        self.api = Api(listener.getsockname()[1], cwd, app.base_url, app.identity_provider.token)
        self._thread = threading.Thread(target=loop.run_forever, daemon=True)
        self._thread.start()
        self._http = self.call(HTTPServer, app.web_app)
        self.call(self._http.add_socket, listener)

    @property
    def host(self):
        (extension,) = self.app.extension_manager.extension_apps["jupyter_sessions"]
        return extension.host

    def call(self, function, *args):
        """Call it on the server's loop, and await it if need be."""

        async def call():
            result = function(*args)
            return await result if asyncio.iscoroutine(result) else result

        return asyncio.run_coroutine_threadsafe(call(), self._loop).result(DEADLINE)

    def close(self):
        self.call(self._http.stop)
        self.call(self.app.cleanup_extensions)
        self.call(self._http.close_all_connections)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()


@pytest.fixture
def jupyter(inside, jp_configurable_serverapp, jp_asyncio_loop, http_server_port, monkeypatch):
    """Starts the server with the configuration given: `jupyter(ServerApp={"terminals_enabled": False})`."""
    monkeypatch.setenv("JUPYTER_SESSIONS_SOCKET", "")  # The server sets it, and this puts it back.
    servers = []

    def start(**config):
        extensions = dict.fromkeys(["jupyter_server_terminals", "jupyter_sessions"], True)
        config["ServerApp"] = {"jpserver_extensions": extensions, **config.get("ServerApp", {})}
        app = jp_configurable_serverapp(config=config, base_url="/user/me/", root_dir=inside.project)
        servers.append(InProcessServer(app, jp_asyncio_loop, http_server_port[0], inside.project))
        return servers[-1]

    yield start
    for server in servers:
        server.close()
