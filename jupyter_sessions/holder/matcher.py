"""Runs a user's regular expression in a process of its own, where it can stall nothing else."""

from __future__ import annotations

import json
import re
import signal
import sys

SEARCH_SECONDS = 2  # The limit for one block of output, after which SIGALRM ends this process.


def serve() -> None:
    """Read JSON lines, first the pattern and then texts to search, and answer each with one line."""
    pattern = None
    for line in sys.stdin:
        signal.alarm(SEARCH_SECONDS)
        reply: object = None
        if pattern is not None:
            reply = (found := pattern.search(json.loads(line))) and found.span()
        else:
            try:
                pattern = re.compile(json.loads(line), re.MULTILINE)
            except (re.error, OverflowError, RecursionError, ValueError) as error:
                reply = str(error)
        signal.alarm(0)
        print(json.dumps(reply), flush=True)
