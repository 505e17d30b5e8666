"""How a run is shown."""

from __future__ import annotations

from dataclasses import dataclass

from ..model.limits import MAX_TABLE_ROWS

ALL_LINES = 1_000_000


@dataclass(frozen=True)
class DisplayOptions:
    tail: int | None = None  # None is the default, whose size in bytes is bounded too.
    quiet: bool = False
    plain: bool = False
    keyboard: bool = True
    expected_exit: int = 0
    from_start: bool = False  # In a terminal: all of the output, not only the recent part.
    rows: int | None = None  # Of a live terminal in a cell, if they were asked for.
    is_kernel_free: bool = False  # So that another cell could answer a prompt.
    note: str = ""

    @property
    def table_rows(self) -> int | None:
        """For a sweep, `tail` is how many rows its table has."""
        return self.tail and min(self.tail, MAX_TABLE_ROWS)
