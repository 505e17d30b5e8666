"""A plan: an action and its needs, each started once its own needs are met. The host carries it on."""

from __future__ import annotations

import asyncio
import contextlib
import secrets
from typing import Any

from ..model.create import CreateRequest, RunActionRequest
from ..model.errors import ApiError
from ..model.record import fingerprint
from ..model.service import Readiness
from ..tasks import Changes
from . import rules
from .core import Runtime
from .launch import Step, steps_for
from .session import Session

MAX_FINISHED_PLANS = 256  # Kept so that a follower can still read how its plan went.


class Plan:
    def __init__(self, steps: list[Step]) -> None:
        self.id = secrets.token_hex(8)
        self.steps, self.goal = steps, steps[-1]
        self.state = "waiting"  # Then "started", "failed" or "cancelled".
        self.step_states = {step.id: "pending" for step in steps}  # Then "running", "met" or "failed".
        self.runs: dict[str, Session] = {}
        self.started: list[Session] = []  # Those that it did not merely adopt.
        self.error: ApiError | None = None
        self.reused = False
        self.version = 0
        self.changes = Changes()
        self.task: asyncio.Task[None] | None = None

    @property
    def session(self) -> Session | None:
        return self.runs.get(self.goal.id)

    def set(self, step: Step, state: str) -> None:
        self.step_states[step.id] = state
        self.changed()

    def changed(self) -> None:
        self.version += 1
        self.changes.notify()

    def to_wire(self) -> dict[str, Any]:
        steps = [
            {
                "actionId": step.id,
                "state": self.step_states[step.id],
                "runId": run.record.run_id if (run := self.runs.get(step.id)) else None,
                "adopted": run is not None and run not in self.started,
            }
            for step in self.steps
        ]
        return {
            "planId": self.id,
            "name": self.goal.request.name,
            "state": self.state,
            "version": self.version,
            "steps": steps,
            "failure": self.error and self.error.to_wire(),
            "reused": self.reused,
        }


class Plans:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._plans: dict[str, Plan] = {}

    @property
    def waiting(self) -> list[Plan]:
        return [plan for plan in self._plans.values() if plan.state == "waiting"]

    def get(self, plan_id: str) -> Plan:
        if plan := self._plans.get(plan_id):
            return plan
        message = "This host has no such plan: it may have restarted. Run the action again."
        raise ApiError(404, "Plan not found", "PLAN_NOT_FOUND", message)

    async def run(self, asked: RunActionRequest) -> tuple[Plan, bool]:
        """The plan, and whether the caller joined something that was there. It does not wait for needs."""
        runtime = self._runtime
        steps = await asyncio.to_thread(steps_for, asked, runtime.root)
        goal = steps[-1].request
        is_retry = self._started_before(goal) is not None
        if asked.replace and not is_retry:
            await self._make_way(goal)
        if under_way := self._waiting_for(goal):
            if goal.if_exists != "adopt" and (goal.if_exists == "fail" or _differs(under_way, goal)):
                message = f'"{goal.name}" is waiting for its needs, with other settings. Stop it first.'
                raise ApiError(409, "Terminal session is running with other settings", "RUN_DIFFERS", message)
            return under_way, True
        is_running = is_retry or runtime.creation.holder_of_action(goal) is not None
        plan = Plan(steps[-1:] if is_running else steps)
        if asked.once and not is_running and (done := self._last_success(goal)):
            plan = Plan(steps[-1:])
            plan.runs[plan.goal.id], plan.state, plan.reused = done, "started", True
            plan.set(plan.goal, "met")
        elif asked.adopt_only and not is_running:
            raise ApiError(404, "Action is not running", "NOT_RUNNING", f'"{goal.name}" is not running here.')
        elif len(plan.steps) == 1:
            await self._start(plan, plan.goal)
            plan.state = "started"
        else:
            plan.task = runtime.tasks.start(self._carry_on(plan))
        self._plans[plan.id] = plan
        for old in [each for each in self._plans.values() if each.state != "waiting"][:-MAX_FINISHED_PLANS]:
            del self._plans[old.id]
        return plan, plan.session is not None and not plan.started

    async def cancel(self, plan: Plan) -> None:
        """Start no more, and stop the unfinished runs that it started and no other plan waits for."""
        if plan.state != "waiting" or plan.task is None:
            return
        plan.state = "cancelled"
        plan.changed()
        await asyncio.wait([plan.task])
        wanted = [run for other in self.waiting for run in other.runs.values()]
        unmet = [run for key, run in plan.runs.items() if plan.step_states[key] != "met"]
        ours = [run for run in unmet if run in plan.started and run not in wanted]
        await asyncio.gather(*map(self._runtime.stop, ours))

    def _waiting_for(self, goal: CreateRequest) -> Plan | None:
        key = rules.action_key(goal)
        return next((plan for plan in self.waiting if rules.action_key(plan.goal.request) == key), None)

    async def _make_way(self, goal: CreateRequest) -> None:
        if (plan := self._waiting_for(goal)) and _differs(plan, goal):
            await self.cancel(plan)
        held = self._runtime.creation.holder_of_action(goal)
        if held is not None and not rules.is_identical(held.record, goal):
            with contextlib.suppress(ApiError):  # If it is still there, the create says so.
                await self._runtime.stop(
                    held if isinstance(held, Session) else await asyncio.shield(held.task)
                )

    def _last_success(self, goal: CreateRequest) -> Session | None:
        for run in self._runtime.sessions.by_name.like(goal):
            same = run.record.request.cwd == goal.cwd and rules.is_identical(run.record, goal)
            if same and run.exit is not None and run.exit.succeeded:
                return run
        return None

    def _started_before(self, request: CreateRequest) -> Session | None:
        """The run of an earlier try of this very request, whose reply a host's restart cut off."""
        return next(iter(self._runtime.sessions.by_execution.like(request)), None)

    async def _start(self, plan: Plan, step: Step) -> Session:
        session, adopted = self._started_before(step.request), False
        if session is None:
            session, adopted = await self._runtime.create(step.request, step.extras)
        plan.runs[step.id] = session
        if not adopted:
            plan.started.append(session)
        plan.set(step, "running")
        return session

    async def _carry_on(self, plan: Plan) -> None:
        def on_change(session: Session, what: str) -> None:
            plan.changes.notify()

        self._runtime.sessions.observers.append(on_change)
        try:
            while plan.state == "waiting":
                await plan.changes.until(lambda: plan.state != "waiting" or self._next(plan))
                if plan.state == "waiting" and (step := self._next(plan)):
                    await self._advance(plan, step)
        finally:
            self._runtime.sessions.observers.remove(on_change)

    def _next(self, plan: Plan) -> Step | None:
        """A step whose run has a result, or else one that can start."""
        states = plan.step_states
        decided = (
            s for s in plan.steps if states[s.id] == "running" and _is_met(plan.runs[s.id]) is not None
        )
        free = (
            s for s in plan.steps if states[s.id] == "pending" and all(states[n] == "met" for n in s.after)
        )
        return next(decided, None) or next(free, None)

    async def _advance(self, plan: Plan, step: Step) -> None:
        try:
            if step.id not in plan.runs:
                await self._start(plan, step)
                if step is plan.goal and plan.state == "waiting":
                    plan.state = "started"
            elif _is_met(run := plan.runs[step.id]):
                plan.set(step, "met")
            else:
                how = run.exit.summary if run.exit else "was not ready in time"
                if run.exit and run.record.readiness:
                    how += " before it was ready"
                message = f'"{plan.goal.request.name}" did not start: it needs "{step.id}", which {how}.'
                raise ApiError(409, "A need failed", "NEED_FAILED", message, runId=run.record.run_id)
        except ApiError as error:
            if step is not plan.goal and error.code != "NEED_FAILED":
                message = (
                    f'"{plan.goal.request.name}" needs "{step.id}", which did not start. {error.message}'
                )
                error = ApiError(error.status, error.error, error.code, message)
            plan.state, plan.error = "failed", error
            plan.set(step, "failed")


def _is_met(run: Session) -> bool | None:
    """None while it is undecided. A job must succeed, and a service must be ready."""
    if run.record.readiness is None:
        return run.exit.succeeded if run.exit else run.record.request.background or None
    if run.exit or run.record.readiness is Readiness.LATE:
        return False
    return run.record.readiness is Readiness.READY or None


def _differs(plan: Plan, goal: CreateRequest) -> bool:
    planned = plan.goal.request
    is_same = fingerprint(planned, "") == fingerprint(goal, "")
    return not (is_same and rules.accepts_service(goal, planned.port, planned.ready))
