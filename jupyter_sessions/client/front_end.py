"""The interface through which the client shows runs, in a notebook's cell or a terminal."""

from __future__ import annotations

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from .. import hooks
from ..display.options import DisplayOptions
from ..wire.replies import Wire
from .run import Run

if TYPE_CHECKING:
    from concurrent.futures import Future


Until = Callable[[Wire], bool]  # Called with the session's state, at least once a second.


class FrontEnd(ABC):
    prefix: str  # What users type before a verb, such as "%session".
    can_type: bool
    is_attended: bool  # A person is there to read messages.
    is_unattended_kernel = False  # If so, its sessions are leased.
    puts_python_first = True
    can_attach = True
    has_colour = False  # Its output may contain escape sequences.
    has_keyboard = False  # Standard input is a terminal whose keys we may take.
    pipes_input = False  # Standard input is a pipe or a file, not a keyboard.
    has_idle_input = False  # It is a pipe with no data, and no program behind it.
    takes_any_streams = False  # It captures a run that it starts, but may join one that is not captured.
    reader_pid: int | None = None  # Set if a captured run must wait for this process to read its output.

    @abstractmethod
    def size(self) -> tuple[int, int]:
        """Columns and rows for a new session."""

    def first_lines(self, display: DisplayOptions) -> int | None:
        """How many last lines the reply to a start should bring, or None if it should come at once."""
        return 0 if display.quiet else None

    @abstractmethod
    def follow(self, run: Run, display: DisplayOptions, until: Until | None = None) -> None:
        """Show a run until it exits or `until` is true. The view stays live afterwards if it can."""

    def show_need(self, run: Run, display: DisplayOptions, until: Until) -> None:
        """Show a need while it runs. A front end that can show several at once may return immediately."""
        self.follow(run, display, until)

    def leave_first_round(self, goal: Run, display: DisplayOptions) -> None:  # noqa: B027
        """Called once the needs of a watch's first run are over. Its later rounds have other needs."""

    @abstractmethod
    def watch(self, run: Run, display: DisplayOptions) -> None:
        """Show a live view for as long as the user wants it."""

    @abstractmethod
    def show_turn(self, run: Run, display: DisplayOptions, turn_id: str, reply: Future[Wire]) -> None:
        """Show a turn until `reply` is done."""

    @abstractmethod
    def show_bundle(self, bundle: Mapping[str, str]) -> None:
        """Show a MIME bundle that has both "text/plain" and "text/html"."""

    @abstractmethod
    def say(self, sentence: str) -> None:
        """Tell the user something that matters even for a quiet run."""

    @abstractmethod
    def report_missing(self, run: Run, dropped: int, *, at_start: int = 0) -> None:
        """Report the bytes that the log's cap dropped: `dropped` midway, and `at_start` at its start."""

    def write(self, text: str) -> None:
        sys.stdout.write(text)
        sys.stdout.flush()

    def stop(self, run: Run) -> None:
        """Stop a run after an interrupt. A cell's display keeps updating by itself."""
        run.stop()

    def is_going_away(self) -> bool:
        """Whether the last interrupt only announced a kernel's restart or shutdown."""
        return False


def current() -> FrontEnd:
    front: FrontEnd = hooks.front_end()
    return front
