"""Which GPUs are in use by something that a queue cannot count: a daemon, or another server's job.

A job claims each GPU with an empty file, `RUN.GPU.gpu`, in its store's local folder, where the user's other
hosts see it. The claim lasts until the job and its daemons have ended, and only its own store's host ends it.
"""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from ...store.record import Record
from ...wire.errors import ApiError
from ...wire.ids import short_id
from ...wire.states import Leftover
from ..backends.this_machine import has_daemons
from ..core import Runtime
from ..session import Session
from . import devices, other_stores

PASS_SECONDS = 0.5  # Nothing tells us when a daemon or another host's job ends.


class Claim(NamedTuple):
    store: int
    run_id: str
    gpu: str

    @classmethod
    def of(cls, path: Path) -> Claim:
        run_id, _, gpu = path.stem.partition(".")
        return cls(int(path.parent.name), run_id, unquote(gpu))


class GpuClaims:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._paths = runtime, runtime.store.paths
        self._own: dict[Claim, Record | None] = {}  # None if the run was erased before this host started.
        self._in_the_way: set[Claim] = set()  # Those that a waiting job has met.

    def start(self, on_release: Callable[[], None]) -> None:
        sessions = self._runtime.sessions
        for claim in map(Claim.of, self._paths.local.glob("*.gpu")):
            self._own[claim] = None
            with contextlib.suppress(ApiError):  # Its sweep may be damaged.
                if found := sessions.find(claim.run_id, unlisted=True):
                    self._own[claim] = found.record
        for each in sessions.active:
            for gpu in _gpus_of(each.record):
                self._add(each.record, gpu)
        sessions.observers.append(self._observe)
        self._runtime.tasks.start(self._keep_checking(on_release))

    def others(self, gpus: Sequence[str]) -> list[Claim]:
        """The claims on these GPUs, but for those of this store's running jobs."""
        if not gpus:
            return []
        found = {*self._own, *map(Claim.of, self._paths.local.parent.glob("[0-9]*/*.gpu"))}
        others = sorted(claim for claim in found if claim.gpu in gpus and not self._is_running(claim))
        self._in_the_way.update(others)
        return others

    def take(self, record: Record, gpus: list[str], known: list[Claim]) -> bool:
        """Claim GPUs that were free beside the `known` claims. False if another host claimed one meanwhile.

        Each host writes before it looks, so of two that race, at least one gives way.
        """
        claims = {self._add(record, gpu) for gpu in gpus}
        if all(each in claims or each in known for each in self.others(gpus)):
            self._in_the_way -= claims
            return True
        for claim in claims:
            self._release(claim)
        return False

    def describe(self, claim: Claim) -> str:
        """What has the GPU, in words that follow "waiting for"."""
        if claim.store != self._paths.number:
            return f"GPU {claim.gpu}, which a job of another of your servers has"
        record = self._own.get(claim)
        names = [f"{each['name']} (pid {each['pid']})" for each in _daemons(record)] or ["a daemon"]
        left = f"GPU {claim.gpu}, where {record.request.name if record else 'a job'} left {', '.join(names)}"
        is_kept = self._runtime.sessions.find(claim.run_id, unlisted=True)
        return f"{left}. `stop --daemons {short_id(claim.run_id)}` ends that" if is_kept else left

    def _path(self, claim: Claim) -> Path:
        return self._paths.local / f"{claim.run_id}.{quote(claim.gpu, safe='')}.gpu"

    def _add(self, record: Record, gpu: str) -> Claim:
        self._own[claim := Claim(self._paths.number, record.run_id, gpu)] = record
        with contextlib.suppress(OSError):  # Then a holder's socket cannot be made there either.
            self._path(claim).touch(0o600)
        return claim

    def _release(self, claim: Claim) -> None:
        self._own.pop(claim, None)
        with contextlib.suppress(OSError):
            self._path(claim).unlink()

    def _is_running(self, claim: Claim) -> bool:
        sessions = self._runtime.sessions
        return claim.store == self._paths.number and sessions.runs.get(claim.run_id) in sessions.active

    def _observe(self, session: Session, what: str) -> None:
        record = session.record
        for gpu in _gpus_of(record) if what == "exit" and not _daemons(record) else ():
            self._release(Claim(self._paths.number, record.run_id, gpu))

    async def _keep_checking(self, on_release: Callable[[], None]) -> None:
        while True:
            await asyncio.sleep(PASS_SECONDS)
            for claim, record in list(self._own.items()):
                if not (self._is_running(claim) or await self._has_daemons(claim, record)):
                    self._release(claim)
            if in_the_way := self._in_the_way:
                self._in_the_way = set()
                on_release()  # A job that still has to wait meets the claims again.
                for number in {claim.store for claim in in_the_way} - {self._paths.number}:
                    await other_stores.ensure_host(self._paths.sibling(number))

    async def _has_daemons(self, claim: Claim, record: Record | None) -> bool:
        if record and not _daemons(record):
            return False
        if record and record.is_far:
            launch = self._runtime.launch(record)
            try:
                return await self._runtime.far.has_daemons(record.handle, launch, _daemons(record))
            except ApiError:  # The target is down, and may yet have them.
                return True
        return await asyncio.to_thread(has_daemons, claim.run_id, _daemons(record))


def _gpus_of(record: Record) -> list[str]:
    return devices.listed(record.job.gpu if record.job else None)


def _daemons(record: Record | None) -> list[Leftover]:
    """What a job left running beside its GPU. Under Slurm the GPU is Slurm's, which ends them."""
    if record is None or record.exit is None or (record.target or {}).get("slurm") is not None:
        return []
    return [each for each in record.exit.background if each["fate"] == "left-running"]
