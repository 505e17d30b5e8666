"""The host for clients that have no Jupyter server: the same runtime and routes, on the socket alone.

Clients run `python -m jupyter_sessions.host.http.standalone DATA LOCAL`. If the store is taken, it just ends.
"""

from __future__ import annotations

import gc

if __name__ == "__main__":
    gc.disable()  # Imports leave little garbage, and looking for it would slow both the start and the exit.

import asyncio
import logging
import signal
import sys
from pathlib import Path

from jupyter_core.paths import jupyter_config_path
from traitlets.config import Application, Config

from ...store.paths import StorePaths
from ...store.store import Store
from ..settings import Settings
from .host import Host
from .private import PrivateSocket

CHECK_SECONDS = 1


class SessionsApp(Settings):
    """Named like the server extension so as to read its configuration, without importing jupyter_server."""


def read_config(log: logging.Logger) -> Config:
    """Load the configuration files that a Jupyter server would read."""
    reader = Application(log=log)
    for name in ("jupyter_config", "jupyter_sessions_config", "jupyter_server_config"):
        reader.load_config_file(name, path=jupyter_config_path())
    return reader.config


async def serve(store: Store, log: logging.Logger) -> None:
    config = read_config(log)
    enabled = config.ServerApp.get("terminals_enabled", True) is not False
    host = Host(store, SessionsApp(config=config), Path.home(), log, enabled=enabled)
    ending: asyncio.Queue[bool] = asyncio.Queue()  # True for a hand-over.
    host.hand_over = lambda: ending.put_nowait(True)
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, ending.put_nowait, False)
    socket = PrivateSocket(host)
    socket.start()
    await host.start()
    watching = asyncio.create_task(_until_unused(host, socket))
    watching.add_done_callback(lambda _: ending.put_nowait(True))
    handing_over = await ending.get()
    watching.cancel()
    await asyncio.wait([watching])
    await socket.shut_down(handing_over=handing_over)


async def _until_unused(host: Host, socket: PrivateSocket) -> None:
    runtime, clock = host.runtime, asyncio.get_running_loop().time
    used, admitted = clock(), host.admitted
    while not socket.is_lost:
        await asyncio.sleep(CHECK_SECONDS)
        if host.has_runs or host.clients or host.admitted != admitted:
            used, admitted = clock(), host.admitted
        elif clock() - used >= runtime.settings.standalone_idle_seconds:
            return


def main() -> None:
    gc.freeze()
    gc.enable()
    logging.basicConfig(level=logging.INFO, format="[%(levelname).1s %(asctime)s] %(message)s")
    log = logging.getLogger("jupyter_sessions")
    store = Store.take(StorePaths(Path(sys.argv[1]), Path(sys.argv[2])), log)
    if store is not None:
        asyncio.run(serve(store, log))


if __name__ == "__main__":
    main()
