"""The requests for queues and sweeps."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from .create import ENV, NAME, PATH, RunActionRequest
from .fields import FLAG, Kind, integer, list_of, text, wire
from .grid import MAX_JOBS, MAX_VALUE_CHARS, Grid
from .limits import MAX_TABLE_ROWS
from .requests import PAUSE, RerunRequest

DEFAULT_QUEUE = "default"
MAX_SLOTS = 4096
SLOTS = integer(1, MAX_SLOTS)
QUEUE_NAME = Kind(
    {"type": "string", "minLength": 1, "maxLength": 64, "not": {"pattern": "[^A-Za-z0-9_-]"}},
    "1 to 64 letters, digits, _ or -",
)
_GPU = {"type": "string", "minLength": 1, "maxLength": 128, "not": {"pattern": "[^A-Za-z0-9_/-]"}}
GPUS = Kind(
    {"anyOf": [{"type": "array", "items": _GPU, "maxItems": 256}, {"const": "all"}]},
    'a list of the numbers or UUIDs of GPUs, or "all"',
)
_KEYS = {"type": "array", "items": {"type": "string"}, "maxItems": 64}
_VALUE = {"type": "string", "maxLength": MAX_VALUE_CHARS, "not": {"pattern": r"\x00"}}
GRID = Kind(
    {
        "type": "array",
        "minItems": 1,
        "maxItems": 64,
        "items": {
            "type": "object",
            "properties": {
                "keys": {**_KEYS, "minItems": 1},
                "rows": {"type": "array", "items": {"type": "array", "items": _VALUE}},
                "typed": _KEYS,
            },
            "required": ["keys", "rows"],
        },
    },
    f"1 to 64 axes, each with keys and rows of texts of at most {MAX_VALUE_CHARS:,} characters, with no NUL",
    Grid,
    lambda grid: list(grid.axes),
)


@dataclass(frozen=True, kw_only=True)
class SubmitRequest(RunActionRequest):
    queue: str | None = wire(QUEUE_NAME, "Default: `default`; for a sweep, one of its own.")
    after: tuple[str, ...] = wire(list_of(PATH, 4096), "Names or ids of runs that must succeed first.", ())
    retries: int = wire(integer(0, 1000), "How often a job that fails is run again.", 0)
    first: bool = wire(FLAG, "Put it at the front of its queue.", False)
    is_default_name: bool = wire(FLAG, "The user gave no `name`, so it gets a number if it is taken.", False)
    needs_stdin: bool = wire(
        FLAG, "Under Slurm, keep to `stdin`, and so run it with srun, not sbatch.", False
    )


@dataclass(frozen=True, kw_only=True)
class SweepRequest(SubmitRequest):
    over: Grid = wire(
        GRID, "One job for each combination of a row from every axis.", missing="over is required"
    )
    jobs: int | None = wire(SLOTS, "How many run at once, in place of a `queue`. Default: 1.")


@dataclass(frozen=True)
class NeedQuery:
    name: str = wire(PATH, "A run's name or id, as in `after`.", "", missing="name is required")
    project: str | None = wire(PATH, "The folder in which a name is looked up.")


class Elsewhere(NamedTuple):
    """A run of another of the user's servers. In a schedule, its `key` stands where a run id would."""

    store: int
    run_id: str
    name: str

    @property
    def key(self) -> str:
        return f"store {self.store} {self.run_id} {self.name}"

    @classmethod
    def parse(cls, key: str) -> Elsewhere | None:
        _, *parts = key.split(" ", 3)
        return cls(int(parts[0]), *parts[1:]) if parts else None


@dataclass(frozen=True)
class QueueRequest:
    """New settings for a queue. A field that is left out keeps its value."""

    slots: int | None = wire(SLOTS, "How many jobs run at once. With new `gpus`, the default is one each.")
    gpus: list[str] | str | None = wire(GPUS, "The GPUs that its slots share out.")
    paused: bool | None = wire(FLAG, "Start no more jobs. Those that are running go on.")
    base_env: Mapping[str, str | None] | None = wire(
        ENV, "The caller's environment, which says what GPUs it has."
    )


@dataclass(frozen=True)
class RetryRequest(RerunRequest):
    numbers: tuple[int, ...] | None = wire(
        list_of(integer(1, MAX_JOBS), MAX_JOBS), "Of a sweep: only these jobs."
    )


@dataclass(frozen=True)
class PauseRequest:
    paused: bool = wire(FLAG, "False resumes it.", True)


@dataclass(frozen=True)
class CurvesQuery:
    metric: str = wire(NAME, "One of the sweep's metrics.", "", missing="metric is required")


@dataclass(frozen=True)
class TableQuery:
    limit: int = wire(integer(0, MAX_TABLE_ROWS), "The most rows.", 30)
    sort: str | None = wire(NAME, "A heading. Default: failures, then running jobs, then the rest.")
    descending: bool = wire(FLAG, "With `sort`: the largest first.", False)
    plain: bool = wire(FLAG, "Leave out the times.", False)
    after: str | None = wire(text(128), "The `version` of the last reply. Waits for a newer one.")
    wait: float = wire(PAUSE, "The longest wait for a newer version.", 0)
    pace: float = wire(PAUSE, "The shortest wait. The sweep's end cuts it short.", 0)
