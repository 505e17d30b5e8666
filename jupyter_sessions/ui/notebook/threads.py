"""Background threads whose output goes to the cell that started them."""

from __future__ import annotations

import contextvars
import threading
from collections.abc import Callable


def start_thread(name: str, work: Callable[..., object], *args: object) -> threading.Thread:
    """Run `work` in a copy of this cell's context. Otherwise its output would go to the latest cell."""
    run = contextvars.copy_context().run
    thread = threading.Thread(target=run, args=(work, *args), name=name, daemon=True)
    thread.start()
    return thread
