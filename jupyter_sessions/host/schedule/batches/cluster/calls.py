"""What a host asks about its batches, on the machine that reaches Slurm: its own, or through a relay.

Nothing is remembered between calls, so any login node can answer. Does blocking I/O.
"""

from __future__ import annotations

import base64
import contextlib
import json
import os
import random
import re
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

from .....holder.channel import Message
from .....holder.child import describe
from .....store.disk import write_private
from .....store.paths import StorePaths
from .....wire.errors import ApiError, SessionError
from .....wire.states import now_ms
from . import sbatch
from .folder import GONE, STOP, BatchFolder, ended_by_slurm

NO_ANSWER = "SLURM_SILENT"
MAX_NEW = 50  # How many attempts of a batch one look brings to light. Each then has files to copy.
_COPIED = re.compile(r"[0-9a-f]{16}\.(?:log|times|value|stdout|stderr)|(?:results|sources|marks)\.json")

Queue = dict[int, tuple[str, str, str]]  # For each task that Slurm still has: its job, state and reason.


def sizes_of(folder: Path) -> dict[str, int]:
    """The files of an attempt that are copied to its run's folder. Each only grows, or is dropped whole."""
    sizes = {}
    for name in sorted(filter(_COPIED.fullmatch, os.listdir(folder))):
        with contextlib.suppress(FileNotFoundError), open(folder / name, "rb") as file:
            sizes[name] = file.seek(0, os.SEEK_END)  # Opening it gets past NFS's cache.
    return sizes


class _Look:
    """One round over a host's batches. It carries out what the host wants, and reports what has happened."""

    def __init__(self, home: Path, order: Message) -> None:
        self._home, self._room, self._asks = home, order["room"], order["asks"]
        self._answers: dict[str, list[list[str]] | None] = {}  # One squeue for each cluster.
        batches = random.sample(order["batches"], len(order["batches"]))  # Like the tasks of each.
        self.reply = {"batches": {each["key"]: self._try(each) for each in batches}}

    def _try(self, batch: Message) -> Message:
        try:
            return self._at(BatchFolder(self._home / batch["key"]), batch)
        except (OSError, ValueError) as error:
            return {"problem": describe(error)}

    def _at(self, folder: BatchFolder, batch: Message) -> Message:
        turns = {int(index): turn for index, turn in batch["turns"].items()}
        if batch["erase"]:
            shutil.rmtree(folder.path, ignore_errors=True)
            return {"news": {}}
        if not (turns or folder.path.exists()):  # It has been given up, and is gone.
            return {"job": batch["job"], "news": {}, "reason": None}
        if (job := batch["job"]) is None:  # Its host never heard from sbatch.
            folder.path.mkdir(0o700, parents=True, exist_ok=True)
        withdrawn = {index for index in batch["withdrawn"] if folder.forbid(index, turns[index])}
        is_submitted = bool(job) or (folder.path / "order.json").exists()
        queue = self._queue(folder, job) if is_submitted else {}
        job = job or next((each[0] for each in (queue or {}).values()), None)
        self._stop(folder, job, {int(index): grace for index, grace in batch["stops"].items()}, withdrawn)
        if batch["limit"] and job:
            with contextlib.suppress(OSError):  # It may have ended.
                folder.ask("scontrol", "update", f"JobId={job}", f"ArrayTaskThrottle={batch['limit']}")
        names, news, new = set(os.listdir(folder.path)), dict[str, Message](), 0
        for index in random.sample(list(turns), len(turns)):  # So that one flood cannot take all the room.
            turn, copied = turns[index], batch["copied"].get(str(index))
            has_left = queue is not None and index not in queue
            if copied is not None:
                news[str(index)] = self._progress(folder, index, turn, copied, queue)
            elif new < MAX_NEW and (f"{index}_{turn}" in names or has_left):
                if folder.forbid(index, turn, GONE):
                    news[str(index)] = _not_begun(folder, index, turn)
                else:
                    news[str(index)], new = {"state": folder.state(index, turn)}, new + 1
        reasons = (reason for _, state, reason in (queue or {}).values() if state == "PENDING")
        return {"job": job, "news": news, "reason": None if queue is None else next(reasons, "None")}

    def _queue(self, folder: BatchFolder, job: str | None) -> Queue | None:
        """None if Slurm was not asked, or did not answer. It must answer if the job's id is not known."""
        if job and not self._asks:
            return None
        if (cluster := json.dumps(folder.order["tools"], sort_keys=True)) not in self._answers:
            self._answers[cluster] = None
            question = ("--noheader", "--all", "--array", f"--user={os.getuid()}", "--format=%F|%K|%T|%r|%k")
            with contextlib.suppress(OSError):
                self._answers[cluster] = [row.split("|", 4) for row in folder.ask("squeue", *question)]
        if (answer := self._answers[cluster]) is None:
            if job is None:
                raise OSError("Slurm's controller does not answer")
            return None
        tag = sbatch.tag_of(folder)  # A site's plugin may have replaced the comment that had it.
        ours = (row for row in answer if len(row) == 5 and (row[0] == job or tag in row[4]))
        return {int(row[1]) if row[1].isdecimal() else 1: (row[0], row[2], row[3]) for row in ours}

    def _stop(
        self, folder: BatchFolder, job: str | None, graces: Mapping[int, float], idle: set[int]
    ) -> None:
        """Give each of these tasks no further attempt, and interrupt the one that it is making."""
        for index, grace in graces.items():
            while not folder.forbid(index, (turn := folder.last_turn(index)) + 1):
                continue
            state = folder.state(index, turn)
            if is_running := turn and "exit" not in state:
                write_private(folder.attempt(index, turn) / STOP, json.dumps({"grace": grace}))
            if not turn or "verdict" in state or (is_running and not grace):
                idle.add(index)
        if job and idle:
            folder.ask("scancel", "--quiet", folder.jobs(job, idle))

    def _progress(
        self, folder: BatchFolder, index: int, turn: int, copied: Mapping[str, int], queue: Queue | None
    ) -> Message:
        """An attempt's new bytes, and once the host has them all, its "exit" and whether another follows."""
        path, has_next = folder.attempt(index, turn), folder.attempt(index, turn + 1).is_dir()
        names = os.listdir(path)  # This comes first, or NFS could still say that there is no state.
        state = folder.state(index, turn)
        sizes, blocks, is_whole = sizes_of(path), [], True
        for name, size in sizes.items():
            if is_whole and (offset := copied.get(name, 0)) < size:
                with open(path / name, "rb") as file:
                    block = os.pread(file.fileno(), min(size - offset, self._room), offset)
                self._room, is_whole = self._room - len(block), offset + len(block) == size
                blocks.append((name, offset, base64.b64encode(block).decode()))
        is_requeued = has_next or (queue is not None and queue.get(index, "  ")[1] == "PENDING")
        has_left = is_requeued or (queue is not None and index not in queue)
        is_over = not is_whole and ("exit" in state or has_left)  # Its end waits for the rest of its files.
        news = {"state": state, "names": list(sizes), "blocks": blocks, "isOver": is_over}
        is_last = folder.attempt(index, turn + 1).is_symlink() and STOP in names
        if is_whole and "exit" in state and ("verdict" not in state or is_last):
            return {**news, "exit": state["exit"], "again": state["isRetried"]}
        if is_whole and has_left:
            cut_short = {**ended_by_slurm(None if has_next else folder.verdict(index)), "endedAt": now_ms()}
            return {**news, "exit": state.get("exit", cut_short), "again": is_requeued}
        return news


def _not_begun(folder: BatchFolder, index: int, turn: int) -> Message:
    if folder.attempt(index, turn).readlink().name != GONE:
        return {"isWithdrawn": True}
    if (said := folder.output(index)) and not folder.verdict(index):
        return {"failure": f"on its node, {said.splitlines()[-1]}"}
    return {
        "cause": f"It left Slurm's queue unrun: it was cancelled, or its node cannot write in {folder.path}."
    }


_CALLS: dict[str, Callable[[Path, Message], Message]] = {
    "upload": sbatch.upload,
    "submit": sbatch.submit,
    "look": lambda home, order: _Look(home, order).reply,
}


def answer(paths: StorePaths, order: Message) -> Message:
    """Raises ApiError. Its code is NO_ANSWER if the call may or may not have had its effect."""
    try:
        return _CALLS[order["what"]](paths.data.parent.parent / "slurm.batches", order)
    except ApiError:
        raise
    except (OSError, SessionError) as error:
        raise ApiError(409, "Slurm did not answer", NO_ANSWER, f"{describe(error).rstrip('.')}.") from None
