"""Persistent shells, and turns in them."""

from __future__ import annotations

import contextlib
import hashlib
import os
import secrets
import threading
from concurrent.futures import Future, wait

from ..model.errors import SessionError
from . import leases
from .errors import UsageError
from .front_end import FrontEnd, Look
from .lookup import Scope
from .options import PlaceOptions, folder_of, place_body, refuse_unknown
from .results import TurnResult
from .running import explain
from .session import Session
from .transport import Wire

DEFAULT_NAME = "shell"
INTERRUPT_SECONDS = 5  # For a turn to end after Ctrl-C, so that the next cell does not find it busy.


def open_shell(scope: Scope, front: FrontEnd, name: str, options: PlaceOptions) -> Session:
    """The project's running shell of that name, or else a new one."""
    refuse_unknown(options, PlaceOptions)
    body = place_body(scope, front, options)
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


def show_turn(
    front: FrontEnd, shell: Session, command: str, look: Look, *, timeout: float | None, check: bool
) -> TurnResult:
    turn_id = secrets.token_hex(8)
    reply: Future[Wire] = Future()

    def take() -> None:
        try:
            reply.set_result(shell._take_turn(command, timeout, turn_id))
        except Exception as error:
            reply.set_exception(error)

    threading.Thread(target=take, name="session-turn", daemon=True).start()
    try:
        if wait([reply], 0.05).done:
            reply.result()  # A refusal has nothing to show.
        front.show_turn(shell, look, turn_id, reply)
    except KeyboardInterrupt as interrupt:
        if not reply.done() and not front.is_going_away():
            explain(interrupt, f'The command in "{shell.name}" was interrupted.')
            with contextlib.suppress(SessionError):
                shell._type("\x03")
            wait([reply], INTERRUPT_SECONDS)
        raise
    return shell._turn_result(reply.result(), check=check, expected_exit=look.expected_exit)
