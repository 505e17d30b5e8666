"""What is installed, which host is reached, and what to fix."""

from __future__ import annotations

import importlib.util
import json
import os
import shutil
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from jupyter_core.paths import jupyter_config_path, jupyter_path

from ...client.environment import for_commands
from ...client.lookup import Scope
from ...client.patience import patience
from ...wire.errors import SessionError
from ...wire.version import RELEASE
from .doctor_platform import warnings
from .doctor_store import orphans, other_machines, sizes

Finding = tuple[str, str]  # "ok", "note" or "fix", and a sentence.

ANSWER_SECONDS = 20  # Long enough to start a host first.


def examine(scope: Scope) -> Iterator[Finding]:
    yield (
        "ok",
        f"jupyter-sessions {RELEASE}, on {sys.executable}",
    )
    yield from _installation()
    try:
        with patience(0, slack=ANSWER_SECONDS):
            scope.home.get("host")
        yield from _host(scope)
    except SessionError as error:
        yield "fix", str(error)
    yield from (("note", warning) for warning in warnings())
    tools = ["make", "just", "npm", "pixi", "poe", "ssh", "srun"]
    if missing := [tool for tool in tools if shutil.which(tool) is None]:
        yield "ok", f"Not on PATH, and needed only by projects that use them: {', '.join(missing)}"


def _installation() -> Iterator[Finding]:
    if _is_extension_enabled():
        yield "ok", "The server extension is enabled"
    else:
        yield (
            "fix",
            "The server extension is off. Run `jupyter server extension enable jupyter_sessions`.",
        )
    if any(
        Path(folder, "jupyter-sessions", "package.json").exists() for folder in jupyter_path("labextensions")
    ):
        yield "ok", "The JupyterLab extension is installed"
    else:
        yield (
            "note",
            "The JupyterLab extension is missing, so cells show saved HTML in place of a terminal, "
            "and there is no sidebar. A source install builds it with Node.js 20.19 or later and npm: "
            "install those, then reinstall.",
        )
    if importlib.util.find_spec("pyghostty") is None:
        yield (
            "note",
            "There is no terminal emulator, so screens and named keys are refused, and a late view shows "
            "only the last output. Run `pip install 'jupyter-sessions[screens]'`, and restart the host.",
        )
    if importlib.util.find_spec("jupyter_server_proxy") is None:
        yield "ok", "jupyter-server-proxy is not installed; only JupyterHub needs it, for links to services"


def _is_extension_enabled() -> bool:
    for folder in map(Path, jupyter_config_path()):
        files = [
            folder / "jupyter_server_config.json",
            *sorted(folder.glob("jupyter_server_config.d/*.json"))[::-1],
        ]
        for file in files:
            try:
                return bool(
                    json.loads(file.read_bytes())["ServerApp"]["jpserver_extensions"]["jupyter_sessions"]
                )
            except (OSError, ValueError, KeyError, TypeError):
                continue
    return False


def _host(scope: Scope) -> Iterator[Finding]:
    host = scope.home.get("host")
    kind = "a Jupyter server" if host["kind"] == "server" else "the standalone host"
    yield "ok", f"Reached {kind} (pid {host['pid']}, {host['backend']} backend) at {host['socket']}"
    yield "ok", f"Records and logs are in {host['store']}"
    if host["version"] != RELEASE:
        yield "note", f"That host runs jupyter-sessions {host['version']}. Restart it; sessions keep running."
    if paths := scope.home.paths:
        yield "ok", sizes(paths)
        yield from (("fix", orphan) for orphan in orphans(scope.home, paths))
        if note := other_machines(paths):
            yield "note", note
    for run in scope.runs(everywhere=True):
        if run.state["unreachable"]:
            yield "fix", f'The holder of "{run.name}" does not answer. If it is suspended, send it SIGCONT.'
    if others := scope.others():
        yield "ok", f"Other stores in use: {len(others)}. Their sessions are listed too"
    yield "ok", f"Shells: {', '.join(shell['id'] for shell in scope.home.get('shells'))}"
    project = scope.project()
    count = len(project["actions"])
    yield "ok", f"The project is {project['root']}, with {count} action{'s' * (count != 1)}"
    for problem in [*host["problems"], *project["problems"]]:
        yield "fix", problem
    with ThreadPoolExecutor() as pool:  # A machine that does not answer takes 10 s.
        for findings in pool.map(lambda name: _target(scope, name), project["targets"]):
            yield from findings


def _target(scope: Scope, name: str) -> list[Finding]:
    env = for_commands(os.environ, has_keyboard=True)
    try:
        found = scope.home.post("targets/check", {"cwd": scope.folder, "on": name, "baseEnv": env})
    except SessionError as error:
        return [("fix", f'Target "{name}": {error}')]
    findings = [("fix", f'Target "{name}": {problem}') for problem in found["problems"]]
    warned = [("note", f'Target "{name}": {warning}') for warning in found["warnings"]]
    return [*(findings or [("ok", f'Target "{name}" can be used')]), *warned]
