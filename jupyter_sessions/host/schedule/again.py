"""Running a command again. Whatever the reason, `again` adds the next run as a pending one.

The next run is on the disk before the exit that it follows, so a crash between the two loses neither.
"""

from __future__ import annotations

import asyncio
import contextlib
import secrets
from dataclasses import replace

from ...store.inputs import needs_upload
from ...store.record import Job, Record, Schedule
from ...tasks import outcome_of
from ...wire.create import CreateRequest
from ...wire.errors import ApiError, env_unknown, some_of
from ...wire.requests import RerunRequest
from ...wire.states import Lifetime, Mode, Phase, now_ms
from ..core import Runtime
from ..folders import real_folder
from ..rules import is_unlike_first_job, job_run_id
from ..runs import joining, starting, stopping
from ..runs.starting import Step
from ..session import Session
from . import groups
from .after_exit import MAX_FAILURES, Next, Why, after_exit, exit_hook, failures_in_a_row
from .launch import on_its_target, steps_again
from .pending import Pending

SAME_CALL = "It has the function or cell as that was first sent. To use an edit, run its cell again."


class Reruns:
    def __init__(self, runtime: Runtime, pending: Pending) -> None:
        """Create this before adoption, to see the exits that happened while no host ran."""
        self._runtime, self._sessions, self._pending = runtime, runtime.sessions, pending
        runtime.sessions.observers.append(self._observe)

    def again(self, run: Session, cause: Next, steps: list[Step] | None = None) -> Session:
        """Add the run that follows `run` once that has ended. Without `steps`, it has the same request."""
        record, key, why = run.record, run.record.run_id, cause.why
        planned = stopping.pending_reruns(self._runtime, run)
        if same := next((each for each in planned if not (steps and _gives_way(each))), None):
            following = same  # A second click, or the last host's work.
        else:
            *needs, goal = steps or [_same_step(record)]
            job = goal.job or (record.job and self._next_place(record.job, why))
            run_id = job_run_id(job.sweep, job.number, job.attempt) if job and job.sweep else None
            schedule = Schedule(
                needs=self._awaited(record, met_too=not record.has_started) if steps else (),
                waits_for_exit_of=(key,),
                not_before=cause.pause_ms and now_ms() + cause.pause_ms,
                awaits_change=why is Why.WATCH,
                goal=self._waiting_goal(run) if why is Why.BACK_OFF else None,
            )
            goal = replace(goal, job=job, run_id=run_id, rerun_of=key, failures=cause.failures)
            if why is not Why.WATCH and not record.succeeded:
                goal = replace(goal, dir=record.dir, snapshot_of=goal.snapshot_of if steps else record)
            following = self._pending.submit([*needs, goal], schedule, since=cause.changed_at)
            if why is Why.RETRY:
                following.record.stop_grace = record.stop_grace
            following.record.notices += tuple(filter(groups.is_about_a_spared_member, record.notices))
            if record.sweep or not steps:  # It keeps the variables that a retry gave it.
                unlike = filter(is_unlike_first_job, record.notices)
                following.record.notices = tuple(dict.fromkeys([*unlike, *following.record.notices]))
            for other in planned:  # Only now, or a crash between the two would leave neither.
                if other.phase is Phase.PENDING:
                    stopping.begin(self._runtime, other)
        if (record.job and cause.failures) or why is Why.RETRY or (why is Why.CHANGED and run.exit is None):
            record.next_run = following.record.run_id  # Whoever waits for this run gets that one's result.
        if why is not Why.WATCH:
            self._pending.pass_dependants(run, following.record)
        return following

    def _waiting_goal(self, need: Session) -> str | None:
        """The run that this one was started for, if that still waits for it. Its stop ends the next too."""
        goal = (need.record.schedule or Schedule()).goal
        return goal if any(each.record.run_id == goal for each in self._sessions.waiting_on(need)) else None

    def _next_place(self, job: Job, why: Why) -> Job:
        """An automatic attempt keeps its place in the queue. Any other goes to the back."""
        order = self._pending.queues.next_order() if why in (Why.ASKED, Why.CHANGED) else job.order
        batch = job.batch if why is Why.RETRY else None
        return replace(job, order=order, slot=None, gpu=None, attempt=job.attempt + 1, batch=batch)

    def _awaited(self, record: Record, *, met_too: bool = False) -> tuple[str, ...]:
        """For a job that never got past its `--after`, the latest run of each that it was waiting for."""

        def latest(key: str) -> str:
            run = self._sessions.find(key, unlisted=True)
            return (self._sessions.newest_with_id(run.record.session_id) or run).record.run_id if run else key

        schedule = (record.place and record.schedule) or Schedule()
        met = (key for key in schedule.met if met_too and self._sessions.find(key, unlisted=True))
        return tuple(latest(key) for key in (*schedule.needs, *met) if key not in schedule.steps.values())

    # When a run ends

    def _observe(self, session: Session, what: str) -> None:
        if what == "exit":
            self._on_exit(session)
        elif what == "unlisted" and not session.record.hidden:
            for rerun in stopping.pending_reruns(self._runtime, session):
                if rerun.record.is_automatic and not (rerun.record.awaits_change and session.successor):
                    stopping.begin(self._runtime, rerun)

    def _on_exit(self, run: Session) -> None:
        record, history = run.record, self._runtime.history
        cause = None if run.closing else after_exit(record)
        if cause and (record.handle.get("again") or not record.request.env_is_gone):
            self.again(run, cause)
        elif cause and cause.why is Why.BACK_OFF:
            history.add("gave-up", record, "its environment is not known")
        if (failures := failures_in_a_row(record)) >= MAX_FAILURES and not record.next_run:
            history.add("gave-up", record, f"it failed {failures} times in a row")
        if (hook := exit_hook(record)) and hook.run_id not in self._sessions.runs:
            self._pending.submit([hook], Schedule(), is_owed=True)

    # On request

    async def rerun(self, run: Session, asked: RerunRequest) -> tuple[Session, bool]:
        """Stop the run if need be, and run it again. Returns the next run, and whether it already existed."""
        runtime, record = self._runtime, run.record
        if record.sweep or record.job_of:
            message = f'"{run.name}" belongs to a sweep. Use `retry`, or run the sweep again.'
            raise ApiError(400, "Session is a sweep", "IS_A_SWEEP", message)
        earlier = self._sessions.named_like(record.request) if asked.request_id else []
        following = next((each for each in earlier if each.record.request_id == asked.request_id), None)
        is_ours = True
        if following is None:
            steps = await self.steps(run, asked)
            if (
                run.phase is Phase.PENDING
                and not _gives_way(run)
                and joining.is_identical(record, steps[-1].request)
            ):
                return run, True  # It has yet to run, and goes on waiting.
            await groups.stop_members(runtime, run)
            is_ours = all(each.record.is_automatic for each in stopping.pending_reruns(runtime, run))
            following = await self.as_asked(run, steps, asked)
        try:
            await outcome_of(stopping.begin(runtime, run))
        except ApiError as error:
            if error.code != "HOST_CLOSING":  # On HOST_CLOSING, the next host finishes the rerun.
                stopping.cancel_reruns(runtime, run)
            raise
        schedule = following.record.schedule
        if following.record.job or (schedule and schedule.steps):  # It may wait for hours.
            await runtime.store.flush()
            return following, not is_ours
        started = await starting.until_started(runtime, following)
        return started, not is_ours or started is not following

    async def retry(self, run: Session, asked: RerunRequest) -> Session | None:
        """Run it again if it did not succeed. None if it did, is live, or has been run again since."""
        steps = await self.steps(run, asked) if self._is_due(run) else None
        return await self.as_asked(run, steps, asked) if steps and self._is_due(run) else None

    def _is_due(self, run: Session) -> bool:
        is_latest = self._sessions.newest_with_id(run.record.session_id) is run
        rivals = (each.record for each in self._sessions.rivals(run.record.request) if each.exit is None)
        is_latest &= all(each.created_at < run.record.created_at for each in rivals)
        return is_latest and run.exit is not None and not run.record.succeeded

    async def as_asked(self, run: Session, steps: list[Step], asked: RerunRequest) -> Session:
        """Add the next run, and after it the jobs that never started for want of this one."""
        self._runtime.refuse_if_shutting_down()
        following = self.again(run, Next(Why.ASKED), steps)
        # Not a stop, which would end the needs that the next run shares. What Slurm has may have begun.
        if run.phase is Phase.PENDING and not self._runtime.batches.of(run.record):
            stopping.cancel(self._runtime, run, "A new run has taken its place.")
        await starting.take_snapshot(self._runtime, following)
        if run.exit:
            await self.revive_dependants([following], asked)
        return following

    async def revive_dependants(self, runs: list[Session], asked: RerunRequest) -> None:
        """Run again each job that did not start because an earlier run of one of these failed."""
        stranded: dict[str, list[Session]] = {}
        for each in self._sessions.stranded():
            for key in self._awaited(each.record):
                if need := self._sessions.find(key, unlisted=True):
                    stranded.setdefault(need.record.session_id, []).append(each)
        asked = RerunRequest(base_env=asked.base_env)  # Each keeps the variables that it was given.
        ids = [each.record.session_id for each in runs]
        for key in ids:
            for each in filter(self._is_due, stranded.get(key, ())):
                with contextlib.suppress(ApiError):  # It stays as it is, and its own `retry` says why.
                    steps = await self.steps(each, asked)
                    if self._is_due(each):
                        ids.append(self.again(each, Next(Why.ASKED), steps).record.session_id)

    async def steps(self, run: Session, asked: RerunRequest | None) -> list[Step]:
        """Plan the run as it was asked for, from the project's files as they are now.

        `asked` is None if nobody asked, as for a watch.
        """
        record = run.record
        if record.request.mode is not Mode.COMMAND:
            raise ApiError(400, "Session is a shell", "NOT_A_COMMAND", f'Restart "{run.name}" instead.')
        if record.request.has_unkept_input or (record.request.call_id and not needs_upload(record)):
            message = f'The input of "{run.name}" was not kept. Run the cell or command that started it.'
            raise ApiError(409, "Input is not known", "INPUT_UNKNOWN", message)
        step = _same_step(_for_caller(record, asked) if asked else record)
        if step.request.env_is_gone:
            raise env_unknown(run.name, record.env_names)
        # Do not join a different run of it that has begun since.
        step = replace(step, request=replace(step.request, if_exists="same", same_env=True))
        needs: list[Step] = []
        if step.origin is None:
            real_folder(self._runtime.root, step.request.cwd)  # Fail before any stop if the folder is gone.
            step = await asyncio.to_thread(on_its_target, step)
        else:
            asked_again = replace(record, request=step.request, origin=dict(step.origin))
            *needs, fresh = await asyncio.to_thread(steps_again, asked_again, self._runtime.root)
            needs = [self._in_last_place(need, record) for need in needs]
            new = replace(fresh.request, session_id=record.session_id)
            if record.sweep:  # Its rows must all come from one command.
                new = replace(step.request, env=new.env, on=new.on, target_digest=new.target_digest)
            step = replace(step, request=new, target=fresh.target, origin=fresh.origin, needs=fresh.needs)
        if record.sweep:
            order = self._pending.queues.next_order()
            step = replace(step, sweep=replace(record.sweep, order=order, only=None, paused=False))
        if asked:
            notices = (*_about_env(record, step.request, asked), *[SAME_CALL] * bool(record.request.call_id))
            step = replace(step, request_id=asked.request_id, notices=notices)
        return [*needs, step]

    def _in_last_place(self, need: Step, goal: Record) -> Step:
        """Give a need the session id that it had in the last plan, so that the cell showing it follows."""
        last = self._sessions.runs.get((goal.schedule or Schedule()).steps.get(need.request.name or "", ""))
        if not (last and last.exit):
            return need
        return replace(need, request=replace(need.request, session_id=last.record.session_id))


def _gives_way(pending: Session) -> bool:
    """Whether a run that is asked for takes the place of this pending one. A held job has old code."""
    return pending.record.is_automatic or (pending.remote or {}).get("state") == "held"


def _same_step(record: Record) -> Step:
    purpose = record.request.purpose
    if purpose.action_id:
        purpose = replace(purpose, execution_id=secrets.token_hex(8))
    request = replace(record.request, purpose=purpose, if_exists="adopt", same_env=False)
    return Step(request.with_no_caller(), record.target, record.origin)


def _for_caller(record: Record, asked: RerunRequest) -> Record:
    """The record, with the owner and the variables that its next run gets. Raises if those are not known."""
    last = record.request
    env = {**(last.env or {}), **(asked.env or {})}
    given = record.origin["envNames"] if record.origin else record.env_names
    base_env = asked.base_env if last.env_is_gone else last.base_env
    request = replace(last.with_env(env, base_env), started_by=None)
    if request.lifetime is Lifetime.LEASED and not asked.leased:
        request = replace(request, lifetime=Lifetime.PERSISTENT)
    if last.env_is_gone and not asked.any_env:
        missing, differing = [name for name in given if name not in env], joining.differing(request, record)
        if missing or (differing and asked.base_env is None):
            raise env_unknown(last.name or "", [*missing, *differing])
    origin = record.origin and {**record.origin, "envNames": sorted({*given, *(asked.env or {})})}
    return replace(record, request=request, origin=origin)


def _about_env(last: Record, request: CreateRequest, asked: RerunRequest) -> tuple[str, ...]:
    """A notice if the next run's environment is not the last one's, or not the caller's."""
    if names := joining.differing(request, last):
        return (f"The environment that it had is gone. This one differs in {some_of(names)}.",)
    names = joining.differing(request.with_env(asked.env, asked.base_env), last) if asked.base_env else []
    if names := [each for each in names if not (request.call_id and each == "PYTHONPATH")]:  # We set that.
        how = "`retry --env` changes it."
        return (f"It has the environment that it had, which differs from yours in {some_of(names)}. {how}",)
    return ()
