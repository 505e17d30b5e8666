"""The scripts of a package.json, run with the package manager that the project uses."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from .. import values
from ..action import Definition
from ..arguments import why_no_room
from ..files import Broken
from ..folder import Folder
from ..formats import Table, parse_json
from .programs import with_yarn_or_jlpm

_LOCK_FILES = {
    "pnpm": ("pnpm-lock.yaml", "pnpm-workspace.yaml"),
    "yarn": ("yarn.lock",),
    "bun": ("bun.lock", "bun.lockb"),
    "npm": ("package-lock.json", "npm-shrinkwrap.json"),
}
# The package manager runs these, with their "pre" and "post", as a part of its own commands.
_EVENTS = {"install", "uninstall", "prepare", "prepublishOnly", "publish", "version", "dependencies"}
# A last command that is npm again, and would keep any option for itself.
_INNER_NPM = re.compile(r"\s*npm (?:run|run-script|test|start)\b(?!.* --(?:\s|$))")


def read(folder: Folder) -> Iterator[Definition]:
    document = folder.open("package.json", parse=parse_json)
    if document is None:
        return
    with document.reporting():
        scripts = values.table_at(document.data, "scripts")
        manager = package_manager(folder)
        hooked = {*scripts, *_EVENTS, "pack"}
        for name, script in scripts.items():
            is_comment = not name or name.startswith(("//", "#", "--"))
            if is_comment or not document.accepts_name("scripts", name):
                continue
            problem = document.unreadable_by(manager)
            try:
                values.text(script, name)
            except Broken as broken:
                problem = str(document.blame(broken, "scripts"))
            is_hook = any(name.startswith(when) and name[len(when) :] in hooked for when in ("pre", "post"))
            action = script_action(manager, name, folder.path)
            calls_npm = bool(_INNER_NPM.match(re.split(r"[;&|]", str(script))[-1]))
            yield replace(
                action,
                before_args=(action.before_args + " --" * calls_npm).strip(),
                description=values.one_line(script),
                script=_with_hooks(name, scripts),
                problem=problem,
                why_no_args=why_no_room(script),
                hidden=is_hook or name in _EVENTS,
            )


def _with_hooks(name: str, scripts: Table) -> str:
    hooked = (each for each in (f"pre{name}", name, f"post{name}") if each in scripts)
    return "\n".join(f"{each}: {scripts[each]}" for each in hooked)


def script_action(manager: str, script: str, cwd: Path) -> Definition:
    return Definition(
        id=script,
        command=shlex.join([manager, "run", script]),
        source="npm",
        cwd=cwd,
        tool=manager,
        before_args="--" if manager == "npm" else "",  # pnpm would hand the "--" on to the script.
        adapt=with_yarn_or_jlpm if manager == "yarn" else None,
    )


def package_manager(folder: Folder) -> str:
    """The one that package.json names, else the one whose lock file is here, else that of the workspace."""
    document = folder.open("package.json", parse=parse_json)
    match document.data if document else {}:
        case {"packageManager": str(name)} | {
            "devEngines": {"packageManager": {"name": str(name)} | [{"name": str(name)}, *_]}
        } if name.partition("@")[0] in _LOCK_FILES:
            return name.partition("@")[0]
    for manager, lock_files in _LOCK_FILES.items():
        if any(map(folder.has, lock_files)):
            return manager
    return package_manager(folder.parent) if folder.parent else "npm"
