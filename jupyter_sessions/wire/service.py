"""What makes a run a service."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum


@dataclass(frozen=True)
class Ready:
    """A service is ready once every test that is set here has passed."""

    text: str | None = None
    regex: str | None = None
    port: int | str | None = None  # A number, or "auto" until a free port has been picked.
    url: str | None = None  # "$PORT" in it stands for the run's port.
    timeout: float = 60


class Readiness(StrEnum):
    WAITING = "waiting"
    READY = "ready"
    LATE = "late"  # Past its timeout, but still running, and may yet get ready.
