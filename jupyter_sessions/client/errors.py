"""What a client raises, beside the host's own refusals and the failures of a Session."""

from __future__ import annotations

from ..wire.errors import SessionError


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
    """A wait timed out before the run had started."""


class NotRead(SessionError, TimeoutError):
    """Sending input timed out. What the host already has cannot be taken back."""

    def __init__(self, name: str, handed_over: int, size: int) -> None:
        if handed_over == 0:
            fate = "None of this was sent, since earlier input is still waiting."
        elif handed_over == size:
            fate = "All of this is waiting, and arrives if it reads again."
        else:
            fate = (
                f"The first {handed_over:,} characters are waiting, and arrive if it reads again. "
                f"The other {size - handed_over:,} were not sent."
            )
        super().__init__(f'"{name}" is not reading its input. {fate}')


class UsageError(SessionError, ValueError):
    """The call or the command line is wrong."""
