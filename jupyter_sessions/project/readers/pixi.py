"""Pixi's tasks, from pixi.toml or `[tool.pixi]`. Pixi itself runs what a task depends on."""

from __future__ import annotations

import platform
import shlex
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from .. import values
from ..action import Definition
from ..folder import Folder
from ..formats import Table, parse_toml

_SYSTEM = "osx" if sys.platform == "darwin" else "linux"
_THIS_PLATFORM = {"unix", _SYSTEM, f"{_SYSTEM}-{platform.machine().replace('x86_64', '64')}"}


def read(folder: Folder) -> Iterator[Definition]:
    document = folder.open("pixi.toml", parse=parse_toml) or folder.configuring("pixi")
    if document is None:
        return
    base = () if document.path.name == "pixi.toml" else ("tool", "pixi")
    unreadable = document.unreadable_by("pixi", reads_bom=False)
    found: dict[str, Definition] = {}
    owners: defaultdict[str, Table] = defaultdict(dict)  # A task's name, to its definition in each feature.
    choices: dict[str, Table] = {}
    with document.reporting(*base):
        manifest = values.table_at(document.data, *base)
        features = {"default": manifest} | {
            name: values.table(feature, name)
            for name, feature in values.table_at(manifest, "feature").items()
        }
        environments = _environments(manifest)
        for feature, name, task, obstacle in _tasks(features, environments):
            if (obstacle and name in found) or not document.accepts_name(*base, "tasks", name):
                continue
            found[name] = folder.action(
                "pixi",
                name,
                ["pixi", "run", name],
                description=_about(task),
                problem=obstacle or unreadable,
                unsafe_in_args=("'",),  # Pixi 0.69 puts each in single quotes, and escapes nothing.
                hidden=name.startswith("_"),
            )
            if not obstacle:
                owners[name][feature] = task
        usable = {
            env: used
            for env, used in environments.items()
            if all(_is_here(features.get(each)) for each in used)
        }
        choices = {name: _menu(tasks, usable) for name, tasks in owners.items()}
    for name, action in found.items():
        menu = {
            env: replace(_in(env, name, action), description=_about(task))
            for env, task in choices.get(name, {}).items()
        }
        yield (
            replace(next(iter(menu.values())), adapt=partial(_in_active, list(menu), name))
            if menu
            else action
        )
        for env in (each for each in menu if values.is_name(f"{each}:{name}")):
            yield replace(menu[env], id=f"{env}:{name}")


def _about(task: object) -> str:
    return values.summary(task, "description", "cmd")


def _environments(manifest: Table) -> dict[str, tuple[str, ...]]:
    """Each environment's features, in the order in which they are searched for a task."""
    environments = {}
    declared: Table = {"default": [], **values.table_at(manifest, "environments")}
    for name, env in declared.items():
        settings = env if isinstance(env, dict) else {"features": env}
        default = () if settings.get("no-default-feature") else ("default",)
        environments[name] = (*values.texts(settings.get("features", []), "features"), *default)
    return environments


def _tasks(
    features: Table, environments: dict[str, tuple[str, ...]]
) -> Iterator[tuple[str, str, object, str | None]]:
    """Yield (feature, name, task, why it cannot run here) for every task."""
    used = {"default"}.union(*environments.values())
    for name, feature in features.items():
        unused = f"Its feature {values.quoted(name)} is in no environment. Add it to [environments]."
        for target in [None, *values.table_at(feature, "target")]:
            table = values.table_at(feature, "target", target) if target else feature
            foreign = (
                f"It is only for {values.one_line(target)}."
                if target and target not in _THIS_PLATFORM
                else None
            )
            for task in values.table_at(table, "tasks").items():
                yield name, *task, foreign if name in used else unused


def _is_here(feature: Table | None) -> bool:
    platforms = values.one_or_many((feature or {}).get("platforms", "unix"))
    return not _THIS_PLATFORM.isdisjoint(map(values.one_line, platforms))


def _menu(tasks: Table, environments: dict[str, tuple[str, ...]]) -> Table:
    """The task in each environment among which pixi would ask the user to choose, if it would."""
    owners = {env: next(filter(tasks.__contains__, used), None) for env, used in environments.items()}
    menu = {env: tasks[owner] for env, owner in owners.items() if owner}
    is_the_defaults = "default" in menu and len({owners[env] for env in menu}) == 1
    names_one = any(isinstance(task, dict) and "default-environment" in task for task in tasks.values())
    return {} if len(menu) < 2 or is_the_defaults or names_one else menu


def _in(env: str, name: str, action: Definition) -> Definition:
    return replace(action, command=shlex.join(["pixi", "run", "-e", env, name]))


def _in_active(menu: list[str], name: str, action: Definition, variables: Mapping[str, str]) -> Definition:
    active = variables.get("PIXI_ENVIRONMENT_NAME", "")
    return _in(active, name, action) if active in menu else action
