"""Why a command ended before its relay had answered, and what to do about it."""

from __future__ import annotations

import re

from ....holder.child import describe
from ....wire.errors import ApiError
from .command import Command

_REFUSAL = re.compile(r"Permission denied \(|Too many authentication failures")
_NO_PACKAGE = re.compile(r"No module named|Unknown option: -P")
# Matched by text, since csh exits with 1 for this, and container runtimes with any status.
_NO_PROGRAM = re.compile(r"not found|no such file|permission denied", re.IGNORECASE)
_NO_CONTAINER = re.compile(
    r"""
    is\ (not\ running|paused|restarting) | no\ such\ container  # docker and podman
    | on\ running\ containers | container\ state\ improper  # podman
    | pods?\ "[^"]*"\ not\ found | container\ not\ found | completed\ pod | not\ have\ a\ host  # kubectl
    | no\ instance\ found  # apptainer
    | (stopped|paused)\ container | container\ does\ not\ exist  # runc
    """,
    re.VERBOSE | re.IGNORECASE,
)


class Unreachable(ApiError):
    def __init__(self, code: str, cause: str, fix: str) -> None:
        super().__init__(400, "Failed to spawn terminal", code, f"{cause}. {fix}")
        self.cause, self.fix = cause, fix


def failure_code(command: Command) -> str:
    """The general error code, for a failure that has no specific one."""
    return "SSH_FAILED" if command.is_ssh else "VIA_FAILED"


def not_run(command: Command, error: OSError) -> Unreachable:
    if command.is_ssh:
        fix = "Check that OpenSSH's client is installed."
        return Unreachable("SSH_FAILED", f"Could not run ssh ({describe(error)})", fix)
    cause = f'Could not run the "via" of {command.destination} ({describe(error)})'
    return Unreachable("VIA_FAILED", cause, "Its first word must be a program on your PATH.")


def diagnose(command: Command, status: int | None, errors: str) -> Unreachable:
    """Explain a failed connection from its stderr. `status` is None if we stopped waiting for it."""
    where = command.destination
    cleaned = (re.sub(r"[\x00-\x1f\x7f]", "", line).strip() for line in errors.splitlines())
    lines = [line[:300].rstrip(".") for line in cleaned if line][::-1]  # The last is the likeliest cause.
    if command.is_ssh and status == 255 and (refusal := _login_failure(command, lines)):
        return refusal
    if not command.is_ssh and (said := next(filter(_NO_CONTAINER.search, lines), None)):
        cause = f"The container of {where} is not running ({said})"
        return Unreachable("CONTAINER_NOT_RUNNING", cause, 'Start it, or correct the target\'s "via".')
    said = lines[0] if lines else ""
    if _is_not_installed(command, status, lines):
        fix = (
            "Install jupyter-sessions there, under Python 3.11 or later, "
            'and set the target\'s "python" to that interpreter.'
        )
        cause = f"{command.python} on {where} has no jupyter-sessions ({said})"
        return Unreachable("NOT_INSTALLED", cause, fix)
    program = "ssh" if command.is_ssh else command.args[0]
    cause = said or ("it did not answer" if status is None else f"{program} ended with status {status}")
    fix = f"Check that `{command.by_hand}` works."
    if not command.is_ssh:
        fix = 'Its "via" must run the words that are added to it, with their input (-i) and no terminal (-t).'
    return Unreachable(failure_code(command), f"Could not reach {where} ({cause})", fix)


def _login_failure(command: Command, lines: list[str]) -> Unreachable | None:
    where, ssh = command.destination, command.by_hand
    if any("HOST IDENTIFICATION HAS CHANGED" in line for line in lines):
        fix = f"Run `{ssh}` in a terminal to see the details, and ask its admin before you trust the new one."
        return Unreachable("SSH_HOST_KEY", f"The host key of {where} has changed", fix)
    if any("Host key verification failed" in line for line in lines):
        fix = f"Run `{ssh}` in a terminal once, and check and accept the key."
        return Unreachable("SSH_HOST_KEY", f"The host key of {where} is not known", fix)
    if said := next(filter(_REFUSAL.search, lines), None):  # It names the jump host, if that refused.
        fix = (
            f"`{ssh}` must work with no prompt: install your key with ssh-copy-id, load it with ssh-add, "
            "or log in once through a ControlMaster."
        )
        return Unreachable("SSH_REFUSED", f"{where} refused the login ({said})", fix)
    return None


def _is_not_installed(command: Command, status: int | None, lines: list[str]) -> bool:
    if status in (126, 127) or any(map(_NO_PACKAGE.search, lines)):
        return True
    python = re.escape(command.python.removeprefix("~"))
    return any(re.search(f'{python}[\\\\"`]*[: ]', line) and _NO_PROGRAM.search(line) for line in lines[:1])
