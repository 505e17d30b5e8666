"""Whether a request and a run are the same work. `is_identical` is the one test."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from typing import Any

from ...store.record import Record
from ...wire.create import CreateRequest
from ...wire.service import Ready
from ..backends import environment

# These describe the caller and its terminal, or are set by our own clients. They say nothing of the job.
_CALLER_VARIABLES = re.compile(
    r"""
    _ | SHLVL | PWD | OLDPWD | PS[1-4] | PROMPT_COMMAND | HIST(FILE|FILESIZE|SIZE|CONTROL|IGNORE|TIMEFORMAT)
    | (TERM|SSH_|TMUX|JPY_|JUPYTER_SESSION|XDG_SESSION_|VSCODE_|ITERM_|KITTY_|WEZTERM_|GNOME_TERMINAL_)\w*
    | COLORTERM | COLORFGBG | STY | WINDOWID | GPG_TTY | SECURITYSESSIONID | PYTEST_CURRENT_TEST
    | PAGER | GIT_PAGER | GIT_EDITOR | GIT_TERMINAL_PROMPT | LS_COLORS | MAKELEVEL | MAKEFLAGS | MFLAGS
    """,
    re.VERBOSE,
)


def fingerprint(request: CreateRequest, salt: str) -> str:
    """A digest of the command and the settings that the user gave: equal for identical runs.

    A stored one cannot be worked out again, since its variables are gone. So a setting that is added here
    must leave the digest as it is while it is unset.
    """
    given: list[object] = [
        *(request.command, request.script, request.env or {}, request.inherit_env, request.tty),
        *(request.timeout, request.grace_seconds, request.shell, request.login_shell, request.on),
    ]
    optional = [request.capture, request.input_digest or request.input_id, request.rc, request.setup]
    given += optional if any(optional) else []
    given += filter(None, [request.sweep_digest, request.snapshot])
    return hashlib.sha256(json.dumps([salt, *given], sort_keys=True).encode()).hexdigest()


def target_digest(target: Mapping[str, Any] | None) -> str | None:
    """A digest of a target's definition. A key that is not set counts as absent."""
    given = {key: value for key, value in (target or {}).items() if value is not None}
    return hashlib.sha256(json.dumps(given, sort_keys=True).encode()).hexdigest()[:16] if target else None


def digests(request: CreateRequest, salt: str) -> dict[str, str]:
    """A digest of each inherited variable. Those that the user gave are in the fingerprint instead."""
    return {
        name: hashlib.sha256(f"{salt}{name}={value}".encode(errors="surrogatepass")).hexdigest()[:12]
        for name, value in environment.of_request(replace(request, env=None)).items()
        if name not in (request.env or {}) and not _CALLER_VARIABLES.fullmatch(name)
    }


def differing(asked: CreateRequest, held: Record) -> list[str]:
    """The names of the inherited variables in which the request and the run differ."""
    if held.inherited is None or held.handle["backend"] == "ssh":  # A remote run inherits none of ours.
        return []
    ours, theirs = digests(asked, held.run_id), held.inherited
    given = {*(asked.env or {}), *held.env_names}
    return sorted(name for name in {*ours, *theirs} - given if ours.get(name) != theirs.get(name))


def must_wait(asked: CreateRequest, held: Record) -> bool:
    """Whether the request needs a run of its own, because `held` has other variables or input."""
    theirs = held.request
    wants_own_streams = asked.reader_pid is not None and not asked.any_streams
    if wants_own_streams or asked.piped_input or (theirs.capture and theirs.piped_input):
        return True
    return asked.same_env and not theirs.is_service and bool(theirs.piped_input or differing(asked, held))


def has_other_data(asked: CreateRequest, held: Record) -> bool:
    """Whether the same command is running on other input, or captures its output differently."""
    return (asked.capture or held.request.capture) and not is_identical(held, asked)


def is_identical(held: Record, asked: CreateRequest) -> bool:
    if asked.any_streams or (held.request.any_streams and not asked.capture):
        asked = replace(asked, tty=held.request.tty, capture=held.request.capture)
    is_same = any(
        held.fingerprint == fingerprint(replace(asked, timeout=timeout, grace=grace), held.run_id)
        for timeout, grace in product(_spellings(asked.timeout), _spellings(asked.grace_seconds))
    )
    is_same &= asked.expected_exit == held.request.expected_exit
    is_same &= asked.target_digest in (None, target_digest(held.target))
    # A request for a watch, metrics or an exit hook is not satisfied by a run without it.
    has_all = asked.watch in (None, held.request.watch) and (
        held.exit or asked.on_exit in (None, held.request.on_exit)
    )
    has_all = has_all and (asked.metrics or {}).items() <= (held.request.metrics or {}).items()
    return (
        is_same
        and bool(has_all)
        and _accepts_service(asked, held.port or held.request.port, held.request.ready)
    )


def _spellings(seconds: float | None) -> list[float | None]:
    """30 from a project's file and 30.0 from a request are one time, but have different digests."""
    return [seconds] if seconds is None or seconds % 1 else [int(seconds), float(seconds)]


def is_same_work(ended: Record, asked: CreateRequest) -> bool:
    """Like `is_identical`, but for what makes no difference to a run that has succeeded."""
    theirs = ended.request
    if (theirs.command or "").strip() == (asked.command or "").strip():
        asked = replace(asked, command=theirs.command, script=theirs.script)
    return is_identical(ended, replace(asked, timeout=theirs.timeout, grace=theirs.grace))


def _accepts_service(asked: CreateRequest, port: int | str | None, ready: Ready | None) -> bool:
    """Whether a run has the port and readiness tests that were asked for, which its fingerprint omits."""
    same_tests = asked.ready is None or (ready and replace(ready, timeout=asked.ready.timeout)) == asked.ready
    return same_tests and asked.port in (None, "auto", port)
