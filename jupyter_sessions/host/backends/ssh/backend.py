"""The backend for `ssh` and `via`. The job is a session on a remote host, and its log is mirrored here."""

from __future__ import annotations

import asyncio
import secrets
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from ....holder.channel import Message
from ....tasks import Tasks
from ....wire import fields
from ....wire.create import CreateRequest
from ....wire.data import VALUE
from ....wire.errors import ApiError, spawn_failed
from ....wire.limits import MAX_NAME_CHARS
from ....wire.metrics import DEFAULT_ENV
from ....wire.states import Exit, Leftover
from ..addresses import folder_on_target
from ..base import Handle, Launch, Process
from ..this_machine import LocalBackend
from .command import Command, connection_env
from .connection import Connection, Dropped
from .diagnosis import Unreachable, failure_code
from .home import Homecoming
from .process import FarProcess
from .protocol import far_id, far_key, machine_name
from .releases import ReleaseFiles

# The only fields of a request that are sent. The rest concern this host, or hold its environment.
_SENT = (
    *("mode", "command", "script", "cols", "rows", "shell", "loginShell", "rcFiles", "env", "inheritEnv"),
    *("tty", "stdin", "echo", "timeout", "grace", "themeMode", "terminalBackground", "terminalForeground"),
    *("capture", "inputId", "rc", "sources", "generates"),
)
# Small enough to cross a slow link well within the silence timeout.
UPLOAD_BYTES, STREAM_BYTES = 256 * 1024, 512 * 1024
TRIES = 3
UNSENT = "unsent"  # In the handle of a run that its target has yet to be asked to start.


class SshBackend:
    name = "ssh"
    durable = True

    def __init__(self, store: Path) -> None:
        self._store = store
        self._connections: list[Connection] = []
        self._tasks, self._uploading = Tasks(), WeakValueDictionary[Path, asyncio.Lock]()

    def resume_releases(self) -> None:
        """Resume the remote stops and closes that the last host could not finish."""
        for release in ReleaseFiles(self._store).load():
            self._connect(release.command, None).queue_release(release)

    async def check(
        self, target: Mapping[str, Any], project: str, env: Mapping[str, str | None] | None
    ) -> Message:
        """Check a target, and return its "problems" and "warnings". Raises ApiError if it is unusable."""
        connection = self._connect(Command.of(target, project), env)
        found = await _call(connection, "check", cwd=target.get("cwd") or project, slurm=target.get("slurm"))
        self._offer_env(connection)
        return found

    async def ask_once(
        self, target: Mapping[str, Any], project: str, env: Mapping[str, str | None] | None, order: Message
    ) -> Message:
        """Make a call that is not safe to repeat. The reply gains the "clockLead" there. Raises ApiError."""
        connection = self._connect(Command.of(target, project), env)
        if not connection.is_up:  # Its agent may have gone. Any login will do.
            others = (each for each in self._connections if each.command == connection.command)
            connection = next((each for each in others if each.is_up), connection)
        try:
            return {**await connection.call("batch", **order), "clockLead": connection.clock_lead_ms}
        except Dropped:
            code, message = failure_code(connection.command), f"{connection.problem}."
            raise ApiError(409, "Target is unreachable", code, message) from None

    def new_handle(self) -> Handle:
        return {"backend": self.name, "token": secrets.token_hex(6)}

    async def ask(
        self, target: Mapping[str, Any], request: CreateRequest, kind: str, folder: str, **given: Any
    ) -> Message:
        """Make one of the relay's calls about a folder there. Raises ApiError."""
        connection = self._connect(Command.of(target, request.root), request.base_env)
        return await _call(connection, kind, given.pop("data", b""), folder=folder, **given)

    async def send_upload(self, handle: Handle, launch: Launch, *, is_shared: bool) -> None:
        """Send a run's input or call ahead of its start. One that a sweep's jobs share is sent once."""
        connection, request = self._connection(launch), launch.request
        if launch.input_file:
            await _upload(connection, launch.input_file, request.input_id)
        if (path := launch.call_file) and is_shared:
            size = (await asyncio.to_thread(path.stat)).st_size
            ids = {"shared": request.call_id, "own": _call_id(handle), "size": size}
            async with self._uploading.setdefault(path, asyncio.Lock()):
                if (await _call(connection, "sameInput", **ids))["isThere"]:
                    return
                await _upload(connection, path, request.call_id)
                if (await _call(connection, "sameInput", **ids))["isThere"]:
                    return
        if path:
            await _upload(connection, path, _call_id(handle))

    def drop_shared_call(self, launch: Launch) -> None:
        """If the link is down, the target erases it by itself, as an upload that was abandoned."""
        self._connection(launch).send({"type": "dropInput", "shared": launch.request.call_id})

    async def start(self, handle: Handle, launch: Launch) -> Process:
        connection, order = self._connection(launch), _order(handle, launch)
        where, key = connection.command.destination, order["request"]["sessionId"]
        doubt = f"It may have started there as {key}, which will be stopped once the connection is back"
        unanswered: set[str] = set()  # The machines that may have started it.
        try:
            for _ in range(2):  # The relay starts an id once, however often it is asked.
                try:
                    reply = await connection.call("create", **order)
                except Dropped:
                    unanswered.add(connection.machine)
                    continue
                unanswered.discard(connection.machine)
                handle.update(reply["handle"], machine=connection.machine)
                handle["sharesOurPorts"] = connection.shares_our_ports
                self._offer_env(connection)
                return FarProcess(connection, handle, launch, self._tasks, reply["remote"])
            raise spawn_failed(f"the connection to {where} keeps dropping. {doubt}")
        except Unreachable as error:
            if unanswered:
                raise Unreachable(error.code, error.cause, f"{error.fix} {doubt}.") from None
            raise
        finally:
            for machine in unanswered:
                connection.release(key, machine)

    async def adopt(self, handle: Handle, launch: Launch) -> Process | None:
        if UNSENT in handle:
            return None
        return FarProcess(self._connection(launch), handle, replace(launch, parked=False), self._tasks, None)

    def homecoming(self, handle: Handle, launch: Launch) -> Homecoming:
        return Homecoming(self._connection(launch), handle, launch)

    async def read_stream(self, handle: Handle, launch: Launch, name: str, offset: int) -> bytes:
        """Fetch a block of a captured stream, which stays on the remote machine. A value has come home."""
        if name == VALUE:
            return await LocalBackend.read_stream(handle, launch, name, offset)
        route, query = f"GET {far_key(handle)}/stream", {"name": name, "offset": offset}
        reply = await _call(self._connection(launch), route, query=query, most=STREAM_BYTES)
        return bytes(reply["data"])

    async def stop_daemons(self, handle: Handle, launch: Launch, exit: Exit, grace: float) -> None:
        body = {"grace": grace, "daemons": True}
        await _call(self._connection(launch), f"POST {far_key(handle)}/stop", body=body)

    async def has_daemons(self, handle: Handle, launch: Launch, known: list[Leftover]) -> bool:
        """Whether anything that an ended run left is alive. Raises ApiError."""
        reply = await _call(self._connection(launch), "hasDaemons", farRun=far_key(handle), known=known)
        return bool(reply["hasDaemons"])

    def purge(self, handle: Handle, launch: Launch) -> None:
        """Have the target erase its copy of an ended run, as soon as it can be reached."""
        connection = self._connection(launch)
        connection.release(far_key(handle), handle.get("machine", connection.machine), purge=True)

    async def close(self) -> None:
        await self._tasks.close()
        for connection in self._connections:
            await connection.close()

    def _connection(self, launch: Launch) -> Connection:
        request = launch.request
        command = Command.of(launch.target or {}, request.project or request.cwd)
        return self._connect(command, request.base_env)

    def _connect(self, command: Command, callers_env: Mapping[str, str | None] | None) -> Connection:
        env = connection_env(callers_env)
        for connection in self._connections:
            if (connection.command, connection.env) == (command, env):
                return connection
        self._connections.append(connection := Connection(command, env, self._store))
        return connection

    def _offer_env(self, working: Connection) -> None:
        for connection in self._connections:
            connection.learn_from(working)


async def _call(connection: Connection, kind: str, data: bytes = b"", /, **fields: Any) -> Message:
    """Make an idempotent call, and retry it if the connection drops."""
    for _ in range(TRIES):
        try:
            return await connection.call(kind, data, **fields)
        except Dropped:
            continue
    message = f"The connection to {connection.command.destination} keeps dropping. Try again later."
    raise ApiError(409, "Target is unreachable", failure_code(connection.command), message)


async def _upload(connection: Connection, path: Path, key: str | None) -> None:
    with await asyncio.to_thread(path.open, "rb") as file:
        offset, block = 0, None
        while block is None or len(block) == UPLOAD_BYTES:
            block = await asyncio.to_thread(file.read, UPLOAD_BYTES)
            await _call(connection, f"PUT host/inputs/{key}", block, query={"offset": offset})
            offset += len(block)


def _call_id(handle: Handle) -> str:
    """Each job has its own there, even in a sweep."""
    return str(handle["token"]).ljust(32, "0")


def _order(handle: Handle, launch: Launch) -> Message:
    request, machine = launch.request, "@" + machine_name()
    given = {name: value for name, value in fields.to_wire(request).items() if name in _SENT}
    if request.metrics:  # They are read here, from our copy of the log.
        given["env"] = {**DEFAULT_ENV, **(request.env or {})}
    return {
        "request": {
            **given,
            "sessionId": far_id(handle["token"]),
            # The suffix keeps it apart from the remote project's own action of that name.
            "name": (request.name or "")[: MAX_NAME_CHARS - len(machine)] + machine,
            "cwd": folder_on_target(launch, request.cwd),
            "project": folder_on_target(launch, request.project or request.cwd),
            "callId": request.call_id and _call_id(handle),
            "port": launch.port,
            "setup": list(launch.setup) or None,
            "readerPid": None if request.reader_pid is None else 0,
        },
        "anyPort": not isinstance(request.port, int),
        "slurm": (launch.target or {}).get("slurm"),
    }
