"""A host on a thread of the test's own process, for faking its clock or a fault. Its routes are real."""

import asyncio
import logging
import threading
import time
import types

from jupyter_sessions.host.http.host import Host
from jupyter_sessions.host.http.private import PrivateSocket
from jupyter_sessions.host.settings import Settings
from jupyter_sessions.store.paths import default_paths
from jupyter_sessions.store.store import Store
from jupyter_sessions.wire import states
from jupyter_sessions.wire.errors import spawn_failed

from .api import Api
from .waiting import DEADLINE, eventually


class ThreadedHost:
    """Use it with the `inside` fixture."""

    def __init__(self, sandbox, monkeypatch, **settings):
        self.api = Api(default_paths().socket, sandbox.project)
        self._ahead = 0
        monkeypatch.setattr(states, "time", types.SimpleNamespace(time=lambda: time.time() + self._ahead))
        self._loop = asyncio.new_event_loop()
        self._skipped = 0
        self._loop.time = lambda: time.monotonic() + self._skipped
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._run(self._start(Settings(**settings), sandbox.project))
        self.runtime = self.host.runtime
        self.spawns = Spawns(self, self.runtime.backend_for(None))

    async def _start(self, settings, root):
        log = logging.getLogger("threaded-host")
        self.host = Host(Store.take(default_paths(), log), settings, root, log)
        self.socket = PrivateSocket(self.host)
        self.socket.start()
        await self.host.start()

    def _run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(DEADLINE)

    def call(self, function, *args):
        """Call it on the host's loop."""

        async def call():
            return function(*args)

        return self._run(call())

    def shift_date(self, seconds):
        """Move the time of day alone. Holders, which date each exit, keep the true one."""
        self._ahead += seconds

    def skip(self, seconds):
        """Let time pass, and return once the timers that fell due have run."""
        self._ahead += seconds
        self._skipped += seconds
        self._run(asyncio.sleep(0.001))

    def close(self):
        self.spawns.release_all()
        self._run(self.socket.shut_down())
        self._run(self._loop.shutdown_default_executor())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


class Spawns:
    """While `slow` is set, each spawn waits in `held`: before the process starts, or just after."""

    def __init__(self, host, backend):
        self.slow = None  # "before" or "after"
        self.held = []
        self.count = 0
        self._host, self._start = host, backend.start
        backend.start = self._start_slowly

    async def _start_slowly(self, handle, launch):
        when = self.slow
        if when == "before" and await self.hold():
            raise spawn_failed("the test said so")
        process = await self._start(handle, launch)
        self.count += 1
        if when == "after":
            await self.hold()
        return process

    async def hold(self):
        self.held.append(gate := asyncio.get_running_loop().create_future())
        return await gate

    def wait_until_held(self, count=1):
        eventually(lambda: len(self.held) >= count, "a spawn to begin")

    def release(self, index=0, *, fail=False):
        self._host.call(lambda: self.held.pop(index).set_result(fail))

    def release_all(self):
        self.slow = None
        while self.held:
            self.release()
