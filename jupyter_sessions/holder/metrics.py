"""Reads a sweep's logs in a process of its own, where a user's regex can stall nothing else."""

from __future__ import annotations

import contextlib
import json
import math
import re
import signal
import sys
from typing import TypedDict

from ..output.log import Dropped, LogReader
from ..output.notices import UNWRITTEN
from ..output.plain import PlainText
from .matcher import SEARCH_SECONDS

BLOCK_BYTES, MAX_LINE_BYTES = 256 * 1024, 16 * 1024 * 1024
LAST_BYTES, LAST_LINES, MAX_CHARS = 8192, 5, 200
POINTS = 24  # A series keeps between half of this and this many, evenly spaced.


class Series(TypedDict):
    last: str
    count: int
    step: int
    points: list[float]


class Reading(TypedDict):
    """What has been read from a job's log up to `end`. Its whole lines, up to `offset`, were searched."""

    number: int
    runId: str
    offset: int
    end: int
    isFinal: bool
    lines: list[str]
    metrics: dict[str, Series]
    tooSlow: list[str]


def serve() -> None:
    """Read patterns and jobs as JSON from standard input, and write their new readings as JSON."""
    signal.signal(signal.SIGALRM, _time_out)
    asked = json.load(sys.stdin)
    patterns: dict[str, re.Pattern[str] | None] = {
        name: re.compile(regex, re.MULTILINE) for name, regex in asked["patterns"].items()
    }
    json.dump(
        [read_on(LogReader(folder), reading, patterns) for folder, reading in asked["jobs"]], sys.stdout
    )


def read_on(log: LogReader, reading: Reading, patterns: dict[str, re.Pattern[str] | None]) -> Reading:
    """Bring a reading up to date. A pattern that takes too long is set to None in `patterns`."""
    end = log.end = reading["end"]
    text = PlainText().feed(log.read_back(max(0, end - LAST_BYTES), end), final=True)
    reading["lines"] = [line.rstrip()[:MAX_CHARS] for line in text.split("\n") if line.strip()][-LAST_LINES:]
    while patterns and (start := reading["offset"]) < end:
        try:
            block = _next_lines(log, start, end, is_final=reading["isFinal"])
        except Dropped:
            reading["offset"], reading["metrics"] = log.next_readable(start), {}  # A later match may be gone.
            continue
        if not block:
            break
        reading["offset"] += len(block)
        *before_gaps, text = re.split(UNWRITTEN, PlainText().feed(block, final=True))
        if before_gaps:
            reading["metrics"] = {}
        _search(text, reading, patterns)
    return reading


def _next_lines(log: LogReader, start: int, end: int, *, is_final: bool) -> bytes:
    """Read whole lines only, so that no number is cut in half. An endless line is cut between words."""
    for size in (BLOCK_BYTES, MAX_LINE_BYTES):
        block = log.read(start, min(end, start + size))
        is_all = start + len(block) == end
        if is_all and is_final:
            return block
        if (whole := max(block.rfind(b"\n"), block.rfind(b"\r")) + 1) or is_all:
            return block[:whole]
    return block[: block.rfind(b" ") + 1] or block


def _search(text: str, reading: Reading, patterns: dict[str, re.Pattern[str] | None]) -> None:
    for name, pattern in patterns.items():
        signal.alarm(SEARCH_SECONDS)
        try:
            for found in pattern.finditer(text) if pattern and name not in reading["tooSlow"] else ():
                series = reading["metrics"].setdefault(
                    name, {"last": "", "count": 0, "step": 1, "points": []}
                )
                _add(series, next((each for each in found.groups() if each is not None), found[0]))
        except TimeoutError:
            patterns[name] = None
        finally:
            signal.alarm(0)
        if patterns[name] is None and name not in reading["tooSlow"]:
            reading["tooSlow"].append(name)
            reading["metrics"].pop(name, None)  # An earlier match must not be shown as the last.


def _add(series: Series, text: str) -> None:
    series["last"] = text.strip()[:MAX_CHARS]
    with contextlib.suppress(ValueError):
        if math.isfinite(value := float(text)):
            if series["count"] % series["step"] == 0:
                series["points"].append(value)
            series["count"] += 1
            if len(series["points"]) > POINTS:
                series["points"], series["step"] = series["points"][::2], series["step"] * 2


def _time_out(*_: object) -> None:
    raise TimeoutError
