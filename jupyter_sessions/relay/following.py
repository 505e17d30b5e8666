"""One session, followed for the other machine.

It is a keyboard view like any other, so a terminal query gets one answer between the two hosts. The view
only says how far to read: the bytes come from the log itself, since frames hold decoded text.
"""

from __future__ import annotations

import asyncio
import contextlib
import os

from tornado.websocket import WebSocketClientConnection, WebSocketClosedError

from ..client.run import unless_gone
from ..holder import results, tree
from ..holder.channel import Message
from ..host.backends import probes
from ..host.backends.ssh.protocol import RelayPipe
from ..output.log import Dropped, LogReader
from ..tasks import Tasks
from ..wire import frames
from ..wire.frames import Frame
from ..wire.states import Exit
from .local_host import HostGone, LocalHost

CHUNK_BYTES = 128 * 1024
FOREGROUND_SECONDS = 1  # How often to check the foreground job. It is also checked on output.
GONE = "The target no longer knows the run: its record there was erased. Run it again."


class Following:
    def __init__(self, pipe: RelayPipe, host: LocalHost, key: str, offset: int) -> None:
        self.orders: asyncio.Queue[tuple[Message, bytes]] = asyncio.Queue()
        self._pipe, self._host, self._key, self._offset = pipe, host, key, offset
        self._unanswered: list[Message] = []
        self._session: Message = {}
        self._command: tree.Entry | None = None
        self._job: int | None = None

    async def run(self) -> None:
        session = await self._host.find(self._key)
        if session is not None:
            self._session, log = session, LogReader(str(self._host.folder(session["runId"])))
            if session["status"] == "running":
                await self._follow(log)
                session = await self._host.find(session["runId"])
            await self._send_output(log, None)
        if session is not None and session["status"] == "running":
            raise HostGone
        exit = Exit.from_wire(session) if session else Exit.lost(GONE)
        self._send(
            {"type": "exit", **exit.to_wire(), **(await self._files_at_end(session) if session else {})}
        )

    async def _files_at_end(self, session: Message) -> Message:
        """Which of its code was edited while it ran, and what its holder noted of its sources and outputs."""
        found = {"results": await asyncio.to_thread(results.read, str(self._host.folder(session["runId"])))}
        with unless_gone():
            code = await self._host.request("GET", f"{session['runId']}/code")
            return {**found, "edited": code["editedFiles"]}
        return found

    async def _follow(self, log: LogReader) -> None:
        self._command = tree.look_up(self._session["pid"]) if self._session["pid"] else None
        view, tasks = await self._host.websocket(), Tasks()
        try:
            self._send_frame(view, "attach", q=self._offset, historyBytes=0)
            if self._session["on"]:
                self._send_frame(view, "subscribe")
            tasks.start(self._carry_out_orders(view))
            if self._session["mode"] == "interactive":
                self._job = self._foreground_job()
                self._send({"type": "foreground", "group": self._job})
                tasks.start(self._watch_foreground())
            while message := await view.read_message():
                frame = frames.decode(message)
                if frame["t"] == "exit" or frame.get("status") == "exited" or frame.get("fatal"):
                    return
                if frame["t"] in ("output", "snapshot"):
                    self._note_foreground()
                    await self._send_output(log, frame["q"])
                else:
                    self._on_frame(frame)
            raise HostGone
        finally:
            await tasks.close()
            view.close()

    def _on_frame(self, frame: Frame) -> None:
        if frame.get("code") == "HOST_CLOSING":
            raise HostGone
        if write := next((each for each in self._unanswered if each["seq"] == frame.get("seq")), None):
            self._unanswered.remove(write)
            error = frame.get("reason") or frame.get("message", "").rstrip(".")
            ack = {"duplicate": frame.get("duplicate"), "last": frame.get("last"), "error": error or None}
            self._send({"type": "ack", "id": write["id"], **ack})
        for session in frame.get("sessions", [frame["session"]] if "session" in frame else []):
            if session["runId"] == self._session["runId"] and session["remote"]:
                self._send({"type": "job", "remote": session["remote"]})

    async def _send_output(self, log: LogReader, limit: int | None) -> None:
        log.refresh()
        end = log.end if limit is None else min(log.end, limit)
        while self._offset < end:
            try:
                data = log.read(self._offset, min(end, self._offset + CHUNK_BYTES))
            except Dropped:
                self._offset = log.next_readable(self._offset)
                continue
            self._send({"type": "output", "offset": self._offset}, data)
            self._offset += len(data)
            await self._pipe.drain()

    async def _carry_out_orders(self, view: WebSocketClientConnection) -> None:
        while True:
            order, data = await self.orders.get()
            if order["type"] == "write":
                self._unanswered.append(order)
                self._send_frame(
                    view,
                    "write",
                    d=data.decode(errors="surrogatepass"),
                    clientId=order["client"],
                    seq=order["seq"],
                )
            elif order["type"] == "resize":
                self._send_frame(view, "resize", cols=order["cols"], rows=order["rows"])
            elif order["type"] == "signal" and (command := self._command_now()):
                with contextlib.suppress(OSError):
                    os.killpg(probes.foreground_job(command) or command.pid, order["number"])
                self._send({"type": "signalled", "id": order["id"]})

    def _command_now(self) -> tree.Entry | None:
        return tree.find(self._command.pid, self._command.started) if self._command else None

    def _foreground_job(self) -> int | None:
        shell = None if self._session["on"] else self._command_now()  # Under Slurm, it is the wrapper.
        return probes.foreground_job(shell) if shell else None

    async def _watch_foreground(self) -> None:
        while True:
            self._note_foreground()
            await asyncio.sleep(FOREGROUND_SECONDS)

    def _note_foreground(self) -> None:
        if self._session["mode"] == "interactive" and (job := self._foreground_job()) != self._job:
            self._job = job
            self._send({"type": "foreground", "group": job})

    def _send(self, message: Message, data: bytes = b"") -> None:
        self._pipe.send({**message, "run": self._key}, data)

    def _send_frame(self, view: WebSocketClientConnection, kind: str, **fields: object) -> None:
        with contextlib.suppress(WebSocketClosedError):  # The read loop notices the close too.
            sent = view.write_message(frames.encode({"t": kind, "s": self._session["runId"], **fields}), True)
            sent.add_done_callback(lambda done: done.cancelled() or done.exception())
