"""A sweep's table in a cell."""

from __future__ import annotations

from ...client.sweep import table_of
from ...display.cell import Bundle
from ...wire.replies import Wire
from .live import LiveDisplay

VIEW_TYPE = "application/vnd.jupyter-sessions.sweep+json"
PACE_SECONDS = 1


class SweepDisplay(LiveDisplay):
    """A live display whose `screen` is the sweep's table."""

    def poll(self, wait: float = 0, pace: float = 0) -> Wire:
        display = self.display
        limit, pace = 0 if display.quiet else display.table_rows, max(pace, PACE_SECONDS) if wait else 0
        table = table_of(self.run, plain=display.plain, after=self.screen, limit=limit, wait=wait, pace=pace)
        with self._publishing:  # Both the cell and the thread poll. Never go back from an end.
            if not self.has_ended:
                self.screen = table
            return self.screen or table

    def _bundle(self) -> Bundle:
        assert self.screen is not None
        view = {"version": 1, "sweep": self.run.state["sweep"]["id"], "name": self.run.name}
        view.update(
            runId=self.screen["session"]["runId"], finished=self.has_ended, rows=self.display.table_rows
        )
        return {
            **self.screen["data"],
            **({} if self.display.plain or self.display.quiet else {VIEW_TYPE: view}),
        }
