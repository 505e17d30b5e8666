"""How a run is shown."""

from __future__ import annotations

from dataclasses import dataclass

from ..wire.limits import MAX_TABLE_ROWS

DEFAULT_LINES, ALL_LINES = 50, 1_000_000


@dataclass(frozen=True)
class DisplayOptions:
    tail: int | None = None  # None uses the default, which is also limited in bytes.
    quiet: bool = False
    plain: bool = False
    keyboard: bool = True
    expected_exit: int = 0
    from_start: bool = False  # In a terminal: all of the output, not only the recent part.
    rows: int | None = None  # The height asked for a cell's live terminal.
    is_kernel_free: bool = False  # Another cell can run, and so answer a prompt.
    note: str = ""

    @property
    def lines(self) -> int:
        """How many last lines to fetch. A quiet run needs one, for its prompt."""
        return 1 if self.quiet else DEFAULT_LINES if self.tail is None else self.tail

    @property
    def table_rows(self) -> int | None:
        """The number of rows in a sweep's table, which `tail` sets."""
        return self.tail and min(self.tail, MAX_TABLE_ROWS)
