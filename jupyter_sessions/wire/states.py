"""What a session is for, and how it ends."""

from __future__ import annotations

import signal
import time
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Literal, NotRequired, TypedDict


def now_ms() -> int:
    return int(time.time() * 1000)


class Mode(StrEnum):
    INTERACTIVE = "interactive"
    COMMAND = "command"


class Lifetime(StrEnum):
    PERSISTENT = "persistent"
    ATTACHED = "attached"
    LEASED = "leased"


class Phase(StrEnum):
    PENDING = "pending"
    STARTING = "starting"
    RUNNING = "running"
    STOPPING = "stopping"
    ENDED = "ended"


class EndReason(StrEnum):
    EXITED = "exited"
    STOPPED = "stopped"
    TIMEOUT = "timeout"
    LOST = "lost"


class Result(StrEnum):
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    STOPPED = "stopped"
    TIMEOUT = "timeout"
    LOST = "lost"

    @classmethod
    def of(cls, reason: str, code: int | None, expected_code: int = 0) -> Result:
        if reason != EndReason.EXITED:
            return cls(reason)
        return cls.SUCCEEDED if code == expected_code else cls.FAILED


class WirePurpose(TypedDict):
    type: str
    actionId: NotRequired[str]
    executionId: NotRequired[str | None]


class Leftover(TypedDict):
    """A process that outlived its command. `started` guards against a reused pid."""

    pid: int
    started: str
    name: str
    fate: Literal["hung-up", "left-running", "stopped"]


class Used(TypedDict):
    """The resources used by the processes that were reaped. The peak is that of the largest one."""

    cpuSeconds: float
    peakMemoryBytes: int


class Ending(TypedDict):
    """How a run ended. Every field is null until then."""

    result: Result | None
    exitCode: int | None
    signal: int | None
    endReason: EndReason | None
    endedAt: int | None
    cause: str | None
    lostBytes: NotRequired[int]
    unwrittenBytes: NotRequired[int]
    streamBytes: NotRequired[dict[str, int]]
    background: NotRequired[list[Leftover]]
    used: NotRequired[Used]


@dataclass(frozen=True)
class Purpose:
    type: str = "terminal"
    action_id: str | None = None
    execution_id: str | None = None

    @classmethod
    def of_action(cls, action_id: str, execution_id: str) -> Purpose:
        return cls("project-action", action_id, execution_id)

    @classmethod
    def from_wire(cls, body: Mapping[str, Any]) -> Purpose:
        if body["type"] == "terminal":
            return cls()
        return cls.of_action(body["actionId"].strip(), body["executionId"].strip())

    def to_wire(self) -> WirePurpose:
        if self.action_id is None:
            return {"type": self.type}
        return {"type": self.type, "actionId": self.action_id, "executionId": self.execution_id}


@dataclass(frozen=True)
class Exit:
    code: int | None
    signal: int | None
    reason: EndReason
    at: int
    lost_bytes: int = 0  # Output at the very end that a full disk lost, with no gap notice in the log.
    unwritten_bytes: int = 0  # All the output that never reached the log, `lost_bytes` included.
    cause: str | None = None  # Why it ended this way and what to do, in whole sentences.
    # The size of each captured stream that was read to its end.
    stream_bytes: Mapping[str, int] | None = None
    background: tuple[Leftover, ...] = ()
    used: Used | None = None
    verdict: Result | None = None  # Set once, by the host, which knows what was asked of the run.

    @property
    def result(self) -> Result:
        return self.verdict or Result.of(self.reason, self.code)

    @property
    def succeeded(self) -> bool:
        return self.result is Result.SUCCEEDED

    @property
    def summary(self) -> str:
        """How it ended, as a phrase to follow its name, such as "failed with exit code 2"."""
        if self.reason is EndReason.LOST:
            return "was lost, and its exit status is unknown"
        if self.reason is not EndReason.EXITED:
            return "was stopped" if self.reason is EndReason.STOPPED else "timed out"
        if self.signal is not None:
            return f"was killed by {signal_name(self.signal)}"
        if self.code is None:
            return "ended with an unknown status"
        if self.succeeded or self.code == 0:
            return f"exited with code {self.code}"
        return f"failed with exit code {self.code}"

    def sentence(self, name: str, more: str = "") -> str:
        return f'"{name}" {self.summary}{more}. {self.cause or ""}'.rstrip()

    @classmethod
    def lost(cls, cause: str, at: int | None = None) -> Exit:
        return cls(None, None, EndReason.LOST, at or now_ms(), cause=cause)

    @classmethod
    def from_wire(cls, body: Mapping[str, Any]) -> Exit:
        lost = body.get("lostBytes", 0)
        return cls(
            code=body["exitCode"],
            signal=body["signal"],
            reason=EndReason(body["endReason"]),
            at=int(body["endedAt"]),
            lost_bytes=lost,
            unwritten_bytes=body.get("unwrittenBytes", lost),
            cause=body.get("cause"),
            stream_bytes=body.get("streamBytes"),
            background=tuple(body.get("background") or ()),
            used=body.get("used"),
            verdict=Result(body["result"]) if body.get("result") else None,
        )

    def to_wire(self) -> Ending:
        wire: Ending = {
            "result": self.result,
            "exitCode": self.code,
            "signal": self.signal,
            "endReason": self.reason,
            "endedAt": self.at,
            "lostBytes": self.lost_bytes,
            "unwrittenBytes": self.unwritten_bytes,
            "cause": self.cause,
        }
        if self.stream_bytes is not None:
            wire["streamBytes"] = dict(self.stream_bytes)
        if self.background:
            wire["background"] = list(self.background)
        if self.used:
            wire["used"] = self.used
        return wire


def ending(exit: Exit | None) -> Ending:
    if exit is None:
        return {
            "result": None,
            "exitCode": None,
            "signal": None,
            "endReason": None,
            "endedAt": None,
            "cause": None,
        }
    return exit.to_wire()


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"
