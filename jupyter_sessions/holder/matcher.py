"""Runs a user's regular expression in a process of its own, where it can stall nothing else."""

from __future__ import annotations

import json
import re
import signal
import sys

SEARCH_SECONDS = 2  # The limit for one block of output, after which SIGALRM ends this process.
TOO_SLOW = f"The regex took over {SEARCH_SECONDS} s on one block of output. Use a simpler one."


def serve() -> None:
    """Read JSON lines, first the pattern and then what to search, and answer each with one line.

    The answer for a text is the span of its first match. For a list of lines, it is the indices that match.
    """
    pattern = None
    for line in sys.stdin:
        asked = json.loads(line)
        signal.alarm(SEARCH_SECONDS)
        reply: object = None
        if pattern is None:
            try:
                pattern = re.compile(asked, re.MULTILINE)
            except (re.error, OverflowError, RecursionError, ValueError) as error:
                reply = str(error)
        elif isinstance(asked, list):
            reply = [row for row, text in enumerate(asked) if pattern.search(text.removesuffix("\n"))]
        else:
            reply = (found := pattern.search(asked)) and found.span()
        signal.alarm(0)
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    serve()
