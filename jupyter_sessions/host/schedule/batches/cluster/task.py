"""The program that a batch job runs on its node. It does for a holder what a host does elsewhere.

It makes the job's attempts, and leaves all that a host needs to know in the batch's folder.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import shutil
import signal
import socket
import sys
import time
from dataclasses import asdict, replace
from pathlib import Path

from .....holder import channel, exit_file, torn
from .....holder.channel import Message
from .....holder.child import describe
from .....holder.main import for_a_task
from .....project.code import contents
from .....project.code.repository import Repository
from .....project.code.rule import Finder
from .....project.code.stamps import stamp
from .....store.disk import write_private
from .....store.record import Record
from .....store.saved_code import EXECUTABLE, digest_of
from .....wire.errors import ApiError
from .....wire.states import EndReason, Exit, Result, now_ms
from .....wire.variables import SOCKET_VARIABLE
from ....backends import probes
from ....backends.addresses import on_target
from ....backends.base import Launch
from ....backends.link import launch_message
from ....code import copies, folders
from ....code.versions import asked_for
from ....rules import job_run_id
from ....variables import with_variables
from ...sweeps import template
from .folder import MARKS, PREEMPTION, SOURCES, STOP, TIME_LIMIT, BatchFolder, ended_by_slurm
from .sbatch import folder_of

TICK_SECONDS, USAGE_SECONDS = 1, 5  # Each tick touches a disk that a whole cluster shares.
MAX_EDITED = 8  # An attempt's state has room for only a few.
GPUS = "CUDA_VISIBLE_DEVICES"


class Task:
    def __init__(self, folder: BatchFolder, variables: Message) -> None:
        self._folder, self._order = folder, folder.order
        self._index = int(os.environ["SLURM_ARRAY_TASK_ID"]) if self._order["isArray"] else 1
        with open(folder.path / "tasks", "rb") as file:
            own = json.loads(next(itertools.islice(file, self._index - 1, None)))
        self._record = _job(self._order, own, variables["env"], variables["own"].get(str(self._index)))
        self._addresses = variables["addresses"]
        self._retries = (self._record.job.retries if self._record.job else 0) - own["failures"]
        self._signals: list[int] = []
        self._was_terminated = False
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2):
            signal.signal(number, self._on_signal)

    def run(self) -> bool:
        """Make attempts until one is the last, and return whether that succeeded.

        After a requeue, this passes over the attempts that were made before it.
        """
        folder, index, job, failures = self._folder, self._index, os.environ["SLURM_JOB_ID"], 0
        for turn in itertools.count(1):
            stamps = self._stamps()  # Before the comparison, so that no edit falls between the two.
            if not os.path.lexists(folder.attempt(index, turn)) and not self._may_begin():
                self._withdraw(turn)
            try:
                folder.attempt(index, turn).mkdir(0o700)
            except FileExistsError:
                # It has been withdrawn, or sbatch has made two jobs of it and the other was first.
                if (state := folder.state(index, turn)).get("job") != job:
                    break
            else:
                state = self._attempt(turn, stamps, may_retry=failures < self._retries)
                if "verdict" in state:
                    if state["verdict"] == PREEMPTION or state["isRetried"]:
                        folder.ask("scontrol", "requeue", job)
                    break
            if "exit" in state and "verdict" not in state and not state["isRetried"]:
                return bool(state["hasSucceeded"])
            failures += state.get("isRetried", False)
        return False

    def _may_begin(self) -> bool:
        """Whether the code is as it was submitted, and each job that it comes after has succeeded."""
        folder, met = self._folder, self._folder.path / "needs-met"
        for key, indexes in () if met.exists() else self._order["needs"].items():
            need = BatchFolder(folder.path.with_name(key))
            if not all(need.state(each, need.last_turn(each)).get("hasSucceeded") for each in indexes):
                return False
        met.touch()
        code = self._order["code"]
        found = contents.marks(self._order["root"], code)
        return all(found[path] == digest.removesuffix(EXECUTABLE) for path, digest in code.items())

    def _stamps(self) -> dict[str, object]:
        """The size and time of each file of its code. An edit may set that time back, as rsync does."""
        stamps = {path: stamp(f"{self._order['root']}/{path}") for path in self._order["code"]}
        return {path: found and found[1:3] for path, found in stamps.items()}

    def _withdraw(self, turn: int) -> None:
        """Hand this task back to the host, with all that wait, so that they take no node in vain."""
        folder, job = self._folder, os.environ.get("SLURM_ARRAY_JOB_ID", "")
        folder.forbid(self._index, turn)
        others = set(range(1, self._order["size"] + 1)) - {self._index}
        if waiting := [index for index in others if folder.forbid(index, 1)]:
            folder.ask("scancel", "--quiet", folder.jobs(job, waiting))

    def _attempt(self, turn: int, stamps: dict[str, object], *, may_retry: bool) -> Message:
        path = self._folder.attempt(self._index, turn)
        state: Message = {
            "startedAt": now_ms(),
            "job": os.environ["SLURM_JOB_ID"],
            "node": os.environ["SLURMD_NODENAME"],
        }
        file = exit_file.reserve(str(path / "state"))
        _note(file, state)
        try:
            exit = self._keep(self._start_message(path), file, state)
        except (OSError, ApiError) as error:
            cause = f"It could not start on {state['node']}: {describe(error).rstrip('.')}."
            exit = dict(Exit(None, None, EndReason.EXITED, now_ms(), cause=cause).to_wire())
        # A command that Slurm has ended may exit with 0.
        if (verdict := self._folder.verdict(self._index)) or self._was_terminated:
            state["verdict"] = verdict or "CANCELLED"
            exit = {**exit, **ended_by_slurm(state["verdict"])}
        result = Result.of(exit["endReason"], exit["exitCode"], self._record.request.expected_exit)
        has_failed = verdict == TIME_LIMIT if verdict else result not in (Result.SUCCEEDED, Result.STOPPED)
        state.update(exit=Exit.from_wire({**exit, "result": None, "background": None}).to_wire())
        state.update(hasSucceeded=result is Result.SUCCEEDED, isRetried=has_failed and may_retry)
        state["edited"] = [name for name, now in self._stamps().items() if now != stamps[name]][:MAX_EDITED]
        torn.sync(str(path))
        _note(file, state)
        os.close(file)
        return state

    def _start_message(self, path: Path) -> Message:
        def here(folder: str) -> str:
            return folder_of(record, on_target(record.target, record.request, folder))

        record, root = self._record, self._order["root"]
        request = with_variables(record, self._addresses)
        # Slurm has put the inherited variables in our environment, and its own limits on this process.
        limits = {key: value for key, value in (request.limits or {}).items() if key == "umask"}
        request = replace(request, cwd=here(request.cwd), project=root, limits=limits)
        if self._order["needs"] and record.snapshot:  # They may have made files since it was submitted.
            copy, has_own_git = here(record.snapshot), record.has_files_elsewhere and record.commit
            deleted = folders.deleted_in(copy, Repository(root)) if has_own_git else ()
            folders.link_the_rest(root, copy, deleted)
        if record.dir and not record.has_files_elsewhere:
            folders.make(root, record.dir)
        if request.sources:
            stamps = copies.answer("stamps", request.cwd, patterns=request.sources)["stamps"]
            write_private(path / SOURCES, json.dumps(stamps))
        if submitted := self._order["unsaved"]:  # Those of a whole sweep. Only this job's are read.
            asked = asked_for([replace(record.request, cwd=here(record.request.cwd))], record.origin)
            own = Finder(Repository(root), digest_of).find(asked).unsaved.intersection(submitted)
            write_private(path / MARKS, json.dumps(contents.marks(root, own)))
        launch = Launch(
            run_id=record.run_id,
            folder=path,
            request=request,
            port=request.port if isinstance(request.port, int) else None,
            target={"setup": (record.target or {}).get("setup")},
            max_log_bytes=self._order["maxLogBytes"],
            host_socket="",
            call_file=self._folder.path / "call" if request.call_id else None,
        )
        # The host reads metrics from its own copy of the log.
        message = {**launch_message({"token": "holder"}, launch, path), "hasMetrics": False}
        del message["env"][SOCKET_VARIABLE]
        if self._order["hasSeveralTasks"]:
            message["argv"] = [shutil.which("srun") or "srun", "--unbuffered", *message["argv"]]
        return message

    def _keep(self, launch: Message, file: int, state: Message) -> Message:
        """Run the command under a holder, and return its exit. Raises OSError if it does not start."""
        ours, theirs = socket.socketpair()
        if (pid := os.fork()) == 0:
            try:
                ours.close()
                for_a_task(launch, theirs)
            finally:
                os._exit(0)
        theirs.close()
        ours.settimeout(TICK_SECONDS)
        unpacker, last, has_output = channel.Unpacker(), Message(), False
        ticked = measured = time.monotonic()
        with ours:
            while True:
                with contextlib.suppress(TimeoutError, ConnectionResetError):
                    if not (data := ours.recv(65536)):
                        break
                    last, has_output = [last, *unpacker.feed(data)][-1], True
                if (now := time.monotonic()) < ticked + TICK_SECONDS:
                    continue
                if has_output:  # Until a log is synced, NFS may keep it from other machines.
                    torn.sync(launch["folder"])
                if now > measured + USAGE_SECONDS:
                    measured = now
                    _note(file, {**state, "usage": asdict(probes.usage(pid))})
                with contextlib.suppress(OSError):
                    ours.sendall(self._orders(launch["folder"]))
                ticked, has_output = now, False
        os.waitpid(pid, 0)
        if last.get("type") == "failed":
            raise OSError(last["reason"])
        lost = Exit.lost("Its holder was killed, perhaps for want of memory.")
        return exit_file.read(launch["exitFile"]) or dict(lost.to_wire())

    def _orders(self, path: str) -> bytes:
        """For the holder: any stop that a host has asked for, and the signals that came to us alone."""
        signals, self._signals = self._signals, []
        orders = [{"type": "signal", "number": number} for number in signals]
        if STOP in os.listdir(path) and (
            stop := exit_file.read(f"{path}/{STOP}")
        ):  # Listing beats NFS's cache.
            orders.append({"type": "stop", **stop})
        return b"".join(map(channel.pack, orders))

    def _on_signal(self, number: int, _: object) -> None:
        if number == signal.SIGTERM:  # Slurm sends this one to every process of the job.
            self._was_terminated = True
        else:  # As from --signal=B:USR1@60.
            self._signals.append(number)


def _job(order: Message, own: Message, env: Message | None, own_env: Message | None) -> Record:
    """The record of this task's job. For a sweep, the order has only the template."""
    record = Record.from_wire(order["record"])
    request = record.request.with_env(env, None)
    if record.job and record.job.sweep:
        request = template.of_job(request, request, own["values"])
        request = replace(request, env=own_env or request.env)
        record.job = replace(record.job, number=own["number"])
        record.run_id = job_run_id(record.job.sweep or "", own["number"], own["attempt"])
    if "SLURM_JOB_GPUS" in os.environ:  # Slurm has chosen.
        request = replace(request, env={**(request.env or {}), GPUS: os.environ.get(GPUS)})
    record.request = request
    record.dir = folders.dir_for(record) if record.job_of else record.dir
    return record


def _note(file: int, state: Message) -> None:
    """In place, in room that was reserved, since the disk may have filled up."""
    with contextlib.suppress(OSError):
        os.pwrite(file, json.dumps(state).ljust(exit_file.SIZE).encode(), 0)
        os.fsync(file)


def main(folder: str) -> None:
    try:
        sys.exit(not Task(BatchFolder(Path(folder)), json.load(sys.stdin)).run())
    except OSError as error:
        sys.exit(describe(error))
