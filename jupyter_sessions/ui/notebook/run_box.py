"""The base of the widgets that show one session."""

from __future__ import annotations

from ...client.run import Run
from ...display.cell import Bundle, run_output
from ...display.options import DisplayOptions
from ...wire.replies import Wire
from . import render
from .updating import UpdatingBox

LINES = 24
WAIT_SECONDS = 1  # The longest poll, and so also how long a close may take.


class RunBox(UpdatingBox):
    """Polls a run's screen, and moves on to the next run when the session is run again."""

    def __init__(self, run: Run, pace: float, *, read_only: bool) -> None:
        """`pace` is the least time between two updates."""
        super().__init__()
        self.run, self.read_only = run, read_only
        self._pace = pace
        self._version: str | None = None

    def draw(self, screen: Wire, html: str) -> None:
        """Update the parts from the run's screen and its rendering."""
        raise NotImplementedError

    def refresh(self) -> float | None:
        screen = self.run.screen(lines=LINES, after=self._version, wait=WAIT_SECONDS, pace=self._pace)
        is_running = screen["session"]["status"] == "running"
        self._version = screen["version"] if is_running else None
        display = DisplayOptions(keyboard=not self.read_only)
        self._saved = {
            **run_output(screen, display),
            render.VIEW_TYPE: render.view(screen["session"], display),
        }
        self.draw(screen, self._saved["text/html"])
        if not screen["session"]["listed"] and (successor := self.run.successor()):
            self.run = Run(self.run.endpoint, successor)
            return 0
        return 0 if is_running else WAIT_SECONDS  # An ended run may be run again from elsewhere.

    def as_saved(self) -> Bundle:
        return self._saved
