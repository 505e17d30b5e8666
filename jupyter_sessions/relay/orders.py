"""What the other machine's host asks for: a route of the host here, or a call that no route has."""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
import sys
import traceback
from collections.abc import Awaitable, Callable
from pathlib import Path

from ..holder import tree
from ..holder.channel import Message
from ..holder.child import describe
from ..host.backends import probes, sockets
from ..host.backends.addresses import accepting
from ..host.backends.base import LocalFiles
from ..host.backends.slurm.check import slurm_problems
from ..host.backends.ssh.protocol import RelayPipe
from ..host.backends.ssh.tunnels import Tunnels
from ..host.backends.this_machine import has_daemons
from ..host.code import copies
from ..host.schedule.batches.cluster import calls
from ..host.schedule.batches.cluster.sbatch import in_this_python, on_this_machine
from ..tasks import Tasks
from ..ui.cli.doctor_platform import logout_warnings
from ..wire.errors import ApiError
from .following import Following
from .local_host import HostGone, LocalHost


async def _on_folder(order: Message) -> Message:
    given = {key: value for key, value in order.items() if key not in ("type", "call", "folder", "data")}
    given |= {"data": order["data"]} if order["data"] else {}
    return await asyncio.to_thread(copies.answer, order["type"], on_this_machine(order["folder"]), **given)


class Relay:
    def __init__(self, pipe: RelayPipe, host: LocalHost) -> None:
        self._pipe, self._host = pipe, host
        self._tunnels, self._tasks = Tunnels(pipe), Tasks()
        self._following: dict[str, Following] = {}
        self._over = asyncio.Event()
        self._calls: dict[str, Callable[[Message], Awaitable[Message]]] = {
            "create": self._create,
            "ports": self._ports,
            "file": self._file,
            "hasDaemons": self._has_daemons,
            "check": self._check,
            "batch": lambda order: asyncio.to_thread(calls.answer, host.paths, order),
            "sameInput": self._same_input,
            "dropInput": self._drop_input,
            **dict.fromkeys(copies.CALLS, _on_folder),
        }

    async def serve(self) -> None:
        """Serve until the other machine or our own host goes away."""
        self._start(self._receive)
        await self._over.wait()
        await self._tasks.close()
        await self._tunnels.close()

    def _start(self, work: Callable[[], Awaitable[None]]) -> None:
        async def or_end() -> None:
            try:
                await work()
            except Exception as error:  # Exit, so that the other side reconnects instead of hanging.
                if not isinstance(error, HostGone | EOFError | OSError):
                    traceback.print_exc()
                self._over.set()

        self._tasks.start(or_end())

    async def _receive(self) -> None:
        while True:
            self._dispatch(*await self._pipe.receive())

    def _dispatch(self, order: Message, data: bytes) -> None:
        if "tunnel" in order:
            self._tunnels.receive(order, data)
        elif order["type"] in self._calls or " " in order["type"]:
            self._start(lambda: self._answer({**order, "data": data}))
        elif order["type"] == "follow":
            self._following[order["run"]] = Following(self._pipe, self._host, order["run"], order["offset"])
            self._start(lambda: self._follow(order["run"]))
        elif following := self._following.get(order.get("run", "")):
            following.orders.put_nowait((order, data))

    async def _follow(self, key: str) -> None:
        await self._following[key].run()
        del self._following[key]

    async def _answer(self, order: Message) -> None:
        try:
            reply = await self._calls.get(order["type"], self._pass_on)(order)
        except ApiError as error:
            reply = {"refusal": {"status": error.status, **error.to_wire()}}
        if "call" in order:
            data = reply.pop("data", b"")
            self._pipe.send({**reply, "type": "reply", "call": order["call"]}, data)

    async def _pass_on(self, order: Message) -> Message:
        method, path = order["type"].split(" ")
        body = json.dumps(order["body"]).encode() if "body" in order else order["data"]
        data = await self._host.fetch(method, path, body, order.get("query"))
        return {"data": data[: order.get("most")]}

    async def _create(self, order: Message) -> Message:
        request = order["request"]
        session = await self._host.find(request["sessionId"])
        if session is None or not session["hasStarted"]:
            for field in ("cwd", "project"):
                request[field] = on_this_machine(request[field])
            if request["port"] and order["anyPort"] and not sockets.is_free(request["port"], reuse=True):
                request["port"] = "auto"
            if request["callId"]:  # A Python job runs in this Python.
                request["command"] = in_this_python(request["command"])
            if order["slurm"] is not None:
                request.update(on="slurm", slurm=order["slurm"])
            if request["inheritEnv"]:  # Use this login's environment, whoever started the host.
                request.update(baseEnv=dict(os.environ), pythonFolder=os.path.dirname(sys.executable))
            try:
                created = await self._host.request("POST", "create", request)
            except ApiError as error:
                if error.code == "TERMINAL_CWD_MISSING":
                    error.message += " Set the target's \"cwd\" to the project's folder there."
                raise
            session = await self._host.request("GET", f"sessions/{created['runId']}")
        handle = {
            "pid": session["pid"],
            "shell": session["shell"],
            "farRun": session["runId"],
            "farPort": session["port"],
            "farFolder": str(self._host.folder(session["runId"])),
            "code": await self._host.request("GET", f"{session['runId']}/code"),
        }
        return {"handle": handle, "remote": session["remote"]}

    async def _same_input(self, order: Message) -> Message:
        """Give a whole upload a second id. That of a job is erased with the job."""

        def link(shared: Path, own: Path) -> bool:
            with contextlib.suppress(FileNotFoundError):
                if shared.stat().st_size == order["size"]:
                    os.utime(shared)  # It is not abandoned.
                    own.unlink(missing_ok=True)
                    own.hardlink_to(shared)
            return own.exists()

        paths = (self._host.inputs / order[key] for key in ("shared", "own"))
        try:
            return {"isThere": await asyncio.to_thread(link, *paths)}
        except OSError:  # Its disk has no hard links.
            return {"isThere": False}

    async def _drop_input(self, order: Message) -> Message:
        await asyncio.to_thread((self._host.inputs / order["shared"]).unlink, missing_ok=True)
        return {}

    async def _ports(self, order: Message) -> Message:
        session = await self._host.find(order["key"])
        ports: set[int] = set()
        if session and session["remote"]:
            address = session["remote"].get("address")
            ports = await accepting(address, order["expected"]) if address else ports
        elif session and session["pid"] and (command := tree.look_up(session["pid"])):
            ports = await asyncio.to_thread(probes.ports, command.parent)
        return {"ports": sorted(ports)}

    async def _has_daemons(self, order: Message) -> Message:
        return {"hasDaemons": await asyncio.to_thread(has_daemons, order["farRun"], order["known"])}

    async def _check(self, order: Message) -> Message:
        host = await self._host.request("GET", "host")
        folder = on_this_machine(order["cwd"])
        problems: list[str] = host["problems"]
        if not await asyncio.to_thread(os.path.isdir, folder):
            problems.append(f'{folder} is not a folder there. Make it, or set the target\'s "cwd".')
        if order["slurm"] is not None:
            problems += await slurm_problems(order["slurm"])
        return {"problems": problems, "warnings": await asyncio.to_thread(logout_warnings, host["pid"])}

    async def _file(self, order: Message) -> Message:
        files = LocalFiles(self._host.folder(order["farRun"]))
        try:
            if order["text"] is None:
                files.remove(order["name"])
            else:
                await files.write(order["name"], order["text"])
        except (OSError, UnicodeError) as error:
            raise ApiError(409, "File was not written", "WRITE_FAILED", describe(error)) from None
        return {}
