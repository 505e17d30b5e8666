"""How ssh is run, and what its failures mean."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...model.errors import ApiError

RELAY = "jupyter_sessions.relay"
CONNECT_SECONDS = 10

# ssh keeps the first value of an option, so a target's `ssh_args` win over these.
_OPTIONS = (
    "BatchMode=yes",  # Nobody is there to answer a prompt.
    f"ConnectTimeout={CONNECT_SECONDS}",
    "RemoteCommand=none",
    "PermitLocalCommand=no",  # Its output would go into the pipe.
    "ControlMaster=no",  # It may use the user's master. As the master, its end would end their logins.
    "ClearAllForwardings=yes",  # Those ports are for the user's own login, which may have them already.
)


@dataclass(frozen=True)
class SshCommand:
    """One connection serves every run that has the same command."""

    destination: str
    args: tuple[str, ...]
    python: str

    @classmethod
    def of(cls, target: Mapping[str, Any]) -> SshCommand:
        return cls(target["ssh"], tuple(target.get("ssh_args") or ()), target.get("python") or "python3")

    @property
    def argv(self) -> list[str]:
        home, path = ("~/", self.python[2:]) if self.python.startswith("~/") else ("", self.python)
        options = [word for option in _OPTIONS for word in ("-o", option)]
        # With -P, a file in the far home folder cannot stand in for a module.
        relay = f"{home}{shlex.quote(path)} -P -m {RELAY}"
        return ["ssh", *self.args, *options, "-T", "--", self.destination, relay]

    @property
    def by_hand(self) -> str:
        return shlex.join(["ssh", *self.args, self.destination])


class Unreachable(ApiError):
    def __init__(self, code: str, cause: str, fix: str) -> None:
        super().__init__(400, "Failed to spawn terminal", code, f"{cause}. {fix}")
        self.cause, self.fix = cause, fix


def diagnose(command: SshCommand, status: int | None, errors: str) -> Unreachable:
    """Why ssh ended before the relay had answered. No status means that we gave up on it."""
    where, ssh = command.destination, command.by_hand
    lines = [re.sub(r"[\x00-\x1f\x7f]", "", line).strip() for line in errors.splitlines()]
    said = next((line[:300].rstrip(".") for line in reversed(lines) if line), "")
    if status == 255 and "HOST IDENTIFICATION HAS CHANGED" in errors:
        fix = f"Run `{ssh}` in a terminal to see the details, and ask its admin before you trust the new one."
        return Unreachable("SSH_HOST_KEY", f"The host key of {where} has changed", fix)
    if status == 255 and "Host key verification failed" in errors:
        fix = f"Run `{ssh}` in a terminal once, and check and accept the key."
        return Unreachable("SSH_HOST_KEY", f"The host key of {where} is not known", fix)
    if status == 255 and re.search(r"Permission denied \(|Too many authentication failures", errors):
        fix = (
            f"`{ssh}` must work with no prompt: install your key with ssh-copy-id, load it with ssh-add, "
            "or log in once through a ControlMaster."
        )
        return Unreachable("SSH_REFUSED", f"{where} refused the login ({said})", fix)
    if "No module named" in errors or "Unknown option: -P" in errors or status in (126, 127):
        fix = (
            "Install jupyter-sessions there, under Python 3.11 or later, "
            'and set the target\'s "python" to that interpreter.'
        )
        return Unreachable(
            "NOT_INSTALLED", f"{command.python} on {where} has no jupyter-sessions ({said})", fix
        )
    cause = said or ("it did not answer" if status is None else f"ssh ended with status {status}")
    return Unreachable("SSH_FAILED", f"Could not reach {where} ({cause})", f"Check that `{ssh}` works.")
