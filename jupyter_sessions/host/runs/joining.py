"""Whether a request may share an existing run. A caller never gets another job's result unawares."""

from __future__ import annotations

import hashlib
import re
from dataclasses import replace

from ...store.record import Record, fingerprint, target_digest
from ...wire.create import CreateRequest
from ...wire.errors import ApiError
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
    if wants_own_streams or asked.has_piped_input or (theirs.capture and theirs.has_piped_input):
        return True
    return (
        asked.same_env and not theirs.is_service and (theirs.has_piped_input or bool(differing(asked, held)))
    )


def has_other_data(asked: CreateRequest, held: Record) -> bool:
    """Whether the same command is running on other input, or captures its output differently."""
    return (asked.capture or held.request.capture) and not is_identical(held, asked)


def is_identical(held: Record, asked: CreateRequest) -> bool:
    if asked.any_streams or (held.request.any_streams and not asked.capture):
        asked = replace(asked, tty=held.request.tty, capture=held.request.capture)
    is_same = held.fingerprint == fingerprint(asked, held.run_id)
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


def _accepts_service(asked: CreateRequest, port: int | str | None, ready: Ready | None) -> bool:
    """Whether a run has the port and readiness tests that were asked for, which its fingerprint omits."""
    same_tests = asked.ready is None or (ready and replace(ready, timeout=asked.ready.timeout)) == asked.ready
    return same_tests and asked.port in (None, "auto", port)


def refuse_other_request(held: Record, asked: CreateRequest) -> None:
    """Raise if the id is in use for another folder, purpose, mode or command."""
    ours = held.request
    if ours.cwd != asked.cwd:
        differs = "working directory"
    elif ours.purpose.action_id != asked.purpose.action_id:
        differs = "purpose"
    elif ours.purpose.action_id is not None:
        return
    elif ours.mode is not asked.mode:
        differs = "mode"
    elif ours.command != asked.command:
        differs = "command"
    else:
        return
    if not held.has_started:
        error = f"Terminal session is already being created with a different {differs}"
    elif differs == "working directory":
        error = "Terminal session belongs to a different working directory"
    else:
        error = f"Terminal session is already running with a different {differs}"
    message = f'The id "{held.session_id}" is in use with another {differs}. Close it, or use another id.'
    raise ApiError(400, error, "SESSION_CONFLICT", message)


def refuse_adoption(held: Record, asked: CreateRequest) -> None:
    if held.session_id == asked.session_id:
        refuse_other_request(held, asked)
    extra = {"sessionId": held.session_id, "runId": held.run_id}
    has_needs = held.schedule is not None and bool(held.schedule.after)
    state = f'"{held.request.name}" is {"waiting for its needs" if has_needs else "already running"}'
    if asked.if_exists == "fail" and not has_needs:
        message = f"{state}. Stop it first."
        raise ApiError(409, "Terminal session already exists", "ALREADY_RUNNING", message, **extra)
    if asked.if_exists == "fail" or (asked.if_exists == "same" and not is_identical(held, asked)):
        raise differs(held, f"{state} with another command or other settings.")


def differs(held: Record, conflict: str) -> ApiError:
    extra = {"sessionId": held.session_id, "runId": held.run_id, "conflict": conflict}
    message = f"{conflict} Stop it first, or use another name."
    return ApiError(409, "Terminal session is running with other settings", "RUN_DIFFERS", message, **extra)
