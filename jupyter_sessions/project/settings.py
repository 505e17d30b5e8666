"""The keys of `[actions.NAME]` and `[targets.NAME]`, and what each may hold."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..wire import times
from ..wire.limits import MAX_SECONDS
from ..wire.service import Ready
from . import values
from .action import Definition, Target
from .formats import Table
from .values import BadValue, expected

Check = Callable[[object, str], object]


def with_settings(action: Definition, entry: Table, root: Path) -> Definition:
    """Apply the keys of `entry` to `action`. Needs and variables are added, and the rest replaced."""
    changes = _checked(entry, _ACTION_KEYS)
    for key in changes.keys() & {"cwd", "env_file"}:
        changes[key] = Path(os.path.normpath(root / os.path.expanduser(changes[key])))
    if "env_file" in changes:
        changes["expands_single_quotes"] = True
    changes["env"] = {**action.env, **changes.get("env", {})}
    changes["needs"] = tuple(dict.fromkeys(action.needs + changes.get("needs", ())))
    return _with_one_port(replace(action, **changes))


def read_target(name: str, entry: Table) -> Target:
    target = Target(name, **_checked(entry, _TARGET_KEYS))
    if target.ssh is None and target.slurm is None and target.via is None:
        raise BadValue("ssh", 'A target needs "ssh", "via" or "slurm".')
    if target.via is not None and (target.ssh or target.ssh_args or not any(target.via[:1])):
        raise expected("via", 'a command in place of "ssh", as in ["docker", "exec", "-i", "box"]')
    if target.ssh and target.ssh.startswith("-"):
        raise expected("ssh", 'a destination such as "me@host". Options go in "ssh_args"')
    return target


def _checked(entry: Table, checks: dict[str, Check]) -> dict[str, Any]:
    values.check_keys(entry, checks)
    return {key: checks[key](value, key) for key, value in entry.items()}


def _with_one_port(action: Definition) -> Definition:
    ready = action.ready
    if ready is None:
        return action
    port = action.port or ("auto" if isinstance(ready.port, str) else ready.port)
    if ready.port == "auto" and port != "auto":
        raise BadValue("port", '"port" is a number, but the one in "ready" is "auto". Keep one of them.')
    if port is None and "$PORT" in (ready.url or ""):
        raise BadValue("ready", 'The URL uses $PORT, but there is no port. Add port = "auto".')
    if not (ready.text or ready.regex or ready.url or ready.port):
        if port is None:
            raise expected("ready", 'a table with "port", "text", "regex" or "url"')
        ready = replace(ready, port=port)
    return replace(action, ready=ready, port=port)


def _grace(value: object, key: str) -> float:
    with contextlib.suppress(ValueError):
        value = times.parse(value) if isinstance(value, str) else value
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= MAX_SECONDS:
        raise expected(key, 'a number of seconds or a time such as "15m", from 0 to ten years')
    return value


def _timeout(value: object, key: str) -> float:
    if not (seconds := _grace(value, key)):
        raise expected(key, "more than 0 seconds")
    return seconds


def _port(value: object, key: str) -> object:
    if value != "auto" and not (type(value) is int and 1 <= value <= 65535):
        raise expected(key, '"auto", or a number from 1 to 65535 without quotes')
    return value


def _restart(value: object, key: str) -> object:
    if value not in ("never", "on-failure"):
        raise expected(key, '"never" or "on-failure"')
    return value


def _flag(value: object, key: str) -> bool:
    if not isinstance(value, bool):
        raise expected(key, "true or false, without quotes")
    return value


def _one_or_many(value: object, key: str) -> tuple[str, ...]:
    return values.texts(values.one_or_many(value), key)


def _url(value: object, key: str) -> str:
    url = values.text(value, key)
    if not re.fullmatch(r"https?://[^\s/]\S*", url):
        raise expected(key, "an address that starts with http:// or https://")
    return url


def _ready(value: object, key: str) -> Ready:
    if not isinstance(value, dict):
        raise expected(key, 'a table, as in { port = 8000 } or { text = "Listening" }')
    try:
        return Ready(**_checked(value, _READY_KEYS))
    except BadValue as bad:
        raise BadValue(key, f'Under "ready": {bad.message}') from None


_READY_KEYS: dict[str, Check] = {
    "text": values.filled,
    "regex": values.regex,
    "port": _port,
    "url": _url,
    "timeout": _timeout,
}
_ACTION_KEYS: dict[str, Check] = {
    "command": lambda value, key: values.text(value, key).lstrip().rstrip("\n"),
    "description": lambda value, key: values.one_line(values.text(value, key)),
    "cwd": values.text,
    "env": values.variables,
    "env_file": values.filled,
    "setup": values.filled,
    "needs": _one_or_many,
    "ready": _ready,
    "port": _port,
    "restart": _restart,
    "timeout": _timeout,
    "grace": _grace,
    "on": values.filled,
    "sources": _one_or_many,
    "generates": _one_or_many,
    "watch": _one_or_many,
    "snapshot": _flag,
}
_TARGET_KEYS: dict[str, Check] = {
    "ssh": values.filled,
    "ssh_args": values.texts,
    "via": values.texts,
    "python": values.filled,
    "cwd": values.filled,
    "slurm": values.texts,
    "snapshot": _flag,
    "fetch": _flag,
    "setup": values.filled,
}
