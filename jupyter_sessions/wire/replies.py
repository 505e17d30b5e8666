"""What the routes answer. The API reference and the front end's types are made from these."""

from collections.abc import Mapping
from typing import Any, Literal, NotRequired, TypedDict

from .service import Readiness
from .states import Ending, EndReason, Lifetime, Mode, Phase, WirePurpose

Wire = Mapping[str, Any]  # A reply or request, or a part of one, as parsed JSON.
Tone = Literal["good", "bad", "live", "waiting", "quiet"]
StepState = Literal["pending", "running", "met", "failed"]


class Error(TypedDict):
    """A fixed text, a code for programs, and a sentence with the cause and the fix."""

    error: str
    code: str
    message: str


class Done(TypedDict):
    success: bool


class Label(TypedDict):
    """A session's state in words for people. The words may change."""

    word: str
    tone: Tone
    detail: str
    remarks: list[str]


class Tally(TypedDict):
    """A sweep's progress. `counts` has the number of jobs in each state, such as "failed" or "pending".

    `earlierMs` is how long it ran before its latest `retry`.
    """

    id: str
    total: int
    counts: dict[str, int]
    secondsLeft: float | None
    earlierMs: int
    paused: bool
    held: list[str]  # The files of its code that have changed. Its waiting jobs are held meanwhile.


class Member(TypedDict):
    """The current state of one of a group's services."""

    name: str
    runId: str | None
    phase: Phase
    word: str
    tone: Tone


class Facts(Ending):
    sessionId: str
    runId: str
    name: str
    cwd: str
    shortCwd: str
    project: str | None
    status: Literal["running", "exited"]
    phase: Phase
    hasStarted: bool
    waitingFor: str | None
    startsAt: int | None
    unreachable: bool
    listed: bool
    private: bool
    replacedBy: str | None
    expectedExit: int
    createdAt: int
    startedAt: int
    mode: Mode
    purpose: WirePurpose
    cols: int
    rows: int
    drawnCols: int
    tty: bool
    stdin: bool
    capture: bool
    notices: list[str]
    code: str | None
    readiness: Readiness | None
    port: int | None
    failures: int
    urls: list[str]
    links: list[str]
    terminalName: str
    startedBy: str | None
    on: str | None
    remote: dict[str, Any] | None
    queue: str | None
    continuedBy: str | None
    sweep: Tally | None
    jobOf: str | None
    members: list[Member] | None
    watched: bool
    awaitsChange: bool


class Session(Facts):
    label: Label


class Sessions(TypedDict):
    sessions: list[Session]
    hidden: int


class Created(Session):
    adopted: bool
    differs: list[str]


class Stopped(Session, Done):
    pass


class Details(Session):
    command: str | None
    actionId: str | None
    shell: str | None
    lifetime: Lifetime
    pid: int | None
    uptimeMs: int
    cpuSeconds: float | None
    memoryBytes: int | None
    views: int
    busy: bool
    q: int
    inputQ: int | None
    hasMetrics: bool
    missingBytes: int
    previousRunId: str | None
    heldBy: str | None  # The id of a held sweep that this is, or waits for.


class Prompt(TypedDict):
    text: str
    secret: bool
    certain: bool
    inputs: int


class Screen(TypedDict):
    session: Session
    version: str
    now: int
    turnQ: int | None
    turnEnded: bool
    lines: list[list[tuple[str, int | str | None, int | str | None, str]]]
    omittedLines: int | None
    omittedBytes: int
    prompt: Prompt | None
    readsKeys: bool
    waitsForKeys: bool
    hasKeyboard: bool
    isDrawn: bool


class Snapshot(TypedDict):
    history: str
    modes: str
    truncated: bool


class Visible(TypedDict):
    text: str
    q: int


class Read(TypedDict):
    text: str
    q: int
    lastQ: int
    ended: bool


class Display(TypedDict):
    data: dict[str, str]
    finished: bool


class Waited(Ending):
    matched: bool
    match: str | None
    exited: bool
    timedOut: bool
    q: int


class Typed(TypedDict):
    delivered: bool
    duplicate: bool
    last: int | None
    q: int
    reason: NotRequired[str]


class Turn(TypedDict):
    exitCode: int | None
    output: str
    truncated: bool
    timedOut: bool
    shellEnded: bool
    q: int


class Interrupted(TypedDict):
    interrupted: bool
    ended: bool


class Resized(Done):
    cols: int
    rows: int


class Killed(Done):
    killedCount: int
    killedSessionIds: list[str]


class Touched(TypedDict):
    touched: int


class PlanStep(TypedDict):
    actionId: str
    state: StepState
    runId: str | None
    adopted: bool
    reused: bool
    differs: list[str]


class Progress(TypedDict):
    planId: str
    name: str
    state: Literal["waiting", "started", "failed", "cancelled"]
    version: int
    steps: list[PlanStep]
    failure: dict[str, Any] | None
    reused: bool


class Plan(Progress):
    """A plan's progress. Once its action has started, it also has that Session's fields."""

    goal: Session
    runId: NotRequired[str]


class Planned(Plan):
    adopted: bool
    differs: list[str]
    screen: Screen | None


class Plans(TypedDict):
    plans: list[Plan]


class Target(TypedDict):
    ssh: str | None
    sshArgs: list[str]
    via: NotRequired[list[str]]  # Absent rather than null, which would void stored approvals.
    python: str | None
    cwd: str | None
    slurm: list[str] | None


class TargetCheck(TypedDict):
    problems: list[str]
    warnings: list[str]


class Action(TypedDict):
    """A project's action. The optional fields are present only when it is asked for by name."""

    id: str
    command: str
    description: str
    source: str
    cwd: str
    needs: list[str]
    service: bool
    on: str | None
    problem: str | None
    script: NotRequired[str]
    envNames: NotRequired[list[str]]
    envDigest: NotRequired[str | None]
    envFile: NotRequired[str | None]
    target: NotRequired[Target | None]


class Project(TypedDict):
    root: str
    actions: list[Action]
    problems: list[str]
    targets: list[str]


class Shell(TypedDict):
    id: str
    name: str
    supportsLogin: bool


class Event(TypedDict):
    at: int
    event: str
    reason: str
    sessionId: str
    runId: str
    name: str
    actionId: str | None
    cwd: str
    project: str
    exitCode: NotRequired[int | None]
    signal: NotRequired[int | None]
    endReason: NotRequired[EndReason]


class History(TypedDict):
    events: list[Event]


class Host(TypedDict):
    kind: Literal["server", "standalone"]
    version: str
    protocol: int
    pid: int
    python: str
    backend: str
    root: str
    store: str
    socket: str
    problems: list[str]
