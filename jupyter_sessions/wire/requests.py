"""The requests about sessions that exist."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from .create import BAD_CWD, BAD_SIZE, COLS, COMMAND, ENV, NAME, PATH, PATTERN, ROWS
from .data import STREAMS, VALUE
from .fields import COUNT, FLAG, SECONDS, Kind, choice, integer, list_of, wire
from .limits import MAX_ASKED_HISTORY_BYTES, MAX_HISTORY_BYTES, MAX_INPUT_BYTES

MAX_LINES = 1_000_000
MAX_READ_BYTES = 1024 * 1024
INPUT = Kind({"type": "string", "maxLength": MAX_INPUT_BYTES}, "text of at most 1 MiB")
PAUSE = Kind({"type": "number", "minimum": 0, "maximum": 60}, "a number of seconds up to 60", float)


@dataclass(frozen=True)
class NoFields:
    pass


@dataclass(frozen=True)
class ListQuery:
    cwd: str | None = wire(PATH, "Only the sessions that run in this folder.", error=BAD_CWD)
    within: str | None = wire(PATH, "Only the sessions of the project that holds this folder.")


@dataclass(frozen=True)
class SessionsQuery(ListQuery):
    name: str | None = wire(PATH, "Only this name or glob, whether or not the list has room for it.")
    for_failures: bool = wire(FLAG, "With `name`, a success that is off the list may be left out.", False)


@dataclass(frozen=True)
class DetailsQuery:
    usage: bool = wire(FLAG, "Measure its CPU time and memory. Without that, the reply is quicker.", True)


@dataclass(frozen=True)
class OutputQuery:
    lines: int | None = wire(integer(0, MAX_LINES), "Only this many last lines.")
    format: str = wire(choice("text", "raw"), "`text` has no escapes, and redrawn lines once.", "text")
    since: int | None = wire(COUNT, "Only what followed this `q`.")
    until: int | None = wire(COUNT, "Only what came before this `q`.")


@dataclass(frozen=True)
class ReadQuery:
    since: int = wire(COUNT, "The `q` of the last reply.", 0)
    limit: int = wire(integer(0, MAX_READ_BYTES), "The most bytes of the log to read.", MAX_READ_BYTES)
    wait: float = wire(PAUSE, "The longest wait for something to follow `since`.", 0)


@dataclass(frozen=True)
class ScreenQuery:
    lines: int = wire(integer(0, MAX_LINES), "How many last lines to render.", 40)
    turn: str | None = wire(NAME, "Only the output of the turn with this `turnId`.")
    after: str | None = wire(NAME, "The `version` of the last reply. Waits for a newer one.")
    wait: float = wire(PAUSE, "The longest wait for a newer version.", 0)
    pace: float = wire(PAUSE, "The shortest wait. An exit or a change of state cuts it short.", 0)
    keys: bool = wire(FLAG, "Also find out `waitsForKeys`, which takes a moment.", False)
    eager: bool = wire(FLAG, "Give a `certain` prompt without waiting for the output to pause.", False)


@dataclass(frozen=True)
class StreamQuery:
    name: str = wire(choice(*STREAMS, VALUE), "A captured stream, or a Python job's pickled value.", "stdout")
    offset: int = wire(COUNT, "The first byte.", 0)
    wait: float = wire(PAUSE, "The longest wait for that byte.", 0)


@dataclass(frozen=True)
class ConsumedRequest:
    name: str = wire(choice(*STREAMS), "Which of a captured run's streams.", "stdout")
    offset: int | None = wire(COUNT, "How many bytes the reader has. Without it, the run waits no more.")
    close: bool = wire(FLAG, "Close the pipe, so that the command's next write to it gets SIGPIPE.", False)


@dataclass(frozen=True)
class UploadQuery:
    offset: int = wire(COUNT, "Where the body belongs. At 0, the upload begins anew.", 0)


@dataclass(frozen=True)
class DataQuery:
    end: bool = wire(FLAG, "Close its standard input. The body must be empty.", False)
    client_id: str | None = wire(NAME, "With `seq`, makes a retry safe.")
    seq: int | None = wire(COUNT, "Rises with each of this client's inputs.")


@dataclass(frozen=True)
class DisplayQuery:
    tail: int | None = wire(integer(0, MAX_LINES), "How many last lines. Default: 50, cut to 64 KiB.")


@dataclass(frozen=True)
class InputRequest:
    input: str = wire(INPUT, "What to type.", "", error="Invalid terminal input", missing="input is required")
    client_id: str | None = wire(NAME, "With `seq`, makes a retry safe.")
    seq: int | None = wire(COUNT, "Rises with each of this client's inputs.")


@dataclass(frozen=True)
class WaitRequest:
    text: str | None = wire(PATTERN, "Plain text to wait for.")
    regex: str | None = wire(PATTERN, "A Python regular expression to wait for.")
    since: int | None = wire(COUNT, "Look only at what followed this `q`.")
    timeout: float | None = wire(SECONDS, "Default: no limit.")
    screen: bool = wire(FLAG, "Look at the visible screen, in place of the stream.", False)


@dataclass(frozen=True)
class KeysRequest:
    keys: tuple[str, ...] = wire(
        list_of(NAME, 4096), "Such as `down` or `ctrl-c`.", (), missing="keys is required"
    )
    client_id: str | None = wire(NAME, "With `seq`, makes a retry safe.")
    seq: int | None = wire(COUNT, "Rises with each of this client's inputs.")


@dataclass(frozen=True)
class SnapshotQuery:
    history_bytes: int = wire(integer(0, MAX_ASKED_HISTORY_BYTES), "The most history.", MAX_HISTORY_BYTES)


@dataclass(frozen=True)
class ExecRequest:
    command: str = wire(
        COMMAND, "What to run.", "", error="Invalid terminal command", missing="Terminal command is required"
    )
    timeout: float | None = wire(SECONDS, "Seconds until the turn is interrupted.")
    turn_id: str | None = wire(NAME, "A name for the turn, for `screen` and `interrupt`.")


@dataclass(frozen=True)
class InterruptRequest:
    turn_id: str | None = wire(NAME, "Interrupt only the turn that has this name.")


@dataclass(frozen=True)
class ResizeRequest:
    cols: int = wire(COLS, "The terminal's width.", 0, error=BAD_SIZE, missing=BAD_SIZE)
    rows: int = wire(ROWS, "The terminal's height.", 0, error=BAD_SIZE, missing=BAD_SIZE)


@dataclass(frozen=True)
class StopRequest:
    grace: float | None = wire(SECONDS, "Seconds between Ctrl-C and SIGTERM. Default: the session's own.")
    daemons: bool = wire(FLAG, "Also end what it, and earlier runs of its name there, left running.", False)
    only_pending: bool = wire(FLAG, "Leave it alone unless it is pending.", False)


@dataclass(frozen=True)
class RerunRequest:
    env: Mapping[str, str | None] | None = wire(ENV, "Variables to add to its own, or to replace them.")
    base_env: Mapping[str, str | None] | None = wire(
        ENV, "The caller's environment, used if the run's is gone."
    )
    any_env: bool = wire(FLAG, "Go on even if variables that it had are gone.", False)
    leased: bool = wire(FLAG, "If it is `leased`, the new run is too. Otherwise that is `persistent`.", False)
    request_id: str | None = wire(NAME, "Makes a retry safe: the same id starts one run.")


@dataclass(frozen=True)
class DeleteQuery:
    purge: bool = wire(FLAG, "Erase the log too.", False)


@dataclass(frozen=True)
class PurgeRequest:
    name: str = wire(PATH, "A name or a glob.", "", missing="name is required")
    within: str = wire(PATH, "A folder of the project.", "", missing="within is required", error=BAD_CWD)


@dataclass(frozen=True)
class ForceKillRequest:
    session_id: str | None = wire(NAME, "One session.", error="Invalid terminal session id")
    cwd: str | None = wire(PATH, "Every session in this folder.", error=BAD_CWD)


@dataclass(frozen=True)
class TouchRequest:
    session_ids: tuple[str, ...] = wire(
        list_of(NAME, 4096), "Unknown ids are passed over.", (), missing="sessionIds is required"
    )


@dataclass(frozen=True)
class HistoryQuery:
    cwd: str | None = wire(PATH, "Only the sessions that ran in this folder.", error=BAD_CWD)
    within: str | None = wire(PATH, "Only the sessions of the project that holds this folder.")
    action_id: str | None = wire(NAME, "Only this action's runs.")
    session_id: str | None = wire(NAME, "Only this session or run.")
    limit: int = wire(integer(1, 10_000), "How many events.", 100)


@dataclass(frozen=True)
class ActionsQuery:
    cwd: str = wire(PATH, "A folder in the project.", "", error=BAD_CWD, missing="cwd is required")
    name: str | None = wire(PATH, "Only the action that this name means; an error if there is none.")


@dataclass(frozen=True)
class CheckRequest:
    cwd: str = wire(PATH, "A folder in the project.", "", error=BAD_CWD, missing="cwd is required")
    on: str = wire(PATH, "The target's name.", "", missing="on is required")
    base_env: Mapping[str, str | None] | None = wire(ENV, "The caller's environment, to reach it with.")


@dataclass(frozen=True)
class PlanQuery:
    after: int | None = wire(COUNT, "The `version` of the last reply. Waits for a newer one.")
    wait: float = wire(PAUSE, "The longest wait for a newer version.", 0)


OFFSETS = Kind({"type": "object", "additionalProperties": COUNT.schema}, "an object of run ids to offsets")


@dataclass(frozen=True)
class LogsRequest:
    runs: tuple[str, ...] = wire(
        list_of(NAME, 100_000),
        "Ids. A group or a sweep stands for its members.",
        (),
        missing="runs is required",
    )
    lines: int | None = wire(integer(0, MAX_LINES), "Only this many last lines.")
    timestamps: bool = wire(FLAG, "Begin each line with the time at which it was ended.", False)
    names: bool = wire(FLAG, "Put its run's name before each line.", True)
    colour: bool = wire(FLAG, "Colour the names.", False)
    follow: bool = wire(
        FLAG, "Hold back a line that is still open, and take in the runs that follow these.", False
    )
    since: int | None = wire(COUNT, "From the last reply's X-Cursor, as is `offsets`.")
    offsets: Mapping[str, int] | None = wire(OFFSETS, "How far each run that had not ended was read.")


@dataclass(frozen=True)
class RunsQuery:
    within: str | None = wire(PATH, "Only the runs of the project that holds this folder.")
    name: str | None = wire(PATH, "Only this name or glob. A sweep's name means its jobs.")
    since: float | None = wire(SECONDS, "Only those that started in this many last seconds.")
    failed: bool = wire(FLAG, "Only those that failed, timed out or were lost.", False)
    limit: int | None = wire(COUNT, "Only this many of the newest.")
