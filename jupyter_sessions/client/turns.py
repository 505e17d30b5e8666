"""A turn: one command in a persistent shell."""

from __future__ import annotations

import math
import secrets
from concurrent.futures import Future, wait

from ..display.options import DisplayOptions
from ..display.status import printable
from ..wire.errors import SessionError
from ..wire.replies import Wire
from . import blocking
from .errors import HostUnreachable, Interrupted
from .front_end import FrontEnd
from .interrupts import explain
from .patience import patience
from .results import TurnResult
from .run import Run

BEGIN_SECONDS = 0.05  # The host has usually begun or refused a turn by then.


def take_turn(
    front: FrontEnd, shell: Run, command: str, display: DisplayOptions | None, timeout: float | None
) -> TurnResult:
    """Run a command in a shell, and show it unless `display` is None. An interrupt is passed on to it."""
    turn_id = secrets.token_hex(8)
    body = {"command": command, "timeout": timeout, "turnId": turn_id}
    reply = blocking.in_background(lambda: _ask(shell, body), "session-turn")
    try:
        if display is not None:
            if wait([reply], BEGIN_SECONDS).done:
                reply.result()  # A refusal has nothing to show.
            with patience(timeout, slack=math.inf):
                front.show_turn(shell, display, turn_id, reply)
        ended = blocking.result_of(reply)
    except KeyboardInterrupt as interrupt:
        if not reply.done() and front.is_going_away():
            explain(interrupt, f'The command in "{shell.name}" goes on running.')
        elif not reply.done():
            explain(interrupt, f'The command in "{shell.name}" was interrupted.')
            try:
                _interrupt(shell, turn_id, reply)
            except SessionError as error:
                explain(interrupt, f'The command in "{shell.name}" may still be running. {error}')
        raise
    if ended["shellEnded"]:
        front.say(printable(f'The shell "{shell.name}" has ended, and its folder and variables with it.'))
    return TurnResult(ended["exitCode"], ended["output"], ended["timedOut"], ended["truncated"])


def _ask(shell: Run, body: Wire) -> Wire:
    try:
        with patience(body["timeout"], slack=math.inf):
            reply: Wire = shell.endpoint.post(f"{shell.id}/exec", body, repeatable=False)
    except Interrupted:
        message = f'The host went away during the turn. The command goes on in "{shell.name}".'
        raise HostUnreachable(message) from None
    return reply


def _interrupt(shell: Run, turn_id: str, reply: Future[Wire]) -> None:
    """Interrupt the turn and wait for it to end, so that the next cell does not find the shell busy."""
    while not shell.endpoint.post(f"{shell.id}/interrupt", {"turnId": turn_id})["interrupted"]:
        if wait([reply], BEGIN_SECONDS).done:  # Otherwise the turn has yet to reach the host.
            return
