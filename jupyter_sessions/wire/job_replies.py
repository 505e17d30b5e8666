"""The replies of the routes for queues, sweeps and a run's info."""

from __future__ import annotations

from typing import Any, TypedDict

from .replies import Session, Tone
from .results import Provenance
from .states import Phase


class Queue(TypedDict):
    name: str
    slots: int
    gpus: list[str]
    paused: bool
    running: int
    pending: int


class Queues(TypedDict):
    queues: list[Queue]


class Need(TypedDict):
    """A run that a job could come after. `isMet` is null until that is decided, and `outcome` says how."""

    runId: str
    name: str
    requestedAt: float
    isMet: bool | None
    outcome: str


class Retried(TypedDict):
    """`count` jobs will run again. `session` is the new run, or for a sweep, the sweep's own run."""

    count: int
    session: Session


class Row(Provenance):
    """One job of a sweep. A number that JSON cannot hold is the text "nan", "inf" or "-inf".

    `notes` says why each null metric is missing, and has the job's notices.
    """

    name: str
    runId: str
    phase: Phase
    succeeded: bool
    exitCode: int | None
    duration: float | None
    attempts: int
    lastLine: str
    params: dict[str, Any]
    metrics: dict[str, Any]
    notes: list[str]


class Rows(TypedDict):
    session: Session
    typed: list[str]
    rows: list[Row]


class TableRow(TypedDict):
    runId: str
    hasStarted: bool
    dir: str | None
    tone: Tone
    cells: list[str]
    lastLines: list[str]


class Table(TypedDict):
    """A sweep's table for display. Its texts may change. `data` is what a cell saves."""

    session: Session
    version: str
    progress: str
    headings: list[str]
    metrics: list[str]
    rows: list[TableRow]
    omitted: int
    notes: list[str]
    data: dict[str, str]


class Line(TypedDict):
    """Each point is a step and its value: a number, "nan", "inf", "-inf", or null if it is missing."""

    name: str
    params: dict[str, str]
    points: list[Any]


class Chart(TypedDict):
    lines: list[Line]
    omitted: int


class PlannedJob(TypedDict):
    name: str
    command: str
    params: dict[str, Any]


class Preview(TypedDict):
    """The first jobs that a sweep would have."""

    total: int
    jobs: list[PlannedJob]


class Attempt(TypedDict):
    runId: str
    result: str
    exitCode: int | None


class CodeInfo(TypedDict):
    """What a run started with, on the machine where it ran.

    `dirty` is true if a tracked file differs from the commit, or the commit lacks some of the code.
    """

    cwd: str
    inheritedNames: list[str]
    commit: str | None
    dirty: bool | None
    changedFiles: list[str]
    code: str | None
    codeFiles: list[str]
    unsavedFiles: list[str]
    editedFiles: list[str]  # Those of its code that were written while it ran.
    python: str | None
    pythonVersion: str | None
    packages: dict[str, str]


class Info(CodeInfo):
    """What produced a run. Times are epoch milliseconds. `notes` says why each null metric is missing."""

    name: str
    runId: str
    result: str
    exitCode: int | None
    command: str | None
    actionId: str | None
    on: str | None
    dir: str | None
    snapshot: str | None
    startedAt: int | None
    endedAt: int | None
    cpuSeconds: float | None
    peakMemoryBytes: int | None
    queue: str | None
    slot: int | None
    gpu: str | None
    params: dict[str, Any]
    metrics: dict[str, Any]
    notes: list[str]
    attempts: list[Attempt]
    envNames: list[str]
    sources: list[str]
    generates: list[str]


class Purged(TypedDict):
    names: list[str]
