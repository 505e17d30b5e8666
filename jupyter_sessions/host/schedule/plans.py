"""A plan: an action and its needs. It is a view of their runs, and has no state of its own."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from ...store.record import Record, Schedule
from ...wire import replies
from ...wire.create import CreateRequest, RunActionRequest
from ...wire.errors import ApiError
from ...wire.states import Phase, Purpose
from ..code.versions import asked_for
from ..core import Runtime
from ..registry import Registry
from ..runs import joining, reuse, starting, stopping
from ..runs.admission import Verdict, admit, differs, is_joinable
from ..runs.starting import Step
from ..session import Session
from .creation import Creation
from .launch import name_for

_PROGRESS = {"pending": 0, "running": 1, "met": 2, "failed": 2}


@dataclass(frozen=True)
class Plan:
    sessions: Registry
    goal: Session
    found: Verdict | None = None  # JOIN or REUSE, if the request started nothing.

    @property
    def session(self) -> Session | None:
        """The goal's run, once it has started."""
        run = self.sessions.shared_by(self.goal)
        return run if run.record.has_started else None

    def to_wire(self) -> replies.Progress:
        own, run = self.goal.record, self.sessions.shared_by(self.goal).record
        needs = own.schedule.steps if own.schedule and not self.found else {}
        steps = [self._step(name, self.sessions.runs.get(key)) for name, key in needs.items()]
        steps.append(self._step(own.origin["actionId"] if own.origin else self.goal.name, self.goal))
        ending: Literal["failed", "cancelled"] = "failed" if run.failure else "cancelled"
        return {
            "planId": own.run_id,
            "name": self.goal.name,
            "state": "started" if run.has_started else ending if run.exit else "waiting",
            "version": sum(_PROGRESS[step["state"]] for step in steps) + bool(run.has_started or run.exit),
            "steps": steps,
            "failure": run.failure.to_wire() if run.failure else None,
            "reused": self.found is Verdict.REUSE or own.is_reused,
        }

    def _step(self, name: str, own: Session | None) -> replies.PlanStep:
        run = self.sessions.shared_by(own).record if own else None
        schedule = (own.record.schedule if own else None) or Schedule()
        return {
            "actionId": name,
            "state": self._state_of(own.record, run) if own and run else "met",  # None if it was erased.
            "runId": run.run_id if run and run.has_started else None,
            "adopted": bool(schedule.joined or self.found),
            "reused": schedule.reused,
            "differs": list(schedule.differs),
        }

    def _state_of(self, own: Record, run: Record) -> replies.StepState:
        goal = self.goal.record
        unmet = goal.schedule.needs if goal.schedule else ()
        if own is goal:
            is_failed, is_met = run.failure and not unmet, self.found is Verdict.REUSE or own.is_reused
        else:
            is_failed = run.failure or (goal.failure and goal.failure.extra.get("runId") == run.run_id)
            is_met = {run.run_id, own.run_id}.isdisjoint(unmet)
        return "failed" if is_failed else "pending" if not run.has_started else "met" if is_met else "running"


class Plans:
    def __init__(self, runtime: Runtime, creation: Creation) -> None:
        self._runtime, self._sessions, self._creation = runtime, runtime.sessions, creation

    def waiting(self) -> list[Plan]:
        """A plan for each run that has yet to start."""
        runs = [*self._sessions.pending, *(s for s in self._sessions.active if not s.record.has_started)]
        return [Plan(self._sessions, run) for run in runs if run.record.schedule and not run.record.job_of]

    def get(self, plan_id: str) -> Plan:
        if goal := self._sessions.runs.get(plan_id):
            return Plan(self._sessions, goal)
        message = "This host has no such plan: it may have been erased. Run the action again."
        raise ApiError(404, "Plan not found", "PLAN_NOT_FOUND", message)

    async def carry_out(
        self,
        asked: RunActionRequest,
        steps: list[Step],
        after: tuple[str, ...] = (),
        jobs: Iterable[CreateRequest] | None = None,
    ) -> tuple[Plan, list[str] | None]:
        """Start a request's steps, once the runs in `after` have succeeded. `jobs` has a sweep's.

        Returns the plan, and the variables that differ if an existing run was joined (otherwise None).
        """
        runtime = self._runtime
        await self._refuse_outdated_run(asked, steps[-1])
        if _is_once(asked, steps[-1]):
            *needs, new = (starting.new_record(runtime, step) for step in steps)
            if not await reuse.find(runtime, new, [each for each in needs if each.request.names_files]):
                asked, steps = (
                    replace(asked, force=True),
                    [*steps[:-1], replace(steps[-1], notices=new.notices)],
                )
        if len(steps) == 1 and not after:  # What it waits for may well bring the target up to date.
            await self._refuse_other_code(steps[0], jobs)
        runtime.refuse_if_shutting_down()
        plan, is_theirs = self._plan(asked, steps, after)
        if not is_theirs:
            await starting.take_snapshot(runtime, plan.goal)
        if plan.found or plan.goal.record.schedule is None:
            await starting.until_started(runtime, plan.goal)
        else:
            await runtime.store.flush()
        return plan, joining.differing(steps[-1].request, plan.goal.record) if is_theirs else None

    async def _refuse_other_code(self, step: Step, jobs: Iterable[CreateRequest] | None) -> None:
        """Whoever submits to a target should hear of it at once. An executor's futures will say it."""
        request = step.request
        is_queued = step.sweep or (step.job and not request.call_id)
        if not (step.target and is_queued) or request.any_code or request.snapshot:
            return
        may_join = any(each.exit is None for each in self._sessions.rivals(request))
        if not may_join and (new := starting.new_record(self._runtime, step)).has_files_elsewhere:
            asked = await asyncio.to_thread(asked_for, jobs or [request], step.origin)
            await self._runtime.targets.refuse_other_code(new, asked)

    async def _refuse_outdated_run(self, asked: RunActionRequest, step: Step) -> None:
        """A job that might be reused is not joined after an edit. With `replace`, it is stopped."""
        goal, runtime = step.request, self._runtime
        for held in (
            self._sessions.rivals(goal) if (goal.sources or asked.once) and not goal.is_service else ()
        ):
            record = held.record
            has_inputs = record.code and not (record.sweep or record.snapshot)
            if (
                record.has_started
                and is_joinable(record)
                and has_inputs
                and (record.sources or not goal.sources)
            ):
                new, reason = starting.new_record(runtime, step), None
                with contextlib.suppress(ApiError):  # Its target is out of reach.
                    reason = await reuse.in_thread(reuse.Check(runtime, new).changed_inputs, new, record)
                if reason and asked.replace:
                    stopping.begin(self._runtime, held)
                elif reason and held.exit is None and not self._started_before(goal):
                    raise differs(record, f'"{held.name}" is running, and {reason} after its start.')

    def _plan(self, asked: RunActionRequest, steps: list[Step], after: tuple[str, ...]) -> tuple[Plan, bool]:
        sessions, goal, job = self._sessions, steps[-1].request, steps[-1].job
        is_unnamed = asked.name is None and (asked.command is not None or job is not None)
        if earlier := self._started_before(goal, is_unnamed=is_unnamed):
            return Plan(sessions, earlier), False
        if is_unnamed and job is None:
            goal = self._with_a_name_of_its_own(goal)
        if asked.replace:
            self._make_way(goal)
        step = replace(steps[-1], request=goal)
        earlier_runs = sessions.same_command(goal, job) if _is_once(asked, step) else ()
        admission = admit(goal, self._creation.rivals(goal), earlier_runs)
        if admission.error:
            raise admission.error
        if admission.run:
            held = sessions.get(admission.run.run_id, unlisted=True)
            if held.phase is Phase.PENDING:
                return Plan(sessions, held), True
            if admission.verdict is Verdict.JOIN:
                self._runtime.history.add("adopted", held.record, "a create found it running")
            return Plan(sessions, held, admission.verdict), True
        if asked.adopt_only and not any(each.exit is None for each in sessions.rivals(goal)):
            raise ApiError(404, "Action is not running", "NOT_RUNNING", f'"{goal.name}" is not running here.')
        return Plan(sessions, self._creation.add([*self._to_run(steps[:-1]), step], after)), False

    def _started_before(self, request: CreateRequest, *, is_unnamed: bool = False) -> Session | None:
        """Find the run from an earlier try of this request, whose reply a host's restart cut off."""
        for run in self._sessions.of_execution(request):
            is_same = (
                run.record.request.command == request.command if is_unnamed else run.name == request.name
            )
            if is_same and (run.record.has_started or run.exit is None):
                return run
        return None

    def _to_run(self, needs: list[Step]) -> list[Step]:
        """Drop the needs that an earlier try of this request has already completed."""
        earlier = filter(None, (self._started_before(step.request) for step in needs))
        done = {run.name for run in earlier if run.exit and run.exit.succeeded}
        return [
            replace(step, needs=tuple(name for name in step.needs if name not in done))
            for step in needs
            if step.request.name not in done
        ]

    def _with_a_name_of_its_own(self, goal: CreateRequest) -> CreateRequest:
        """Give an unnamed command a new name if the same text is running as other work."""

        def is_other_work(run: Record) -> bool:
            is_other_kind = bool(run.sweep) != bool(goal.sweep_digest)
            return is_other_kind or joining.must_wait(goal, run) or joining.has_other_data(goal, run)

        number = 0
        while any(each.exit is None and is_other_work(each.record) for each in self._sessions.rivals(goal)):
            name = name_for(goal.command or "", is_script=goal.script, number=(number := number + 1))
            goal = replace(goal, name=name, purpose=Purpose.of_action(name, goal.purpose.execution_id or ""))
        return goal

    def _make_way(self, goal: CreateRequest) -> None:
        for other in self._sessions.rivals(goal):
            is_pending_need = other.phase is Phase.PENDING and (other.record.schedule or Schedule()).goal
            if not (other.exit or is_pending_need or joining.is_identical(other.record, goal)):
                stopping.begin(self._runtime, other)


def _is_once(asked: RunActionRequest, step: Step) -> bool:
    """Whether reuse is decided now. A sweep, or a run that names files, decides after its needs."""
    return asked.once and not (asked.force or step.request.watch or step.may_reuse)
