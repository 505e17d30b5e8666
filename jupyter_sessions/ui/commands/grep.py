"""Filtering lines by a user's regular expression, in a process that a slow one can be ended with."""

from __future__ import annotations

import json
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator

from ...client.errors import UsageError
from ...holder import matcher
from ...output import notices
from ...output.plain import line_batches

_NOTICE = re.compile(f"{notices.DROPPED}|{notices.UNWRITTEN}")


def matching(parts: Iterable[str], pattern: re.Pattern[str]) -> Iterator[str]:
    """The lines that match. Notices of missing output are kept, since that might have matched."""
    argv = [sys.executable, "-I", "-S", matcher.__file__]
    pipe = subprocess.PIPE
    with subprocess.Popen(argv, stdin=pipe, stdout=pipe, text=True, start_new_session=True) as child:

        def ask(question: object) -> list[int]:
            assert child.stdin is not None and child.stdout is not None
            print(json.dumps(question), file=child.stdin, flush=True)
            if not (answer := child.stdout.readline()):
                raise UsageError(matcher.TOO_SLOW)
            return list(json.loads(answer) or ())

        try:
            ask(pattern.pattern)
            for lines in line_batches(parts):
                found = set(ask(lines))
                yield from (line for row, line in enumerate(lines) if row in found or _NOTICE.match(line))
        finally:
            child.kill()
