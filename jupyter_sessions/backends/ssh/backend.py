"""The ssh backend. The job is a session of the far machine's own host, and here there is only its mirror."""

from __future__ import annotations

import secrets
from dataclasses import replace

from ...holder.channel import Message
from ...model import fields
from ...model.errors import spawn_failed
from ...model.limits import MAX_NAME_CHARS
from ...tasks import Tasks
from ..addresses import folder_on_target
from ..base import Handle, Launch, Process
from .command import SshCommand, Unreachable
from .connection import Connection, Dropped
from .process import FarProcess
from .protocol import far_id, machine_name

# All that leaves this machine of a request. The rest is this host's business, or its environment.
_SENT = (
    *("mode", "command", "script", "cols", "rows", "shell", "loginShell", "rcFiles", "env", "inheritEnv"),
    *("tty", "stdin", "echo", "timeout", "grace", "themeMode", "terminalBackground", "terminalForeground"),
)


class SshBackend:
    name = "ssh"
    durable = True

    def __init__(self) -> None:
        self._connections: dict[SshCommand, Connection] = {}
        self._tasks = Tasks()

    def new_handle(self) -> Handle:
        return {"backend": self.name, "token": secrets.token_hex(6)}

    async def start(self, handle: Handle, launch: Launch) -> Process:
        connection, order = self._connection(launch), _order(handle, launch)
        where, key = connection.ssh.destination, order["request"]["sessionId"]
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
                return FarProcess(connection, handle, launch, self._tasks, reply["remote"])
            raise spawn_failed(f"the connection to {where} keeps dropping. {doubt}")
        except Unreachable as error:
            if unanswered:
                raise Unreachable(error.code, error.cause, f"{error.fix} {doubt}.") from None
            raise
        finally:
            for machine in unanswered:
                connection.release(key, machine)

    async def adopt(self, handle: Handle, launch: Launch) -> Process:
        return FarProcess(self._connection(launch), handle, replace(launch, parked=False), self._tasks, None)

    async def close(self) -> None:
        await self._tasks.close()
        for connection in self._connections.values():
            await connection.close()

    def _connection(self, launch: Launch) -> Connection:
        ssh = SshCommand.of(launch.target or {})
        if ssh not in self._connections:
            self._connections[ssh] = Connection(ssh)
        return self._connections[ssh]


def _order(handle: Handle, launch: Launch) -> Message:
    request, machine = launch.request, "@" + machine_name()
    given = {name: value for name, value in fields.to_wire(request).items() if name in _SENT}
    return {
        "request": {
            **given,
            "sessionId": far_id(handle["token"]),
            # So that it is never taken for the far project's own action of that name.
            "name": (request.name or "")[: MAX_NAME_CHARS - len(machine)] + machine,
            "cwd": folder_on_target(launch, request.cwd),
            "project": folder_on_target(launch, request.project or request.cwd),
            "port": launch.port,
        },
        "anyPort": not isinstance(request.port, int),
        "slurm": (launch.target or {}).get("slurm"),
    }
