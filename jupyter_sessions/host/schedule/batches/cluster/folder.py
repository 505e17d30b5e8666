"""A batch's folder on the cluster's shared disk, which is all that its tasks and a host have in common.

    order.json, tasks   What was submitted: what the tasks share, and a line for each.
    3_1/                The first attempt of task 3: its log and results, and its `state`.
    3_2 -> withdrawn    An attempt that may not begin.
    3.out               What Slurm said to task 3.

An attempt belongs to whoever makes its name first, which is atomic even on NFS. So a job that a host has
withdrawn never runs here, and one that has begun here is never submitted again. Does blocking I/O.
"""

from __future__ import annotations

import contextlib
import functools
import json
import os
import re
import subprocess
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from .....holder import exit_file
from .....holder.channel import Message
from .....wire.states import EndReason
from ....backends.slurm.srun_wrapper import ASK_SECONDS, rows, tool_env

WITHDRAWN, GONE = "withdrawn", "gone"
SOURCES = "sources.json"  # In an attempt's folder: the stamps of its sources as it began.
MARKS = "marks.json"  # Likewise, of its unsaved files.
STOP = "stop"  # There too: a host has asked for a stop, with this grace.
TIME_LIMIT, PREEMPTION = "TIME LIMIT", "PREEMPTION"
_VERDICTS = {
    TIME_LIMIT: (EndReason.TIMEOUT, "It reached Slurm's --time."),
    PREEMPTION: (EndReason.STOPPED, "Slurm preempted it."),
    "REQUEUE": (EndReason.STOPPED, "Slurm put it back in the queue."),
    "NODE FAIL": (EndReason.LOST, "Slurm reports that its node failed."),
    "CANCELLED": (EndReason.STOPPED, "Slurm cancelled it."),
}
_NO_VERDICT = EndReason.LOST, "It left Slurm with no result, as when its node fails."


class BatchFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @functools.cached_property
    def order(self) -> Message:
        order: Message = json.loads((self.path / "order.json").read_bytes())
        return order

    def attempt(self, index: int, turn: int) -> Path:
        return self.path / f"{index}_{turn}"

    def state(self, index: int, turn: int) -> Message:
        """What the task has noted of an attempt: its start, and later its "exit"."""
        return exit_file.read(str(self.attempt(index, turn) / "state")) or {}

    def last_turn(self, index: int) -> int:
        """How many attempts the task has begun."""
        turn = 0
        while self.attempt(index, turn + 1).is_dir():
            turn += 1
        return turn

    def forbid(self, index: int, turn: int, why: str = WITHDRAWN) -> bool:
        """Keep an attempt from beginning. False if it is too late."""
        with contextlib.suppress(FileExistsError):
            self.attempt(index, turn).symlink_to(why)
        return self.attempt(index, turn).is_symlink()

    def output(self, index: int) -> str:
        """What Slurm, or a task that could not begin, has written since the task last started."""
        with contextlib.suppress(OSError):
            return (self.path / f"{index}.out").read_text(errors="replace")[-4096:].strip()
        return ""

    def verdict(self, index: int) -> str | None:
        """Why Slurm has ended the task, if it has. It says so before it sends any signal."""
        said = "".join(re.findall(r"\*\*\* JOB .*", self.output(index)))
        return next((word for word in _VERDICTS if word in said), None)

    def jobs(self, job: str, indexes: Collection[int]) -> str:
        """These tasks, as Slurm's tools name them."""
        return f"{job}_[{','.join(map(str, sorted(indexes)))}]" if self.order["isArray"] else job

    def ask(self, *argv: str) -> list[str]:
        """Run a Slurm tool on the batch's cluster, and return its rows. Raises OSError."""
        return run_tool(argv, {**tool_env(dict(os.environ), None), **self.order["tools"]})


def run_tool(argv: Iterable[str], env: Mapping[str, str]) -> list[str]:
    try:
        done = subprocess.run(
            list(argv), env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=ASK_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise OSError(f"Slurm's controller did not answer within {ASK_SECONDS} s") from None
    if done.returncode:
        raise OSError("; ".join(rows(done.stderr)[-2:]).rstrip("."))
    return rows(done.stdout)


def ended_by_slurm(verdict: str | None) -> Message:
    """The fields of an exit that Slurm brought about. The command's own status would mislead."""
    reason, cause = _VERDICTS.get(verdict or "", _NO_VERDICT)
    return {"exitCode": None, "signal": None, "endReason": reason, "cause": cause}
