"""Routes for the curves of a sweep's metric: whole for programs, and in outline for a chart."""

from __future__ import annotations

import itertools
from weakref import WeakKeyDictionary

from ....holder import curves
from ....holder.metrics import REASONS, Reading
from ....wire import fast_json, job_replies
from ....wire.errors import did_you_mean
from ....wire.fields import invalid
from ....wire.job_requests import CurvesQuery
from ...schedule.sweeps import readings, rows
from ...schedule.sweeps.files import PENDING
from ...schedule.sweeps.job_set import Sweep
from .table import Call, Download, Routes

routes = Routes()

MAX_LINES = 500
CHART_PARTS, LINE_PARTS = 20_000, 400  # How finely a whole chart is drawn, and at most one line.

# The outline of each job's metric, with the table's reading at the time. It holds for as long as that does.
_drawn: WeakKeyDictionary[Sweep, dict[tuple[int, str], tuple[Reading, Reading]]] = WeakKeyDictionary()


@routes.add("GET host/sweeps/{id}/curves", CurvesQuery, cancellable=True)
async def whole(call: Call[CurvesQuery]) -> Download:
    """A line of JSON with `jobs` and `reasons`. Then each job's `count` points, as they are stored."""
    (sweep, numbers), name, store = await _started(call), call.request.metric, call.host.runtime.store
    notes = {each: readings.metrics_of(sweep, each)[name].why_missing for each in numbers}
    sources = readings.sources_of(store, sweep, numbers)
    counts = {each: found["curves"].get(name, 0) async for each, found in readings.read(store, sources)}
    jobs = [
        {"name": sweep.name_of(each), "params": rows.for_json(sweep.spec.grid.values(each))}
        | ({"count": counts[each], "note": ""} if counts.get(each) else {"count": 0, "note": notes[each]})
        for each in numbers
    ]
    head = fast_json.dumps({"jobs": jobs, "typed": sorted(sweep.spec.grid.typed), "reasons": REASONS})
    files = (curves.read(curves.path_of(sources[each]["folder"], name), counts[each]) for each in counts)
    body = itertools.chain([head + b"\n"], itertools.chain.from_iterable(files))
    return Download(body, {"Content-Type": "application/octet-stream"})


@routes.add("GET host/sweeps/{id}/chart", CurvesQuery, cancellable=True)
async def chart(call: Call[CurvesQuery]) -> job_replies.Chart:
    """The outline of a metric's curve for each of the first 500 jobs that have output."""
    (sweep, numbers), name, store = await _started(call), call.request.metric, call.host.runtime.store
    last = {each: reading for each in numbers if (reading := readings.reading_of(sweep, each))}
    shown, drawn = list(last)[:MAX_LINES], _drawn.setdefault(sweep, {})
    due = [each for each in shown if drawn.get((each, name), [None])[0] is not last[each]]
    sources = readings.sources_of(store, sweep, due)
    for source in sources.values():
        source["outline"] = name, min(LINE_PARTS, CHART_PARTS // min(len(sweep.numbers), MAX_LINES))
    async for number, found in readings.read(store, sources):
        drawn[number, name] = last[number], found
    lines: list[job_replies.Line] = [
        {
            "name": sweep.name_of(each),
            "params": sweep.spec.grid.texts(each),
            "points": drawn[each, name][1]["outline"],
        }
        for each in shown
    ]
    return {"lines": lines, "omitted": len(last) - len(shown)}


async def _started(call: Call[CurvesQuery]) -> tuple[Sweep, list[int]]:
    """The sweep, with its readings up to date, and those of its jobs that no longer wait."""
    sweep, name = call.host.sweeps.get(call.id), call.request.metric
    if name not in sweep.spec.metrics:
        hint = did_you_mean(name, sweep.spec.metrics)
        raise invalid("Unknown metric", f'"{sweep.run.name}" has no metric "{name}".{hint}')
    await readings.catch_up(call.host.runtime.store, sweep)
    return sweep, sweep.in_state(*sweep.counts.keys() - {PENDING})
