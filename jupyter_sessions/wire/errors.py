"""Errors that cross the wire, and the base of every exception that we raise."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .limits import MAX_MESSAGE_BYTES

OUTAGES = ("SSH_FAILED", "VIA_FAILED", "CONTAINER_NOT_RUNNING")  # The codes of a target that may come back.


class SessionError(Exception):
    """The base of every exception from jupyter_sessions. Its text names the cause and the fix."""

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickle without calling `__init__`, whose arguments differ between subclasses.
        return _unpickled, (type(self), self.args), vars(self)

    def _render_traceback_(self) -> list[str]:
        # IPython shows this in place of a traceback, whose frames would all be ours.
        return f"{type(self).__name__}: {self}".splitlines()


def _unpickled(kind: type[SessionError], args: tuple[object, ...]) -> SessionError:
    error = kind.__new__(kind)
    error.args = args
    return error


class ApiError(SessionError):
    """A host's refusal: an HTTP `status`, a fixed `error` text, a machine `code` and a sentence."""

    def __init__(self, status: int, error: str, code: str, message: str, **extra: Any) -> None:
        super().__init__(message)
        self.status = status
        self.error = error
        self.code = code
        self.message = message
        self.extra = extra

    def reworded(self, message: str) -> ApiError:
        return ApiError(self.status, self.error, self.code, message, **self.extra)

    @classmethod
    def from_wire(cls, body: Mapping[str, Any], status: int = 400) -> ApiError:
        """Rebuild an error from a reply or a record. `status` is for a body that has none."""
        return cls(**{"status": status, **body})

    def to_wire(self) -> dict[str, Any]:
        return {"error": self.error, "code": self.code, "message": self.message, **self.extra}


def session_not_found(key: str) -> ApiError:
    return ApiError(
        404,
        "Terminal session not found",
        "SESSION_NOT_FOUND",
        f'There is no session "{key[:128]}" on this host. List the sessions to see their ids.',
    )


def not_running(message: str) -> ApiError:
    return ApiError(409, "Terminal session is not running", "NOT_RUNNING", message)


def stop_failed(message: str, **extra: Any) -> ApiError:
    return ApiError(409, "Failed to stop terminal", "STOP_FAILED", message, **extra)


def holder_silent(name: str) -> ApiError:
    return stop_failed(f'The holder of "{name}" does not answer. It may have been suspended.')


def host_closing() -> ApiError:
    """The error that tells a client to send its request again, to the next host."""
    return ApiError(503, "Host is shutting down", "HOST_CLOSING", "The host is shutting down. Try again.")


def being_closed(name: str, **extra: Any) -> ApiError:
    return ApiError(
        400,
        "Session is being closed",
        "CLOSING",
        f'"{name}" is being closed. Wait for that to finish, then create it again.',
        **extra,
    )


def env_unknown(name: str, variables: list[str]) -> ApiError:
    return ApiError(
        409,
        "Environment is not known",
        "ENV_UNKNOWN",
        f'"{name}" was given {some_of(variables) or "its environment"}, which is no longer kept. '
        "Run the cell or command that started it, or use `retry` with the same --env.",
        variables=variables,
    )


def not_captured(run: str) -> ApiError:
    message = f'"{run}" was not captured. Run it with --capture (in Python, capture=True).'
    return ApiError(409, "Run was not captured", "NOT_CAPTURED", message)


def not_whole(run: str, stream: str, why: str) -> ApiError:
    return ApiError(409, "Stream is not whole", "NOT_WHOLE", f'The {stream} of "{run}" is not whole: {why}.')


def spawn_failed(reason: str) -> ApiError:
    return ApiError(400, "Failed to spawn terminal", "SPAWN_FAILED", f"The process did not start: {reason}.")


def some_of(names: Sequence[str], limit: int = 8) -> str:
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def did_you_mean(wrong: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest names, with a space before it; empty if none is near."""
    near = difflib.get_close_matches(wrong[:200], sorted(set(known)), n=3)
    ratios = [difflib.SequenceMatcher(None, name, wrong[:200]).ratio() for name in near]
    near = [name for name, ratio in zip(near, ratios, strict=True) if ratio > ratios[0] - 0.1]
    return f" Did you mean {' or '.join(f'{chr(34)}{name}{chr(34)}' for name in near)}?" if near else ""


def refuse_too_large(size: int) -> None:
    if size > MAX_MESSAGE_BYTES:
        message = (
            f"This request is {size / 2**20:,.1f} MiB, and one may be {MAX_MESSAGE_BYTES >> 20} MiB. "
            "Put large data in a file, not in a command, a variable or a parameter."
        )
        raise ApiError(413, "Request is too large", "TOO_LARGE", message)
