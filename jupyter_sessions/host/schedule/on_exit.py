"""`--on-exit`. Its command is a pending run, which is on the disk before the exit that it follows."""

from __future__ import annotations

import hashlib

from ...store.record import Schedule
from ...wire.create import CreateRequest
from ...wire.states import Mode
from .. import rules
from ..core import Runtime
from ..runs.starting import Step
from ..session import Session
from .pending import Pending


def watch_exits(runtime: Runtime, pending: Pending) -> None:
    def observe(session: Session, what: str) -> None:
        if what == "exit" and (step := _step_after(session)) and step.run_id not in runtime.sessions.runs:
            pending.submit([step], Schedule(), is_owed=True)

    runtime.sessions.observers.append(observe)


def _step_after(session: Session) -> Step | None:
    record, request, exit = session.record, session.record.request, session.exit
    if request.on_exit is None or exit is None or record.continued_by or record.awaits_change:
        return None
    if not record.has_started and (record.schedule is None or record.schedule.joined):
        return None  # Its caller got an error, or joined another run.
    code = 128 + exit.signal if exit.signal else exit.code
    outcome = {
        "JUPYTER_SESSION_NAME": session.name,
        "JUPYTER_SESSION_RESULT": rules.result_of(record),
        "JUPYTER_SESSION_EXIT_CODE": "" if code is None else str(code),
    }
    hook = CreateRequest(
        cwd=request.cwd,
        project=request.project,
        name=f"{session.name}-on-exit",
        mode=Mode.COMMAND,
        command=request.on_exit,
        shell="posix",
        rc_files=False,
        stdin=False,
        env={**(request.env or {}), **outcome},
        base_env=request.base_env,
        python_folder=request.python_folder,
        limits=request.limits,
    )
    return Step(hook, run_id=hashlib.sha256(f"{record.run_id} {len(record.marks)}".encode()).hexdigest()[:24])
