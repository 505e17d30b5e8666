"""What a new view is given, so that it shows what a view from the start would show.

While the output is short, that is the output itself. After that, it is the terminal's state.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from ...output import reading
from ...output.reading import History
from ...wire.frames import Frame
from ...wire.limits import MAX_HISTORY_BYTES
from ...wire.states import ending
from ..screens import has_emulator
from ..session import Session


@dataclass(frozen=True)
class Snapshot:
    history: History
    marks: int  # How many exits and restarts precede it.
    facts: Frame

    def to_frame(self) -> Frame:
        history = self.history
        drawn = {"history": history.text, "modes": history.modes, "truncated": history.is_cut}
        return {"t": "snapshot", "q": history.end + self.marks, **drawn, **self.facts}


def from_raw_output(session: Session, most_bytes: int, most_lines: int | None = None) -> Snapshot | None:
    """Make a snapshot from the raw output, or return None if it needs the emulator."""
    limit = min(most_bytes, MAX_HISTORY_BYTES)
    if session.log.end - session.screen_start > limit and has_emulator():
        return None
    snapshot = last_bytes(session, limit)
    is_too_long = most_lines is not None and snapshot.history.text.count("\n") > most_lines
    return None if is_too_long and has_emulator() else snapshot


def last_bytes(session: Session, count: int) -> Snapshot:
    is_final = session.record.last_exit is not None
    return Snapshot(reading.history(session.log, session.screen_start, count, final=is_final), *_now(session))


async def emulated(session: Session, most_bytes: int, most_lines: int) -> Snapshot:
    history, now = await session.screens.history(most_bytes, most_lines, lambda: _now(session))
    if not session.record.request.tty:  # Match the live output, which has bare newlines.
        history = replace(history, text=history.text.replace("\r\n", "\n"))
    return Snapshot(history, *now)


def _now(session: Session) -> tuple[int, Frame]:
    record, request, exit = session.record, session.record.request, session.record.last_exit
    return len(record.marks), {
        "status": "exited" if exit else "running",
        **ending(exit),
        "runId": record.run_id,
        "mode": request.mode,
        "purpose": request.purpose.to_wire(),
        "cols": request.cols,
        "rows": request.rows,
        "drawnCols": session.drawn_cols,
        "tty": request.tty,
    }
