"""What is stored about a run. It never holds the value of an environment variable."""

from __future__ import annotations

import functools
import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from types import NoneType
from typing import Any

from . import fields
from .create import CreateRequest
from .service import Readiness
from .states import Exit

FORMAT = 1

_JSON_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int, float),
    "number": (float, int),
    "boolean": (bool,),
    "object": (dict,),
    "array": (list,),
}


@dataclass(frozen=True)
class Mark:
    """An event between two bytes of the log: an exit, or with none, a restart."""

    offset: int
    exit: Exit | None = None


@dataclass
class Record:
    run_id: str
    session_id: str
    request: CreateRequest  # Without its environment, and with real paths.
    fingerprint: str
    created_at: int
    started_at: int
    handle: dict[str, Any]  # The backend's name, and whatever it needs to find the process again.
    terminal_name: str
    env_names: list[str] = field(default_factory=list)
    target: dict[str, Any] | None = None  # The definition of `request.on` when the run started.
    origin: dict[str, Any] | None = None  # The action and arguments that the command was made from.
    port: int | None = None
    marks: list[Mark] = field(default_factory=list)
    urls: list[str] = field(default_factory=list)
    readiness: Readiness | None = None
    failures: int = 0  # Failed runs in a row that led to this automatic one.
    listed: bool = True
    awaits_rerun: bool = False  # It failed, and the automatic run after it has yet to start.
    # Up to each offset, the terminal had those columns and rows.
    earlier_sizes: list[tuple[int, int, int]] = field(default_factory=list)

    def to_json(self) -> str:
        return json.dumps(
            {
                "format": FORMAT,
                "runId": self.run_id,
                "sessionId": self.session_id,
                "request": fields.to_wire(without_env(self.request)),
                "fingerprint": self.fingerprint,
                "createdAt": self.created_at,
                "startedAt": self.started_at,
                "handle": self.handle,
                "terminalName": self.terminal_name,
                "envNames": self.env_names,
                "target": self.target,
                "origin": self.origin,
                "port": self.port,
                "marks": [{"offset": m.offset, "exit": m.exit and m.exit.to_wire()} for m in self.marks],
                "urls": self.urls,
                "readiness": self.readiness,
                "failures": self.failures,
                "listed": self.listed,
                "awaitsRerun": self.awaits_rerun,
                "earlierSizes": self.earlier_sizes,
            }
        )

    @classmethod
    def from_json(cls, data: bytes) -> Record:
        """Raises NewerFormat, or ValueError if it is damaged."""
        try:
            body = json.loads(data)
            if body["format"] > FORMAT:
                raise NewerFormat(body["format"])
            return cls(
                run_id=_typed(body["runId"], str),
                session_id=_typed(body["sessionId"], str),
                request=_request(body["request"]),
                fingerprint=_typed(body["fingerprint"], str),
                created_at=_typed(body["createdAt"], int),
                started_at=_typed(body["startedAt"], int),
                handle={**body["handle"], "backend": _typed(body["handle"]["backend"], str)},
                terminal_name=_typed(body["terminalName"], str),
                env_names=[_typed(name, str) for name in body["envNames"]],
                target=_typed(body["target"], dict, NoneType),
                origin=_typed(body["origin"], dict, NoneType),
                port=_typed(body["port"], int, NoneType),
                marks=[_mark(mark) for mark in body["marks"]],
                urls=[_typed(url, str) for url in body["urls"]],
                readiness=body["readiness"] and Readiness(body["readiness"]),
                failures=_typed(body["failures"], int),
                listed=bool(body["listed"]),
                awaits_rerun=body.get("awaitsRerun") is True,
                earlier_sizes=[_size(*each) for each in body.get("earlierSizes", ())],
            )
        except (KeyError, TypeError, AttributeError, RecursionError, OverflowError) as error:
            raise ValueError(f"{type(error).__name__}: {error}") from None


class NewerFormat(Exception):
    """A later release wrote this record. It must be left as it is."""


def _typed(value: Any, *kinds: type) -> Any:
    if not isinstance(value, kinds):
        raise TypeError(f"expected {kinds[0].__name__}, found {type(value).__name__}")
    return value


def _check_types(value: Any, schema: Mapping[str, Any]) -> None:
    """Types alone, so that a stored request still opens if a limit is tightened."""
    if isinstance(schema.get("type"), str):
        _typed(value, *_JSON_TYPES[schema["type"]])
    for name, part in schema.get("properties", {}).items():
        if name in value:
            _check_types(value[name], part)


def _request(body: Mapping[str, Any]) -> CreateRequest:
    _check_types(body, _request_schema())
    for name in ("cwd", "name", "project"):
        _typed(body[name], str)
    return fields.build(CreateRequest, body)


@functools.cache
def _request_schema() -> Mapping[str, Any]:
    return fields.schema_of(CreateRequest)


def _size(until: int, cols: int, rows: int) -> tuple[int, int, int]:
    return _typed(until, int), max(1, _typed(cols, int)), max(1, _typed(rows, int))


def _mark(body: Mapping[str, Any]) -> Mark:
    exit = Exit.from_wire(body["exit"]) if body["exit"] else None
    for number in (exit.code, exit.signal, exit.lost_bytes) if exit else ():
        _typed(number, int, NoneType)
    return Mark(_typed(body["offset"], int), exit)


def without_env(request: CreateRequest) -> CreateRequest:
    return replace(request, env=None, base_env=None)


def fingerprint(request: CreateRequest, salt: str) -> str:
    """A digest of the command and the settings that the user gave: equal for identical runs."""
    given = [
        *(request.command, request.script, request.env or {}, request.inherit_env, request.tty),
        *(request.timeout, request.grace_seconds, request.shell, request.login_shell, request.on),
    ]
    return hashlib.sha256(json.dumps([salt, *given], sort_keys=True).encode()).hexdigest()
