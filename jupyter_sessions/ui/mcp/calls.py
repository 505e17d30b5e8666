"""A tool call that is under way. If the client cancels it, what it started is stopped.

A client that gives up on a call often repeats it, and the command would otherwise run twice.
"""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

from ...aio import bridge


class Call:
    def __init__(self, client: str) -> None:
        self.client = client  # The name that its runs are listed under.
        self.undo: Callable[[], object] | None = None
        self._may_interrupt = asyncio.Event()
        self._may_interrupt.set()

    @contextlib.contextmanager
    def uninterrupted(self) -> Iterator[None]:
        """Hold back a cancellation, which would leave us unsure whether a run has started."""
        self._may_interrupt.clear()
        try:
            yield
        finally:
            self._may_interrupt.set()

    async def cancel(self, work: asyncio.Task[Any]) -> None:
        await self._may_interrupt.wait()
        work.cancel()
        await asyncio.wait([work])
        if self.undo:
            await bridge.call(self.undo)


current_call: ContextVar[Call] = ContextVar("current_call")
