"""The route for the table of every run and job."""

from __future__ import annotations

import asyncio
import heapq
from collections.abc import Iterable
from itertools import chain, islice

from ....store import machines
from ....store.record import Record
from ....store.results import name_test
from ....wire.errors import ApiError, some_of
from ....wire.requests import RunsQuery
from ....wire.results import RunRow, RunRows
from ....wire.states import Result, now_ms
from ... import metrics
from ...core import Runtime
from ...metrics import Metric
from ...schedule.sweeps import readings, rows
from ...schedule.sweeps.job_set import Sweep
from ...schedule.sweeps.registry import Sweeps, may_name_a_job
from .folder_filter import folder_filter
from .table import Call, Routes

routes = Routes()

AT_A_TIME = 500  # Then other requests get their turn.
FAILURES = (Result.FAILED, Result.TIMEOUT, Result.LOST)


@routes.add("GET host/runs", RunsQuery, cancellable=True)
async def all_runs(call: Call[RunsQuery]) -> RunRows:
    """Every run and job that has started or was reused, closed ones too, newest first."""
    host, wanted = call.host, await folder_filter(call.host, None, call.request.within)
    listing = Listing(host.runtime, host.sweeps, call.request, wanted.projects)
    if jobs := await asyncio.to_thread(machines.of_other_jobs, host.runtime.store.paths):
        ids = some_of(list(dict.fromkeys(jobs.values())), 3)
        listing.notes.append(
            f"The runs of Slurm job {ids} on this machine are left out. "
            "A host that starts after a job has ended takes them in."
        )
    damaged = (
        each for each in host.runtime.history.set_aside() if wanted.accepts(each["cwd"], each["project"])
    )
    if names := list(filter(listing.has_name, dict.fromkeys(each["name"] for each in damaged))):
        listing.notes.append(
            f"A run of {some_of(names)} is left out, since its record is damaged. "
            f"Its log is in {host.runtime.store.aside('')}."
        )
    return {"rows": await listing.rows(), "notes": listing.notes}


class Listing:
    def __init__(self, runtime: Runtime, sweeps: Sweeps, query: RunsQuery, projects: set[str]) -> None:
        """No `projects` means all."""
        self._runtime, self._sweeps, self._query, self._projects = runtime, sweeps, query, projects
        self._since = 0 if query.since is None else now_ms() - int(query.since * 1000)
        self._sweep_of: dict[str, Sweep] = {}  # By the run id of a job.
        self.has_name = name_test("*" if query.name is None else query.name)
        self.notes: list[str] = []

    async def rows(self) -> list[RunRow]:
        # Memory is read first, so that a run that is shelved meanwhile is not missed.
        records = self._newest([*self._in_memory(), *await asyncio.to_thread(self._shelved)])
        for run in self._sweeps.latest_runs():
            is_full = len(records) == self._query.limit
            since = records[-1].started_at if is_full and records else self._since
            if self._is_here(run.record) and not (run.exit and run.exit.at < since):
                records += await self._jobs(run.record, since)
                records = records if self._query.limit is None else self._newest(records)
        records, found = self._newest(records), list[RunRow]()
        for start in range(0, len(records), AT_A_TIME):
            batch = records[start : start + AT_A_TIME]
            sources = list(map(self._source_of, batch))
            found += map(self._row, batch, sources, await self._metrics(sources))
            await asyncio.sleep(0)
        return found

    def _newest(self, records: Iterable[Record]) -> list[Record]:
        """Of two records of one run, the first counts."""
        once = {record.run_id: record for record in reversed(list(records))}.values()
        limit = len(once) if self._query.limit is None else self._query.limit
        return heapq.nlargest(limit, once, key=lambda record: record.started_at)

    def _is_here(self, record: Record) -> bool:
        return not self._projects or record.request.project in self._projects

    def _is_wanted(self, record: Record) -> bool:
        is_a_row = (record.has_started or record.is_reused) and record.started_at >= self._since
        return is_a_row and (record.result in FAILURES or not self._query.failed)

    def _in_memory(self) -> list[Record]:
        records = (run.record for run in self._runtime.sessions.runs.values())
        plain = (each for each in records if not (each.sweep or each.job_of) and self._is_here(each))
        return [each for each in plain if self.has_name(each.request.name or "") and self._is_wanted(each)]

    def _shelved(self) -> list[Record]:
        results, query = self._runtime.store.results, self._query
        found = results.select(query.name, self._projects, since=self._since, failed=query.failed)
        return list(islice(filter(self._is_wanted, results.newest_first(found)), query.limit))

    async def _jobs(self, run: Record, since: int) -> list[Record]:
        assert run.sweep is not None
        is_whole = self.has_name(run.request.name or "")
        if not (is_whole or may_name_a_job(run.request.name or "", self._query.name or "")):
            return []
        try:
            sweep = self._sweeps.get(run.sweep.id)
        except ApiError as error:  # One damaged sweep must not hide every other result.
            if error.code == "SWEEP_DAMAGED":
                self.notes.append(f'The jobs of "{run.request.name}" are left out. {error.message}')
                if error.message not in self._runtime.store.problems:
                    self._runtime.store.report(error.message)
            return []
        numbers = {each for each in sweep.numbers if is_whole or self.has_name(sweep.name_of(each))}
        live = (job.record for number, job in sweep.live.items() if number in numbers)
        records = list(filter(self._is_wanted, live))
        ended = [
            each
            for each in chain.from_iterable(sweep.attempts.values())
            if each.number in numbers and each.started_at and each.started_at >= since
            if each.exit.result in FAILURES or not self._query.failed
        ]
        ended.sort(key=lambda each: each.started_at or 0, reverse=True)
        for count, attempt in enumerate(ended[: self._query.limit], 1):
            records.append(sweep.record_of(attempt))
            if count % AT_A_TIME == 0:
                await asyncio.sleep(0)
        self._sweep_of |= dict.fromkeys((record.run_id for record in records), sweep)
        return records

    def _source_of(self, record: Record) -> Record:
        """The run that made its result."""
        key = record.schedule.joined if record.schedule and record.is_reused else None
        return run.record if key and (run := self._runtime.sessions.runs.get(key)) else record

    async def _metrics(self, records: list[Record]) -> list[dict[str, Metric]]:
        """Those of a sweep's row come from its journal, and the others from their folders."""
        found: dict[str, dict[str, Metric]] = {}
        for sweep in {self._sweep_of.get(each.run_id) for each in records}:
            if sweep and (sweep.spec.metrics or sweep.spec.template.call_id):
                await readings.catch_up(self._runtime.store, sweep)
        for record in records:
            job, own = record.job, self._sweep_of.get(record.run_id)
            if job and own and own.attempt_of(job.number) == job.attempt:
                found[record.run_id] = readings.metrics_of(own, job.number)
        found |= await self._runtime.metrics.of_each([each for each in records if each.run_id not in found])
        return [found.get(record.run_id, {}) for record in records]

    def _row(self, record: Record, source: Record, found: dict[str, Metric]) -> RunRow:
        sweep, job, exit = self._sweep_of.get(record.run_id), record.job, source.exit
        return {
            "name": record.request.name or record.session_id,
            "runId": record.run_id,
            "sweep": sweep.run.name if sweep else None,
            "command": record.request.command,
            "cwd": record.request.cwd,
            **rows.provenance(source),
            "startedAt": record.started_at,
            "reused": record.is_reused,
            "exitCode": exit.code if exit else None,
            "duration": max(0, (exit.at if exit else now_ms()) - source.started_at) / 1000,
            "params": rows.for_json(sweep.spec.grid.values(job.number)) if sweep and job else {},
            "typed": sorted(sweep.spec.grid.typed) if sweep else [],
            "metrics": rows.for_json({name: each.value for name, each in found.items()}),
            "notes": [*metrics.why_missing(found), *record.notices],
        }
