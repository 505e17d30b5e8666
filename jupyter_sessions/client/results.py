"""Plain values that calls return."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Action:
    """A project's named command. `problem` says why it cannot run, if it cannot."""

    id: str
    command: str
    description: str
    source: str
    problem: str | None = None


@dataclass(frozen=True)
class ReadResult:
    """New output as plain text. Pass `cursor` to the next `read`. `ended` means that no more will come."""

    text: str
    cursor: int
    ended: bool


@dataclass(frozen=True)
class TurnResult:
    """The result of a command in a shell. `exit_code` is None if the shell was stopped during it."""

    exit_code: int | None
    output: str
    timed_out: bool = False
    truncated: bool = False  # `output` is only its last MiB.

    @property
    def succeeded(self) -> bool:
        return self.exit_code == 0 and not self.timed_out
