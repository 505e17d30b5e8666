"""Background work that has an owner."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from .wire.errors import ApiError, host_closing

T = TypeVar("T")


async def outcome_of(task: asyncio.Task[T]) -> T:
    """Await a task's result. Cancelling the caller leaves the task running; only a shutdown cancels it."""
    await asyncio.wait([task])
    if task.cancelled():
        raise host_closing()
    return task.result()


class Tasks:
    def __init__(self, log: logging.Logger | None = None) -> None:
        self._log = log or logging.getLogger("jupyter_sessions")
        self._running: set[asyncio.Task[Any]] = set()

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._done)
        return task

    async def close(self) -> None:
        while tasks := list(self._running):
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    def _done(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        error = None if task.cancelled() else task.exception()
        if error is not None and not isinstance(error, ApiError):
            self._log.error("A background task of jupyter_sessions failed", exc_info=error)


class Changes:
    """Lets tasks wait for a condition on something that calls `notify` whenever it changes."""

    def __init__(self) -> None:
        self._changed = asyncio.Event()

    def notify(self) -> None:
        self._changed.set()  # This wakes those who wait now, in the order in which they came.
        self._changed.clear()

    async def until(self, condition: Callable[[], object], timeout: float | None = None) -> bool:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while not condition():
                    await self._changed.wait()
        return bool(condition())
