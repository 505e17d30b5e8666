"""The scripts of Hatch's environments, from `[tool.hatch]` and hatch.toml."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from .. import values
from ..action import Definition
from ..folder import Folder
from ..formats import Table, parse_toml

# Hatch runs its own environments, all called "hatch-...", through commands of their own.
_COMMANDS = {"hatch-test": "test", "hatch-static-analysis": "fmt"}
_KEYS = ("scripts", "extra-scripts")


def read(folder: Folder) -> Iterator[Definition]:
    own = folder.open("hatch.toml", parse=parse_toml)
    document = own if own and "envs" in own.data else folder.configuring("hatch")
    if document is None:
        return
    base = ("envs",) if document is own else ("tool", "hatch", "envs")
    problem = document.unreadable_by("hatch", reads_bom=False)
    action = partial(folder.action, problem=problem, unsafe_in_args=("{", "}"))
    with document.reporting(*base):
        environments = values.table_at(document.data, *base)
        for env in environments:
            scripts = _scripts(environments, env)
            if command := _COMMANDS.get(env):
                name = env if command in _scripts(environments, "default") else command
                own_run = values.table_at(environments, env, "scripts").get("run", "{args}")
                yield action(name, ["hatch", command], why_no_args=_why_no_args(str(own_run)))
            for script in () if env.startswith("hatch-") else scripts:
                name = script if env == "default" else f"{env}:{script}"
                is_inherited = all(script not in environments[env].get(key, ()) for key in _KEYS)
                if document.accepts_name(*base, env, "scripts", name):
                    run = action(
                        name,
                        # Without its environment, a script would run in whichever one is active.
                        ["hatch", "run", f"{env}:{script}"],
                        description=values.summary(scripts[script]),
                        script=(text := _text(script, scripts)),
                        why_no_args=_why_no_args(text),
                        hidden=is_inherited or script.startswith("_"),
                    )
                    # Hatch exits with 0 if it skips all of a matrix. Only then does `exit 1` succeed there.
                    check = f' "$@" && ! hatch -qqq run {shlex.quote(env)}:exit 1'
                    yield replace(run, command=run.command + check) if "matrix" in environments[env] else run


def _why_no_args(text: str) -> str | None:
    return None if "{args" in text else "has no {args} in its script"


def _scripts(environments: Table, env: str) -> Table:
    """An environment's scripts, including those inherited from its templates."""
    scripts: Table = {}
    lineage = [env]
    for name in lineage:
        settings = values.table_at(environments, name)
        for key in _KEYS:
            scripts = values.table_at(settings, key) | scripts
        template = values.text(settings.get("template", "default"), "template")
        if template not in lineage and not settings.get("detached"):
            lineage.append(template)
    return scripts


def _text(script: str, scripts: Table) -> str:
    """A script's commands, with those of the scripts that it calls."""
    called, lines = [script], []
    for name in called:
        for command in values.one_or_many(scripts[name]):
            lines.append(command if isinstance(command, str) else "")
            program = lines[-1].removeprefix("- ").partition(" ")[0]
            if program in scripts and program not in called:
                called.append(program)
    return "\n".join(lines)
