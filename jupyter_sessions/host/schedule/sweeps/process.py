"""A sweep's jobs as one Process, so that a sweep is listed, awaited and stopped like any run."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping
from typing import Any

from ....wire.errors import ApiError, host_closing
from ....wire.states import EndReason, Exit, Phase, now_ms
from ...backends.base import Ack, Files, Handle, Launch, Listener, Process, Prompt, Usage
from ...core import Runtime
from ...runs import adoption, stopping
from ..pending import Pending
from ..queues import Queue
from . import job_files, reuse
from .files import PENDING, RUNNING
from .sweep import Sweep


class SweepProcess:
    pid: int | None = None
    files: Files | None = None
    memo: Mapping[str, Any] | None = None
    ledger: Mapping[str, int] = {}

    def __init__(self, runtime: Runtime, pending: Pending, sweep: Sweep) -> None:
        self._runtime, self._pending, self._sweep, self._run = runtime, pending, sweep, sweep.run
        self._listener: Listener | None = None
        self._is_stopped = False
        self._finishing = asyncio.Lock()

    def listen(self, listener: Listener) -> None:
        self._listener = listener
        self.advance(is_resumed=True)

    def advance(self, *, is_resumed: bool = False) -> None:
        """Open or close the sweep's queue, and finish if it is done. Call it after any change."""
        sweep, run, open_sweeps = self._sweep, self._run, self._pending.queues.open_sweeps
        may_go_on = self._listener and run.phase is Phase.RUNNING and not self._is_stopped
        if may_go_on and not sweep.round.paused and not self._runtime.is_shutting_down:
            open_sweeps[sweep.spec.id] = Queue(sweep.spec.slots)
            if is_resumed:
                self._pending.wake(sweep.live.values())
            if run.knows_env:
                sweep.keep_one_waiting()
        else:
            open_sweeps.pop(sweep.spec.id, None)
        if self._ending():
            self._runtime.tasks.start(self._finish())  # It runs after the last job's record is saved.

    def _ending(self) -> EndReason | None:
        counts = self._sweep.counts
        if self._listener is None or counts[RUNNING]:
            return None
        if self._is_stopped or self._run.phase is Phase.STOPPING:
            return EndReason.STOPPED if self._is_stopped else None
        if counts[PENDING]:
            return None if self._run.knows_env or self._sweep.live else EndReason.LOST
        return EndReason.EXITED

    async def _finish(self) -> None:
        template, is_here = self._sweep.spec.template, not self._run.record.has_files_elsewhere
        async with self._finishing:
            if is_here and template.generates and self._ending():
                await asyncio.to_thread(job_files.note_outputs, self._sweep)
            if is_here and template.sources and self._ending() is EndReason.EXITED:
                await job_files.note_outdated_rows(self._runtime, self._sweep)
            self._report_exit()

    def _report_exit(self) -> None:
        if (reason := self._ending()) is None or (listener := self._listener) is None:
            return
        self._listener, sweep = None, self._sweep
        self._pending.queues.open_sweeps.pop(sweep.spec.id, None)
        sweep.files.flush()
        exit = Exit(
            None, None, reason, now_ms(), cause=adoption.ENV_GONE if reason is EndReason.LOST else None
        )
        if reason is EndReason.EXITED:
            exit = sweep.exit_at(exit.at)
        listener.on_exit(self, exit)

    async def stop(self, grace: float | None) -> None:
        self._is_stopped = True
        self.advance()
        running = [each for each in self._sweep.live.values() if each.phase is not Phase.PENDING]
        stops = [stopping.begin(self._runtime, each, grace, kill=grace is None) for each in running]
        for outcome in await asyncio.gather(*stops, return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome if isinstance(outcome, ApiError) else host_closing()
        await self._run.changes.until(lambda: self._run.exit)

    async def detach(self) -> None:
        self._listener = None
        self._sweep.files.flush()

    def write(self, data: str, client: str | None, seq: int | None) -> asyncio.Future[Ack]:
        refused: asyncio.Future[Ack] = asyncio.get_running_loop().create_future()
        refused.set_result(
            Ack(error=f'it is a sweep. Name one of its jobs, such as "{self._sweep.name_of(1)}"')
        )
        return refused

    # A sweep has no terminal and no process of its own.

    def resize(self, cols: int, rows: int) -> None: ...

    def signal(self, number: int) -> None: ...

    def resume(self, ledger: Mapping[str, int]) -> None: ...

    def note_consumed(self, name: str, offset: int | None, *, close: bool) -> None: ...

    def foreground_job(self) -> int | None:
        return None

    async def usage(self) -> Usage | None:
        return None

    async def ports(self) -> set[int]:
        return set()

    async def prompt(self, *, closely: bool = False) -> Prompt | None:
        return None


class SweepBackend:
    name = "sweep"

    def __init__(self, runtime: Runtime, pending: Pending, sweep_of: Callable[[str], Sweep]) -> None:
        self.durable = runtime.backends[runtime.settings.backend].durable
        self._runtime, self._pending, self._sweep_of = runtime, pending, sweep_of

    def new_handle(self) -> Handle:
        return {"backend": self.name}

    async def start(self, handle: Handle, launch: Launch) -> Process:
        sweep = self._sweep_of(launch.run_id)
        if sweep.spec.template.generates:
            await asyncio.to_thread(job_files.forget_intact_outputs, sweep)
        if sweep.run.record.may_reuse:
            await reuse.take_over_results(self._runtime, sweep, self._sweep_of)
        return SweepProcess(self._runtime, self._pending, sweep)

    async def adopt(self, handle: Handle, launch: Launch) -> Process | Exit | None:
        try:
            sweep = self._sweep_of(launch.run_id)
        except ApiError as error:
            return Exit.lost(error.message)
        return SweepProcess(self._runtime, self._pending, sweep) if sweep.run.record.has_started else None

    async def read_stream(self, handle: Handle, launch: Launch, name: str, offset: int) -> bytes:
        return b""

    async def stop_daemons(self, handle: Handle, launch: Launch, exit: Exit, grace: float) -> None: ...

    async def close(self) -> None: ...
