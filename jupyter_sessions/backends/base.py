"""The seam between the runtime and whatever runs a process."""

from __future__ import annotations

import asyncio
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from ..model.create import CreateRequest
from ..model.states import Exit

Handle = dict[str, Any]  # JSON, kept in the record. Its "backend" is a Backend's name.


@dataclass(frozen=True)
class Launch:
    run_id: str
    folder: Path  # The run's own, for its log.
    request: CreateRequest
    port: int | None
    target: Mapping[str, Any] | None
    max_log_bytes: int
    host_socket: str
    parked: bool = False  # It leaves the log and its input alone until `resume`.
    wrapper: tuple[str, ...] = ()  # A program that is started in the shell's place, and is given its argv.
    input_file: Path | None = None

    @property
    def setup(self) -> tuple[str, ...]:
        """Its target's, and then its own."""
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
    """How the process has set its terminal."""

    reading: bool | None  # Whether it is blocked reading it. None where the system cannot tell.
    line_mode: bool
    echo: bool
    is_idle: bool = False  # It has read every key, uses no CPU, and passes its keys to no other terminal.


@dataclass(frozen=True)
class Health:
    """What else a live process has to report."""

    is_timing_out: bool = False  # Its own timeout is stopping it.
    is_unreachable: bool = False  # Its holder lives, and its socket cannot be found.
    unwritten_bytes: int = 0  # Output that never reached the log.


class Listener(Protocol):
    @property
    def urls(self) -> Sequence[str]:
        """Those that the output has named so far."""

    def on_output(self, end: int, last: bytes = b"") -> None:
        """The log now ends here. `last`, if given, is its last few bytes."""

    def on_exit(self, process: Process, exit: Exit) -> None:
        """Called once, after the last `on_output`."""

    def on_health(self, health: Health) -> None: ...

    def on_remote(self, remote: Mapping[str, Any]) -> None:
        """How a run on a target stands: its "state", and whatever else its users should see."""


class Files(Protocol):
    """A private folder that a process can read, on whichever machine it runs."""

    folder: str

    async def write(self, name: str, text: str) -> None:
        """Raises OSError or UnicodeError."""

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
    pid: int | None
    files: Files | None  # None if it can read the host's own folders.
    memo: Mapping[str, Any] | None  # After `adopt`: the "env" and "baseEnv" that it was started with.
    ledger: Mapping[str, int]  # After the exit: each client's last seq.

    def listen(self, listener: Listener) -> None:
        """Report to `listener`, starting with what has happened so far."""

    def write(self, data: str, client: str | None, seq: int | None) -> asyncio.Future[Ack]:
        """Inputs are applied in the order of the calls. The future never raises."""

    def resize(self, cols: int, rows: int) -> None: ...

    def signal(self, number: int) -> None:
        """Signal the foreground job."""

    async def stop(self, grace: float | None) -> None:
        """Return once the exit has been reported, or raise ApiError. No grace means SIGKILL at once."""

    def resume(self, ledger: Mapping[str, int]) -> None:
        """Take the log and the input ledger over from the shell before."""

    def foreground_job(self) -> int | None:
        """The process group of what a shell is running, if anything. It must be quick."""

    async def usage(self) -> Usage | None:
        """None if it cannot be measured from here."""

    async def ports(self) -> set[int]:
        """The TCP ports on which the tree listens."""

    async def prompt(self, *, closely: bool = False) -> Prompt | None:
        """Only `closely`, which takes a moment, can find that it is idle."""

    def note_consumed(self, name: str, offset: int | None, *, close: bool) -> None:
        """How far its reader has taken a captured stream. None is as far as it will ever need."""

    async def detach(self) -> None:
        """Leave it running, and report no more."""


class Backend(Protocol):
    name: str
    durable: bool  # Whether its processes outlive the host.

    def new_handle(self) -> Handle:
        """Stored before `start`, so that a host that dies during a start leaves no process unnamed."""

    async def start(self, handle: Handle, launch: Launch) -> Process:
        """It may add to `handle`. Raises ApiError, with nothing left running."""

    async def adopt(self, handle: Handle, launch: Launch) -> Process | Exit | None:
        """The process, or how it ended, or None if it never started. `launch` has no environment."""

    async def read_stream(self, handle: Handle, launch: Launch, name: str, offset: int) -> bytes:
        """A block of a captured stream, or nothing if it does not reach that far. Raises ApiError."""

    async def stop_daemons(self, handle: Handle, launch: Launch, exit: Exit, grace: float) -> None:
        """End what an ended run left running. Raises ApiError."""

    async def close(self) -> None: ...


def helper_argv(module: str, call: str, *args: str) -> list[str]:
    """Run one of our standard-library-only modules, free of the user's Python settings."""
    home = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    load = f"from jupyter_sessions.holder import {module}"
    code = f"import sys; sys.path.append(sys.argv[1]); {load}; {module}.{call}"
    return [sys.executable, "-I", "-S", "-X", "utf8", "-c", code, home, *args]


def helper_env() -> dict[str, str]:
    """Only what an interpreter may need to start, so that a helper holds no secret and no run's mark."""
    return {name: value for name, value in os.environ.items() if name.endswith("LD_LIBRARY_PATH")}
