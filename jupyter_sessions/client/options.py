"""The options of a run, and the request that they make."""

from __future__ import annotations

import os
import posixpath
import re
import secrets
import shlex
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any, Literal, TypedDict

from ..display.options import ALL_LINES, DisplayOptions
from ..wire import metrics, times
from ..wire.errors import did_you_mean
from ..wire.expand import word
from ..wire.times import Time
from .data import Input
from .environment import for_commands, limits
from .errors import UsageError
from .front_end import FrontEnd
from .lookup import Scope

Word = str | os.PathLike[str] | int | float
Work = str | Callable[..., Any] | None  # An action's name, or a function.
Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
Metrics = str | Sequence[str] | Mapping[str, str | re.Pattern[str] | None]


class CommonOptions(TypedDict, total=False):
    """What a run and a shell have in common."""

    cwd: str | os.PathLike[str] | None
    env: Mapping[str, Word | None] | None
    shell: str | None
    cols: int | None
    rows: int | None
    on: str | None
    slurm: str | Iterable[str] | None
    keep: bool


class ShellOptions(CommonOptions, total=False):
    fresh: bool


class RunOptions(CommonOptions, total=False):
    command: str | os.PathLike[str] | Sequence[Word] | None
    script: bool
    name: str | None
    timeout: Time | None
    grace: Time | None
    check: bool
    expect_exit: int
    stdin: bool | None
    tty: bool
    capture: bool
    input: Input | None
    rc: bool
    replace: bool
    once: bool
    sources: Paths | None
    generates: Paths | None
    watch: Paths | None
    force: bool
    snapshot: bool
    on_exit: str | None
    metrics: Metrics | None
    port: int | Literal["auto"] | None
    ready_text: str | None
    ready_regex: str | None
    ready_port: int | Literal["auto"] | None
    ready_url: str | None
    ready_timeout: Time | None
    tail: int | Literal["all"] | None
    quiet: bool
    plain: bool


class SubmitOptions(RunOptions, total=False):
    queue: str | None
    after: object  # A name, a Session or a Sweep, or a list of those.
    retries: int | None
    first: bool


class SweepOptions(SubmitOptions, total=False):
    jobs: int | None
    wait: bool
    dry_run: bool


def as_list(value: Any) -> list[Any]:
    """Turn an option that takes one value or several into a list."""
    is_one = isinstance(value, str | bytes) or not isinstance(value, Iterable)
    return [] if value is None else [value] if is_one else list(value)


def seconds(time: Time | None) -> float | None:
    try:
        given = times.parse(time) if isinstance(time, str) else time
    except ValueError as error:
        raise UsageError(f"{error}.") from None
    return given.total_seconds() if isinstance(given, timedelta) else given


def regex_text(regex: str | re.Pattern[str]) -> str:
    """A regular expression as text for the host, with a compiled one's flags written inline."""
    if not isinstance(regex, re.Pattern):
        return regex
    flags = "".join(letter for letter in "aisx" if regex.flags & getattr(re, letter.upper()))
    return f"(?{flags}){regex.pattern}" if flags else regex.pattern


def given_metrics(given: Metrics | None) -> dict[str, str | None] | None:
    """Each metric's regex, or None for its name and then a number. In a list, a text may be NAME=REGEX."""
    pairs: list[tuple[Any, Any]] = list(given.items()) if isinstance(given, Mapping) else []
    for each in () if isinstance(given, Mapping) else as_list(given):
        name, equals, regex = each.partition("=") if isinstance(each, str) else (each, "", "")
        pairs.append((name, regex if equals else None))
    for name, _ in pairs:
        if not (isinstance(name, str) and re.fullmatch(metrics.NAME, name)):
            raise UsageError(f"{name!r} cannot name a metric. Give a word such as val/loss, or NAME=REGEX.")
    if len(dict(pairs)) < len(pairs):
        raise UsageError("Two metrics have one name.")
    return {name: regex and regex_text(regex) for name, regex in pairs} or None


def refuse_unknown(options: Mapping[str, object], kind: type) -> None:
    for name in options.keys() - kind.__annotations__.keys():
        raise UsageError(f'There is no option "{name}".{did_you_mean(name, kind.__annotations__)}')


def display_options(options: RunOptions) -> DisplayOptions:
    tail = options.get("tail")
    return DisplayOptions(
        tail=ALL_LINES if tail == "all" else tail and min(tail, ALL_LINES),
        quiet=options.get("quiet", False),
        plain=options.get("plain", False),
        rows=options.get("rows"),
        expected_exit=options.get("expect_exit") or 0,
    )


def folder_of(scope: Scope, options: CommonOptions) -> str | None:
    if (cwd := options.get("cwd")) is None:
        return None
    there = word(cwd).replace(os.sep, "/")  # A server's paths are POSIX, even for a client on Windows.
    return posixpath.join(scope.folder, os.path.expanduser(cwd) if scope.home.paths else there)


def given_env(env: Mapping[str, Word | None] | None) -> dict[str, str | None] | None:
    return {name: None if value is None else word(value) for name, value in (env or {}).items()} or None


def common_body(scope: Scope, front: FrontEnd, options: CommonOptions) -> dict[str, Any]:
    cols, rows = front.size()
    body: dict[str, Any] = {
        "env": given_env(options.get("env")),
        "shell": options.get("shell"),
        "cols": options.get("cols") or cols,
        "rows": options.get("rows") or rows,
        "on": options.get("on"),
        "slurmOptions": [word(each) for each in as_list(options.get("slurm"))] or None,
        "lifetime": "leased" if front.is_unattended_kernel and not options.get("keep") else None,
    }
    has_keyboard = front.can_type and front.reader_pid is None  # A filter has no terminal.
    return {**body, **inherited(scope, front, has_keyboard=has_keyboard)}


def inherited(scope: Scope, front: FrontEnd, *, has_keyboard: bool) -> dict[str, Any]:
    if scope.home.paths is None:  # Another machine has an environment of its own.
        return {}
    return {
        "baseEnv": for_commands(os.environ, has_keyboard=has_keyboard),
        "limits": limits(),
        "pythonFolder": os.path.dirname(sys.executable) if front.puts_python_first else None,
    }


def is_captured(options: RunOptions) -> bool:
    return bool(options.get("capture")) or options.get("input") is not None


def leave_input_open(options: RunOptions) -> None:
    """By default, let a later `send` type into the run. A captured one would never get end of file."""
    options.setdefault("stdin", not is_captured(options))


def run_body(
    scope: Scope, front: FrontEnd, action: str | None, args: Sequence[Word], options: RunOptions
) -> dict[str, Any]:
    command = options.get("command")
    if (action is None) == (command is None):
        raise UsageError("Give either an action's name or a command.")
    if command is not None and not isinstance(command, str):
        command = shlex.join(map(word, command if isinstance(command, Iterable) else [command]))
    ready = {key: options.get(f"ready_{key}") for key in ("text", "regex", "port", "url")}
    ready["timeout"] = seconds(options.get("ready_timeout"))
    ready = {key: value for key, value in ready.items() if value is not None}
    lone_timeout = ready.pop("timeout") if list(ready) == ["timeout"] else None
    if lone_timeout is not None and action is None:
        raise UsageError("A timeout for readiness needs a text, regex, port or URL to wait for.")
    if (
        stdin := options.get("stdin")
    ) is None:  # A captured run has no prompt, so nothing would close its input.
        stdin = front.can_type and (front.reader_pid is not None or not is_captured(options))
    patterns = given_metrics(options.get("metrics"))
    return {
        **common_body(scope, front, options),
        **({"metrics": patterns, "cols": options.get("cols")} if patterns else {}),  # The host makes it wide.
        "cwd": scope.folder,
        # Relative to "cwd".
        "runIn": folder_of(scope if scope.home.paths else Scope(scope.home, "."), options),
        "actionId": action,
        "args": [word(arg) for arg in args],
        "command": command,
        "stdin": stdin,
        "capture": is_captured(options),
        "readerPid": front.reader_pid,
        "anyStreams": front.takes_any_streams,
        "echo": not front.pipes_input,
        "pipedInput": front.pipes_input and not front.has_idle_input,
        "ready": ready or None,
        "readyTimeout": lone_timeout,
        "ifExists": "same",
        "expectedExit": options.get("expect_exit"),
        "executionId": secrets.token_hex(8),
        "once": options.get("once") and not options.get("force"),
        "timeout": seconds(options.get("timeout")),
        "grace": seconds(options.get("grace")),
        "onExit": options.get("on_exit"),
        **{
            key: [word(each) for each in as_list(options.get(key))] or None
            for key in ("sources", "generates", "watch")
        },
        **{
            key: options.get(key)
            for key in ("name", "script", "tty", "rc", "port", "replace", "force", "snapshot")
        },
    }
