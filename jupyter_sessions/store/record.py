"""What is stored about a run. It never holds the value of an environment variable.

Its fields are checked for their types alone, so that it still opens if a limit is tightened.
"""

from __future__ import annotations

import dataclasses
import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ..wire import fast_json, fields
from ..wire.create import CreateRequest
from ..wire.errors import ApiError
from ..wire.fields import COUNT, FLAG, SECONDS, Kind, choice
from ..wire.service import Readiness
from ..wire.states import EndReason, Exit, Mode, Phase, Result
from . import migration

FORMAT = 3


def stored(kind: Kind, default: Any = dataclasses.MISSING) -> Any:
    """Declare a record field. It is required if it has no default. A callable default is a factory."""
    is_required = default is dataclasses.MISSING
    meta = {"kind": kind, "doc": "", "error": "", "missing": "Damaged record" if is_required else ""}
    if callable(default):
        return dataclasses.field(default_factory=default, metadata=meta)
    return dataclasses.field(default=default, metadata=meta)


def _object(required: str = "", **properties: Mapping[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": required.split()}


def _list(item: Mapping[str, Any], expected: str, build: Callable[[Any], Any] = list) -> Kind:
    return Kind({"type": "array", "items": item}, expected, build, list)


def _types_of(schema: Mapping[str, Any]) -> dict[str, Any]:
    parts = {name: _types_of(part) for name, part in schema.get("properties", {}).items()}
    return {"properties": parts, **({"type": schema["type"]} if "type" in schema else {})}


_TEXT = Kind({"type": "string"}, "text")
_OBJECT = Kind({"type": "object"}, "an object")
_TEXTS = _list(_TEXT.schema, "a list of texts")
_IDS = _list(_TEXT.schema, "a list of texts", tuple)
_ORIGIN_LISTS = dict.fromkeys(["args", "envNames", "overrides"], _TEXTS.schema)
_SERVICES = {"type": "array", "items": {**_TEXTS.schema, "minItems": 2, "maxItems": 2}}  # Names and folders.
_ORIGIN = Kind(
    _object("actionId args envNames overrides", actionId=_TEXT.schema, services=_SERVICES, **_ORIGIN_LISTS),
    "an action",
)
_NUMBER_OR_NULL = {"type": ["integer", "null"]}


@dataclass(frozen=True)
class Mark:
    """An exit or a restart at an offset of the log. `exit` is None for a restart."""

    offset: int
    exit: Exit | None = None


_EXIT = _object(
    "exitCode signal endReason endedAt",
    result=choice(*Result).schema,
    exitCode=_NUMBER_OR_NULL,
    signal=_NUMBER_OR_NULL,
    endReason=choice(*EndReason).schema,
    endedAt=COUNT.schema,
    lostBytes=COUNT.schema,
    unwrittenBytes=COUNT.schema,
    cause={"type": ["string", "null"]},
    streamBytes={"type": "object", "additionalProperties": COUNT.schema},
    used=_object("cpuSeconds peakMemoryBytes", cpuSeconds={"type": "number"}, peakMemoryBytes=COUNT.schema),
    background={
        "type": "array",
        "items": _object("pid started name fate", pid=COUNT.schema, name=_TEXT.schema),
    },
)
_MARKS = Kind(
    {
        "type": "array",
        "items": _object("offset exit", offset=COUNT.schema, exit={**_EXIT, "type": ["object", "null"]}),
    },
    "a list of exits and restarts",
    lambda marks: [
        Mark(int(each["offset"]), each["exit"] and Exit.from_wire(each["exit"])) for each in marks
    ],
    lambda marks: [{"offset": each.offset, "exit": each.exit and each.exit.to_wire()} for each in marks],
)
_SIZES = _list(
    {"type": "array", "items": COUNT.schema, "minItems": 3, "maxItems": 3},
    "a list of offsets and sizes",
    lambda sizes: [(until, max(1, cols), max(1, rows)) for until, cols, rows in sizes],
)
_NEVER_STORED = {"env", "baseEnv", "inputDigest"}
REQUEST = Kind(
    {**_types_of(fields.schema_of(CreateRequest)), "required": ["cwd", "name", "project"]},
    "a create request",
    lambda body: fields.build(CreateRequest, body, env_is_gone=True),
    lambda request: {key: each for key, each in fields.to_wire(request).items() if key not in _NEVER_STORED},
)
_FAILURE = Kind(
    _object("status error code message"),
    "an error",
    ApiError.from_wire,
    lambda error: {"status": error.status, **error.to_wire()},
)


@dataclass(frozen=True)
class Schedule:
    """What a run waits or waited for. Other runs are named by their run ids."""

    needs: tuple[str, ...] = stored(_IDS, ())  # Those that are not met yet.
    met: tuple[str, ...] = stored(_IDS, ())  # Those that have succeeded. One may yet be run again.
    waits_for_exit_of: tuple[str, ...] = stored(_IDS, ())  # Whatever their results.
    not_before: int = stored(COUNT, 0)
    since: int = stored(COUNT, 0)  # Set on a watch's need: the time of the edit that its run must follow.
    goal: str | None = stored(_TEXT, None)  # Set on a need: the run that was asked for.
    steps: Mapping[str, str] = stored(_OBJECT, dict)  # Set on a goal: its needs' run ids by action, in order.
    joined: str | None = stored(_TEXT, None)  # An existing run that was shared instead of starting this one.
    differs: tuple[str, ...] = stored(_IDS, ())  # The variables in which the joined run differs.
    awaits_change: bool = stored(FLAG, False)  # A placeholder for a watch, until a file changes.
    reused: bool = stored(FLAG, False)  # The joined run had succeeded, and its files are unchanged.


@dataclass(frozen=True)
class Job:
    """A run's place in a queue. The lowest `order` goes first, and within a sweep, the lowest `number`."""

    order: int = stored(Kind({"type": "integer"}, "a whole number"))
    queue: str | None = stored(_TEXT, None)  # None means the sweep's own queue.
    retries: int = stored(COUNT, 0)
    attempt: int = stored(COUNT, 1)
    slot: int | None = stored(COUNT, None)
    gpu: str | None = stored(_TEXT, None)
    base_name: str | None = stored(_TEXT, None)  # The name before a number was added to make it unique.
    sweep: str | None = stored(_TEXT, None)
    number: int = stored(COUNT, 0)
    keys: tuple[str, ...] = stored(_IDS, ())  # The variables that are its parameters.
    shares_env: bool = stored(FLAG, False)  # The environment is stored once, with the sweep's run.
    batch: str | None = stored(_TEXT, None)  # The Slurm batch whose task makes this attempt.


@dataclass(frozen=True)
class SweepState:
    """What a sweep's own run knows of it. A `retry` of an ended sweep is a new run over the same jobs."""

    id: str = stored(_TEXT)
    order: int = stored(Kind({"type": "integer"}, "a whole number"))
    total: int = stored(COUNT)
    queue: str | None = stored(_TEXT, None)
    only: tuple[int, ...] | None = stored(_list(COUNT.schema, "a list of numbers", tuple), None)
    paused: bool = stored(FLAG, False)
    held: tuple[str, ...] = stored(_IDS, ())  # The files of its code that differ from when it was fixed.
    marks: str | None = stored(_TEXT, None)  # Those of its unsaved files, as its first job started.
    counts: Mapping[str, int] = stored(
        Kind({"type": "object", "additionalProperties": COUNT.schema}, "counts"), dict
    )
    seconds_left: float | None = stored(Kind({"type": "number"}, "a number"), None)
    log_bytes: int = stored(COUNT, 0)
    earlier_ms: int = stored(COUNT, 0)  # How long its runs before this one took.


@dataclass(frozen=True)
class Commit:
    """The state of the folder's git repository when the run started."""

    id: str | None = stored(_TEXT, None)  # None before the first commit.
    is_dirty: bool = stored(FLAG, False)  # A tracked file differs from it, or git has yet to say.
    changes: str | None = stored(_TEXT, None)  # The saved list of those files.


@dataclass(frozen=True)
class Code:
    """The version of the code that the run started with. What it names is in the store's saved code."""

    id: str = stored(_TEXT)  # The list of its files.
    source: str | None = stored(_TEXT, None)  # A digest of a Python job's own source.
    unsaved: tuple[str, ...] = stored(_IDS, ())  # What else it names or imports, such as an ignored file.
    marks: str | None = stored(_TEXT, None)  # What each of those is compared by, where the run's files are.
    is_tracked: bool = stored(FLAG, False)  # git tracks every program and setting of both kinds.
    python: str | None = stored(_TEXT, None)  # The interpreter and its packages.
    import_folders: tuple[str, ...] = stored(_IDS, ())  # Those of the project that are on Python's path.
    edited: tuple[str, ...] = stored(_IDS, ())  # Those of its files that were written while it ran.
    there: str | None = stored(_TEXT, None)  # In place of all those: what its target said of them.

    @property
    def short(self) -> str:
        return (hashlib.sha256((self.id + self.source).encode()).hexdigest() if self.source else self.id)[:8]


def _part(cls: type, expected: str) -> Kind:
    return Kind(_OBJECT.schema, expected, lambda body: fields.parse(cls, body), fields.to_wire)


@dataclass(kw_only=True)
class Record:
    """One run, as it is stored."""

    run_id: str = stored(_TEXT)
    session_id: str = stored(_TEXT)
    request: CreateRequest = stored(REQUEST)  # Has real paths. Its environment is never stored.
    fingerprint: str = stored(_TEXT)
    created_at: int = stored(COUNT)
    started_at: int = stored(COUNT)
    # The backend's name, and whatever it needs to find the process again.
    handle: dict[str, Any] = stored(Kind(_object("backend", backend=_TEXT.schema), "a backend's handle"))
    terminal_name: str = stored(_TEXT)

    phase: Phase = stored(choice(*Phase, build=Phase), Phase.PENDING)
    has_started: bool = stored(FLAG, False)
    schedule: Schedule | None = stored(_part(Schedule, "a schedule"), None)  # None if it never waited.
    job: Job | None = stored(_part(Job, "a job"), None)
    sweep: SweepState | None = stored(_part(SweepState, "a sweep"), None)
    commit: Commit | None = stored(_part(Commit, "a commit"), None)
    code: Code | None = stored(_part(Code, "a version of code"), None)
    sources: str | None = stored(_TEXT, None)  # The saved list of its sources, with a digest of each.
    dir: str | None = stored(_TEXT, None)  # Its `{dir}`, if it asks for one.
    snapshot: str | None = stored(_TEXT, None)  # The copy of the project in which it runs.
    rerun_of: str | None = stored(_TEXT, None)
    # The retry that followed this run, or the rerun that a watch replaced it with.
    next_run: str | None = stored(_TEXT, None)
    members_released_at: int | None = stored(COUNT, None)  # When a group was stopped.
    may_reuse: bool = stored(FLAG, False)  # An earlier run may be reused if it is up to date.
    failure: ApiError | None = stored(_FAILURE, None)  # Why it could not start.
    # Set during a stop, so that the next host can finish it.
    stop_grace: float | None = stored(SECONDS, None)
    request_id: str | None = stored(_TEXT, None)  # Identifies the last restart or rerun, to detect a retry.
    marks: list[Mark] = stored(_MARKS)
    listed: bool = stored(FLAG, True)
    hidden: bool = stored(FLAG, False)  # Off the list only because the list is full.
    purged: bool = stored(FLAG, False)  # It is a sweep's job, of which only the row is left.

    env_names: list[str] = stored(_TEXTS, list)
    notices: tuple[str, ...] = stored(_IDS, ())  # Sentences for the user, such as an option that was ignored.
    inherited: Mapping[str, str] | None = stored(_OBJECT, None)  # A salted digest of each variable.
    target: dict[str, Any] | None = stored(_OBJECT, None)  # The definition of `request.on` at the start.
    origin: dict[str, Any] | None = stored(_ORIGIN, None)  # The action and arguments behind the command.
    port: int | None = stored(COUNT, None)
    urls: list[str] = stored(_TEXTS, list)
    readiness: Readiness | None = stored(choice(*Readiness, build=Readiness), None)
    failures: int = stored(COUNT, 0)  # Failed runs in a row that led to this automatic one.
    input_q: int | None = stored(COUNT, None)  # The `q` just before the last `POST input` since its start.
    may_echo: bool = stored(FLAG, False)  # Whether the terminal may have shown that input.
    # (offset, cols, rows): the terminal's size up to each offset.
    earlier_sizes: list[tuple[int, int, int]] = stored(_SIZES, list)

    @property
    def last_exit(self) -> Exit | None:
        """The latest exit, or None if there is none or a restart has followed it."""
        return self.marks[-1].exit if self.marks else None

    @property
    def exit(self) -> Exit | None:
        return self.last_exit if self.phase is Phase.ENDED else None

    @property
    def result(self) -> Result | None:
        return self.exit.result if self.exit else None

    @property
    def succeeded(self) -> bool:
        return self.result is Result.SUCCEEDED

    @property
    def continued_by(self) -> str | None:
        """The id of the run that holds this ended run's result: its successor, or an up-to-date run."""
        shared = self.schedule.joined if self.job and self.schedule else None
        return self.next_run or shared if self.exit else None

    @property
    def awaits_change(self) -> bool:
        return self.schedule is not None and self.schedule.awaits_change

    @property
    def is_reused(self) -> bool:
        """Whether an earlier run was up to date, so that this one never started."""
        return self.schedule is not None and self.schedule.reused

    @property
    def is_automatic(self) -> bool:
        """Whether it is a back-off or a waiting watch. Until it starts, its name finds the previous run."""
        return bool(self.failures and not self.job) or self.awaits_change

    @property
    def is_far(self) -> bool:
        return is_far(self.target)

    @property
    def has_files_elsewhere(self) -> bool:
        """Whether it works on other files than those in its folder here."""
        return self.is_far or (self.target or {}).get("cwd") not in (None, self.request.project)

    @property
    def is_group(self) -> bool:
        """Whether it is of an action that has only needs."""
        return self.request.mode is Mode.COMMAND and self.request.command is None

    @property
    def has_command(self) -> bool:
        """False for a run that only stands for others. It has no process, no terminal and no log."""
        return not (self.sweep or self.is_group)

    @property
    def place(self) -> Job | SweepState | None:
        """Its queue and its order in that, if it was submitted."""
        return self.job or self.sweep

    @property
    def job_of(self) -> str | None:
        """The id of the sweep that this job belongs to."""
        return self.job.sweep if self.job else None

    @property
    def is_batch_job(self) -> bool:
        return bool(self.job and self.job.batch)

    @property
    def is_current(self) -> bool:
        """Whether its name still finds it: it has been neither closed nor superseded."""
        return self.listed or self.hidden

    @property
    def is_stranded(self) -> bool:
        """Whether it is a current job that never started, since a run that it needed failed."""
        return bool(self.is_current and self.failure and self.place and self.schedule and self.schedule.needs)

    @property
    def keeps_env(self) -> bool:
        """An environment is kept while its run is live or listed. A sweep's serves for its jobs."""
        if self.request.env_is_gone or (self.job and self.job.shares_env):
            return False
        return self.exit is None or (self.listed and not self.job_of)

    @property
    def needs_a_host(self) -> bool:
        """Whether it needs a live host to start something: a queued job, a retry, a hook or a watch."""
        is_queued = self.job is not None and (not self.has_started or self.failures < self.job.retries)
        return self.phase is not Phase.ENDED and bool(
            is_queued or self.sweep or self.request.on_exit or self.request.watch
        )

    @property
    def saved_keys(self) -> list[str]:
        """What it has in the store's saved code."""
        code = [self.code.id, self.code.marks, self.code.python, self.code.there] if self.code else []
        others = [self.sources, self.commit and self.commit.changes, self.sweep and self.sweep.marks]
        return [key for key in (*code, *others) if key]

    def take_snapshot_of(self, other: Record) -> None:
        self.snapshot, self.code, self.commit = other.snapshot, other.code, other.commit

    def to_wire(self) -> dict[str, Any]:
        return {"format": FORMAT, **fields.to_wire(self)}

    def to_json(self) -> str:
        return json.dumps(self.to_wire())

    @classmethod
    def from_json(cls, data: bytes) -> Record:
        return cls.from_wire(fast_json.loads(data))

    @classmethod
    def from_wire(cls, body: Any) -> Record:
        """Parse a stored record. Raises NewerFormat, or ValueError if it is damaged."""
        try:
            if body["format"] > FORMAT:
                raise NewerFormat(body["format"])
            record = fields.parse(cls, migration.record(body))
        except ApiError as error:
            raise ValueError(error.message.rstrip(".")) from None
        except (KeyError, TypeError, AttributeError, RecursionError, OverflowError) as error:
            raise ValueError(f"{type(error).__name__}: {error}") from None
        if record.last_exit:  # This includes an ended shell whose restart was cut short.
            record.phase = Phase.ENDED
        elif record.phase is Phase.ENDED or (record.phase is Phase.PENDING and not record.schedule):
            raise ValueError(f"it is {record.phase}, and does not say why")
        return record


def is_far(target: Mapping[str, Any] | None) -> bool:
    """Whether a target is reached over ssh or `via`, and so lacks our files and environment."""
    return bool(target and (target.get("ssh") or target.get("via")))


class NewerFormat(Exception):
    """A later release wrote this record. It must be left as it is."""
