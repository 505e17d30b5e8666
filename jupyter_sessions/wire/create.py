"""The requests that start a process."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from . import metrics
from .fields import COUNT, FLAG, SECONDS, Kind, choice, integer, invalid, list_of, parse, text, wire
from .limits import MAX_COLS, MAX_COMMAND_CHARS, MAX_NAME_CHARS, MAX_ROWS
from .service import Ready
from .states import Lifetime, Mode, Purpose

ROUTE_WORDS = (
    *("actions", "create", "force-kill", "history", "host", "openapi"),
    *("plans", "sessions", "shells", "touch", "ws"),
)

PATH = text(4096)
NAME = text(MAX_NAME_CHARS)
COMMAND = text(MAX_COMMAND_CHARS)
PATTERN = Kind({"type": "string", "minLength": 1, "maxLength": 4096}, "text of 1 to 4,096 characters")
COLS, ROWS = integer(1, MAX_COLS), integer(1, MAX_ROWS)
COLOUR = text(64)
ARGUMENTS = list_of(text(MAX_COMMAND_CHARS, blank=True), 4096)
GLOBS = list_of(PATH, 256)
BAD_SIZE = "Invalid terminal dimensions"
BAD_CWD = "Invalid working directory"

SESSION_ID = Kind(
    {
        "type": "string",
        "minLength": 1,
        "maxLength": 128,
        "not": {"anyOf": [{"pattern": "[^A-Za-z0-9_-]"}, {"enum": list(ROUTE_WORDS)}]},
    },
    f"1 to 128 letters, digits, _ or -, and none of {', '.join(ROUTE_WORDS)}",
)
ENV = Kind(
    {
        "type": "object",
        "maxProperties": 4096,
        "propertyNames": {"pattern": r"^[^=\x00]+$"},
        "additionalProperties": {"type": ["string", "null"], "pattern": r"^[^\x00]*$"},
    },
    "an object of at most 4,096 names (with no =) to text (with no NUL) or null",
)
PURPOSE = Kind(
    {
        "type": "object",
        "properties": {"type": {"enum": ["terminal", "project-action"]}},
        "required": ["type"],
        "if": {"properties": {"type": {"const": "project-action"}}},
        "then": {
            "properties": {"actionId": NAME.schema, "executionId": NAME.schema},
            "required": ["actionId", "executionId"],
        },
    },
    '{type: "terminal"} or {type: "project-action", actionId, executionId}',
    Purpose.from_wire,
)
PORT = Kind({"anyOf": [integer(1, 65535).schema, {"const": "auto"}]}, 'a port number or "auto"')
READY = Kind(
    {
        "type": "object",
        "properties": {
            "text": PATTERN.schema,
            "regex": PATTERN.schema,
            "port": PORT.schema,
            "url": {**PATH.schema, "pattern": "^https?://"},
            "timeout": SECONDS.schema,
        },
        "additionalProperties": False,
        "anyOf": [{"required": [test]} for test in ("text", "regex", "port", "url")],
    },
    "an object with text, regex, port or an http(s) url, and perhaps a timeout",
    lambda body: Ready(**body),
)
METRICS = Kind(
    {
        "type": "object",
        "maxProperties": 16,
        "propertyNames": {"pattern": f"^{metrics.NAME}$"},
        "additionalProperties": {**PATTERN.schema, "type": ["string", "null"]},
    },
    "an object of at most 16 names, of letters, digits and _./@-, to regular expressions or null",
    lambda given: {name: regex or metrics.pattern_for(name) for name, regex in given.items()},
)

INPUT_ID = Kind(
    {"type": "string", "maxLength": 32, "minLength": 32, "not": {"pattern": "[^0-9a-f]"}}, "32 hex digits"
)
_LIMIT = {"type": ["integer", "null"], "minimum": 0, "maximum": 2**63 - 1}
LIMITS = Kind(
    {
        "type": "object",
        "properties": {
            "umask": integer(0, 0o777).schema,
            "nice": integer(-20, 20).schema,
            "resources": {
                "type": "object",
                "maxProperties": 64,
                "additionalProperties": {"type": "array", "items": _LIMIT, "minItems": 2, "maxItems": 2},
            },
        },
        "additionalProperties": False,
    },
    "an object with umask, nice and resources, such as {NOFILE: [soft, hard]}",
)


@dataclass(frozen=True, kw_only=True)
class Appearance:
    theme_mode: str | None = wire(choice("light", "dark"), "Sets COLORFGBG and the default colours.")
    terminal_background: str | None = wire(COLOUR, "Answers a query for the background, as #rrggbb.")
    terminal_foreground: str | None = wire(COLOUR, "Answers a query for the foreground, as #rrggbb.")


@dataclass(frozen=True, kw_only=True)
class StartFields(Appearance):
    """What `create` and `actions/run` have in common."""

    cwd: str = wire(
        PATH,
        "A folder: absolute, or relative to the server's root.",
        "",
        error=BAD_CWD,
        missing="cwd is required",
    )
    name: str | None = wire(NAME, "What people call it. Default: the action's id.")
    command: str | None = wire(COMMAND, "Text for the shell.", error="Invalid terminal command")
    script: bool = wire(FLAG, "Stop at the first failed step, as `bash -e -o pipefail` does.", False)
    cols: int = wire(COLS, "The terminal's width. An action with `metrics` gets 400.", 80, error=BAD_SIZE)
    rows: int = wire(ROWS, "The terminal's height.", 24, error=BAD_SIZE)
    shell: str = wire(NAME, "An id from `GET shells`.", "auto", error="Invalid terminal shell")
    env: Mapping[str, str | None] | None = wire(ENV, "Variables that the user gave. Null removes one.")
    base_env: Mapping[str, str | None] | None = wire(
        ENV, "The caller's own environment, to stand in for the host's. It never leaves this machine."
    )
    python_folder: str | None = wire(PATH, "A folder to put first on PATH, unless `env` sets PATH.")
    tty: bool = wire(FLAG, "False gives a command pipes in place of a terminal.", True)
    stdin: bool = wire(FLAG, "False puts a command's standard input at end of file.", True)
    echo: bool = wire(FLAG, "False turns echo off, for piped input. A rerun has it on again.", True)
    piped_input: bool | None = wire(FLAG, "Its input is piped, so nothing joins it. Default: not `echo`.")
    any_streams: bool = wire(FLAG, "Join a live run even if its `tty` or `capture` differs.", False)
    capture: bool = wire(FLAG, "Give a command pipes, and also keep each stream exactly.", False)
    input_id: str | None = wire(INPUT_ID, "The id of an upload to read as input. It implies `capture`.")
    input_digest: str | None = wire(NAME, "A digest of that upload, to tell if two runs had the same input.")
    call_id: str | None = wire(INPUT_ID, "The id of an upload that has a Python job's pickled call.")
    reader_pid: int | None = wire(
        integer(0, 2**31 - 1),
        "The reader's pid, or 0 if it is elsewhere. While it lives, a captured run waits for `consumed`.",
    )
    rc: bool = wire(FLAG, "Read the user's rc files, and then run the command as a script.", False)
    limits: Mapping[str, Any] | None = wire(LIMITS, "The caller's umask, niceness and resource limits.")
    lifetime: Lifetime = wire(
        choice(*Lifetime, build=Lifetime),
        "`attached` is closed after 5 s with no view; `leased` is stopped after 5 s with no lease.",
        Lifetime.PERSISTENT,
    )
    timeout: float | None = wire(SECONDS, "Seconds until it is stopped.")
    grace: float | None = wire(SECONDS, "Seconds that a stop gives it. Default: 5.")
    if_exists: str = wire(
        choice("adopt", "fail", "same"),
        "If it is running: adopt it, fail, or adopt it only if the command and settings are the same.",
        "adopt",
    )
    same_env: bool = wire(FLAG, "Never join a job that inherited other variables, or has piped data.", False)
    expected_exit: int = wire(COUNT, "The exit code that counts as success.", 0)
    ready: Ready | None = wire(READY, "Makes it a service, which is ready once these tests pass.")
    port: int | str | None = wire(PORT, "Exported as PORT. `auto` picks a free one.")
    on: str | None = wire(NAME, "A target of the project's to run on.")
    slurm_options: tuple[str, ...] | None = wire(ARGUMENTS, "Added to the Slurm options of its target.")
    sources: tuple[str, ...] | None = wire(GLOBS, "A run is reused only while these files are unchanged.")
    generates: tuple[str, ...] | None = wire(GLOBS, "A run is reused only while these files exist.")
    snapshot: bool | None = wire(FLAG, "Run in a copy of the project, which is made at once.")
    any_code: bool | None = wire(
        FLAG, "Run the code that its target has, even if it differs. `force` implies it."
    )
    watch: tuple[str, ...] | None = wire(GLOBS, "It runs again when these files change, until it is stopped.")
    metrics: Mapping[str, str] | None = wire(
        METRICS, "A regex for each metric. Null takes the number that follows the metric's name."
    )
    on_exit: str | None = wire(COMMAND, "Text for the shell, which is run once when it ends.")
    started_by: str | None = wire(
        NAME, "The agent that asks for it, which may then type into it and stop it."
    )

    @property
    def upload_id(self) -> str | None:
        return self.input_id or self.call_id

    def __post_init__(self) -> None:
        if self.piped_input is None:
            object.__setattr__(self, "piped_input", not self.echo)

    def with_no_caller(self) -> Self:
        """For a run to which no caller pipes data, and from which none reads."""
        return replace(self, echo=True, piped_input=False, reader_pid=None)

    @staticmethod
    def check_command(body: Mapping[str, Any]) -> None:
        command = body.get("command")
        if not isinstance(command, str) or not command.strip():
            raise invalid("Terminal command is required", 'Give "command": the text for the shell to run.')
        if len(command) > MAX_COMMAND_CHARS:
            raise invalid(
                "Terminal command exceeds the input limit",
                f"A command may have {MAX_COMMAND_CHARS:,} characters. Put a longer one in a script file.",
            )


@dataclass(frozen=True, kw_only=True)
class CreateRequest(StartFields):
    DEFAULT_GRACE: ClassVar[float] = 5

    session_id: str | None = wire(SESSION_ID, "Default: generated.", error="Invalid terminal session id")
    mode: Mode = wire(
        choice(*Mode, build=Mode),
        "A shell, or one command whose exit ends the session.",
        Mode.INTERACTIVE,
        error="Invalid terminal mode",
    )
    purpose: Purpose = wire(
        PURPOSE, "Says which action it is, if any.", Purpose(), error="Invalid terminal purpose"
    )
    project: str | None = wire(PATH, "The folder in which `name` is looked up. Default: `cwd`.")
    login_shell: bool = wire(FLAG, "Start the shell with `-l`.", False)
    rc_files: bool | None = wire(FLAG, "Run a command under `-i`. Default: as `tty`.")
    inherit_env: bool = wire(FLAG, "False leaves the host's environment out.", True)
    restart: str = wire(choice("never", "on-failure"), "Whether a failure starts a new run.", "never")
    background: bool = wire(FLAG, "Treat it as a service, although it has no `ready` test.", False)
    private: bool = wire(FLAG, "Other clients cannot find it by its name.", False)
    setup: tuple[str, ...] | None = wire(ARGUMENTS, "Shell texts that run first, in the same shell.")
    slurm: tuple[str, ...] | None = wire(
        ARGUMENTS, "Options for srun, in place of a target of the project's."
    )

    env_is_gone: bool = False  # It was read from a record, and its environment was not found.
    sweep_digest: str | None = None  # Equal for sweeps of the same jobs. Stored only in the fingerprint.
    target_digest: str | None = None  # Of the definition of `on`, for comparing with a run's. Not stored.

    @property
    def root(self) -> str:
        return self.project or self.cwd

    @property
    def names_files(self) -> bool:
        return bool(self.sources or self.generates)

    @property
    def is_service(self) -> bool:
        return self.ready is not None or self.background

    @property
    def has_unkept_input(self) -> bool:
        """Whether it was given exact input, which another run of it would lack."""
        return bool(self.input_id or (self.capture and self.piped_input))

    def with_pipes_if_captured(self) -> CreateRequest:
        if not (self.capture or self.input_id):
            return self
        return replace(self, capture=True, tty=False, stdin=self.stdin and not self.input_id)

    def with_env(self, env: Mapping[str, str | None] | None, base: Mapping[str, str | None] | None) -> Self:
        return replace(self, env=env, base_env=base, env_is_gone=False)

    @property
    def grace_seconds(self) -> float:
        return self.DEFAULT_GRACE if self.grace is None else self.grace

    @classmethod
    def from_body(cls, body: Mapping[str, Any]) -> CreateRequest:
        """Validate, with the rules that span fields or have an error text of their own."""
        purpose = body.get("purpose")
        is_action = isinstance(purpose, dict) and purpose.get("type") == "project-action"
        request = parse(cls, {**body, "command": None, "purpose": None if is_action else purpose})
        request = request.with_pipes_if_captured()
        if request.mode is Mode.COMMAND:
            cls.check_command(body)
        elif body.get("command") is not None:
            raise invalid(
                "Interactive terminal create does not accept a command",
                'Set "mode" to "command" to run one.',
            )
        elif not (request.tty and request.stdin):
            message = 'A shell needs a terminal: leave out "tty", "stdin" and "capture".'
            raise invalid("Invalid terminal mode", message)
        if is_action:
            _check_action(body["purpose"])
        return parse(cls, body).with_pipes_if_captured()


def _check_action(purpose: Mapping[str, Any]) -> None:
    for key, error in [
        ("actionId", "Terminal project action id is required"),
        ("executionId", "Terminal execution id is required"),
    ]:
        if not NAME.accepts(purpose.get(key)):
            raise invalid(error, f'An action\'s purpose needs "{key}": {NAME.expected}.')


@dataclass(frozen=True, kw_only=True)
class RunActionRequest(StartFields):
    action_id: str | None = wire(text(1024), "An action of the project that holds `cwd`. Or give `command`.")
    args: tuple[str, ...] | None = wire(ARGUMENTS, "Arguments for the action, which are quoted.")
    run_in: str | None = wire(PATH, "The folder to run in, if not the action's own (a command's is `cwd`).")
    execution_id: str | None = wire(NAME, "Makes a retry safe: the runs that this id started are used again.")
    ready_timeout: float | None = wire(SECONDS, "In place of the timeout in the action's own `ready`.")
    replace: bool = wire(FLAG, "Stop a running run whose command or settings differ, and start anew.", False)
    once: bool = wire(FLAG, "Answer with the last successful identical run, if there is one.", False)
    force: bool = wire(
        FLAG, "Run it even if an earlier run could be reused, or its target's code differs.", False
    )
    adopt_only: bool = wire(FLAG, "Only join or reuse a run. If there is none, answer 404.", False)

    @classmethod
    def from_body(cls, body: Mapping[str, Any]) -> Self:
        if body.get("command") is not None:
            cls.check_command(body)
        request = parse(cls, body)
        if request.force:
            request = replace(request, any_code=True)
        if request.metrics and body.get("cols") is None:
            request = replace(request, cols=metrics.WIDE_COLS)
        if (request.action_id is None) == (request.command is None):
            raise invalid("Terminal project action id is required", 'Give either "actionId" or "command".')
        if request.args and request.command is not None:
            raise invalid("Invalid args", "Only an action takes args. Put them in the command itself.")
        return request


@dataclass(frozen=True, kw_only=True)
class ShownRunRequest(RunActionRequest):
    lines: int | None = wire(
        integer(0, 1000), "Wait a moment for its end, and answer with a `screen` of this many last lines."
    )


@dataclass(frozen=True, kw_only=True)
class RestartRequest(Appearance):
    """New settings for a restarted shell. A field that is left out keeps its value."""

    cwd: str | None = wire(PATH, "The new shell's folder.", error=BAD_CWD)
    cols: int | None = wire(COLS, "The terminal's width.", error=BAD_SIZE)
    rows: int | None = wire(ROWS, "The terminal's height.", error=BAD_SIZE)
    shell: str | None = wire(NAME, "An id from `GET shells`.", error="Invalid terminal shell")
    login_shell: bool | None = wire(FLAG, "Start the shell with `-l`.")
    request_id: str | None = wire(NAME, "Makes a retry safe: the same id restarts it once.")
