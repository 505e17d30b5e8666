"""Opening a persistent shell."""

from __future__ import annotations

import hashlib
import os
import secrets

from ..display import status
from ..wire.errors import ApiError
from ..wire.replies import Wire
from . import leases, lookup
from .errors import UsageError
from .front_end import FrontEnd
from .lookup import Scope
from .options import ShellOptions, common_body, folder_of, refuse_unknown
from .run import Run

DEFAULT_NAME = "shell"

_OURS = secrets.token_hex(8)  # Sets this process's private shells apart.


def open_shell(scope: Scope, front: FrontEnd, name: str, options: ShellOptions) -> Run:
    """The project's running shell of that name, or else a new one."""
    refuse_unknown(options, ShellOptions)
    body, is_fresh = common_body(scope, front, options), options.get("fresh", False)
    root = scope.project()["root"]
    is_leased = body["lifetime"] == "leased"
    if is_leased and (is_fresh or name == DEFAULT_NAME):
        lookup.private_shells[scope.home, root, name] = _session_id(root, name, _OURS)
    shell = next((each for each in scope.named(name) if each.name == name and not each.exit), None)
    if shell and shell.state["mode"] == "command":
        raise UsageError(f'"{name}" is a running command. Give the shell another name.')
    if shell and is_fresh:
        shell.close()
    if shell is None or is_fresh or shell.state["phase"] == "stopping":
        where = {"cwd": folder_of(scope, options) or scope.folder, "project": root}
        shell = _create(scope, {**body, **where, "name": name})
        if not (is_fresh or shell.adopted) and _follows_another(shell):
            front.say(
                status.printable(f'"{name}" is a new shell, without the folder and variables of the last.')
            )
    elif any(options.get(key) for key in ("cwd", "env", "on", "shell", "slurm")):
        shell = _join(
            shell, {**body, "cwd": folder_of(scope, options) or shell.state["cwd"], "project": root}
        )
    else:
        shell.adopted = True
    if is_leased:
        leases.hold(shell.endpoint, shell.state)
    return shell


def announce(front: FrontEnd, shell: Run, *, plain: bool = False) -> None:
    """Say that an open shell was joined, since it has state already. A private shell needs no notice."""
    if shell.adopted and not shell.state["private"]:
        front.say(status.joined(shell.state, [], plain=plain))


def _join(shell: Run, body: Wire) -> Run:
    """Join an open shell only if it was started with these settings, since it cannot take others now."""
    ids = {"name": shell.name, "sessionId": shell.state["sessionId"], "private": shell.state["private"]}
    try:
        state = shell.endpoint.post("create", {**body, **ids, "ifExists": "same"})
    except ApiError as error:
        if error.code not in ("RUN_DIFFERS", "SESSION_CONFLICT"):
            raise
        offer = "Use --fresh (in Python, fresh=True) to replace it, or give only its name to return to it."
        raise error.reworded(f'"{shell.name}" is already open with other settings. {offer}') from None
    return Run(shell.endpoint, state, adopted=state["adopted"])


def _follows_another(shell: Run) -> bool:
    events = shell.endpoint.get("history", sessionId=shell.state["sessionId"], limit=4)["events"]
    return any(event["runId"] != shell.id for event in events)


def _create(scope: Scope, body: Wire) -> Run:
    root, name = body["project"], body["name"]
    private = lookup.private_shells.get((scope.home, root, name))
    ids = {"sessionId": private or _session_id(root, name), "private": private is not None}
    state = scope.home.post("create", {**body, **ids})
    return Run(scope.home, state, adopted=state["adopted"])


def _session_id(*parts: str) -> str:
    """Derive a shell's id from its name, so that racing calls get the same shell."""
    digest = hashlib.sha256(os.fsencode("\0".join(parts))).hexdigest()
    return f"sh-{digest[:8]}"
