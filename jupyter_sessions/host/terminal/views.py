"""A view: a cursor into a session's log, with at most one frame on its way to the viewer.

So a slow viewer costs no memory and holds nobody up. It gets every byte once and in order, or, where it
cannot or chose not to, a gap or a new snapshot.
"""

from __future__ import annotations

import asyncio
import contextlib
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...output import queries, replay
from ...output.log import Dropped
from ...wire import frames
from ...wire.errors import ApiError
from ...wire.frames import Frame
from ...wire.limits import MAX_HISTORY_BYTES, MAX_HISTORY_LINES
from .. import rules
from ..backends.base import Ack
from ..session import Session
from . import snapshots
from .snapshots import Snapshot

# Large enough that framing costs little, and small enough that a keystroke beside it hardly waits.
BATCH_BYTES = 128 * 1024
# A paced view that is further behind than this skips ahead.
SKIP_BYTES = 1024 * 1024
WARM_BYTES = 2 * 1024 * 1024  # How much of a cold log a thread brings into memory at a time.

Sink = Callable[[Frame], "asyncio.Future[Any] | None"]  # The future is done when the sink has room.


@dataclass(frozen=True)
class ViewOptions:
    read_only: bool = False
    lease: bool = False
    output: bool = True  # False sends the snapshot, exits and restarts alone.
    window: int | None = None  # The most bytes to send beyond the last `seen`.
    history_bytes: int = MAX_HISTORY_BYTES
    # Set for a terminal with little scrollback, so that we make the cut and report it.
    history_lines: int | None = None
    gaps: bool = False  # Report dropped output with a gap frame instead of a new snapshot.


async def warm_up(session: Session, q: int | None) -> None:
    """Read on a thread what a new view will want, so that a stalled disk does not stall the server."""
    start = max(0, session.log.end - MAX_HISTORY_BYTES) if q is None else session.offset_of(q)
    if not session.is_hot(start):
        await asyncio.to_thread(session.log.warm, start, start + WARM_BYTES)


class View:
    def __init__(self, session: Session, sink: Sink, options: ViewOptions, q: int | None = None) -> None:
        self.session, self.options = session, options
        self.is_open, self.holds_lease = True, options.lease
        self.has_keyboard = options.output and not options.read_only
        self.is_drawn = options.output and options.window is not None  # Only a page's terminal sets that.
        self._sink = sink
        self._offset = self._marks = 0
        self._sending = False
        self._size: tuple[int, int] | None = None
        self._unseen: deque[tuple[int, int]] = deque()  # Each frame's q and size.
        self._asked: deque[queries.Query] = deque(maxlen=256)
        self._has_replayed_focus_mode = False
        self._final_error: Frame | None = None
        self._resume_at, self._has_begun = q, False
        self._warm_until = 0
        self._snapshot_task: asyncio.Task[Snapshot] | None = None
        session.views.append(self)
        session.changed("views")

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            if self._snapshot_task is not None:
                self._snapshot_task.cancel()
            self.session.views.remove(self)
            if self.session.typist is self:
                self.session.typist = None
            self.session.changed("views")

    def evict(self, code: str, message: str) -> None:
        """Send the rest of the output, then a fatal error."""
        self._final_error = frames.error(code, message, fatal=True)
        self.wake()

    def seen(self, q: int) -> None:
        while self._unseen and self._unseen[0][0] <= q:
            self._unseen.popleft()
        self.wake()

    # From the viewer

    def write(self, data: str, client: str | None = None, seq: int | None = None) -> asyncio.Future[Ack]:
        self._refuse_if_read_only()
        is_typing = True
        if queries.is_focus_report(data):
            is_typing = False
            if self._has_replayed_focus_mode and self.session.typist is not self:
                data = ""  # xterm.js reports as the mode is set, in a replay too.
        elif self._asked and "\x1b" in data:
            pieces = [(text, topic) for text, topic in queries.split_answers(data) if text]
            is_typing = any(topic is None for _, topic in pieces)
            data = "".join(text for text, topic in pieces if topic is None or self._is_first_answer(topic))
        if is_typing and self.session.typist is not self:
            self.session.typist = self
            if self._size:
                self.session.resize(*self._size)
        return self.session.write(data, client, seq)

    def resize(self, cols: int, rows: int) -> None:
        """Set the view's size. It applies now if this view typed last or is the only keyboard, else later."""
        self._refuse_if_read_only()
        self._size = (cols, rows)
        keyboards = [view for view in self.session.views if view.has_keyboard]
        if self.session.typist is self or keyboards == [self]:
            self.session.resize(cols, rows)

    def _refuse_if_read_only(self) -> None:
        if self.options.read_only:
            raise ApiError(
                400, "View is read-only", "BAD_INPUT", "Attach without readOnly to type or resize."
            )

    def _is_first_answer(self, topic: str) -> bool:
        query = next((query for query in self._asked if query.topic == topic), None)
        if query is None:
            return True
        self._asked.remove(query)
        return self.session.scanner.claim(query)

    # To the viewer

    def wake(self) -> None:
        if self._sending or not self.is_open:
            return
        if self._has_begun and self._is_cold:
            self._sending, self._warm_until = True, self._offset + WARM_BYTES
            warming = asyncio.get_running_loop().run_in_executor(
                None, self.session.log.warm, self._offset, self._warm_until
            )
            warming.add_done_callback(self._on_sent)
            return
        frame = self._next_frame() if self._has_begun else self._first_frame()
        if frame is None and self._final_error is not None and self._snapshot_task is None:
            frame = self._final_error
            self.close()
        if frame is not None:
            self._send(frame)

    def _send(self, frame: Frame) -> None:
        self._sending = True
        sent = self._sink(frame)
        if sent is None:
            asyncio.get_running_loop().call_soon(self._on_sent, None)
        else:
            sent.add_done_callback(self._on_sent)

    def _on_sent(self, sent: asyncio.Future[Any] | None) -> None:
        self._sending = False
        if sent is not None and (sent.cancelled() or sent.exception()):
            self.close()
        self.wake()

    @property
    def _is_cold(self) -> bool:
        """Whether the next read could wait for a disk. A paced view skips ahead instead."""
        reads_on = self.options.output and self.options.window is None
        return reads_on and self._offset >= self._warm_until and not self.session.is_hot(self._offset)

    def _first_frame(self) -> Frame | None:
        session, q, self._has_begun = self.session, self._resume_at, True
        if q is not None and q <= session.q:
            self._offset, self._marks = rules.position(session.record.marks, q)
            if self.options.gaps or self._offset >= session.log.start():
                return {"t": "resumed", "q": q}
        return self._snapshot()

    def _next_frame(self) -> Frame | None:
        marks, window = self.session.record.marks, self.options.window
        mark = marks[self._marks] if self._marks < len(marks) else None
        end = mark.offset if mark else self.session.log.end
        if self._offset < end and self.options.output:
            is_full = window is not None and sum(size for _, size in self._unseen) >= window
            # An evicted view's id may soon be another run's, so its `seen` may not come.
            if is_full and self._final_error is None:
                return None
            if window is not None and end - self._offset > SKIP_BYTES:
                return self._snapshot()
            try:
                return self._output(min(end, self._offset + min(BATCH_BYTES, window or BATCH_BYTES)))
            except Dropped:
                return self._gap(end) if self.options.gaps else self._snapshot()
        if mark is None:
            return None
        self._offset, self._marks = mark.offset, self._marks + 1
        q = self._offset + self._marks
        if mark.exit is None:
            return {"t": "restarted", "q": q, "history": ""}
        return {"t": "exit", "q": q, **mark.exit.to_wire()}

    def _output(self, end: int) -> Frame | None:
        start, marks = self._offset, self.session.record.marks
        data = self.session.log.read(start, end)
        if not (self._marks < len(marks) and marks[self._marks].offset == end):
            data = data[: replay.whole_end(data)]
        if not data:
            return None
        self._offset += len(data)
        frame = {"t": "output", "q": self._offset + self._marks, "d": replay.decode(data)}
        if asked := queries.find(data, start):
            self._asked += asked
            frame["r"] = replay.replay(data)
        self._count(len(data))
        return frame

    def _gap(self, end: int) -> Frame:
        start, log = self._offset, self.session.log
        self._offset = min(end, log.next_readable(start))
        with contextlib.suppress(Dropped):  # Go on at the start of a line, and never inside a sequence.
            self._offset += replay.after_drop(log.read(self._offset, min(end, self._offset + 4096)))
        return {"t": "gap", "q": self._offset + self._marks, "bytes": self._offset - start}

    def _snapshot(self) -> Frame | None:
        """Return a snapshot frame, or None if the emulator is making one, which is sent when ready."""
        session, options = self.session, self.options
        if not options.output:
            return self._begin_at(snapshots.last_bytes(session, 0))
        if snapshot := snapshots.from_raw_output(session, options.history_bytes, options.history_lines):
            return self._begin_at(snapshot)
        making = snapshots.emulated(
            session, options.history_bytes, options.history_lines or MAX_HISTORY_LINES
        )
        self._sending, self._snapshot_task = True, asyncio.create_task(making)
        self._snapshot_task.add_done_callback(self._on_snapshot)
        return None

    def _on_snapshot(self, made: asyncio.Task[Snapshot]) -> None:
        self._snapshot_task = None
        if self.is_open and not made.cancelled():
            failed = made.exception() is not None
            limit = min(self.options.history_bytes, MAX_HISTORY_BYTES)
            self._send(self._begin_at(snapshots.last_bytes(self.session, limit) if failed else made.result()))
            made.result()  # Raises any failure, so that it is logged. The view carries on.

    def _begin_at(self, snapshot: Snapshot) -> Frame:
        history = snapshot.history
        self._has_replayed_focus_mode = queries.asks_for_focus(history.modes + history.text)
        self._offset, self._marks = history.end, snapshot.marks
        self._count(len(history.text))
        return snapshot.to_frame()

    def _count(self, size: int) -> None:
        if self.options.window is not None:
            self._unseen.append((self._offset + self._marks, size))
