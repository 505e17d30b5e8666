"""The `logs` verb."""

from __future__ import annotations

import codecs
import collections
import contextlib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from ...client.errors import SessionNotFound
from ...client.front_end import FrontEnd
from ...client.merged import MergedLogs
from ...client.output import Cursor, Download, dropped_bytes
from ...client.run import Run
from ...display import status
from ...output import notices
from ...output.plain import whole_lines


def show_log(
    front: FrontEnd,
    run: Run,
    write: Callable[[Iterable[str]], None],
    *,
    lines: int | None,
    pattern: re.Pattern[str] | None,
    follow: bool,
) -> None:
    """Print a run's log. `write` gets the output so far, and later output goes to the front end."""
    if not run.state["hasStarted"]:
        _refuse_unstarted(front, run, follow=follow)
    download = Download(run, None if pattern else lines)
    text = _matching(codecs.iterdecode(download, "utf-8", "replace"), pattern)
    write(text if lines is None else collections.deque(whole_lines(text), lines))
    cursor = Cursor(run, download.q)
    if follow:
        with contextlib.suppress(KeyboardInterrupt):
            for part in _matching(cursor.follow(), pattern):
                front.write(part)
    if download.dropped and dropped_bytes(run):  # Otherwise the command printed such a notice itself.
        midway = download.dropped_midway
        front.report_missing(run, cursor.dropped + midway, at_start=download.dropped - midway)
    else:
        front.report_missing(run, cursor.dropped)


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


def _matching(parts: Iterator[str], pattern: re.Pattern[str] | None) -> Iterator[str]:
    if pattern is None:
        return parts
    from .grep import matching  # Its imports are slow.

    return matching(parts, pattern)


def show_merged(
    front: FrontEnd,
    runs: Sequence[Run],
    write: Callable[[Iterable[str]], None],
    *,
    lines: int | None = None,
    pattern: re.Pattern[str] | None = None,
    follow: bool,
    timestamps: bool = False,
) -> None:
    """Print several runs' logs merged by time. A pattern sees each line with its name, uncoloured."""
    logs = MergedLogs(runs, timestamps=timestamps, colour=front.has_colour and not pattern, follow=follow)

    def counted(parts: Iterator[str]) -> Iterator[str]:
        for line in whole_lines(parts):
            dropped.extend(int(count.replace(",", "")) for count in re.findall(notices.DROPPED, line))
            yield line

    dropped: list[int] = []
    text = _matching(logs.so_far(None if pattern else lines), pattern)
    write(text if lines is None else collections.deque(whole_lines(text), lines))
    with contextlib.suppress(KeyboardInterrupt):
        for line in _matching(counted(logs.follow()), pattern) if follow else ():
            front.write(line)
    front.report_missing(runs[0], sum(dropped))
