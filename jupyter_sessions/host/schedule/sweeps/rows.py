"""A sweep's jobs as rows: all of them for programs, and the first few for people."""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

from ....display import status
from ....display import sweeps as display
from ....store.record import Record
from ....wire import job_replies, replies
from ....wire.fields import invalid
from ....wire.grid import Value, as_number
from ....wire.job_requests import TableQuery
from ....wire.replies import Wire
from ....wire.results import Provenance
from ....wire.states import Phase, now_ms
from ...code.folders import where_kept
from ...metrics import NOT_STARTED as NO_START
from ...metrics import NOT_YET, Metric, why_missing
from .files import NOT_STARTED, PENDING, RUNNING, SUCCEEDED, Attempt
from .job_set import Sweep
from .readings import metrics_of, reading_of

_RANKS = {RUNNING: 2, SUCCEEDED: 3, PENDING: 4, "stopped": 1, NOT_STARTED: 4}  # Failures are 0.


def row(sweep: Sweep, number: int) -> job_replies.Row:
    session, state = sweep.live.get(number), sweep.state_of(number)
    outcome, metrics = _outcome(sweep, number), metrics_of(sweep, number)
    return {
        "name": sweep.name_of(number),
        "runId": sweep.run_id_of(number),
        "phase": session.phase if session else Phase.PENDING if state == PENDING else Phase.ENDED,
        "succeeded": state == SUCCEEDED,
        "exitCode": outcome.exit.code if outcome else None,
        "duration": _seconds(sweep, number),
        **(outcome.provenance if outcome else provenance(session.record if session else None)),
        "attempts": sweep.tries_of(number),
        "lastLine": "".join(_last_lines(sweep, number)[-1:]),
        "params": for_json(sweep.spec.grid.values(number)),
        "metrics": for_json({name: each.value for name, each in metrics.items()}),
        "notes": [*why_missing(metrics), *_notices(sweep, number)],
    }


def provenance(record: Record | None) -> Provenance:
    return {
        "result": record.result if record else None,
        "startedAt": record.started_at if record and record.has_started else None,
        "commit": record.commit.id if record and record.commit else None,
        "code": record.code.short if record and record.code else None,
        "dir": where_kept(record.dir, record.target, record.handle) if record else None,
        "reused": record is not None and record.is_reused,
    }


def for_json(values: dict[str, Value]) -> dict[str, Value]:
    return {
        key: str(each) if isinstance(each, float) and not math.isfinite(each) else each
        for key, each in values.items()
    }


def table(sweep: Sweep, query: TableQuery, summary: replies.Session) -> job_replies.Table:
    def by_state(number: int) -> tuple[int, int]:
        return _RANKS.get(sweep.state_of(number), 0), number

    returned = (metrics_of(sweep, number) for number in sorted(sweep.readings) if sweep.spec.template.call_id)
    names = list(dict.fromkeys(itertools.chain(sweep.spec.metrics, *returned)))
    column = query.sort and _column(sweep, query.sort, names)
    key = _by_value(column, descending=query.descending) if column else by_state
    numbers = heapq.nsmallest(query.limit, sweep.numbers, key=key)
    versions = {_code(sweep, number) for number in {*sweep.outcomes, *sweep.live}} - {None}
    has_code = len(versions) > 1 and display.CODE not in (*sweep.spec.grid.keys, *sweep.spec.metrics)
    keys = [*sweep.spec.grid.keys, *[display.CODE] * has_code]
    lines = [_line(sweep, number, names, has_code=has_code) for number in numbers]
    notes = _job_notes(sweep, summary["notices"])
    shown = display.table(summary, keys, names, lines, notes, plain=query.plain)
    return {**shown, "metrics": list(sweep.spec.metrics)}  # A returned column has no curve.


def _job_notes(sweep: Sweep, said: Sequence[str]) -> dict[str, list[str]]:
    """Each note on any job, shown or not, with the names of the jobs that have it. The commonest is first."""
    notes: dict[str, list[str]] = {}
    for number in sorted({*sweep.outcomes, *sweep.live}):
        news = why_missing({name: each for name, each in metrics_of(sweep, number).items() if _is_news(each)})
        for note in [*news, *_notices(sweep, number, plain=True)]:
            notes.setdefault(note, []).append(sweep.name_of(number))
    return dict(
        sorted((each for each in notes.items() if each[0] not in said), key=lambda each: -len(each[1]))
    )


def _is_news(metric: Metric) -> bool:
    """Whether a metric is missing for a reason that the job's state does not give."""
    return metric.why_missing not in ("", NOT_YET, NO_START)


def _notices(sweep: Sweep, number: int, *, plain: bool = False) -> list[str]:
    """What the job's own status line would add, but for its cause, which its row has."""
    if session := sweep.live.get(number):
        facts: Wire = {"unwrittenBytes": session.unwritten_bytes, "notices": session.record.notices}
    elif outcome := _outcome(sweep, number):
        exit = outcome.exit
        facts = {
            "unwrittenBytes": exit.unwritten_bytes,
            "background": exit.background,
            "notices": outcome.notices,
        }
    else:
        return []
    if not (facts["unwrittenBytes"] or facts["notices"] or facts.get("background")):
        return []
    own = {"name": sweep.name_of(number), "on": sweep.spec.template.on, "cause": None, "watched": False}
    return status.remarks({**facts, **own}, plain=plain)


def _code(sweep: Sweep, number: int) -> str | None:
    if outcome := _outcome(sweep, number):
        return outcome.provenance["code"]
    return provenance(sweep.live[number].record)["code"] if sweep.state_of(number) == RUNNING else None


def _line(sweep: Sweep, number: int, names: list[str], *, has_code: bool) -> display.JobLine:
    session, state = sweep.live.get(number), sweep.state_of(number)
    outcome = _outcome(sweep, number)
    if session and state == RUNNING:
        remote = (session.remote or {}).get("state")
        state = remote if remote in ("queued", "disconnected") else str(session.phase)
    return display.JobLine(
        name=sweep.name_of(number),
        run_id=sweep.run_id_of(number),
        state=state,
        exit=outcome.exit.to_wire() if outcome else None,
        attempt=sweep.tries_of(number) + (state == PENDING),
        seconds=_seconds(sweep, number),
        params=[*sweep.spec.grid.texts(number).values(), *[_code(sweep, number) or ""] * has_code],
        is_reused=outcome is not None and outcome.provenance["reused"],
        dir=(outcome.provenance if outcome else provenance(session.record if session else None))["dir"],
        metrics=[
            ("missing", [])
            if _is_news(each)
            else (each.text, _points(sweep, number, name) if each.text and each.returned is None else [])
            for name, each in (dict.fromkeys(names, Metric("")) | metrics_of(sweep, number)).items()
        ],
        last_lines=_last_lines(sweep, number),
    )


def _column(sweep: Sweep, heading: str, names: list[str]) -> Callable[[int], Any]:
    columns: dict[str, Callable[[int], Any]] = {
        display.NAME: lambda number: number,
        display.STATE: lambda number: _RANKS.get(sweep.state_of(number), 0),
        display.TIME: lambda number: _seconds(sweep, number),
        display.CODE: lambda number: _code(sweep, number),
        display.LAST_LINE: lambda number: "".join(_last_lines(sweep, number)[-1:]) or None,
    }
    if heading in names:
        return lambda number: metrics_of(sweep, number).get(heading, Metric("")).value
    if heading in sweep.spec.grid.keys:
        return lambda number: as_number(sweep.spec.grid.texts(number)[heading])
    if heading not in columns:
        raise invalid("Invalid sort", f'The table has no column "{heading}".')
    return columns[heading]


def _by_value(value_of: Callable[[int], Any], *, descending: bool) -> Callable[[int], Any]:
    """A sort key: numbers, then texts, then empty values and NaN, in either direction."""
    sign = -1 if descending else 1

    def key(number: int) -> tuple[int, Any, int]:
        value = value_of(number)
        if isinstance(value, str):
            return 1, [*(sign * ord(character) for character in value[:200]), 0], number
        return (2, 0, number) if value is None or value != value else (0, sign * value, number)

    return key


def _outcome(sweep: Sweep, number: int) -> Attempt | None:
    """How the job ended. None while it waits or runs, even if an earlier attempt has ended."""
    return None if sweep.state_of(number) in (PENDING, RUNNING) else sweep.outcomes.get(number)


def _seconds(sweep: Sweep, number: int) -> float | None:
    if sweep.state_of(number) == RUNNING:
        return max(0, now_ms() - sweep.live[number].record.started_at) / 1000
    if (outcome := _outcome(sweep, number)) is None or outcome.milliseconds is None:
        return None
    return outcome.milliseconds / 1000


def _last_lines(sweep: Sweep, number: int) -> list[str]:
    return reading["lines"] if (reading := reading_of(sweep, number)) else []


def _points(sweep: Sweep, number: int, name: str) -> list[float]:
    return sweep.readings[number]["metrics"][name]["points"]
