"""A run under Slurm, as its host sees it. Its start and end are learnt from srun, not from squeue."""

from __future__ import annotations

import asyncio
import contextlib
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ....holder import exit_file
from ....holder.channel import Message
from ....tasks import Tasks
from ....wire.errors import host_closing
from ....wire.states import EndReason, Exit
from ..addresses import accepting, declared_ports
from ..base import Ack, Files, Handle, Health, Launch, Listener, LocalFiles, Process, Prompt, Usage
from . import srun_options
from .pace import FIRST_ASK, longer
from .queue import Cluster, Job

WRAPPER_SECONDS = 5  # How long the wrapper may take to start.
FIRST_POLL, LAST_POLL = 0.02, 1  # Poll the notes at a tenth of the time waited, within these.

_CAUSES = {"lost": "Slurm reports that its node failed. Run it again."}


class Allocation:
    """A run's Slurm job. It is found by a tag, since a later host may be asking another cluster."""

    def __init__(self, cluster: Cluster, handle: Handle, launch: Launch) -> None:
        options = (launch.target or {})["slurm"]
        self.cluster = cluster
        self.tag = f"jupyter-sessions:{handle['token']}"
        self.notes_path = str(launch.folder / f"{handle['token']}.slurm")
        # With --jobid it is a step of a job that the user has, which is not ours to cancel.
        self.owns_job = srun_options.value_of(options, "--jobid") is None
        self._name = srun_options.value_of(options, "--job-name", "J") or launch.request.name
        self._notes: Message = {}

    def notes(self) -> Message:
        self._notes = exit_file.read(self.notes_path) or self._notes
        return self._notes

    def among(self, jobs: list[Job]) -> Job | None:
        return next((job for job in jobs if self.tag in job.comment), None)

    async def settle(self, exit: Exit) -> Exit:
        """Cancel whatever a killed wrapper left behind, and give the exit its true reason."""
        notes = self.notes()
        if not self.owns_job:
            if "step" in notes and exit.code is None:
                await self._cancel_with_retries(self._cancel_step)
        elif "released" not in notes:
            await self._cancel_with_retries(self._cancel_job)
        if exit.reason is EndReason.EXITED and "reason" in notes:
            exit = replace(exit, reason=EndReason(notes["reason"]), cause=_CAUSES.get(notes["reason"]))
        if exit.reason is EndReason.LOST or (exit.reason is not EndReason.EXITED and "step" not in notes):
            return replace(exit, code=None, signal=None)  # The status would be srun's, not the task's.
        return exit

    async def _cancel_with_retries(self, cancel: Callable[[float], Awaitable[bool]]) -> None:
        """Try `cancel` once, and if the controller does not answer, keep trying in the background."""

        async def try_again() -> None:
            pause: float = FIRST_ASK
            while True:
                await asyncio.sleep(pause)
                if await cancel(pause):  # Any answer since the last try will do.
                    return
                pause = longer(pause)

        if not await cancel(0):
            self.cluster.tasks.start(try_again())

    async def _cancel_step(self, max_age: float) -> bool:
        step, steps = f"{self._notes['job']}.{self._notes['step']}", await self.cluster.steps(max_age)
        return steps is not None and (f"{step}|{self._name}" not in steps or await self.cluster.cancel(step))

    async def _cancel_job(self, max_age: float) -> bool:
        jobs = await self.cluster.jobs(max_age)
        if jobs is None:
            return False
        job = self.among(jobs)
        return job is None or job.state == "COMPLETING" or await self.cluster.cancel(job.id)


class SlurmProcess:
    def __init__(self, held: Process, allocation: Allocation, launch: Launch) -> None:
        self.pid, self.memo, self.ledger = held.pid, held.memo, held.ledger
        self.files: Files | None = LocalFiles(launch.folder)  # A node shares our home, but not our /tmp.
        self._held, self._allocation, self._launch = held, allocation, launch
        self._listener: Listener | None = None
        self._remote: Message = {"state": "queued", "detail": "submitting"}
        self._end, self._health = 0, Health()
        self._exit: Exit | None = None
        self._has_output = asyncio.Event()
        self._tasks = Tasks()
        self._settling: asyncio.Task[None] | None = None
        self._holding: asyncio.Task[None] | None = None
        self._watching = self._tasks.start(self._watch())
        held.listen(self)

    async def until_it_can_be_stopped(self) -> None:
        """Wait for the wrapper to set its signal handlers. Before that, SIGINT would log a traceback."""
        for _ in range(WRAPPER_SECONDS * 200):
            if self._settling is not None or os.path.exists(self._allocation.notes_path):
                return
            await asyncio.sleep(0.005)

    # Process

    def listen(self, listener: Listener) -> None:
        self._listener = listener
        listener.on_remote(self._remote)
        listener.on_output(self._end)
        if self._exit is not None:
            listener.on_exit(self, self._exit)
        else:
            listener.on_health(self._health)

    def write(self, data: str, client: str | None, seq: int | None) -> asyncio.Future[Ack]:
        return self._held.write(data, client, seq)

    def resize(self, cols: int, rows: int) -> None:
        self._held.resize(cols, rows)

    def signal(self, number: int) -> None:
        self._held.signal(number)

    async def stop(self, grace: float | None) -> None:
        await self._held.stop(grace or 0)  # SIGKILL would leave the job running. On SIGTERM, srun kills it.
        assert self._settling is not None
        await asyncio.wait([self._settling])
        if self._exit is None:
            raise host_closing()

    def resume(self, ledger: Mapping[str, int]) -> None:
        self._held.resume(ledger)

    def foreground_job(self) -> int | None:
        return None  # Its terminal is on the node.

    async def usage(self) -> Usage | None:
        return None  # What we could measure is srun's.

    async def ports(self) -> set[int]:
        address = self._remote.get("address")
        return await accepting(address, declared_ports(self._launch)) if address else set()

    def note_consumed(self, name: str, offset: int | None, *, close: bool) -> None:
        self._held.note_consumed(name, offset, close=close)

    async def prompt(self, *, closely: bool = False) -> Prompt | None:
        return None  # The terminal is on the node, and a progress bar can look like a prompt.

    async def detach(self) -> None:
        self._listener = None
        await self._held.detach()
        await self._tasks.close()

    # Listener, to the holder

    @property
    def urls(self) -> Sequence[str]:
        return self._listener.urls if self._listener else ()

    def on_output(self, end: int, last: bytes = b"") -> None:
        self._end = end
        if self._remote["state"] != "queued":
            self._pass_output_on()
        elif "step" in self._allocation.notes():
            self._has_output.set()  # Output waits for the node's address, which its URLs need.
        elif self._holding is None or self._holding.done():
            self._holding = self._tasks.start(self._hold_output())

    async def _hold_output(self) -> None:
        """Delay output that arrives before the task's start mark, as it can on pipes.

        A user who saw it and stopped the run would otherwise get no grace.
        """
        await asyncio.sleep(LAST_POLL)
        if "step" not in self._allocation.notes():  # It is srun's own, or the mark goes to a file.
            self._pass_output_on()

    def _pass_output_on(self) -> None:
        if self._listener is not None:
            self._listener.on_output(self._end)

    def on_exit(self, process: Process, exit: Exit) -> None:
        self.ledger = process.ledger
        self._watching.cancel()
        self._settling = self._tasks.start(self._settle(exit))

    def on_health(self, health: Health) -> None:
        self._health = health
        if self._listener is not None:
            self._listener.on_health(health)

    def on_remote(self, remote: Mapping[str, Any]) -> None:
        self._remote = dict(remote)
        if self._listener is not None:
            self._listener.on_remote(remote)

    async def _watch(self) -> None:
        waited = 0.0
        with self._allocation.cluster.watching(self._on_jobs):
            while "step" not in (notes := self._allocation.notes()):
                if "job" in notes and "jobId" not in self._remote:
                    self.on_remote(
                        {"state": "queued", "detail": f"job {notes['job']}", "jobId": notes["job"]}
                    )
                waited += (pause := min(max(waited / 10, FIRST_POLL), LAST_POLL))
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(pause):
                        await self._has_output.wait()
        address = await self._allocation.cluster.address_of(notes["node"])
        detail = f"job {notes['job']} on {notes['node']}"
        self.on_remote({"state": "running", "detail": detail, "jobId": notes["job"], "address": address})
        self._pass_output_on()

    def _on_jobs(self, jobs: list[Job]) -> None:
        if job := self._allocation.among(jobs):
            reason = job.reason if job.state == "PENDING" else "starting"
            detail = f"job {job.id}" if reason == "None" else f"job {job.id}: {reason}"
            self.on_remote({"state": "queued", "detail": detail, "jobId": job.id})

    async def _settle(self, exit: Exit) -> None:
        self._exit = await self._allocation.settle(exit)
        job = self._allocation.notes().get("job")
        self._remote = {"state": "ended", "detail": f"job {job}" if job else "", "jobId": job}
        if self._listener is not None:
            self.listen(self._listener)
