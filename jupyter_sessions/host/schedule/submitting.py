"""`submit`: a run that takes its turn in a queue."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import NoReturn

from ...store.record import Job
from ...wire import job_replies
from ...wire.create import CreateRequest
from ...wire.errors import ApiError, did_you_mean
from ...wire.fields import invalid
from ...wire.job_requests import DEFAULT_QUEUE, NeedQuery, SubmitRequest
from ...wire.limits import MAX_NAME_CHARS
from ...wire.states import Lifetime, Purpose
from .. import metrics
from ..batches import suits
from ..core import Runtime
from ..registry import Registry
from ..runs.starting import Step
from ..session import Session
from . import devices, other_stores, scheduler
from .launch import steps_for
from .plans import Plan, Plans
from .queues import Queues


class Submitting:
    def __init__(self, runtime: Runtime, plans: Plans, queues: Queues) -> None:
        self._runtime, self._plans, self._queues = runtime, plans, queues
        self._numbers = Counter[tuple[str, str | None]]()  # The last number given to each name in a project.

    async def submit(self, asked: SubmitRequest) -> tuple[Plan, list[str] | None]:
        asked = replace(asked, queue=asked.queue or DEFAULT_QUEUE)
        *needs, goal = await self.steps(asked)
        if asked.retries and goal.request.input_id:
            raise invalid(
                "Invalid retries", "A job's input is not kept, so it cannot have retries. Use a file."
            )
        elsewhere = await other_stores.find(self._runtime.store.paths, goal.request.project, asked.after)
        is_named = asked.name and not asked.is_default_name
        job = Job(
            order=self._queues.next_order(first=asked.first),
            queue=asked.queue,
            retries=asked.retries,
            base_name=None if is_named else goal.request.name,
        )
        request = goal.request if is_named else self._numbered(goal.request)
        after = awaited(self._runtime.sessions, request, asked.after, elsewhere)
        return await self._plans.carry_out(asked, [*needs, replace(goal, request=request, job=job)], after)

    async def steps(self, asked: SubmitRequest) -> list[Step]:
        """Plan a job or a sweep, which never ends with its caller."""
        await metrics.check(self._runtime.searches, asked.metrics)
        gpus = self._queues.get(asked.queue).gpus if asked.queue is not None else []
        lasting = replace(asked.with_no_caller(), lifetime=Lifetime.PERSISTENT)
        steps = await asyncio.to_thread(steps_for, lasting, self._runtime.root)
        if gpus and "CUDA_VISIBLE_DEVICES" in (steps[-1].request.env or {}):
            message = f'The queue "{asked.queue}" sets CUDA_VISIBLE_DEVICES, so a job in it cannot.'
            raise invalid("Invalid env", message)
        if gpus and not steps[-1].target:  # A target has GPUs of its own.
            await asyncio.to_thread(devices.check, gpus, asked.base_env)
        if not asked.needs_stdin and suits((goal := steps[-1]).request, goal.target):
            steps[-1] = replace(goal, request=replace(goal.request, stdin=False))
        return steps

    def _numbered(self, request: CreateRequest) -> CreateRequest:
        """Add a number to a job's name if it is taken, so that it does not hide an earlier job's result."""
        base, named = (request.name or "")[: MAX_NAME_CHARS - 8], request
        while any(each.record.is_current for each in self._runtime.sessions.named_like(named)):
            self._numbers[base, request.project] += 1
            name = f"{base}.{self._numbers[base, request.project] + 1}"
            named = replace(
                request, name=name, purpose=Purpose.of_action(name, request.purpose.execution_id or "")
            )
        return named


def awaited(
    sessions: Registry,
    request: CreateRequest,
    names: tuple[str, ...],
    elsewhere: Mapping[str, tuple[float, str]],
) -> tuple[str, ...]:
    """Resolve the names of `--after` to run ids, and refuse a cycle.

    `elsewhere` has the runs that the names find on the user's other servers. The newest run wins.
    """
    runs, keys_elsewhere = [], []
    for name in (name for name in names if name != request.name):
        found, other = _resolve(sessions, request.project, name), elsewhere.get(name)
        if other and (found is None or _requested_at(found) < other[0]):
            keys_elsewhere.append(other[1])
        else:
            runs.append(found or _not_found(sessions, request.project, name))
    waiting, seen = list(runs), set(runs)
    is_cycle = request.name in names
    while waiting and not is_cycle:
        run = waiting.pop()
        is_cycle = run.exit is None and (run.name, run.record.request.project) == (
            request.name,
            request.project,
        )
        keys = run.record.schedule.needs if run.record.schedule and run.exit is None else ()
        waiting += (fresh := set(filter(None, map(sessions.runs.get, keys))) - seen)
        seen |= fresh
    if is_cycle:
        message = (
            f'--after makes a cycle: "{request.name}" would wait for itself. Give this job another name.'
        )
        raise ApiError(400, "Invalid after", "AFTER_CYCLE", message)
    return tuple(dict.fromkeys([*(run.record.run_id for run in runs), *keys_elsewhere]))


def describe_need(sessions: Registry, query: NeedQuery) -> job_replies.Need:
    run = _resolve(sessions, query.project, query.name) or _not_found(sessions, query.project, query.name)
    if scheduler.is_met(run.record) is False:  # It may have been retried since.
        run = sessions.newest_with_id(run.record.session_id) or run
    return {
        "runId": run.record.run_id,
        "name": run.name,
        "requestedAt": _requested_at(run),
        "isMet": (is_met := scheduler.is_met(run.record)),
        "outcome": scheduler.outcome_of_need(run.record) if is_met is False else "",
    }


def _resolve(sessions: Registry, project: str | None, name: str) -> Session | None:
    """Find the newest run of that name, or else a sweep's job, or else the run with that id."""

    def newest(name: str) -> Session | None:
        alike = sessions.named_like(CreateRequest(project=project), name)
        return max((each for each in alike if each.record.is_current), key=_requested_at, default=None)

    sweep_name, _, number = name.rpartition("-")
    sweep = (run := newest(sweep_name or name)) and run.record.sweep
    found = newest(name) or sessions.find(f"{sweep.id}_{number}" if sweep else name, unlisted=True)
    while found and found.record.continued_by:
        found = sessions.find(found.record.continued_by, unlisted=True)
    return found


def _not_found(sessions: Registry, project: str | None, name: str) -> NoReturn:
    known = (each.name for each in sessions.runs.values() if each.record.request.project == project)
    message = f'There is no run "{name[:128]}" to come after. Submit it first.{did_you_mean(name, known)}'
    raise ApiError(404, "Terminal session not found", "AFTER_NOT_FOUND", message)


def _requested_at(session: Session) -> float:
    """When a run was requested. A job's `created_at` will not do, since it is reset when the job starts."""
    job = session.record.job
    return abs(job.order) / 1000 if job else session.record.created_at
