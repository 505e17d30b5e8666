"""The rules, as functions of plain data."""

from __future__ import annotations

import bisect
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..model.create import CreateRequest
from ..model.errors import ApiError
from ..model.record import Mark, Record, fingerprint
from ..model.service import Ready
from ..model.states import EndReason, Mode

STARTUP_WINDOW_MS = 10_000
MAX_KEPT_RUNS = 5000  # However small their logs, since each record is read when a host starts.


def action_key(request: CreateRequest) -> tuple[str, str] | None:
    """Two requests with the same key never run at once."""
    return (request.purpose.action_id, request.cwd) if request.purpose.action_id else None


def refuse_other_request(held: Record, asked: CreateRequest, *, starting: bool) -> None:
    """An id that is in use serves only the request that it was made for."""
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
    if starting:
        error = f"Terminal session is already being created with a different {differs}"
    elif differs == "working directory":
        error = "Terminal session belongs to a different working directory"
    else:
        error = f"Terminal session is already running with a different {differs}"
    message = f'The id "{held.session_id}" is in use with another {differs}. Close it, or use another id.'
    raise ApiError(400, error, "SESSION_CONFLICT", message)


def is_identical(held: Record, asked: CreateRequest) -> bool:
    is_same = held.fingerprint == fingerprint(asked, held.run_id)
    return is_same and accepts_service(asked, held.port, held.request.ready)


def accepts_service(asked: CreateRequest, port: int | str | None, ready: Ready | None) -> bool:
    """The stored fingerprint leaves out the port and the tests of readiness. Only those asked for count."""
    same_tests = asked.ready is None or (ready and replace(ready, timeout=asked.ready.timeout)) == asked.ready
    return same_tests and asked.port in (None, "auto", port)


def refuse_adoption(held: Record, asked: CreateRequest) -> None:
    ids = {"sessionId": held.session_id, "runId": held.run_id}
    running = f'"{held.request.name}" is already running'
    if asked.if_exists == "fail":
        message = f"{running}. Stop it first."
        raise ApiError(409, "Terminal session already exists", "ALREADY_RUNNING", message, **ids)
    if asked.if_exists == "same" and not is_identical(held, asked):
        message = f"{running} with another command or other settings. Stop it first, or use another name."
        raise ApiError(409, "Terminal session is running with other settings", "RUN_DIFFERS", message, **ids)


def is_clean_exit(record: Record) -> bool:
    """Whether the user ended this shell on purpose, so that nobody needs its last screen."""
    exit = record.marks[-1].exit if record.marks else None
    return (
        record.request.mode is Mode.INTERACTIVE
        and record.request.on is None  # There, a status of 0 may only be the connection's.
        and exit is not None
        and (exit.reason, exit.code, exit.signal) == (EndReason.EXITED, 0, None)
        and exit.at - record.started_at >= STARTUP_WINDOW_MS  # Sooner is a failed start.
    )


def position(marks: Sequence[Mark], q: int) -> tuple[int, int]:
    """The offset in the log, and the number of marks passed, that `q` stands for."""
    passed = bisect.bisect_right(range(len(marks)), q, key=lambda index: marks[index].offset + index + 1)
    return q - passed, passed


def terminal_name(name: str, run_id: str) -> str:
    """Jupyter's stock routes take only letters, digits and underscores."""
    return f"{re.sub(r'[^A-Za-z0-9]+', '_', name)[:40].strip('_') or 'session'}_{run_id[:6]}"


@dataclass(frozen=True)
class Ended:
    run_id: str
    at: int
    size: int
    listed: bool


def past_retention(
    runs: list[Ended], now: int, *, max_bytes: int, max_days: float, max_listed: int
) -> tuple[list[str], list[str]]:
    """The ended runs to take off the list, and those to erase. The newest are kept."""
    unlist, erase = [], []
    size = listed = 0
    for kept, run in enumerate(sorted(runs, key=lambda run: -run.at)):
        is_too_large = run.size > max_bytes  # It goes, and need not take all older ones with it.
        size += 0 if is_too_large else run.size
        listed += run.listed
        if is_too_large or size > max_bytes or now - run.at > max_days * 86_400_000 or kept >= MAX_KEPT_RUNS:
            erase.append(run.run_id)
        elif run.listed and listed > max_listed:
            unlist.append(run.run_id)
    return unlist, erase
