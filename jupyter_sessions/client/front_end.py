"""Whoever is looking: a notebook's cell, or a terminal. The client shows its runs through this."""

from __future__ import annotations

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from .. import hooks
from ..display.options import DisplayOptions
from .run import Run
from .transport import Wire

if TYPE_CHECKING:
    from concurrent.futures import Future


Until = Callable[[Wire], bool]  # Given the session's state, at least once a second.


class FrontEnd(ABC):
    prefix: str  # What its users type before a verb.
    can_type: bool
    is_attended: bool  # Somebody is there to read what it says.
    is_unattended_kernel = False  # Its sessions are leased.
    puts_python_first = True
    can_attach = True
    has_colour = False  # What it writes may have escape sequences.
    pipes_input = False  # Its input is data from a pipe or a file, and not keys.
    reader_pid: int | None = None  # If a captured run is to wait for it to take each byte.

    @abstractmethod
    def size(self) -> tuple[int, int]:
        """Columns and rows for a new session."""

    @abstractmethod
    def follow(self, run: Run, look: DisplayOptions, until: Until | None = None) -> None:
        """Show it until it exits or `until` is true. Where the view can stay live after that, it does."""

    def accompany(self, run: Run, look: DisplayOptions, until: Until) -> None:
        """Show a need. It may return at once, if it can show several at a time."""
        self.follow(run, look, until)

    @abstractmethod
    def watch(self, run: Run, look: DisplayOptions) -> None:
        """A live view, for as long as the user wants it."""

    @abstractmethod
    def show_turn(self, run: Run, look: DisplayOptions, turn_id: str, reply: Future[Wire]) -> None:
        """Show a turn until `reply` is done."""

    @abstractmethod
    def show_bundle(self, bundle: Mapping[str, str]) -> None:
        """Something that is there as "text/plain" and as "text/html"."""

    @abstractmethod
    def say(self, sentence: str) -> None:
        """Something that the user must know, even of a quiet run."""

    @abstractmethod
    def report_missing(self, run: Run, dropped: int, *, at_start: int = 0) -> None:
        """After output was shown: how much the cap took from its middle, and from before its first line."""

    def write(self, text: str) -> None:
        sys.stdout.write(text)
        sys.stdout.flush()

    def stop(self, run: Run) -> None:
        """After an interrupt. A cell's display goes on by itself."""
        run.stop()

    def is_going_away(self) -> bool:
        """After an interrupt: whether it only announced a restart or a shutdown."""
        return False


def current() -> FrontEnd:
    front: FrontEnd = hooks.front_end()
    return front
