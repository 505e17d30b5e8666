"""Finding out that a run keeps starting itself, by experiment. No I/O.

No system call says who wrote a file, so each change is an edit. But if the same files change at the same
point of three runs in a row, the next runs start late. A person's saves keep their own pace, and so come in
the pause or at another point. Only what a run writes itself moves with its start.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

SAME_POINT_MS = 400  # Well under each pause, or a steady pace would seem to move with the start.
QUIET_MS = 3000  # A run's own writes to a file are over once it has left the file alone for this long.
PAUSES = (0, 0, 1, 3)  # Seconds before the next run, after each round of a streak. One more round is a loop.


@dataclass(frozen=True)
class Round:
    """The change that ended a run."""

    edited: frozenset[str]
    added: frozenset[str]  # A run may give its new files other names each time.
    into_ms: int  # How long after the run's start.
    is_at_its_end: bool = False

    def repeats(self, other: Round) -> bool:
        is_same_point = abs(self.into_ms - other.into_ms) < SAME_POINT_MS
        is_same_files = self.edited <= other.edited and len(self.added) <= len(other.added)
        return is_same_files and (is_same_point or (self.is_at_its_end and other.is_at_its_end))


@dataclass
class Loop:
    """What one watch has seen, from run to run."""

    # Those that its runs were found to change, each with how long after the start. Infinity is at any time.
    files: dict[str, float] = field(default_factory=dict)
    streak: int = 0
    _last: list[Round] = field(default_factory=list)

    def pause_after(self, round: Round) -> int:
        """How many seconds to wait before the next run. If it is a loop, its files join `files`."""
        # Two rounds back too: a slow `command > file` empties it in one run, and fills it in the next.
        self.streak = 1 + (self.streak if any(map(round.repeats, self._last)) else 0)
        self._last = [*self._last[-1:], round]
        if self.streak <= len(PAUSES):
            return PAUSES[self.streak - 1]
        for path in round.edited | round.added:
            self.files[path] = math.inf if round.is_at_its_end or path in self.files else round.into_ms
        self.streak, self._last = 0, []
        return 0

    def is_own(self, path: str, written_ms: int, unchanged_ms: int) -> bool:
        """Whether a change is the one that runs were found to make, or carries on from it.

        The times are from the run's start: of the file's change before this one, and of the last look.
        """
        return path in self.files and unchanged_ms <= max(self.files[path], written_ms) + QUIET_MS

    def rule_out(self, paths: Iterable[str] = ()) -> None:
        """Note a change that no run can have made."""
        for path in paths:
            self.files.pop(path, None)
        self.streak, self._last = 0, []
