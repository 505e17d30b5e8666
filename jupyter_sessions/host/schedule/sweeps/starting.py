"""Starting a sweep, and running again those of its jobs that did not succeed."""

from __future__ import annotations

import hashlib
import json
import secrets
from dataclasses import replace

from ....store.record import Record, SweepState
from ....wire import job_replies
from ....wire.create import CreateRequest
from ....wire.fields import invalid
from ....wire.job_requests import RetryRequest, SweepRequest
from ....wire.states import Phase
from ...backends import environment
from ...core import Runtime
from ...rules import is_unlike_first_job, parse_job_id, unlike_first_job
from ...runs.starting import Step
from ...session import Session
from .. import other_stores
from ..after_exit import Next, Why
from ..again import Reruns
from ..pending import Pending
from ..plans import Plan, Plans
from ..submitting import Submitting, awaited
from . import holding, template
from .files import Files, Spec
from .job_set import Sweep

MAX_PREVIEWED = 30


class SweepStarts:
    def __init__(
        self, runtime: Runtime, pending: Pending, plans: Plans, submitting: Submitting, reruns: Reruns
    ) -> None:
        self._runtime, self._pending, self._plans = runtime, pending, plans
        self._submitting, self._reruns = submitting, reruns

    async def start(self, asked: SweepRequest) -> tuple[Plan, list[str] | None]:
        """Store and start a sweep. Its run's record is written last, so it is stored whole or not at all."""
        *needs, goal = await self._checked_steps(asked)
        key, metrics = secrets.token_hex(8), asked.metrics or {}
        rest = [list(asked.over.axes), metrics, asked.retries, asked.queue, asked.jobs or 1]
        spec = Spec(
            id=key,
            template=goal.request,
            digest=hashlib.sha256(json.dumps(rest, sort_keys=True).encode()).hexdigest(),
            grid=asked.over,
            metrics=metrics,
            slots=asked.jobs or 1,
            retries=asked.retries,
        )
        await (files := Files(self._runtime.store, key)).create(spec)
        goal = replace(
            goal,
            request=template.of_sweep(replace(goal.request, metrics=None), spec.digest),
            sweep=SweepState(
                key, self._pending.queues.next_order(first=asked.first), spec.grid.size, asked.queue
            ),
            may_reuse=(asked.once or goal.request.names_files) and not asked.force,
        )
        try:
            after = await self._awaited(goal.request, asked)
            numbers = range(1, spec.grid.size + 1)
            jobs = (template.of_job(spec.template, goal.request, spec.grid.texts(each)) for each in numbers)
            return await self._plans.carry_out(asked, [*needs, goal], after, jobs)
        finally:
            runs = self._runtime.sessions.runs.values()
            if not any(each.record.sweep and each.record.sweep.id == key for each in runs):
                files.erase()  # It was refused, or has joined another.

    async def preview(self, asked: SweepRequest) -> job_replies.Preview:
        request, grid = (await self._checked_steps(asked))[-1].request, asked.over
        await self._awaited(request, asked)
        jobs: list[job_replies.PlannedJob] = [
            {
                "name": f"{request.name}-{number}",
                "command": template.of_job(request, request, grid.texts(number)).command or "",
                "params": grid.values(number),
            }
            for number in range(1, min(grid.size, MAX_PREVIEWED) + 1)
        ]
        return {"total": grid.size, "jobs": jobs}

    async def _awaited(self, request: CreateRequest, asked: SweepRequest) -> tuple[str, ...]:
        elsewhere = await other_stores.find(self._runtime.store.paths, request.project, asked.after)
        return awaited(self._runtime.sessions, request, asked.after, elsewhere)

    async def _checked_steps(self, asked: SweepRequest) -> list[Step]:
        if asked.jobs and asked.queue:
            raise invalid("Invalid sweep", "Give --jobs or --queue, not both: a queue has its own slots.")
        asked.over.check(asked.metrics or {}, asked.env or {})
        steps = await self._submitting.steps(asked)
        template.check(steps[-1].request, asked.over)
        if asked.args:  # A tool such as make would misread some characters, however they are quoted.
            used = [
                values
                for key, values in asked.over.columns()
                if any(f"{{{key}}}" in arg for arg in asked.args)
            ]
            characters = "".join({character for values in used for value in values for character in value})
            await self._submitting.steps(replace(asked, args=(*asked.args, characters), metrics=None))
        return steps

    async def retry(self, sweep: Sweep, asked: RetryRequest) -> int:
        """Rerun the jobs that did not succeed, and return how many those are."""
        last = sweep.run
        steps = await self._reruns.steps(last, asked) if sweep.unsuccessful() else []
        if steps and last.exit is None:
            steps[-1] = replace(steps[-1], snapshot_of=await self._take_code_as_it_is(sweep))
        await last.changes.until(lambda: last.phase is not Phase.STOPPING)
        numbers = sorted(set(sweep.unsuccessful()).intersection(asked.numbers or sweep.numbers))
        if not (numbers and steps) or sweep.run is not last:
            return 0
        *needs, goal = steps
        had = None if last.record.request.env_is_gone else environment.of_request(last.record.request)
        changed = [f"${name}" for name, value in (asked.env or {}).items() if had and had.get(name) != value]
        goal = replace(goal, notices=goal.notices + unlike_first_job(changed))
        if last.exit is None:
            for number in numbers:
                self._retry_now(sweep, number, goal)
        else:
            assert goal.sweep is not None
            took = max(0, last.exit.at - last.record.started_at) * last.record.has_started
            only = tuple(numbers) if asked.numbers else None
            state = replace(goal.sweep, only=only, earlier_ms=sweep.state.earlier_ms + took)
            goal = replace(goal, request=replace(goal.request, sweep_digest=sweep.spec.digest), sweep=state)
            await self._reruns.as_asked(last, [*needs, goal], asked)
        await self._reruns.revive_dependants(self._awaited_jobs(sweep, numbers), asked)
        return len(numbers)

    async def _take_code_as_it_is(self, sweep: Sweep) -> Record:
        """For a retry in a live sweep. If that has a snapshot, only the retried jobs get the new one."""
        await holding.accept(self._runtime, sweep)
        copy = replace(sweep.run.record, run_id=secrets.token_hex(12), snapshot=None)
        await self._runtime.snapshots.complete(copy)
        return copy

    def _retry_now(self, sweep: Sweep, number: int, goal: Step) -> None:
        """Retry a job of a live sweep, in its old place. It is stored with the environment of `goal`."""
        attempt = sweep.next_attempt(number)
        step = sweep.step_of(number, attempt, goal.request)
        step = replace(step, job=step.job and replace(step.job, shares_env=False), target=goal.target)
        notices = (*step.notices, *filter(is_unlike_first_job, goal.notices))
        step = replace(step, snapshot_of=goal.snapshot_of, notices=notices)
        last = self._runtime.sessions.get(sweep.run_id_of(number, attempt - 1), unlisted=True)
        self._reruns.again(last, Next(Why.ASKED), [step])

    def _awaited_jobs(self, sweep: Sweep, numbers: list[int]) -> list[Session]:
        """The runs of those of these jobs that another run has given up waiting for."""
        failed = (each.record.schedule for each in self._runtime.sessions.stranded())
        ids = filter(None, (parse_job_id(key) for schedule in failed if schedule for key in schedule.needs))
        awaited = {number for key, number, _ in ids if key == sweep.spec.id}.intersection(numbers)
        return list(filter(None, map(sweep.session_of, awaited)))
