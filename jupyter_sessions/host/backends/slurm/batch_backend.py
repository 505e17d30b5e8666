"""The backend of a batch job that has begun. It does little, since `schedule/batches` follows the job."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping

from ..base import Ack, Files, Handle, Launch, Listener, Process, Prompt, Usage
from ..this_machine import LocalBackend


class BatchBackend(LocalBackend):
    name = "sbatch"
    durable = True

    async def start(self, handle: Handle, launch: Launch) -> Process:
        raise AssertionError("Slurm starts a batch job")

    async def adopt(self, handle: Handle, launch: Launch) -> Process:
        return BatchProcess()

    async def close(self) -> None:
        pass


class BatchProcess:
    """A process that no host can reach. It takes no input, and its stop goes by its record."""

    def __init__(self) -> None:
        self.pid: int | None = None
        self.files: Files | None = None
        self.memo: Mapping[str, object] | None = None
        self.ledger: Mapping[str, int] = {}
        self.last_usage: Usage | None = None

    def write(self, data: str, client: str | None, seq: int | None) -> asyncio.Future[Ack]:
        refused: asyncio.Future[Ack] = asyncio.get_running_loop().create_future()
        refused.set_result(Ack(error="a batch job takes no input, unless it is submitted with --stdin"))
        return refused

    async def usage(self) -> Usage | None:
        return self.last_usage

    async def ports(self) -> set[int]:
        return set()

    async def prompt(self, *, closely: bool = False) -> Prompt | None: ...

    def foreground_job(self) -> int | None: ...

    def listen(self, listener: Listener) -> None: ...

    def resize(self, cols: int, rows: int) -> None: ...

    def signal(self, number: int) -> None: ...

    async def stop(self, grace: float | None) -> None: ...

    def resume(self, ledger: Mapping[str, int]) -> None: ...

    def note_consumed(self, name: str, offset: int | None, *, close: bool) -> None: ...

    async def detach(self) -> None: ...
