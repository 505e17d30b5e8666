"""The `logs` verb."""

from __future__ import annotations

import codecs
import collections
import contextlib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from ...client import reading
from ...client.errors import SessionNotFound
from ...client.front_end import FrontEnd
from ...client.merged import MergedLogs
from ...client.output import Download
from ...client.run import Run
from ...display import status
from ...output import notices
from ...output.plain import whole_lines

Write = Callable[[Iterable[str]], None]
Pattern = re.Pattern[str] | None


def show_log(
    front: FrontEnd, run: Run, write: Write, *, lines: int | None, pattern: Pattern, follow: bool
) -> None:
    """Print a run's log. `write` gets the output so far, and later output goes to the front end."""
    if not run.state["hasStarted"]:
        _refuse_unstarted(front, run, follow=follow)
    download = Download(run, None if pattern else lines)
    _write_so_far(write, codecs.iterdecode(download, "utf-8", "replace"), lines, pattern)
    later = _follow(front, reading.follow(run, download.q or 0), pattern) if follow else 0
    # The command may have printed such a notice itself.
    if (download.dropped or later) and run.details()["missingBytes"]:
        midway = download.dropped_midway
        front.report_missing(run, later + midway, at_start=download.dropped - midway)
    else:
        front.report_missing(run, 0)


def _refuse_unstarted(front: FrontEnd, run: Run, *, follow: bool) -> None:
    """Say that a run has not started, since its empty log would look like a silent run's."""
    if run.exit:
        raise SessionNotFound(status.not_started(run.state))
    if run.state["phase"] == "pending":
        sentence = status.printable(
            f'"{run.name}" has not started: it is waiting for {run.state["waitingFor"]}.'
        )
        if not follow:
            raise SessionNotFound(sentence)
        front.say(sentence)


def _matching(parts: Iterator[str], pattern: Pattern) -> Iterator[str]:
    if pattern is None:
        return parts
    from .grep import matching  # Its imports are slow.

    return matching(parts, pattern)


def show_merged(
    front: FrontEnd,
    runs: Sequence[Run],
    write: Write,
    *,
    lines: int | None = None,
    pattern: Pattern = None,
    follow: bool,
    timestamps: bool = False,
) -> None:
    """Print several runs' logs merged by time. A pattern sees each line with its name, uncoloured."""
    logs = MergedLogs(runs, timestamps=timestamps, colour=front.has_colour and not pattern, follow=follow)
    _write_so_far(write, logs.so_far(None if pattern else lines), lines, pattern)
    front.report_missing(runs[0], _follow(front, logs.follow(), pattern) if follow else 0)


def _write_so_far(write: Write, parts: Iterator[str], lines: int | None, pattern: Pattern) -> None:
    text = _matching(parts, pattern)
    write(text if lines is None else collections.deque(whole_lines(text), lines))


def _follow(front: FrontEnd, parts: Iterator[str], pattern: Pattern) -> int:
    """Show the parts until their end or an interrupt. Returns how many bytes they say were dropped."""
    dropped: list[int] = []

    def counted() -> Iterator[str]:
        for part in parts:
            dropped.extend(int(count.replace(",", "")) for count in re.findall(notices.DROPPED, part))
            yield part

    with contextlib.suppress(KeyboardInterrupt):
        for part in _matching(counted(), pattern):
            front.write(part)
    return sum(dropped)
