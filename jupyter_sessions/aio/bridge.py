"""Runs the blocking client on an event loop, as SQLAlchemy does its own.

A call runs in a greenlet. Wherever it would block, it hands a coroutine to its task and is resumed with the
outcome. A cancellation is one such outcome, so the call unwinds as it would for any exception.
"""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import socket
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any, TypeVar, cast

from greenlet import getcurrent, greenlet

from ..client import blocking

T = TypeVar("T")

POLL_SECONDS = 0.01  # The polling interval where the loop cannot watch a socket, as on Windows.


async def call(function: Callable[[], T]) -> T:
    await asyncio.sleep(0)  # A call that never has to wait would keep other tasks out.
    child = greenlet(function)
    child.gr_context = contextvars.copy_context()
    resume: Callable[..., Any] = child.switch
    given: tuple[object, ...] = ()
    while True:
        child.parent = getcurrent()
        with blocking.replaced_by(_ON_THE_LOOP):
            outcome = resume(*given)
        if child.dead:
            return cast(T, outcome)
        try:
            resume, given = child.switch, (await outcome,)
        except BaseException as error:
            resume, given = child.throw, (error,)


def _await(awaitable: Awaitable[T]) -> T:
    task = getcurrent().parent
    assert task is not None
    return cast(T, task.switch(awaitable))


class _OnTheLoop(blocking.Waits):
    def sleep(self, seconds: float) -> None:
        _await(asyncio.sleep(seconds))

    def is_ready(self, sock: socket.socket, timeout: float | None, *, to_write: bool = False) -> bool:
        # A loop that another task held up may find the time over and the socket ready, both at once.
        is_in_time = _await(_within(timeout, _until_ready(sock, to_write)))
        return is_in_time or super().is_ready(sock, 0, to_write=to_write)

    def is_done(self, future: Future[Any], timeout: float | None) -> bool:
        return _await(_within(timeout, _until_done(future))) or future.done()

    def call(self, function: Callable[[], T]) -> T:
        return _await(asyncio.to_thread(function))


_ON_THE_LOOP = _OnTheLoop()


async def _within(timeout: float | None, event: Awaitable[None]) -> bool:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            await event
            return True
    return False


async def _until_ready(sock: socket.socket, to_write: bool) -> None:
    loop, ready, fd = asyncio.get_running_loop(), asyncio.Event(), sock.fileno()
    add, remove = (loop.add_writer, loop.remove_writer) if to_write else (loop.add_reader, loop.remove_reader)
    try:
        add(fd, ready.set)
    except NotImplementedError:
        while not blocking.Waits().is_ready(sock, 0, to_write=to_write):
            await asyncio.sleep(POLL_SECONDS)
        return
    try:
        await ready.wait()
    finally:
        remove(fd)


async def _until_done(future: Future[Any]) -> None:
    """Wait for a future without cancelling it if we are cancelled, as `asyncio.wrap_future` would."""
    loop, done = asyncio.get_running_loop(), asyncio.Event()

    def wake(_: object) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(done.set)

    future.add_done_callback(wake)
    await done.wait()
