"""Whoever is looking: a notebook's cell, or a terminal. The client shows its runs through this."""

from __future__ import annotations

import importlib
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..display.options import DisplayOptions
from .transport import Wire

if TYPE_CHECKING:
    from concurrent.futures import Future

    from ..display.tables import Table
    from .session import Session

Until = Callable[[Wire], bool]  # Given the session's state, at least once a second.


class FrontEnd(ABC):
    prefix: str  # What its users type before a verb.
    can_type: bool
    is_unattended_kernel = False  # Its sessions are leased.
    puts_python_first = True
    can_attach = True
    pipes_input = False  # Its input is data from a pipe or a file, and not keys.

    @abstractmethod
    def size(self) -> tuple[int, int]:
        """Columns and rows for a new session."""

    @abstractmethod
    def follow(self, session: Session, look: DisplayOptions, until: Until | None = None) -> None:
        """Show it until it exits or `until` is true. Where the view can stay live after that, it does."""

    def accompany(self, session: Session, look: DisplayOptions, until: Until) -> None:
        """Show a need. It may return at once, if it can show several at a time."""
        self.follow(session, look, until)

    @abstractmethod
    def watch(self, session: Session, look: DisplayOptions) -> None:
        """A live view, for as long as the user wants it."""

    @abstractmethod
    def show_turn(self, session: Session, look: DisplayOptions, turn_id: str, reply: Future[Wire]) -> None:
        """Show a turn until `reply` is done."""

    @abstractmethod
    def show_table(self, table: Table) -> None: ...

    def write(self, text: str) -> None:
        sys.stdout.write(text)
        sys.stdout.flush()

    def stop(self, session: Session) -> None:
        """After an interrupt. A cell's display goes on by itself."""
        session.stop()

    def is_going_away(self) -> bool:
        """After an interrupt: whether it only announced a restart or a shutdown."""
        return False


def current() -> FrontEnd:
    if (ipython := sys.modules.get("IPython")) and hasattr(shell := ipython.get_ipython(), "kernel"):
        front: FrontEnd = notebook_part("front_end").KernelFrontEnd(shell)
        return front
    from ..terminal.front_end import TerminalFrontEnd

    return TerminalFrontEnd("%session" if ipython and ipython.get_ipython() else "jupyter sessions")


def notebook_part(name: str) -> Any:
    """The client does not depend on IPython. It looks these up when it finds itself in a kernel."""
    return importlib.import_module(f"jupyter_sessions.notebook.{name}")
