"""Routes for sweeps. A sweep's own run is stopped, closed, awaited and retried as any other."""

from __future__ import annotations

import asyncio

from ....wire import job_replies, job_requests, replies
from ...schedule.sweeps import holding, readings, rows
from ...schedule.sweeps.files import RUNNING
from ...schedule.sweeps.job_set import Sweep
from ..host import Host
from .actions import planned
from .table import Call, Routes

routes = Routes()

ROWS_AT_A_TIME = 500  # Yield to the event loop after this many rows.


@routes.add("POST actions/sweep", job_requests.SweepRequest)
async def start(call: Call[job_requests.SweepRequest]) -> replies.Planned:
    """Store a sweep, or join an identical live one. Its id is `goal.sweep.id`."""
    with call.host.using_input(call.request.upload_id):
        plan, differs = await call.host.sweep_starts.start(call.request)
    await call.host.handing.until_handed_over(plan.goal)
    return planned(call.host, plan, differs)


@routes.add("POST actions/preview", job_requests.SweepRequest)
async def preview(call: Call[job_requests.SweepRequest]) -> job_replies.Preview:
    """Check a sweep and return its first 30 jobs, without starting any."""
    with call.host.using_input(call.request.upload_id):
        return await call.host.sweep_starts.preview(call.request)


@routes.add("GET host/sweeps/{id}")
async def own_run(call: Call[None]) -> replies.Session:
    """A sweep's own run. A `retry` of an ended sweep makes a new one. `held` is as of now."""
    await holding.look(call.host.runtime, sweep := call.host.sweeps.get(call.id))
    return _summary(call.host, sweep)


@routes.add("GET host/sweeps/{id}/rows", cancellable=True)
async def all_rows(call: Call[None]) -> job_replies.Rows:
    """A row for each job, with its parameters and the last match of each metric."""
    sweep = call.host.sweeps.get(call.id)
    summary = _summary(call.host, sweep)  # Taken first, so that an ended sweep never has stale rows.
    await readings.catch_up(call.host.runtime.store, sweep)
    found = []
    for number in sweep.numbers:
        found.append(rows.row(sweep, number))
        if number % ROWS_AT_A_TIME == 0:
            await asyncio.sleep(0)
    return {"session": summary, "typed": sorted(sweep.spec.grid.typed), "rows": found}


@routes.add("GET host/sweeps/{id}/jobs", cancellable=True)
async def all_jobs(call: Call[None]) -> replies.Sessions:
    """The session of each job, in their order."""
    host, sweep = call.host, call.host.sweeps.get(call.id)
    found = [host.summary(job) async for job in host.sweeps.jobs(sweep, sweep.numbers)]
    return {"sessions": found, "hidden": 0}


@routes.add("GET host/sweeps/{id}/table", job_requests.TableQuery, cancellable=True)
async def table(call: Call[job_requests.TableQuery]) -> job_replies.Table:
    """A sweep's table for display, optionally after waiting for a change."""
    host, query = call.host, call.request
    sweep = host.sweeps.get(call.id)
    if query.after is not None:
        run = sweep.run
        await run.changes.until(lambda: run.exit and _version(sweep) != query.after, query.pace)
        await host.runtime.sessions.changes.until(  # The time of a job that runs is always changing.
            lambda: sweep.counts[RUNNING] or _version(sweep) != query.after, max(0, query.wait - query.pace)
        )
    summary, version = _summary(host, sweep), _version(sweep)
    await readings.catch_up(host.runtime.store, sweep)
    if summary["phase"] != "ended" and sweep.run.exit is None:
        summary, version = _summary(host, sweep), _version(sweep)
    return {**rows.table(sweep, query, summary), "version": version}


@routes.add("POST host/sweeps/{id}/pause", job_requests.PauseRequest)
async def pause(call: Call[job_requests.PauseRequest]) -> replies.Session:
    """Pause or resume the starting of a sweep's jobs. Resuming a held sweep accepts its code as it is now."""
    sweep = call.host.sweeps.get(call.id)
    await call.host.sweeps.pause(sweep, paused=call.request.paused)
    await call.host.runtime.store.flush()
    await call.host.handing.until_agreed([sweep.run])
    return _summary(call.host, sweep)


def _summary(host: Host, sweep: Sweep) -> replies.Session:
    host.sweeps.tally(sweep)
    return host.summary(sweep.run)


def _version(sweep: Sweep) -> str:
    return f"{sweep.run.record.run_id}.{sweep.run.version}"
