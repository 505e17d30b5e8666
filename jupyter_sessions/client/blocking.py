"""Every way in which a call waits. By default the thread blocks; under `aio`, only the calling task does.

So client code has no `time.sleep` or `Future.result` of its own, and holds no lock while it waits.
"""

from __future__ import annotations

import contextlib
import selectors
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent import futures
from typing import Any, TypeVar

T = TypeVar("T")

# select cannot take a high descriptor, but Windows has nothing else.
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


class Waits:
    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def is_ready(self, sock: socket.socket, timeout: float | None, *, to_write: bool = False) -> bool:
        with _Selector() as selector:
            selector.register(sock, selectors.EVENT_WRITE if to_write else selectors.EVENT_READ)
            return bool(selector.select(timeout))

    def is_done(self, future: futures.Future[Any], timeout: float | None) -> bool:
        return bool(futures.wait([future], timeout).done)

    def call(self, function: Callable[[], T]) -> T:
        """Call a function that may block briefly, but never for as long as a run lasts."""
        return function()


class _ThreadState(threading.local):
    waits = Waits()


_thread = _ThreadState()


@contextlib.contextmanager
def replaced_by(waits: Waits) -> Iterator[None]:
    before, _thread.waits = _thread.waits, waits
    try:
        yield
    finally:
        _thread.waits = before


def blocks_its_thread() -> bool:
    """False under `aio`, where a call shares its thread with other tasks."""
    return _thread.waits is _ThreadState.waits


def has_main_thread() -> bool:
    """Whether this call has the main thread to itself, and so may take its signals and the keyboard."""
    return blocks_its_thread() and threading.current_thread() is threading.main_thread()


def sleep(seconds: float) -> None:
    _thread.waits.sleep(seconds)


def is_ready(sock: socket.socket, timeout: float | None, *, to_write: bool = False) -> bool:
    return _thread.waits.is_ready(sock, timeout, to_write=to_write)


def is_done(future: futures.Future[Any], timeout: float | None) -> bool:
    return future.done() or _thread.waits.is_done(future, timeout)


def result_of(future: futures.Future[T]) -> T:
    is_done(future, None)
    return future.result()


def call(function: Callable[[], T]) -> T:
    return _thread.waits.call(function)


def in_background(function: Callable[[], T], name: str) -> futures.Future[T]:
    """Call it on a daemon thread. An executor's thread would keep an interrupted program alive."""
    outcome: futures.Future[T] = futures.Future()

    def run() -> None:
        try:
            outcome.set_result(function())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name=name, daemon=True).start()
    return outcome
