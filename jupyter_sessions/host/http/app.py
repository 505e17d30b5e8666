"""The Jupyter server as a host."""

from __future__ import annotations

import os
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jupyter_server.extension.application import ExtensionApp

from ...output.urls import through_proxy
from ...wire.variables import SOCKET_VARIABLE
from ..settings import Settings

if TYPE_CHECKING:
    from jupyter_server.serverapp import ServerApp

    from .host import Host
    from .panels import Panels
    from .private import PrivateSocket

EVENT_SCHEMA = "https://events.jupyter.org/jupyter_sessions/lifecycle/v1"


class SessionsApp(ExtensionApp, Settings):
    """Commands that belong to the project, not to the kernel or the tab."""

    name = "jupyter_sessions"

    host: Host | None = None
    _socket: PrivateSocket | None = None
    _panels: Panels | None = None

    def initialize_handlers(self) -> None:
        if sys.platform == "win32":
            self.log.warning("jupyter-sessions needs Linux or macOS, and is off. On Windows, use WSL.")
            return
        # These import modules that Windows does not have.
        from .claim import claim, claim_unused
        from .handlers import rules
        from .host import Host
        from .private import PrivateSocket
        from .public import PublicHandler, PublicSocket

        server = self.serverapp
        assert server is not None
        enabled = server.terminals_enabled
        store = claim(server.root_dir, server.port, self.log) if enabled else claim_unused(self.log)
        try:
            host = Host(store, self, Path(server.root_dir), self.log, enabled=enabled)
            self._join_server(server, host)
            self._socket = PrivateSocket(host)
        except Exception:  # The server goes on without us, and must leave the store to the standalone host.
            if self._panels is not None:
                self._panels.withdraw()
            store.release()
            raise
        self.host = host
        os.environ[SOCKET_VARIABLE] = str(store.paths.socket)
        self.handlers.extend(rules(PublicHandler, PublicSocket, host))
        server.io_loop.add_callback(self._start)
        self.log.info("Sessions are kept in %s", store.paths.data)

    def _join_server(self, server: ServerApp, host: Host) -> None:
        from ..schedule.watching.activity import note_save
        from .panels import Panels
        from .public import ACTIVITY

        settings = server.web_app.settings
        host.housekeeping.on_work = lambda: settings.update({ACTIVITY: datetime.now(UTC)})
        server.contents_manager.register_post_save_hook(note_save)
        events = settings["event_logger"]
        events.register_event_schema(Path(__file__).with_name("event.yaml"))
        host.runtime.history.emit = lambda event: events.emit(schema_id=EVENT_SCHEMA, data=event)
        if "terminal_manager" in settings:  # Extensions load in the order of their names, so it is there.
            self._panels = Panels(host, settings["terminal_manager"], settings["jupyter_server_terminals"])
        proxy = server.extension_manager.extensions.get("jupyter_server_proxy")
        wanted = "JUPYTERHUB_SERVICE_PREFIX" in os.environ if self.proxy_links is None else self.proxy_links
        if wanted and proxy is not None and proxy.enabled:
            host.link = lambda url: through_proxy(url, server.base_url)

    async def _start(self) -> None:
        if self._socket is not None and self.host is not None:
            self._socket.start()
            await self.host.start()

    def current_activity(self) -> Any:
        return self.host is not None and self.host.housekeeping.has_work()

    async def stop_extension(self) -> None:
        socket, self._socket = self._socket, None
        if self._panels is not None:
            self._panels.withdraw()
        if socket is not None:
            await socket.shut_down()
