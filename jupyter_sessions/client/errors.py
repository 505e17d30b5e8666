"""What a client raises, beside the host's own refusals and the failures of a Session."""

from __future__ import annotations

from ..model.errors import SessionError


class HostUnreachable(SessionError, ConnectionError):
    """No host answered, and none could be started."""


class HostSilent(HostUnreachable):
    """The host took a request, and did not answer in time."""


class NoAnswer(HostSilent):
    """The time ran out, and the host is neither suspended nor gone."""


class Interrupted(HostUnreachable):
    def __init__(self) -> None:
        super().__init__("The host went away before it had answered. The request may have been carried out.")


class SessionNotFound(SessionError, LookupError):
    """No session has that name or id."""


class WaitTimeout(SessionError, TimeoutError):
    """A wait ran out of time before there was a run to wait for."""


class UsageError(SessionError, ValueError):
    """The call or the command line is wrong."""
