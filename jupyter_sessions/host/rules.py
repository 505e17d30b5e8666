"""The rules, as functions of plain data."""

from __future__ import annotations

import bisect
import os
import re
from collections.abc import Hashable, Sequence

from ..store.record import Mark, Record
from ..wire.create import CreateRequest
from ..wire.states import EndReason, Mode

STARTUP_WINDOW_MS = 10_000
_AFTER_FIRST_JOB = " changed after the sweep's first job started."


def slots(request: CreateRequest) -> list[Hashable]:
    """The keys that a run holds exclusively while it has a process: its id, and its action in a folder."""
    action = request.purpose.action_id
    # By its path too, since "shop/dev" of a project is "dev" of its folder "shop".
    names = (action, os.path.join(request.project or "", action)) if action else ()
    return [*filter(None, [request.session_id]), *((name, request.cwd) for name in names)]


def is_clean_exit(record: Record) -> bool:
    """Whether the user ended this shell on purpose, so that nobody needs its last screen."""
    exit = record.exit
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


def stock_shell_name(terminal_name: str) -> str:
    """The name of the session behind a terminal that JupyterLab has opened."""
    return f"terminal-{terminal_name}"


def job_session_id(sweep: str, number: int) -> str:
    return f"{sweep}_{number}"


def job_run_id(sweep: str, number: int, attempt: int) -> str:
    """A job's run id. Every host derives the same one, so no attempt can be started twice."""
    return f"{job_session_id(sweep, number)}_{attempt}"


def parse_job_id(key: str) -> tuple[str, int, int | None] | None:
    """Parse a job's session id or run id into its sweep, number and attempt (None for a session id)."""
    found = re.fullmatch(r"([0-9a-f]{16})_([1-9][0-9]{0,8})(?:_([1-9][0-9]{0,8}))?", key)
    return (found[1], int(found[2]), int(found[3]) if found[3] else None) if found else None


def result_of(record: Record) -> str:
    """A run's result in one word, for programs. Until it ends, this is its phase."""
    return str(record.result or record.phase)


def unlike_first_job(names: Sequence[str]) -> tuple[str, ...]:
    """A notice for each file or variable that is no code, and that a sweep's jobs did not all have alike."""
    return tuple(name + _AFTER_FIRST_JOB for name in names)


def is_unlike_first_job(notice: str) -> bool:
    return notice.endswith(_AFTER_FIRST_JOB)
