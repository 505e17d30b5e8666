"""What a client raises, beside the host's own refusals."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..model.errors import SessionError

if TYPE_CHECKING:
    from .session import Session


class HostUnreachable(SessionError, ConnectionError):
    """No host answered, and none could be started."""


class SessionNotFound(SessionError, LookupError):
    """No session has that name or id."""


class SessionFailed(SessionError):
    """A run did not end, or get ready, as it should have. `session` is that run."""

    def __init__(self, message: str, session: Session, last_lines: str = "") -> None:
        super().__init__(
            f"{message} Its last lines:\n{last_lines.rstrip()}" if last_lines.strip() else message
        )
        self.message = message
        self.session = session


class SessionTimeout(SessionFailed, TimeoutError):
    """A wait ran out of time. The session goes on running."""


class PlanTimeout(SessionError, TimeoutError):
    """A wait ran out of time before the action had a run."""


class UsageError(SessionError, ValueError):
    """The call or the command line is wrong."""
