"""The table of every run and job."""

from __future__ import annotations

from typing import Any, TypedDict


class Provenance(TypedDict):
    """How a run ended and what made it. For one that was `reused`, that is what made the earlier run."""

    result: str | None
    startedAt: int | None
    commit: str | None
    code: str | None
    dir: str | None
    reused: bool


class RunRow(Provenance):
    """A run, or an attempt of a sweep's job. `typed` names the parameters that are not text."""

    name: str
    runId: str
    sweep: str | None
    command: str | None
    cwd: str
    exitCode: int | None
    duration: float
    params: dict[str, Any]
    typed: list[str]
    metrics: dict[str, Any]
    notes: list[str]


class RunRows(TypedDict):
    rows: list[RunRow]
    notes: list[str]  # What is left out, and why.
