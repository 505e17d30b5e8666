"""Ctrl-C, or a kernel's interrupt, in the middle of a call."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Iterator

from . import blocking


def explain(interrupt: KeyboardInterrupt, outcome: str) -> None:
    """IPython then shows this sentence in place of a traceback."""
    interrupt.args = (outcome,)
    vars(interrupt)["_render_traceback_"] = lambda: [f"KeyboardInterrupt: {outcome}"]


@contextlib.contextmanager
def deferred() -> Iterator[None]:
    """The first interrupt waits for the block's end. A second does not."""
    handler = signal.getsignal(signal.SIGINT)
    if not blocking.has_main_thread() or handler is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, lambda *_: signal.signal(signal.SIGINT, handler))
    try:
        yield
    finally:
        if signal.signal(signal.SIGINT, handler) is handler:
            raise KeyboardInterrupt
