"""A host's queries to Slurm. All of its runs share each query, and the pauses between them."""

from __future__ import annotations

import asyncio
import contextlib
import math
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from ....tasks import Tasks
from .pace import FIRST_ASK, longer
from .srun_wrapper import ASK_SECONDS, rows


@dataclass(frozen=True)
class Job:
    id: str
    state: str
    reason: str
    comment: str


class Cluster:
    def __init__(self, env: Mapping[str, str], answers: str) -> None:
        self.tasks = Tasks()  # The polling, and cancellations still owed for ended runs.
        self.answers = answers  # The file through which wrappers share squeue's answers.
        self._env = env
        self._asking = asyncio.Lock()
        self._asked_at = -math.inf
        self._answers: dict[tuple[str, ...], tuple[float, list[str] | None]] = {}
        self._watchers: list[Callable[[list[Job]], None]] = []
        self._watch: asyncio.Task[None] | None = None
        self._addresses: dict[str, asyncio.Task[list[str] | None]] = {}

    @contextlib.contextmanager
    def watching(self, tell: Callable[[list[Job]], None]) -> Iterator[None]:
        """Call `tell` with the user's jobs during the block, at growing intervals shared by all watchers."""
        self._watchers.append(tell)
        self._watch = self._watch or self.tasks.start(self._keep_asking())
        try:
            yield
        finally:
            self._watchers.remove(tell)
            if not self._watchers:
                self._watch.cancel()
                self._watch = None

    async def _keep_asking(self) -> None:
        pause: float = FIRST_ASK
        while True:
            await asyncio.sleep(pause)
            jobs = await self.jobs(pause / 2)
            for tell in list(self._watchers):
                tell(jobs or [])
            pause = longer(pause)

    async def jobs(self, max_age: float = 0) -> list[Job] | None:
        """The user's jobs, or None if the controller does not answer."""
        lines = await self._squeue(max_age, "--format=%A|%T|%r|%k")
        found = (line.split("|", 3) for line in lines or ())
        return None if lines is None else [Job(*row) for row in found if len(row) == 4]

    async def steps(self, max_age: float = 0) -> list[str] | None:
        """Each of the user's steps as `JOB.STEP|NAME`, or None if the controller does not answer."""
        return await self._squeue(max_age, "--steps", "--format=%i|%j")

    async def _squeue(self, max_age: float, *options: str) -> list[str] | None:
        clock = asyncio.get_running_loop().time
        oldest = clock() - max_age
        async with self._asking:
            if options not in self._answers or self._answers[options][0] < oldest:
                await asyncio.sleep(max(0, self._asked_at + FIRST_ASK - clock()))
                self._asked_at = clock()
                lines = await self._run("squeue", "--noheader", "--all", f"--user={os.getuid()}", *options)
                self._answers[options] = self._asked_at, lines
            return self._answers[options][1]

    async def cancel(self, job: str) -> bool:
        """Cancel a job or step. Returns whether the controller accepted that."""
        return await self._run("scancel", "--quiet", job) is not None

    async def address_of(self, node: str) -> str:
        """Ask Slurm for a node's address, since its name may not resolve."""
        if node not in self._addresses:
            question = ("sinfo", "--noheader", "--all", "--Node", f"--nodes={node}", "--format=%o")
            self._addresses[node] = self.tasks.start(self._run(*question))
        found = await asyncio.shield(self._addresses[node])
        return found[0] if found else node

    async def _run(self, *argv: str) -> list[str] | None:
        none, pipe = asyncio.subprocess.DEVNULL, asyncio.subprocess.PIPE
        try:
            tool = await asyncio.create_subprocess_exec(
                *argv, stdin=none, stdout=pipe, stderr=none, env=self._env, start_new_session=True
            )
        except OSError:
            return None
        try:
            async with asyncio.timeout(ASK_SECONDS):
                output, _ = await tool.communicate()
        except TimeoutError:
            return None
        finally:
            if tool.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    tool.kill()
                await tool.wait()
        return None if tool.returncode else rows(output)
