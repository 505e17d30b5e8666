"""The version 3 WebSocket: many sessions on one socket, and at most one view of each."""

from __future__ import annotations

import asyncio
import functools
import secrets
from collections.abc import Awaitable
from typing import Any

from tornado.web import HTTPError
from tornado.websocket import WebSocketClosedError, WebSocketHandler

from ...wire import frames
from ...wire.errors import ApiError, session_not_found
from ...wire.frames import BadFrame, Frame
from ...wire.limits import MAX_COLS, MAX_HISTORY_BYTES, MAX_MESSAGE_BYTES, MAX_ROWS
from ...wire.version import PROTOCOL
from ..backends.base import Ack
from ..folders import real_path
from ..session import Session
from ..terminal.views import View, ViewOptions, warm_up
from .handlers import ErrorsAsJson
from .host import Host

Sent = asyncio.Future[None] | None


class SessionSocket(ErrorsAsJson, WebSocketHandler):
    def initialize(self, host: Host) -> None:
        self.host = host
        self._views: dict[str, View] = {}  # By run id.
        self._changed: dict[str, Session] = {}  # Changes not yet sent to the subscriber, by run id.
        self._is_sending_change = False

    @property
    def max_message_size(self) -> int:
        return MAX_MESSAGE_BYTES

    def get_compression_options(self) -> None:
        return None

    async def get(self, *args: Any, **kwargs: Any) -> None:
        try:
            await self.host.admit()
        except ApiError as error:
            self.refuse(error)
        else:
            await super().get(*args, **kwargs)

    def finish(self, chunk: str | bytes | dict[str, Any] | None = None) -> asyncio.Future[None]:
        if isinstance(chunk, str):  # tornado refuses a handshake in plain text.
            raise HTTPError(self.get_status(), f"This is a WebSocket, and its handshake was refused: {chunk}")
        return super().finish(chunk)

    def open(self, *args: str, **kwargs: str) -> None:
        self.set_nodelay(True)
        self.host.clients.add(self)
        self.send({"t": "hello", "protocol": PROTOCOL})

    def on_typing(self) -> None:
        """Called on each input, so that a subclass can count it as activity."""

    def hang_up(self) -> None:
        self.close(1012, "The host is shutting down")

    def on_close(self) -> None:
        self.host.clients.discard(self)
        if self._observe in self.host.runtime.sessions.observers:
            self.host.runtime.sessions.observers.remove(self._observe)
        for view in self._views.values():
            view.close()

    def send(self, frame: Frame) -> Sent:
        try:
            sent = self.write_message(frames.encode(frame), binary=True)
        except WebSocketClosedError:
            self.on_close()
            return None
        sent.add_done_callback(lambda done: done.cancelled() or done.exception())  # `on_close` follows.
        return sent

    def on_message(self, message: str | bytes) -> Awaitable[None] | None:
        frame: Frame = {}
        try:
            frame = frames.decode(message)
            frames.check_fields(frame)
        except BadFrame as fault:
            return self._reply(frame, frames.error("BAD_FRAME", str(fault), fatal=False))
        return self._warm_and_handle(frame) if frame["t"] == "attach" else self._handle(frame)

    async def _warm_and_handle(self, frame: Frame) -> None:
        session = self.host.runtime.sessions.find(frame.get("s") or "")
        if session is not None and frame.get("output") is not False:
            await warm_up(session, frame.get("q"))
        if replying := self._handle(frame):
            await replying

    def _handle(self, frame: Frame) -> Awaitable[None] | None:
        try:
            self.host.runtime.refuse_if_shutting_down()
            reply = self._dispatch(frame)
        except BadFrame as fault:
            reply = frames.error("BAD_FRAME", str(fault), fatal=False)
        except ApiError as error:
            fatal = error.code in ("SESSION_NOT_FOUND", "CWD_MISMATCH")
            reply = frames.error(error.code, error.message, fatal=fatal)
        return None if reply is None else self._reply(frame, reply)

    def _reply(self, frame: Frame, reply: Frame) -> Awaitable[None] | None:
        about = {key: frame[key] for key, kind in (("s", str), ("seq", int)) if type(frame.get(key)) is kind}
        # The next frame waits for the reply to go, or a client that never reads would fill our memory.
        sent = self.send({**about, **reply})
        return _settled(sent) if sent else None

    def _dispatch(self, frame: Frame) -> Frame | None:
        kind, sessions = frame["t"], self.host.runtime.sessions
        if kind in ("hello", "ping"):
            return {"t": "pong"} if kind == "ping" else None
        if kind == "subscribe":
            if self._observe not in sessions.observers:
                sessions.observers.append(self._observe)
            current = sessions.current()
            return {"t": "sessions", "sessions": [self.host.summary(s) for s in current if s.record.listed]}
        if kind not in ("attach", "detach", "write", "resize", "seen"):
            raise BadFrame(f'There is no frame of type "{kind[:40]}".')
        if frame.get("s") is None:
            raise BadFrame('Name the session in "s".')
        session = sessions.find(frame["s"], unlisted=kind in ("detach", "seen"))
        view = self._views.get(session.record.run_id) if session else None
        if view is not None and not view.is_open:
            view = None
        if kind == "detach":
            self._detach(view)
        elif kind == "seen":
            if view is not None:
                view.seen(frame.get("q") or 0)
        elif session is None:
            raise session_not_found(frame["s"])
        elif kind == "attach":
            self._attach(session, view, frame)
        elif kind == "write":
            self._write(view or session, frame)
        else:
            (view or session).resize(*_size(frame))
        return None

    def _attach(self, session: Session, old: View | None, frame: Frame) -> None:
        key, cwd = frame["s"], frame.get("cwd")
        self._detach(old)
        if cwd is not None and not self._runs_in(session, cwd):
            raise ApiError(400, "", "CWD_MISMATCH", f'"{session.name}" runs in another folder than {cwd}.')
        # A view of an earlier run under this id may still be catching up. Two streams must not share an `s`.
        for earlier in [view for view in self._views.values() if not view.session.record.listed]:
            if earlier.session.record.session_id == key or not earlier.is_open:
                self._detach(earlier)
        history = frame.get("historyBytes")
        options = ViewOptions(
            read_only=bool(frame.get("readOnly")),
            lease=bool(frame.get("lease")),
            output=frame.get("output") is not False,
            gaps=bool(frame.get("gaps")),
            window=frame.get("window"),
            history_bytes=MAX_HISTORY_BYTES if history is None else history,
        )
        view = View(session, lambda event: self.send({**event, "s": key}), options, frame.get("q"))
        self._views[session.record.run_id] = view
        if self.ws_connection is None or self.ws_connection.is_closing():
            view.close()

    def _runs_in(self, session: Session, cwd: str) -> bool:
        try:
            return real_path(self.host.runtime.root, cwd) == session.record.request.cwd
        except ApiError:
            return False

    def _detach(self, view: View | None) -> None:
        if view is not None:
            view.close()
            del self._views[view.session.record.run_id]

    def _write(self, target: View | Session, frame: Frame) -> None:
        key, data, seq = frame["s"], frame.get("d"), frame.get("seq")
        if not isinstance(data, str):
            raise ApiError(400, "", "BAD_INPUT", 'Give the text to type in "d".')

        def report(done: asyncio.Future[Ack]) -> None:
            ack = done.result()
            if ack.error is not None and self.host.runtime.is_shutting_down:
                return  # The socket closes, and its client sends the input to the next host.
            if ack.error is not None:
                error = frames.error(
                    "WRITE_FAILED", f"The input was not delivered: {ack.error}.", fatal=False
                )
                self.send({**error, "s": key, "seq": seq, "reason": ack.error})
            elif seq is not None:
                self.send({"t": "ack", "s": key, "seq": seq, "duplicate": ack.duplicate, "last": ack.last})

        # With a seq and no clientId, the socket is the client.
        client = frame.get("clientId") or self._own_client_id
        target.write(data, None if seq is None else client, seq).add_done_callback(report)
        self.on_typing()

    @functools.cached_property
    def _own_client_id(self) -> str:
        return secrets.token_hex(8)

    def _observe(self, session: Session, what: str) -> None:
        record = session.record
        if what != "views" and (what != "forgotten" or (record.job_of and record.listed)):
            self._changed[session.record.run_id] = session
            self._send_next_change()

    def _send_next_change(self) -> None:
        """Send the next changed session.

        One frame is in flight at a time, so a stalled client costs little.
        """
        if self._is_sending_change or not self._changed:
            return
        session = self._changed.pop(next(iter(self._changed)))
        summary = self.host.summary(session)
        # A sweep's job may have been dropped from memory.
        summary["listed"] &= session.record.run_id in self.host.runtime.sessions.runs
        if sent := self.send({"t": "session", "session": summary}):
            self._is_sending_change = True
            sent.add_done_callback(self._on_change_sent)

    def _on_change_sent(self, _: object) -> None:
        self._is_sending_change = False
        self._send_next_change()


async def _settled(sent: asyncio.Future[None]) -> None:
    await asyncio.wait([sent])


def _size(frame: Frame) -> tuple[int, int]:
    cols, rows = frame.get("cols"), frame.get("rows")
    if type(cols) is not int or type(rows) is not int or not (0 < cols <= MAX_COLS and 0 < rows <= MAX_ROWS):
        raise BadFrame(f'Give "cols" from 1 to {MAX_COLS} and "rows" from 1 to {MAX_ROWS}.')
    return cols, rows
