"""Runs a user's regular expression in a process of its own, where it can stall nothing else."""

from __future__ import annotations

import json
import re
import signal
import sys

SEARCH_SECONDS = 2  # For one block of output. Then SIGALRM ends this process.


def serve() -> None:
    """Each line in is JSON text: the pattern, then text to search. Each gets one line out."""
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
