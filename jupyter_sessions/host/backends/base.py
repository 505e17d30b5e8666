"""The seam between the runtime and whatever runs a process."""

from __future__ import annotations

import asyncio
import contextlib
import os
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from ...wire.create import CreateRequest
from ...wire.states import Exit

Handle = dict[str, Any]  # JSON, kept in the record. Its "backend" is a Backend's name.


@dataclass(frozen=True)
class Launch:
    """Everything that a backend needs to start a run."""

    run_id: str
    folder: Path  # The run's folder in the store.
    request: CreateRequest
    port: int | None
    target: Mapping[str, Any] | None
    max_log_bytes: int
    host_socket: str
    parked: bool = False  # The process leaves the log and its input alone until `resume`.
    wrapper: tuple[str, ...] = ()  # A program to start instead of the shell, given the shell's argv.
    input_file: Path | None = None
    call_file: Path | None = None  # A Python job's.
    dir: str | None = None  # Its `{dir}` on this machine.

    @property
    def setup(self) -> tuple[str, ...]:
        """The setup texts: the target's first, and then the request's."""
        return (*filter(None, [(self.target or {}).get("setup")]), *(self.request.setup or ()))


@dataclass(frozen=True)
class Ack:
    duplicate: bool = False
    last: int | None = None
    error: str | None = None


@dataclass(frozen=True)
class Usage:
    cpu_seconds: float
    memory_bytes: int


@dataclass(frozen=True)
class Prompt:
    """The state of a process's terminal, from which a prompt is detected."""

    reading: bool | None  # Whether a process is blocked reading it. None where the system cannot tell.
    line_mode: bool
    echo: bool
    has_unread_keys: bool = False
    is_idle: bool = False  # It has read every key, uses no CPU, and passes its keys to no other terminal.


@dataclass(frozen=True)
class Health:
    """Conditions that a live process reports besides its output."""

    is_timing_out: bool = False  # Its own timeout is stopping it.
    is_unreachable: bool = False  # Its holder lives, and its socket cannot be found.
    unwritten_bytes: int = 0  # Output that never reached the log.


class Listener(Protocol):
    """What a Process reports to. Each Session is one."""

    @property
    def urls(self) -> Sequence[str]:
        """The URLs found in the output so far."""

    def on_output(self, end: int, last: bytes = b"") -> None:
        """The log has grown to `end`. `last`, if given, is its last few bytes."""

    def on_exit(self, process: Process, exit: Exit) -> None:
        """The process has ended. Called once, after the last `on_output`."""

    def on_health(self, health: Health) -> None: ...

    def on_remote(self, remote: Mapping[str, Any]) -> None:
        """A run on a target has news: its "state", and whatever else users should see."""


class Files(Protocol):
    """A private folder that a process can read, on whichever machine it runs."""

    folder: str

    async def write(self, name: str, text: str) -> None:
        """Write a file in the folder. Raises OSError or UnicodeError."""

    def remove(self, name: str) -> None: ...


class LocalFiles:
    def __init__(self, folder: Path) -> None:
        self.folder = str(folder)

    async def write(self, name: str, text: str) -> None:
        path = Path(self.folder, name)
        path.touch(0o600)
        path.write_text(text, "utf-8")

    def remove(self, name: str) -> None:
        Path(self.folder, name).unlink(missing_ok=True)


class Process(Protocol):
    """A running shell or command, wherever it runs."""

    pid: int | None
    files: Files | None  # None if it can read the host's own folders.
    memo: Mapping[str, Any] | None  # The environment that a holder of release 0.1 has kept.
    ledger: Mapping[str, int]  # After the exit: each client's last seq.

    def listen(self, listener: Listener) -> None:
        """Report to `listener`, starting with what has happened so far."""

    def write(self, data: str, client: str | None, seq: int | None) -> asyncio.Future[Ack]:
        """Queue input, which is applied in call order. The future never raises."""

    def resize(self, cols: int, rows: int) -> None: ...

    def signal(self, number: int) -> None:
        """Signal the foreground job."""

    async def stop(self, grace: float | None) -> None:
        """Stop the process and wait for its exit, or raise ApiError. A `grace` of None means SIGKILL."""

    def resume(self, ledger: Mapping[str, int]) -> None:
        """Unpark: take over the log and the input ledger from the previous shell."""

    def foreground_job(self) -> int | None:
        """The process group of what a shell is running, if anything. It must be quick."""

    async def usage(self) -> Usage | None:
        """Measure CPU time and memory. None if that cannot be done from here."""

    async def ports(self) -> set[int]:
        """The TCP ports on which the tree listens."""

    async def prompt(self, *, closely: bool = False) -> Prompt | None:
        """Inspect the terminal. Only `closely`, which takes a moment, can detect an idle program."""

    def note_consumed(self, name: str, offset: int | None, *, close: bool) -> None:
        """Report how far the reader has read a captured stream. None means that it needs no more."""

    async def detach(self) -> None:
        """Stop reporting, and leave the process running."""


class Backend(Protocol):
    """Starts processes in one way, and finds them again after a host's restart."""

    name: str
    durable: bool  # Whether its processes outlive the host.

    def new_handle(self) -> Handle:
        """Make the handle. It is stored before `start`, so a host that dies then leaves no stray process."""

    async def start(self, handle: Handle, launch: Launch) -> Process:
        """Start the process, and perhaps add to `handle`. Raises ApiError, with nothing left running."""

    async def adopt(self, handle: Handle, launch: Launch) -> Process | Exit | None:
        """Find an earlier host's process, or its exit, or None if it never started.

        `launch` has no environment.
        """

    async def read_stream(self, handle: Handle, launch: Launch, name: str, offset: int) -> bytes:
        """Read a block of a captured stream; empty if it does not reach `offset`. Raises ApiError."""

    async def stop_daemons(self, handle: Handle, launch: Launch, exit: Exit, grace: float) -> None:
        """End what an ended run left running. Raises ApiError."""

    async def close(self) -> None: ...


def helper_argv(module: str, call: str, *args: str) -> list[str]:
    """The argv that calls into a holder module, isolated from the user's Python settings."""
    home = os.path.abspath(os.path.join(__file__, "../../../.."))
    load = f"from jupyter_sessions.holder import {module}"
    code = f"import sys; sys.path.append(sys.argv[1]); {load}; {module}.{call}"
    return [sys.executable, "-I", "-S", "-X", "utf8", "-c", code, home, *args]


@contextlib.asynccontextmanager
async def serving_helper(module: str, *, stderr: int) -> AsyncIterator[asyncio.subprocess.Process]:
    """Run a holder module's `serve()` on pipes, and kill it when the block ends."""
    child = await asyncio.create_subprocess_exec(
        *helper_argv(module, "serve()"),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=stderr,
        env=helper_env(),
        start_new_session=True,
    )
    try:
        yield child
    finally:
        with contextlib.suppress(ProcessLookupError):
            child.kill()
        await child.wait()


def helper_env() -> dict[str, str]:
    """A minimal environment for a helper, so that it holds no secret and no run's id."""
    return {name: value for name, value in os.environ.items() if name.endswith("LD_LIBRARY_PATH")}
