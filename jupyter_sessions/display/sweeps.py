"""A sweep as one table, for a cell, JupyterLab and the command line alike."""

from __future__ import annotations

import math
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape

from ..wire import job_replies, replies
from ..wire.errors import some_of
from ..wire.limits import MAX_TABLE_ROWS
from ..wire.metrics import value_of, without_punctuation
from ..wire.replies import Tone, Wire
from ..wire.states import Ending, signal_name
from . import status
from .cell import GREY, NO_MATH, TONES, Bundle
from .status import SYMBOLS
from .tables import Cell, Table, clipped

NAME, CODE, STATE, TIME, LAST_LINE = "Name", "code", "State", "Time", "Last line"
MAX_VALUE_CHARS = 32
MAX_QUOTED_FAILURES, MAX_JOB_NOTES = 3, 20
BAR_CHARS, SPARK_CHARS = 20, 10
_SPARKS = "▁▂▃▄▅▆▇█"
_TONES: dict[str, Tone] = {
    "succeeded": "good",
    "running": "live",
    **dict.fromkeys(["pending", "starting", "stopping", "queued", "disconnected"], "waiting"),
    **dict.fromkeys(["stopped", "not started"], "quiet"),
}


@dataclass(frozen=True)
class JobLine:
    name: str
    run_id: str
    state: str
    exit: Ending | None
    attempt: int
    seconds: float | None
    params: Sequence[str]
    is_reused: bool
    dir: str | None
    metrics: Sequence[tuple[str, Sequence[float]]]  # Each metric's last match, and its series.
    last_lines: Sequence[str]


def table(
    session: replies.Session,
    keys: Sequence[str],
    metrics: Sequence[str],
    lines: Sequence[JobLine],
    job_notes: Mapping[str, Sequence[str]],
    *,
    plain: bool,
) -> job_replies.Table:
    """`job_notes` has each sentence about jobs, with their names."""
    assert session["sweep"] is not None
    omitted = session["sweep"]["total"] - len(lines)
    notes = [*status.remarks(session, plain=plain)]
    notes += [f"{some_of(names, 3)}: {note}" for note, names in job_notes.items()][:MAX_JOB_NOTES]
    if (more := len(job_notes) - MAX_JOB_NOTES) > 0:
        notes.append(f"There are {more:,} more notes, which `rows()` has.")
    reply: job_replies.Table = {
        "session": session,
        "version": "",
        "progress": progress(session, plain=plain),
        "headings": [NAME, *keys, STATE, *[TIME] * (not plain), *metrics, LAST_LINE],
        "metrics": list(metrics),
        "rows": [_row(line, plain=plain) for line in lines],
        "omitted": omitted,
        "notes": list(map(status.printable, notes)),
        "data": {},
    }
    return {**reply, "data": _saved(reply, metrics, plain=plain)}


def progress(session: Wire, *, plain: bool = False) -> str:
    """A sweep's counts and times, to follow its name and state."""
    tally = session["sweep"]
    parts = [f"{count:,} {state}" for state, count in sorted(tally["counts"].items(), key=_in_reading_order)]
    if session["phase"] == "pending":
        parts.insert(0, f"waiting for {session['waitingFor']}")
    if tally["held"]:
        parts.insert(0, f"{some_of(tally['held'], 3)} changed")
    if session["hasStarted"] and not plain:
        is_moving = tally["secondsLeft"] is not None and not (tally["paused"] or tally["held"])
        left = f"about {status.duration(tally['secondsLeft'])} left" if is_moving else ""
        parts += [status.duration(status.seconds_of(session)), left]
    return " · ".join(filter(None, parts))


def headline(session: Wire, *, plain: bool = False) -> str:
    state, tally = status.status_of(session), session["sweep"]
    done = status.ended_jobs(tally)
    filled = BAR_CHARS * done // tally["total"]
    bar = f"{'█' * filled}{'░' * (BAR_CHARS - filled)} {done:,} of {tally['total']:,}"
    parts = [session["name"], state.word, bar, progress(session, plain=plain)]
    return status.printable(f"{SYMBOLS[state.tone]} {' · '.join(parts)}")


def sparkline(last: str, points: Sequence[float]) -> str:
    values = list(points)
    if not isinstance(final := value_of(last), str) and math.isfinite(final) and values[-1:] != [final]:
        values.append(final)
    if len(values) < 2:
        return ""
    count = min(len(values), SPARK_CHARS)
    shown = [
        values[round(index * (len(values) - 1) / (count - 1))] / 2 for index in range(count)
    ]  # Halved, so that the span cannot overflow.
    low, span = min(shown), max(shown) - min(shown)
    return "".join(
        _SPARKS[round((value - low) / span * (len(_SPARKS) - 1)) if span else 0] for value in shown
    )


def _short(text: str) -> str:
    """A number is shown whole, as it was printed."""
    return clipped(text, MAX_VALUE_CHARS) if isinstance(value_of(text), str) else without_punctuation(text)


def _in_reading_order(item: tuple[str, int]) -> int:
    return ["good", "bad", "quiet", "live", "waiting"].index(_TONES.get(item[0], "bad"))


def _row(line: JobLine, *, plain: bool) -> job_replies.TableRow:
    tone, exit = _TONES.get(line.state, "bad"), line.exit
    details = [f"attempt {line.attempt}"] * (line.attempt > 1) + ["reused"] * line.is_reused
    if exit and line.state == "failed" and (exit["signal"] or exit["exitCode"] is not None):
        details.insert(0, signal_name(exit["signal"]) if exit["signal"] else f"exit code {exit['exitCode']}")
    last_lines = [*line.last_lines, *filter(None, [exit["cause"] if exit and tone == "bad" else None])]
    cells = [
        line.name,
        *(clipped(value, MAX_VALUE_CHARS) for value in line.params),
        line.state + f" ({', '.join(details)})" * bool(details),
        *["" if line.seconds is None else status.duration(line.seconds)] * (not plain),
        *(f"{_short(last)} {sparkline(last, points)}".rstrip() for last, points in line.metrics),
        clipped("".join(last_lines[-1:])),
    ]
    return {
        "runId": line.run_id,
        "hasStarted": line.seconds is not None,
        "dir": line.dir,
        "tone": tone,
        "cells": list(map(status.printable, cells)),
        "lastLines": list(map(status.printable, last_lines)) if tone == "bad" else [],
    }


def _saved(reply: job_replies.Table, metrics: Sequence[str], *, plain: bool) -> Bundle:
    session, headings = reply["session"], reply["headings"]
    rows = [
        [
            Cell(text, row["tone"] if heading == STATE else None, is_code=heading == LAST_LINE)
            for heading, text in zip(headings, row["cells"], strict=True)
        ]
        for row in reply["rows"]
    ]
    hint = (
        ""
        if plain
        else f" See `info {'--json ' * (len(rows) >= MAX_TABLE_ROWS)}{shlex.quote(session['name'])}`."
    )
    more = [f"… and {reply['omitted']:,} more.{hint}"] * bool(reply["omitted"])
    whole = Table(headings, rows, [*more, *reply["notes"]], keeps_case=True)
    grid = whole.without_empty_columns(but=metrics).to_bundle()
    failures = [row for row in reply["rows"] if len(row["lastLines"]) > 1][:MAX_QUOTED_FAILURES]
    quoted = "\n".join(f"{row['cells'][0]} | {line}" for row in failures for line in row["lastLines"])
    first, accent = headline(session, plain=plain), TONES[session["label"]["tone"]]
    html = (
        f'<div {NO_MATH} style="border-left:3px solid {accent};padding:2px 0 2px 10px">'
        f'<div><span style="color:{accent}">{first[0]}</span>{escape(first[1:])}</div>{grid["text/html"]}'
        + f'<pre style="color:{GREY};background:transparent;margin:4px 0">{escape(quoted)}</pre>'
        * bool(quoted)
        + "</div>"
    )
    return {"text/plain": "\n".join(filter(None, [first, grid["text/plain"], quoted])), "text/html": html}
