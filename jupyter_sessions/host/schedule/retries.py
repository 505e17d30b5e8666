"""A job's further attempts: automatic ones, and `retry`. Each is a run of its own, with its own log."""

from __future__ import annotations

import asyncio
from dataclasses import replace

from ...store.record import Schedule
from ...wire.errors import ApiError, env_unknown, some_of
from ...wire.jobs import RetryRequest
from ...wire.states import EndReason, Lifetime, Mode
from ..core import Runtime
from ..rules import job_run_id
from ..runs import stopping
from ..runs.starting import Step
from ..session import Session
from .launch import on_its_target, steps_again
from .pending import Pending
from .reruns import next_step, refuse_lost_input, unmet_after


class Retries:
    def __init__(self, runtime: Runtime, pending: Pending) -> None:
        self._runtime, self._pending = runtime, pending
        runtime.sessions.observers.append(self._observe)

    def _observe(self, session: Session, what: str) -> None:
        record, job, exit = session.record, session.record.job, session.exit
        if what != "exit" or not (job and job.retries_left and exit and record.has_started):
            return
        if record.succeeded or exit.reason is EndReason.STOPPED or record.stop_grace is not None:
            return
        # The last host may have created it.
        following = next(iter(stopping.pending_reruns(self._runtime, session)), None)
        if following is None and session.knows_env:
            step, key = next_step(record), record.run_id
            assert step.job is not None
            again = replace(
                step.job, retries_left=job.retries_left - 1, attempt=job.attempt + 1, previous_run=key
            )
            run_id = job_run_id(job.sweep, job.number, again.attempt) if job.sweep else None
            step = replace(step, job=again, run_id=run_id)
            following = self._pending.submit([step], Schedule(follows=key, behind=(key,)))
        if following is not None:
            record.next_run = following.record.run_id
            self._pending.pass_dependants(session, following.record)

    async def retry(self, session: Session, asked: RetryRequest) -> Session | None:
        """Rerun a run, and return the new one. None if it succeeded, is live, or was already rerun."""
        if not self.is_due(session):
            return None
        steps, record = await self.steps(session, asked), session.record
        if not self.is_due(session):
            return None
        job = self._pending.queues.place_again(record.job)
        steps[-1] = replace(steps[-1], job=job and replace(job, previous_run=record.run_id))
        return self.submit(session, steps)

    def is_due(self, session: Session) -> bool:
        is_latest = self._runtime.sessions.newest_with_id(session.record.session_id) is session
        return is_latest and session.exit is not None and not session.record.succeeded

    def submit(self, last: Session, steps: list[Step]) -> Session:
        self._runtime.refuse_if_shutting_down()
        return self._pending.submit(steps, Schedule(after=unmet_after(self._runtime, last.record)))

    async def steps(self, session: Session, asked: RetryRequest) -> list[Step]:
        """Plan a retry, with the run's needs and in the caller's environment."""
        record, request = session.record, session.record.request
        if request.mode is not Mode.COMMAND:
            raise ApiError(400, "Session is a shell", "NOT_A_COMMAND", f'Restart "{session.name}" instead.')
        refuse_lost_input(record)
        env = {**(request.env or {}), **(asked.env or {})}
        given = record.origin["envNames"] if record.origin else record.env_names
        if asked.base_env is None and record.has_base_env and not (session.knows_env or asked.any_env):
            raise _env_unknown(session, [], "in the kernel or the shell that has it")
        if (missing := [name for name in given if name not in env]) and not asked.any_env:
            raise _env_unknown(session, missing, "with the same --env")
        request = replace(request, env=env or None, lifetime=Lifetime.PERSISTENT)
        if asked.base_env is not None:
            request = replace(request, base_env=asked.base_env, python_folder=asked.python_folder)
        origin = record.origin and {**record.origin, "envNames": sorted({*given, *(asked.env or {})})}
        step = next_step(replace(record, request=request, origin=origin))
        if origin is None:  # Its target may have been corrected, or given more time or memory.
            return [await asyncio.to_thread(on_its_target, step)]
        asked_again = replace(record, request=step.request, origin=origin)
        *needs, fresh = await asyncio.to_thread(steps_again, asked_again, self._runtime.root)
        if record.round:  # Its rows must all come from one command.
            new = fresh.request
            request = replace(step.request, env=new.env, on=new.on, target_digest=new.target_digest)
            return [*needs, replace(step, request=request, target=fresh.target)]
        return [*needs, replace(fresh, request=replace(fresh.request, session_id=record.session_id))]


def _env_unknown(session: Session, variables: list[str], how: str) -> ApiError:
    lost = some_of(variables) or "its environment"
    message = (
        f'The host has restarted since "{session.name}" ended, and has not kept {lost}. Use `retry` {how}.'
    )
    return env_unknown(session.name, variables).reworded(message)
