"""The system's events, which only say when to look sooner. A watch also polls, so it needs none of them."""

from __future__ import annotations

import asyncio
import contextlib
import os
import threading
from collections.abc import Iterable, Iterator

STEP_MS = 50  # How often the thread hands on its events, and sees whether to stop.


@contextlib.contextmanager
def of_files(cwd: str, paths: Iterable[str]) -> Iterator[asyncio.Event]:
    """Give an event that is set when one of these files is written, or a file beside it comes or goes."""
    loop, news, over = asyncio.get_running_loop(), asyncio.Event(), threading.Event()

    def listen() -> None:
        import watchfiles  # Slow to import, and most hosts never watch.

        names = set(map(os.path.basename, paths))
        folders = {os.path.realpath(os.path.join(cwd, each)) for each in set(map(os.path.dirname, paths))}
        # The limit on watches was reached, a folder has gone, or the loop has closed.
        with contextlib.suppress(OSError, RuntimeError, ValueError):
            for _ in watchfiles.watch(
                *(each for each in folders if os.access(each, os.R_OK)),
                watch_filter=lambda how, path: how != how.modified or os.path.basename(path) in names,
                step=STEP_MS,
                debounce=STEP_MS,
                stop_event=over,
                raise_interrupt=False,
                recursive=False,  # Or ignored folders would use up the limit on watches.
            ):
                loop.call_soon_threadsafe(news.set)

    # Not `awatch`, which would hold one of the few threads that Jupyter reads and writes files on.
    threading.Thread(target=listen, name="jupyter-sessions-watch", daemon=True).start()
    try:
        yield news
    finally:
        over.set()
