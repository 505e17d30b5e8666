"""Copying a session to standard output, and standard input to the session."""

from __future__ import annotations

import codecs
import contextlib
import io
import os
import select
import shlex
import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ...client.front_end import FrontEnd, Until
from ...client.output import Cursor
from ...client.prompts import Unattended
from ...display.options import DisplayOptions
from ...display.status import printable
from ...output.narrow import Narrowing
from ...output.plain import PlainText
from ...output.replay import TURN_MARK

if TYPE_CHECKING:
    from ...client.run import Run
    from ...client.stream import Stream
    from ...wire.frames import Frame

DETACH_KEY, DETACH_NAME = "\x1d", "Ctrl-]"
TICK_SECONDS = 0.2  # How soon a new window size is followed.
# Undo what a program may have changed: colours, wrapping, the cursor, the mouse, focus, paste and keys.
RESTORE = "\x1b[0m\x1b[?7h\x1b[?25h\x1b>" + "".join(
    f"\x1b[?{mode}l" for mode in (9, 1000, 1002, 1003, 1006, 1016, 1004, 2004, 1)
)
OTHER_SCREEN, MAIN_SCREEN = "\x1b[?1049h", "\x1b[?1049l"


def is_terminal(file: Any) -> bool:
    try:
        return os.isatty(file.fileno())
    except (AttributeError, OSError, ValueError):
        return False


class Viewer:
    """Shows one run on a terminal or pipe, and forwards its keys or piped input."""

    def __init__(
        self,
        front: FrontEnd,
        run: Run,
        display: DisplayOptions,
        *,
        raw: bool,
        turn_q: int | None = None,
        is_need: bool = False,
        is_followed: bool = False,
    ) -> None:
        """`turn_q` shows only the turn that begins there. `is_followed` means that it is shown to its end."""
        self._turn_q = turn_q
        self._front, self._run, self._display, self._raw = front, run, display, raw
        self._key, self._state = run.id, run.state
        self._plain = None if is_terminal(sys.stdout) else PlainText()
        can_type = display.keyboard and self._state["stdin"]
        self._keys = can_type and front.has_keyboard
        # Piped input is for the run that this command started: not for its needs, or one that it found.
        is_piped = can_type and front.pipes_input and display.from_start
        self._reading = self._keys or (is_piped and not is_need)
        self._ends_input = self._keys or is_piped or turn_q is not None
        self._is_ours = display.from_start or turn_q is not None
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        # A terminal would take a piped CRLF for two lines.
        self._lines = io.IncrementalNewlineDecoder(self._decoder, translate=True)
        self._narrowing, self._drawn_cols = Narrowing(), self._state["drawnCols"]
        self._last_shown = self._last_typed = "\n"
        self._on_other_screen = False
        # A pipe gets all of a command's output, even of one that was found running.
        wants_all = display.from_start or (self._plain and self._state["mode"] == "command" and is_followed)
        self.cursor = Cursor(run, 0 if wants_all else turn_q)
        self._size: tuple[int, int] | None = None

    def run(self, until: Until | None) -> None:
        """Copy until the run ends or `until` is true. After an interrupt, another call resumes."""
        from ...client.stream import Stream

        with Stream(self._run.endpoint, subscribe=until is not None) as stream, self._terminal():
            self.cursor.attach(stream, readOnly=not self._reading, output=not self._display.quiet)
            unattended = Unattended(self._run, ends_open_input=self._ends_input)
            ticked = time.monotonic()
            while True:
                # More input is read only when the last has been taken, so a pipe of any size can pass.
                listening = self._reading and (self._keys or stream.is_settled)
                frame = stream.receive(TICK_SECONDS, [sys.stdin.fileno()] if listening else [])
                if (frame and self._is_last(frame)) or (listening and not self._pass_input(stream)):
                    return
                if (frame and "session" in frame) or time.monotonic() - ticked >= TICK_SECONDS:
                    ticked = time.monotonic()
                    # An ended run is shown to its exit, unless an interrupt came just after that.
                    if until and until(self._state) and (self._state["status"] == "running" or not frame):
                        self._catch_up(stream)
                        return
                    self._follow_size(stream)
                    if self._display.keyboard and self._is_ours and not self._reading and not frame:
                        unattended.check()

    def _is_last(self, frame: Frame) -> bool:
        for session in frame.get("sessions") or [frame.get("session")]:
            if session and session["runId"] == self._key:
                self._state = session
        self._run.note_exit(frame)
        with_queries = self._keys and not self._plain
        text, turn_end = "" if self._display.quiet else self.cursor.take(frame, with_queries=with_queries), ""
        if self._plain is None:
            text = frame.get("modes", "") + text
            if (cols := self._front.size()[0]) < self._drawn_cols and not self._on_other_screen:
                text = self._narrowing.fit(text, cols)
        if frame.get("truncated") and not self._display.quiet:
            logs = f"{self._front.prefix} logs {shlex.quote(printable(self._run.name))}"
            text = f"[Earlier output is left out. `{logs}` has it.]\r\n{text}"
        if self._turn_q is not None:
            text, turn_end, _ = text.partition(TURN_MARK)
        self._show(text)
        return bool(turn_end or frame.get("endReason") or frame.get("fatal"))

    def _catch_up(self, stream: Stream) -> None:
        """Show the output so far, which has the line that made a service ready."""
        q = 0 if self._display.quiet else self._run.wait(0)["q"]
        # The host holds back a sequence that is not finished, so `q` may not be reached.
        while (self.cursor.q or 0) < q and (frame := stream.receive(1)) and not self._is_last(frame):
            pass

    def _show(self, text: str) -> None:
        if self._plain is not None:
            text = self._plain.feed(text.encode())
        elif self._keys and not self._state["tty"]:
            text = text.replace("\n", "\r\n")
        if text:
            if OTHER_SCREEN in text or MAIN_SCREEN in text:
                self._on_other_screen = text.rfind(OTHER_SCREEN) > text.rfind(MAIN_SCREEN)
            self._last_shown = text[-1]
            self._front.write(text)

    def _pass_input(self, stream: Stream) -> bool:
        """Forward any waiting input. False if the user detached."""
        if not select.select([sys.stdin.fileno()], [], [], 0)[0]:
            return True
        data = os.read(sys.stdin.fileno(), 65536)
        text = self._decoder.decode(data) if self._keys else self._lines.decode(data, final=not data)
        if not data:
            self._reading = False
            if self._keys:  # The terminal is gone.
                return False
            text += "\x04" if self._last_typed == "\n" else "\x04\x04"
        typed, detached, _ = text.partition(DETACH_KEY) if self._raw else (text, "", "")
        self._narrowing.note_typing()
        self._last_typed = typed[-1:] or self._last_typed
        stream.write(self._key, typed if self._state["tty"] else typed.replace("\r", "\n"))
        return not detached

    def _follow_size(self, stream: Stream) -> None:
        if self._keys and self._plain is None and (size := self._front.size()) != self._size:
            # A new run has the size that it asked for.
            if self._size is not None or not self._display.from_start:
                stream.resize(self._key, *size)
            self._size = size

    @contextlib.contextmanager
    def _terminal(self) -> Iterator[None]:
        try:
            with self._keyboard() if self._keys else contextlib.nullcontext():
                yield
        finally:
            with contextlib.suppress(OSError):
                if self._plain is None and not self._display.quiet:
                    self._front.write(MAIN_SCREEN * self._on_other_screen + RESTORE)
                    self._front.write("" if self._last_shown == "\n" else "\n")

    @contextlib.contextmanager
    def _keyboard(self) -> Iterator[None]:
        import termios  # Windows has neither, and can still show the runs of another server.
        import tty

        saved = termios.tcgetattr(sys.stdin)
        try:
            tty.setraw(sys.stdin, termios.TCSADRAIN)
            modes = termios.tcgetattr(sys.stdin)
            if not self._raw:  # Ctrl-C is ours, and stops or detaches as an interrupt does in a cell.
                modes[3] |= termios.ISIG
                modes[6][termios.VSUSP] = modes[6][termios.VQUIT] = b"\0"
            if self._plain is not None:  # What we are piped to may write to this terminal.
                modes[1] = saved[1]
            termios.tcsetattr(sys.stdin, termios.TCSADRAIN, modes)
            yield
        finally:
            with contextlib.suppress(OSError, termios.error):
                termios.tcsetattr(sys.stdin, termios.TCSADRAIN, saved)
