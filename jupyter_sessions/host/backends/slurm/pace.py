"""Rate limits for queries to Slurm's controller, which everyone at a site shares.

The wrappers import this, so it uses the standard library alone.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import time
from collections.abc import Callable

FIRST_ASK, LAST_ASK = 1, 30  # Seconds between two questions.


def longer(pause: float) -> float:
    return min(pause * 2, LAST_ASK)


def shared_answer(path: str, ask: Callable[[], list[str]]) -> list[str]:
    """Return an answer newer than this call, shared among all processes that use the file `path`.

    The pause between queries grows while they keep coming. Blocks.
    """
    wanted = time.time()
    with contextlib.ExitStack() as cleanup:
        try:
            fd = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
            file = cleanup.enter_context(open(fd, "r+b", buffering=0))
            fcntl.flock(file, fcntl.LOCK_EX)
        except OSError:
            return ask()
        try:
            asked, pause, answer = json.load(file)
        except ValueError:
            asked, pause, answer = 0, FIRST_ASK, []
        if wanted <= asked <= time.time():
            return list(answer)
        time.sleep(max(0, min(asked + pause - time.time(), pause)))
        pause = FIRST_ASK if wanted - asked > 2 * pause else longer(pause)
        asked, answer = time.time(), ask()
        with contextlib.suppress(OSError):
            file.truncate(0)
            os.pwrite(fd, json.dumps([asked, pause, answer]).encode(), 0)
        return answer
