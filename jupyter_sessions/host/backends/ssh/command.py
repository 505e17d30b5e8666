"""The command that carries a relay's standard input and output: ssh, or a target's `via`."""

from __future__ import annotations

import errno
import hashlib
import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ....wire.variables import SOCKET_VARIABLE
from . import batch

RELAY = "jupyter_sessions.relay"
CONNECT_SECONDS = 10

# ssh keeps the first value of an option, so a target's `ssh_args` win over these.
_OPTIONS = (
    "BatchMode=yes",  # Nobody is there to answer a prompt.
    f"ConnectTimeout={CONNECT_SECONDS}",
    "RemoteCommand=none",
    "PermitLocalCommand=no",  # Its output would go into the pipe.
    "ControlMaster=no",  # Use the user's master, but never be one: our exit would end their logins.
    "ClearAllForwardings=yes",  # Those ports are for the user's own login, which may have them already.
)

# These differ between one caller's own commands, or would make the connection a part of the caller's run.
_NOT_FOR_A_CONNECTION = re.compile(
    rf"_|SHLVL|(OLD)?PWD|PAGER|GIT_(PAGER|EDITOR|TERMINAL_PROMPT)|JUPYTER_SESSION_\w+|{SOCKET_VARIABLE}"
)


def connection_env(callers: Mapping[str, str | None] | None) -> dict[str, str]:
    """The environment to reach a target with: the caller's, or the host's if it sent none.

    It has the credentials, and may even choose the machine, as KUBECONFIG does.
    """
    return {
        name: value
        for name, value in (os.environ if callers is None else callers).items()
        if value is not None and not _NOT_FOR_A_CONNECTION.fullmatch(name)
    }


@dataclass(frozen=True)
class Command:
    """How to reach a relay. Runs with equal commands and environments share one connection."""

    destination: str  # With `via`, the target's name, since the command may hold a secret.
    args: tuple[str, ...]  # Options for ssh, or all of `via`.
    python: str
    folder: str | None = None  # Where `via` runs. None for ssh.

    @classmethod
    def of(cls, target: Mapping[str, Any], project: str) -> Command:
        python = target.get("python") or "python3"
        if target.get("via"):
            return cls(target["name"], tuple(target["via"]), python, project)
        return cls(target["ssh"], tuple(target.get("ssh_args") or ()), python)

    @property
    def is_ssh(self) -> bool:
        return self.folder is None

    @property
    def by_hand(self) -> str:
        return shlex.join(["ssh", *self.args, self.destination])

    def invocation(self, store: Path, env: Mapping[str, str]) -> tuple[list[str], dict[str, Any]]:
        """Return the argv, and Popen's other arguments. Does blocking file I/O."""
        home, path = ("~/", self.python[2:]) if self.python.startswith("~/") else ("", self.python)
        python = home + shlex.quote(path)
        relay = ["-P", "-m", RELAY]  # With -P, a file in the far folder cannot stand in for a module.
        if self.is_ssh:
            options = [word for option in _OPTIONS for word in ("-o", option)]
            args = [*self.args, *options, "-T", "--", self.destination, " ".join([python, *relay])]
            if re.search(r"batchmode[= ]+no", " ".join(self.args), re.IGNORECASE):  # They have an askpass.
                return ["ssh", *batch.with_errors_shown(args)], {"env": env}
            return [batch.argv0(), *batch.with_errors_shown(args)], _how_to_run_ssh(env)
        start = ["/bin/sh", "-c", f'exec {python} "$@"', "sh"] if home else [self.python]
        identity = json.dumps([str(store), self.destination, self.args, self.python, self.folder])
        place = hashlib.sha256(identity.encode()).hexdigest()[:8]
        return [*self.args, *start, *relay, place], {"cwd": self.folder, "env": env}


def _how_to_run_ssh(env: Mapping[str, str]) -> dict[str, Any]:
    path = os.get_exec_path(env)
    if (ssh := shutil.which("ssh", path=os.pathsep.join(path))) is None:
        raise FileNotFoundError(errno.ENOENT, "it is not on PATH")
    env = {**env, batch.SSH_VARIABLE: ssh, batch.PYTHON_VARIABLE: sys.executable}
    with open(ssh, "rb") as file:
        if file.read(2) != b"#!":  # A wrapper may look on PATH for the next ssh, and find ours for ever.
            env["PATH"] = os.pathsep.join([os.path.dirname(batch.STAND_IN), *path])
    return {"executable": ssh, "env": env}
