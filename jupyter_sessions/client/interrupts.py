"""Ctrl-C, or a kernel's interrupt, in the middle of a call."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Iterator

from . import blocking


def explain(interrupt: KeyboardInterrupt, outcome: str) -> None:
    """Make IPython show `outcome` in place of the interrupt's traceback."""
    interrupt.args = (outcome,)
    vars(interrupt)["_render_traceback_"] = lambda: [f"KeyboardInterrupt: {outcome}"]


@contextlib.contextmanager
def deferred() -> Iterator[None]:
    """Hold back the first interrupt until the block ends. A second one is raised at once."""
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
