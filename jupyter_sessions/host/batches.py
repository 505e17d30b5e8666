"""The batches that Slurm has: each is one `sbatch`, for a job or for some of a sweep's.

A batch is stored before it is submitted. Its jobs stay pending runs until their tasks begin.
"""

from __future__ import annotations

import asyncio
import functools
import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from ..store.paths import private_folder
from ..store.record import Record
from ..store.store import Store
from ..wire.create import CreateRequest
from ..wire.states import Phase
from .backends.slurm import srun_options


def suits(request: CreateRequest, target: Mapping[str, Any] | None) -> bool:
    """Whether a job can do without srun, but for its standard input."""
    if (options := (target or {}).get("slurm")) is None:
        return False
    needs_a_host = request.input_id or request.is_service or request.watch or request.port == "auto"
    return not (needs_a_host or srun_options.needs_srun(options))


def is_batch(record: Record) -> bool:
    """Whether a run is a job or a sweep that goes to sbatch."""
    request = record.request
    return bool(record.place and request.command) and not request.stdin and suits(request, record.target)


def owner_of(record: Record) -> str:
    """What all the attempts of a job, or all the jobs of a sweep, have in common."""
    return record.sweep.id if record.sweep else record.job_of or record.session_id


@dataclass(eq=False)
class Stored:
    key: str
    owner: str
    run_id: str  # Of the sweep's own run, or the job's first attempt. Empty once it has been given up.
    target: dict[str, Any]
    project: str
    tasks: list[tuple[int, int]]  # Each task's job in its sweep, and first attempt. Slurm counts them from 1.
    given: dict[str, Any]  # What each job's record gets as it begins.
    needs: list[str]  # The batches whose results its tasks look at.
    limit: int | None  # How many tasks of an array may run at once.
    job: str | None = None  # Slurm's id. None if sbatch has not answered.


@dataclass(eq=False)
class Batch(Stored):
    env: Mapping[str, str | None] | None = None  # For ssh.
    is_submitting: bool = False
    problem: str | None = None  # Why the last look at it failed.
    looked: int = -1  # What `Batches.urgent` was as the last look at it began.
    is_behind: bool = True  # That look found more than new output, so the next may too.
    awaits_verdict: bool = False  # Slurm has ended a task, and only squeue can say whether it will run again.
    stopped: dict[int, float] = field(default_factory=dict)  # The graces that its tasks have been sent.
    killed: set[str] = field(default_factory=set)  # The ids of its runs that were force-killed.

    @functools.cached_property
    def open(self) -> set[int]:
        """The tasks that may have more to report. A new host begins with all."""
        return set(range(1, len(self.tasks) + 1))

    @functools.cached_property
    def indexes(self) -> dict[int, int]:
        return {number: index for index, (number, _) in enumerate(self.tasks, 1)}

    def index_of(self, record: Record) -> int | None:
        """The open task that makes this attempt, if there is one."""
        if (job := record.job) is None or (index := self.indexes.get(job.number, 0)) not in self.open:
            return None
        is_first = record.phase is Phase.PENDING and job.attempt == self.tasks[index - 1][1]
        return index if self.run_id and (is_first or job.batch == self.key) and not record.exit else None


class Batches:
    def __init__(self, store: Store) -> None:
        self._store, self._folder = store, store.paths.data / "batches"
        self._owned: dict[str, list[Batch]] = {}
        self.urgent = 0  # Counts the times that somebody has begun to wait for news.
        for path in sorted(self._folder.glob("*.json")):
            try:
                self.add(Batch(**json.loads(path.read_bytes())))
            except (OSError, ValueError, TypeError) as error:
                store.report(f"{path} cannot be read ({error}). Slurm may still have its jobs.")

    def __iter__(self) -> Iterator[Batch]:
        return (batch for batches in list(self._owned.values()) for batch in list(batches))

    def add(self, batch: Batch) -> None:
        self._owned.setdefault(batch.owner, []).append(batch)

    def of(self, record: Record) -> list[Batch]:
        """The batches in which a job, or any job of a sweep's own run, is still with Slurm."""
        batches = self._owned.get(owner_of(record), ())
        if record.sweep:
            return [each for each in batches if each.open and each.run_id == record.run_id]
        return [each for each in batches if each.index_of(record)]

    async def save(self, batch: Batch) -> None:
        """Raises OSError."""
        text = json.dumps(asdict(Stored(*(getattr(batch, name) for name in Stored.__annotations__))))

        def write() -> None:
            private_folder(self._folder)
            self._store.batches.replace(self._folder / f"{batch.key}.json", text)

        await asyncio.wrap_future(self._store.later(write))
        await self._store.flush()

    def remove(self, batch: Batch) -> None:
        self._owned[batch.owner].remove(batch)
        if not self._owned[batch.owner]:
            del self._owned[batch.owner]
        self._store.later(lambda: (self._folder / f"{batch.key}.json").unlink(missing_ok=True))


def free_slots(slots: int, batches: list[Batch]) -> int:
    """How many more of a sweep's jobs could run beside these arrays."""
    return slots - sum(min(each.limit or 1, len(each.open)) for each in batches)
