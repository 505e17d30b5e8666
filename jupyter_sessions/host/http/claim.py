"""Which store a Jupyter server takes. This blocks, and runs before the server's loop starts."""

from __future__ import annotations

import contextlib
import itertools
import logging
import time

from ...store.locks import is_held_by_this_process
from ...store.paths import StorePaths, default_paths
from ...store.store import Store, write_private
from ...wire.errors import SessionError
from ..backends import sockets

HAND_OVER_SECONDS = 15  # The standalone host first finishes the starts and closes that it has under way.


def claim(root: str, port: int, log: logging.Logger) -> Store:
    """Take the default store, unless another server has it or this one left jobs in a numbered store."""
    default, us = default_paths(), f"{port} {root}"
    default.prepare()
    numbered = [paths for paths in _known(default) if paths.number]
    ours = [paths for paths in numbered if _owner(paths) == us]
    busy = [paths for paths in ours if paths.has_runs()] if _owner(default) != us else []
    same_root = [paths for paths in numbered if _owner(paths).partition(" ")[2] == root]
    fresh = (default.sibling(number) for number in itertools.count(1))
    # Another server's store is left for it, for as long as jobs run in it.
    for paths in itertools.chain(busy, [default], ours, same_root, (p for p in fresh if not p.has_runs())):
        if store := _take(paths, log):
            with contextlib.suppress(OSError, UnicodeError):
                write_private(paths.data / "owner", us)
            return store
    raise AssertionError("the numbers have no end")


def claim_unused(log: logging.Logger) -> Store:
    """Take the first store with no host and no job, for a server whose terminals are disabled."""
    stores = map(default_paths().sibling, itertools.count())
    return next(store for paths in stores if not paths.has_runs() and (store := Store.take(paths, log)))


def _known(default: StorePaths) -> list[StorePaths]:
    names = (path.name for path in default.data.parent.iterdir())
    return [default.sibling(number) for number in sorted(int(name) for name in names if name.isdecimal())]


def _owner(paths: StorePaths) -> str:
    try:
        return (paths.data / "owner").read_text("utf-8")
    except (OSError, UnicodeError):
        return ""


def _take(paths: StorePaths, log: logging.Logger) -> Store | None:
    if is_held_by_this_process(paths):  # Another server here has it, and cannot answer while we block.
        return None
    deadline = time.monotonic() + HAND_OVER_SECONDS
    while (
        (store := Store.take(paths, log)) is None
        and time.monotonic() < deadline
        and not _refuses_hand_over(paths)
    ):
        time.sleep(0.02)
    return store


def _refuses_hand_over(paths: StorePaths) -> bool:
    """Ask the store's host to hand it over.

    True if it refuses; no answer means it is starting or stopping.
    """
    request = b"POST /api/terminal/host/hand-over HTTP/1.0\r\nHost: localhost\r\nContent-Length: 0\r\n\r\n"
    for path in paths.sockets:
        with contextlib.suppress(OSError, SessionError), sockets.connect(path) as connection:
            connection.settimeout(5)
            connection.sendall(request)
            return connection.recv(4096)[9:12] in (b"403", b"409")
    return False
