"""A session's terminal as it stands: for a new view, for `screen`, and for named keys.

The emulator plays the log on a thread, from the last checkpoint. Housekeeping keeps that recent.
"""

from __future__ import annotations

import asyncio
import contextlib
import functools
import importlib.util
import re
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from ..output.keys import KeyModes
from ..output.log import Dropped
from ..output.reading import Extent, History
from ..wire.errors import ApiError
from ..wire.limits import MAX_HISTORY_BYTES
from ..wire.states import Mode
from .scanner import Source

if TYPE_CHECKING:
    from ..output.checkpoints import Checkpoint

R = TypeVar("R")
T = TypeVar("T")

STEP_BYTES = 32 * 1024 * 1024  # Output is played in steps of this size, so that it can be cancelled.
OPENING_BYTES = 16 * 1024
_MODE = re.compile(rb"\x1b(?:\[\?[0-9;]{1,64}[hl]|=)")
FLOOD_BYTES = 8 * 1024 * 1024  # More in two housekeeping passes is a flood, which a checkpoint would slow.


@functools.cache
def has_emulator() -> bool:
    return importlib.util.find_spec("pyghostty") is not None


class Screens:
    def __init__(self, session: Source) -> None:
        self._session = session
        self._checkpoint: Checkpoint | None = None
        self._opening = -1, b""  # A start offset, and the modes that were set just after it.
        self._playing = asyncio.Lock()
        self._ends = deque([0], maxlen=3)  # The log's end at the last few housekeeping passes.

    def is_due(self) -> bool:
        """Whether a new checkpoint is due. Call it exactly once in each housekeeping pass."""
        self._ends.append(self._session.log.end)
        played = max(self._session.screen_start, self._checkpoint.offset if self._checkpoint else 0)
        is_calm = self._ends[-1] - self._ends[0] < FLOOD_BYTES
        return self._ends[0] - played > MAX_HISTORY_BYTES and is_calm and has_emulator()

    def note_output(self) -> None:
        """Save the modes that a program sets as it starts, before a flood pushes them past the log's cap."""
        log, start = self._session.log, self._session.screen_start
        if self._opening[0] != start and log.end - start >= OPENING_BYTES:
            head = b""
            with contextlib.suppress(Dropped):
                head = log.read(start, start + OPENING_BYTES)
            self._opening = start, b"".join(_MODE.findall(head))

    def forget(self) -> None:
        self._checkpoint = None

    async def catch_up(self) -> None:
        await self._read(lambda checkpoint: None, lambda: None)

    async def history(self, most_bytes: int, most_lines: int, note: Callable[[], T]) -> tuple[History, T]:
        """Draw the terminal for a new view. `note` is called at the moment that the drawing describes."""
        return await self._read(lambda now: now.history(most_bytes, most_lines), note)

    async def text(self, note: Callable[[], T]) -> tuple[str, T]:
        return await self._read(lambda now: now.visible_text(), note)

    async def is_full_screen(self) -> bool:
        return (await self._read(lambda now: now.is_full_screen(), lambda: None))[0]

    async def key_modes(self) -> KeyModes:
        return (await self._read(lambda now: now.key_modes(), lambda: None))[0]

    async def _read(self, read: Callable[[Checkpoint], R], note: Callable[[], T]) -> tuple[R, T]:
        if not has_emulator():
            message = "This needs pyghostty: pip install 'jupyter-sessions[screens]', and restart the host."
            raise ApiError(409, "No terminal emulator", "NO_EMULATOR", message)
        await asyncio.to_thread(importlib.import_module, "jupyter_sessions.output.checkpoints")  # Slow, once.
        from ..output import checkpoints

        async with self._playing:
            session, noted = self._session, note()
            record, request, start = session.record, session.record.request, session.screen_start
            sizes, is_final = tuple(record.earlier_sizes), record.last_exit is not None
            extent = Extent(session.log, start, session.log.end, request.cols, request.rows, sizes, is_final)
            least_cols = session.drawn_cols if request.mode is Mode.COMMAND else 0
            playback = checkpoints.Playback(
                extent, least_cols, request.tty, self._opening[1] * (self._opening[0] == start)
            )
            now = self._checkpoint
            if now is None or now.start != start:
                now = checkpoints.Checkpoint(start, start)
            is_last_step = False
            while not is_last_step:
                is_last_step = extent.end - now.offset <= STEP_BYTES
                now = await asyncio.to_thread(checkpoints.advance, now, playback, STEP_BYTES)
                self._checkpoint = None if record.exit else now  # Thousands of ended runs may be kept.
        return await asyncio.to_thread(read, now), noted
