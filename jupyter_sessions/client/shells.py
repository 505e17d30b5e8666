"""Persistent shells, and turns in them."""

from __future__ import annotations

import hashlib
import os
import secrets
from concurrent.futures import Future, wait

from ..display.options import DisplayOptions
from ..model.errors import SessionError
from . import leases
from .background import in_background
from .errors import SessionFailed, UsageError
from .front_end import FrontEnd
from .lookup import Scope
from .options import ShellOptions, common_body, folder_of, refuse_unknown
from .results import TurnResult
from .running import explain
from .session import MAX_QUOTED_CHARS, Session
from .transport import Wire

DEFAULT_NAME = "shell"
BEGIN_SECONDS = 0.05  # By then the host has mostly begun a turn, or refused it.


def open_shell(scope: Scope, front: FrontEnd, name: str, options: ShellOptions) -> Session:
    """The project's running shell of that name, or else a new one."""
    refuse_unknown(options, ShellOptions)
    body = common_body(scope, front, options)
    named = (each for each in scope.sessions() if each.name == name and each._state["status"] == "running")
    session = next(named, None)
    if session is None:
        root = scope.project()["root"]
        # The id comes from the name, so that racing calls get one shell.
        key = hashlib.sha256(os.fsencode(f"{root}\0{name}")).hexdigest()[:8]
        where = {"cwd": folder_of(scope, options) or scope.folder, "project": root}
        session = Session(
            scope.home, scope.home.post("create", {**body, **where, "name": name, "sessionId": f"sh-{key}"})
        )
    elif session._state["mode"] == "command":
        raise UsageError(f'"{name}" is a running command. Give the shell another name.')
    if body["lifetime"] == "leased":
        leases.hold(session._endpoint, session._state)
    return session


def take_turn(
    front: FrontEnd,
    shell: Session,
    command: str,
    look: DisplayOptions | None,
    *,
    timeout: float | None,
    check: bool,
) -> TurnResult:
    """With no `look`, nothing is shown. An interrupt is passed on to the command."""
    turn_id = secrets.token_hex(8)
    body = {"command": command, "timeout": timeout, "turnId": turn_id}
    reply: Future[Wire] = in_background(
        lambda: shell._endpoint.post(f"{shell.run_id}/exec", body, repeatable=False), "session-turn"
    )
    try:
        if look is not None:
            if wait([reply], BEGIN_SECONDS).done:
                reply.result()  # A refusal has nothing to show.
            front.show_turn(shell, look, turn_id, reply)
        ended = reply.result()
    except KeyboardInterrupt as interrupt:
        if not reply.done() and not front.is_going_away():
            explain(interrupt, f'The command in "{shell.name}" was interrupted.')
            try:
                _interrupt(shell, turn_id, reply)
            except SessionError as error:
                explain(interrupt, f'The command in "{shell.name}" may still be running. {error}')
        raise
    result = TurnResult(ended["exitCode"], ended["output"], ended["timedOut"], ended["truncated"])
    if check and (result.timed_out or result.exit_code != (look.expected_exit if look else 0)):
        how = "was cut short" if result.exit_code is None else f"ended with exit code {result.exit_code}"
        message = f'The command in "{shell.name}" {"timed out" if result.timed_out else how}.'
        raise SessionFailed(message, shell, "\n".join(result.output.splitlines()[-5:])[-MAX_QUOTED_CHARS:])
    return result


def _interrupt(shell: Session, turn_id: str, reply: Future[Wire]) -> None:
    """It waits for the turn's end, so that the next cell does not find the shell busy."""
    while not shell._endpoint.post(f"{shell.run_id}/interrupt", {"turnId": turn_id})["interrupted"]:
        if wait([reply], BEGIN_SECONDS).done:  # Or else its request has yet to reach the host.
            return
