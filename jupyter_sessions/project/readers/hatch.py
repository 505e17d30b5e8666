"""The scripts of Hatch's environments, from `[tool.hatch]` and hatch.toml."""

from __future__ import annotations

from collections.abc import Iterator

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
    with document.reporting(*base):
        environments = values.table_at(document.data, *base)
        for env in environments:
            if command := _COMMANDS.get(env):
                name = env if command in _scripts(environments, "default") else command
                yield folder.action("hatch", name, ["hatch", command], problem=problem)
            if env.startswith("hatch-"):
                continue
            scripts = _scripts(environments, env)
            for script, commands in scripts.items():
                name = script if env == "default" else f"{env}:{script}"
                is_inherited = all(script not in environments[env].get(key, ()) for key in _KEYS)
                if document.accepts_name(*base, env, "scripts", name):
                    yield folder.action(
                        "hatch",
                        name,
                        # Without its environment, a script would run in whichever one is active.
                        ["hatch", "run", f"{env}:{script}"],
                        description=values.summary(commands),
                        script=(text := _text(script, scripts)),
                        problem=problem,
                        takes_args="{args" in text,
                        why_no_args="has no {args} in its script",
                        unsafe_in_args=("{", "}"),
                        hidden=is_inherited or script.startswith("_"),
                    )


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
