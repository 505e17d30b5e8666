"""Reads metrics from logs in a process of its own, where a user's regex can stall nothing else.

A value is kept only while it is known to be whole, and to be the last that the run printed.
"""

from __future__ import annotations

import contextlib
import fcntl
import itertools
import json
import math
import os
import re
import signal
import sys
import unicodedata
from collections.abc import Iterator, Mapping
from typing import NotRequired, TypedDict

from ..output.log import UNREAD, Dropped, LogReader, discard_unread
from ..output.notices import UNWRITTEN
from ..output.plain import PlainText
from ..wire.metrics import NUMERAL, RETURNED, pattern_for, value_of, without_punctuation
from . import curves, torn
from .curves import IS_LOST, POINT

FILE_NAME = "metrics.json"
BLOCK_BYTES, MAX_LINE_BYTES = 256 * 1024, 16 * 1024 * 1024
LAST_BYTES, LAST_LINES, MAX_CHARS = 8192, 5, 200
POINTS = 24  # A series keeps between half of this and this many, evenly spaced.
MAX_STEPS = 10_000_000  # Of one curve, which no cap on logs bounds.
# The CPU time that a search may take, and how much more for each block. A busy machine uses up none of it.
LEAST_SECONDS, BLOCK_SECONDS = 0.1, 5

TOO_SLOW = "Its regex is too slow. Use a simpler one."
LOST = "Some output is gone from the log, and may have had its last value."
CUT = "The line with its last value was cut short."
PART = "Its regex matches only a part of the number."
NOT_A_NUMBER = "Its last value is not a plain number. Give it a regex, as in NAME=REGEX."
# Why a point of a curve has no value, by its stored code.
REASONS = (
    "Output or values were lost here. Later steps count only what was found.",
    "",
    "Its line was cut short.",
    PART,
    "It is not a plain number that a float can hold.",
    f"A curve keeps {MAX_STEPS:,} values, and the job printed more.",
)
_CODES = {LOST: IS_LOST, "": curves.IS_WHOLE, CUT: 2, PART: 3, NOT_A_NUMBER: 4}
_IS_FULL = 5

_NUMERAL = re.compile(NUMERAL)
_REST_OF_LINE = re.compile(r"[^\s;\]}]* *$", re.MULTILINE)
_BAR_TIMES = re.compile(r"\[\d+:\d\d(?::\d\d)?[<,]")  # tqdm's `[00:07<00:03, 2it/s, loss=0.1]`.
# The line of source that Python quotes under a warning or in a traceback, such as `loss = 0.5 * error`.
_QUOTED_SOURCE = re.compile(r'\.py(?::\d+: \w*Warning: .*\n  |", line \d+, in .*\n    )(\S.*)')


class Series(TypedDict):
    last: str
    count: int
    step: int
    points: list[float]
    doubt: NotRequired[str]  # Why `last` cannot be given as the value.
    isInBar: NotRequired[bool]


class Reading(TypedDict):
    """What has been read from a run's output up to `end`."""

    end: int
    isFinal: bool
    lines: list[str]
    metrics: dict[str, Series]
    tooSlow: list[str]
    hasGaps: NotRequired[bool]
    curves: NotRequired[dict[str, int]]  # How many points each metric has.
    outline: NotRequired[curves.Outline]


class Source(TypedDict):
    """A run's output, as far as it has come."""

    folder: str
    patterns: Mapping[str, str]
    end: int
    isFinal: bool
    hasExited: bool  # It ended by itself, so an unfinished last line is all that it meant to print.
    cols: int | None  # None if it has no terminal.
    unwritten: int  # How many bytes never reached the log.
    outline: NotRequired[tuple[str, int]]  # A metric to outline, and in how many parts.


class Progress(TypedDict):
    """How far a log has been searched. It is kept in the run's folder, since the cap drops what was read."""

    patterns: Mapping[str, str]
    offset: int
    metrics: dict[str, Series]
    tooSlow: list[str]
    curves: dict[str, int]
    noticed: int  # How many unwritten bytes the log's notices account for.
    hasGaps: bool
    isMidLine: bool  # A gap has taken the start of the next line.


def serve() -> None:
    """Read a list of sources as JSON from standard input, and write their readings as JSON."""
    signal.signal(signal.SIGVTALRM, _time_out)
    json.dump(list(map(read, json.load(sys.stdin))), sys.stdout)


def read(source: Source) -> Reading:
    new = {name: bytearray() for name in source["patterns"]}  # The points that are not stored yet.
    with _locked(source["folder"]):
        if source["isFinal"]:
            torn.mend(source["folder"])  # So that what a power cut took counts as a gap.
        progress, end = _load(source), source["end"]
        if source["patterns"] and progress["offset"] < end:
            _read_on(source, progress, new)
            _save(source["folder"], progress, new)
    if source["unwritten"] > progress["noticed"]:  # The disk is still full, or was to the end.
        _note_gap(progress, new)
    log = LogReader(source["folder"])
    log.end = end
    text = PlainText().feed(log.read_back(max(0, end - LAST_BYTES), end), final=True)
    reading: Reading = {
        "end": end,
        "isFinal": source["isFinal"],
        "lines": [line.rstrip()[:MAX_CHARS] for line in text.split("\n") if line.strip()][-LAST_LINES:],
        "metrics": progress["metrics"],
        "tooSlow": progress["tooSlow"],
        "hasGaps": progress["hasGaps"],
        "curves": {
            name: count for name, count in progress["curves"].items() if name not in progress["tooSlow"]
        },
    }
    if "outline" in source:
        name, parts = source["outline"]
        path, count = curves.path_of(source["folder"], name), reading["curves"].get(name, 0)
        reading["outline"] = curves.outline(path, count, parts)
    return reading


@contextlib.contextmanager
def _locked(folder: str) -> Iterator[None]:
    """Keep out a second reader, which could discard the output that this one is about to read."""
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):  # Retention may have erased the folder.
            held.callback(os.close, fd := os.open(folder, os.O_RDONLY))
            fcntl.flock(fd, fcntl.LOCK_EX)
        yield


def _load(source: Source) -> Progress:
    with (
        contextlib.suppress(OSError, ValueError),
        open(os.path.join(source["folder"], FILE_NAME), "rb") as file,
    ):
        stored: Progress = json.load(file)
        if stored["patterns"] == source["patterns"]:  # A reused job may have been run with others.
            return stored
    return {
        "patterns": source["patterns"],
        "offset": 0,
        "metrics": {},
        "tooSlow": [],
        "curves": dict.fromkeys(source["patterns"], 0),
        "noticed": 0,
        "hasGaps": False,
        "isMidLine": False,
    }


def _save(folder: str, progress: Progress, new: dict[str, bytearray]) -> None:
    """On a full disk nothing is saved or discarded, and the same output is searched again next time."""
    path = os.path.join(folder, FILE_NAME)
    with contextlib.suppress(OSError):
        for name in filter(new.get, new):
            first = progress["curves"][name] - len(new[name]) // POINT.size
            curves.write(curves.path_of(folder, name), first, new[name])
        with open(os.open(f"{path}.new", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(json.dumps(progress).encode())
        os.replace(f"{path}.new", path)
        discard_unread(folder, progress["offset"])


def _read_on(source: Source, progress: Progress, new: dict[str, bytearray]) -> None:
    logs = LogReader(source["folder"]), LogReader(source["folder"], UNREAD)
    logs[0].end = logs[1].end = source["end"]
    while (start := progress["offset"]) < source["end"]:
        try:
            block = _next_lines(logs, start, source)
        except Dropped:
            progress["offset"] = min(log.next_readable(start) for log in logs)
            _note_gap(progress, new)
            continue
        if not block:
            break
        progress["offset"] += len(block)
        text, *rest = re.split(UNWRITTEN, PlainText().feed(block, final=True))
        for count, after in zip(rest[::2], rest[1::2], strict=True):
            # A notice starts with a newline of its own, so the line before it may be unfinished.
            _search_all(text.removesuffix("\n"), {**source, "hasExited": False}, progress, new)
            progress["noticed"] += int(count.replace(",", ""))
            _note_gap(progress, new)
            text = after.partition("\n")[2]  # The rest of the notice.
        _search_all(text, source, progress, new)


def _search_all(text: str, source: Source, progress: Progress, new: dict[str, bytearray]) -> None:
    if progress["isMidLine"]:
        _, newline, text = text.partition("\n")
        progress["isMidLine"] = not newline
    text = _QUOTED_SOURCE.sub(lambda found: found[0].removesuffix(found[1]), text)
    for name in source["patterns"].keys() - progress["tooSlow"]:
        try:
            with _cpu_limit(LEAST_SECONDS + BLOCK_SECONDS * len(text) / BLOCK_BYTES):
                for value, doubt in _search(name, text, source, progress["metrics"]):
                    _add_point(progress, new, name, value, doubt)
        except TimeoutError:
            progress["tooSlow"].append(name)
            progress["metrics"].pop(name, None)
            new[name].clear()


def _note_gap(progress: Progress, new: dict[str, bytearray]) -> None:
    progress["hasGaps"] = progress["isMidLine"] = True
    for series in progress["metrics"].values():
        series["doubt"] = LOST
    for name in new:
        _add_point(progress, new, name, 0, LOST)


def _add_point(progress: Progress, new: dict[str, bytearray], name: str, value: float, doubt: str) -> None:
    if (step := progress["curves"][name]) <= MAX_STEPS:
        new[name] += POINT.pack(value, _CODES[doubt] if step < MAX_STEPS else _IS_FULL)
        progress["curves"][name] += 1


def _next_lines(logs: tuple[LogReader, LogReader], start: int, source: Source) -> bytes:
    """Read whole lines only, so that no number is cut in half. An endless line is cut between words."""
    for size in (BLOCK_BYTES, MAX_LINE_BYTES):
        block = _read_bytes(*logs, start, min(source["end"], start + size))
        is_all = start + len(block) == source["end"]
        if is_all and source["isFinal"]:
            return block
        if (whole := max(block.rfind(b"\n"), block.rfind(b"\r")) + 1) or is_all:
            return block[:whole]
    return block[: block.rfind(b" ") + 1] or block


def _read_bytes(log: LogReader, unread: LogReader, start: int, end: int) -> bytes:
    """Read from the log, and what the cap has taken from it from the segments that it set aside."""
    kept = log.read_back(start, end)
    return unread.read(start, end - len(kept)) + kept


def _search(name: str, text: str, source: Source, metrics: dict[str, Series]) -> Iterator[tuple[float, str]]:
    """Bring a metric's series up to date, and yield each value, with any reason that it is missing."""
    regex, series, has_bars = source["patterns"][name], metrics.get(name), _BAR_TIMES.search(text)
    is_by_name, matches = regex == pattern_for(name), re.finditer(regex, text, re.MULTILINE)
    for found, following in itertools.pairwise(itertools.chain([None], matches, [None])):
        start, end = found.end() if found else 0, following.start() if following else len(text)
        if found:
            series = series or metrics.setdefault(name, {"last": "", "count": 0, "step": 1, "points": []})
            ends_line = not following or "\n" in text[found.start() : following.end()]
            printed = found[_group(found)].strip()[: None if name == RETURNED else MAX_CHARS]
            doubt = _doubt(found, source, ends_line)
            value = value_of(printed)
            series["last"] = printed
            series["doubt"] = doubt or NOT_A_NUMBER * (is_by_name and isinstance(value, str))
            series["isInBar"] = bool(
                has_bars and ends_line and _BAR_TIMES.search(text, text.rfind("\n", 0, start) + 1, start)
            )
            if isinstance(value, str) or (isinstance(value, int) and abs(value) > 2**53):
                value, doubt = 0, doubt or NOT_A_NUMBER
            _thin(series, math.nan if doubt else value)
            yield value, doubt
        if series and series["isInBar"]:  # A later frame may have lost all of the value to the cut.
            for _ in filter(
                _is_cut_bar, text[start:end].split("\n")[bool(found) : -1 if following else None]
            ):
                series["doubt"] = CUT
                yield 0, CUT
    if series:
        series["last"] = without_punctuation(series["last"])


def _group(found: re.Match[str]) -> int:
    """The group that has the value: the first that matched, or else the whole match."""
    if found.re.groups == 1:
        return found.lastindex or 0
    return next((number for number, text in enumerate(found.groups(), 1) if text is not None), 0)


def _doubt(found: re.Match[str], source: Source, ends_line: bool) -> str:
    """Why a match may not be all that the program had to say, or ""."""
    text, (start, end) = found.string, found.span(_group(found))
    if "…" in text[max(start, end - 1) : end + 1]:  # So rich ends what does not fit.
        return CUT
    if ends_line and (rest := _REST_OF_LINE.match(text, end)):
        line = text[text.rfind("\n", 0, end) + 1 : rest.end()]
        is_unfinished = rest.end() == len(text) and not source["hasExited"]
        is_closed = text[start:end].endswith(("]", "}"))
        is_suspect = is_unfinished or _is_cut_bar(line) or _fills(line.rstrip(), source["cols"])
        if is_suspect and not is_closed:
            return CUT
    whole = _NUMERAL.match(text, start)
    if whole and end == found.end() and whole[0].removesuffix("%")[end - start :]:
        return "" if isinstance(value_of(whole[0][:MAX_CHARS]), str) else PART
    return ""


def _is_cut_bar(line: str) -> bool:
    """Whether tqdm has cut this line, as it does at a width of the program's own, too."""
    times = _BAR_TIMES.search(line)
    return times is not None and line.count("[", times.start()) > line.count("]", times.start())


def _fills(line: str, cols: int | None) -> bool:
    """Whether a line ends at the terminal's edge. Many programs leave the last column free."""
    if cols is None or not cols // 2 <= len(line) <= cols:
        return False
    return cols - len(line) - sum(unicodedata.east_asian_width(each) in "WF" for each in line) in (0, 1)


def _thin(series: Series, value: float) -> None:
    """Keep the few values that a sparkline needs."""
    if series["count"] % series["step"] == 0 and math.isfinite(value):
        series["points"].append(value)
        if len(series["points"]) > POINTS:
            series["points"], series["step"] = series["points"][::2], series["step"] * 2
    series["count"] += 1


@contextlib.contextmanager
def _cpu_limit(seconds: float) -> Iterator[None]:
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _time_out(*_: object) -> None:
    raise TimeoutError
