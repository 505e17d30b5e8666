"""Pixi's tasks, from pixi.toml or `[tool.pixi]`. Pixi itself runs what a task depends on."""

from __future__ import annotations

import platform
import shlex
import sys
from collections.abc import Iterator

from .. import values
from ..action import Definition
from ..folder import Folder
from ..formats import Table, parse_toml

_SYSTEM = "osx" if sys.platform == "darwin" else "linux"
_THIS_PLATFORM = {"unix", _SYSTEM, f"{_SYSTEM}-{platform.machine().replace('x86_64', '64')}"}


def read(folder: Folder) -> Iterator[Definition]:
    document = folder.open("pixi.toml", "pyproject.toml", parse=parse_toml)
    if document is None:
        return
    base = () if document.path.name == "pixi.toml" else ("tool", "pixi")
    unreadable = document.unreadable_by("pixi", reads_bom=False)
    found: dict[str, Definition] = {}
    with document.reporting(*base):
        manifest = values.table_at(document.data, *base)
        for tasks, obstacle in _task_tables(manifest):
            for name, task in tasks.items():
                if (obstacle and name in found) or not document.accepts_name(*base, "tasks", name):
                    continue
                found[name] = Definition(
                    id=name,
                    command=shlex.join(["pixi", "run", name]),
                    source="pixi",
                    cwd=folder.path,
                    description=_description(task),
                    tool="pixi",
                    problem=obstacle or unreadable,
                    unsafe_in_args="'",  # Pixi 0.69 puts each in single quotes, and escapes nothing.
                    hidden=name.startswith("_"),
                )
        values.check_spelling(manifest, "tasks")
    yield from found.values()


def _task_tables(manifest: Table) -> Iterator[tuple[Table, str | None]]:
    """Every table of tasks, with what keeps those tasks from running here."""
    used = {"default"}
    yield from _of_feature(manifest, None)
    for environment in values.table_at(manifest, "environments").values():
        features = environment.get("features", []) if isinstance(environment, dict) else environment
        used.update(values.texts(features, "features"))
    for name, feature in values.table_at(manifest, "feature").items():
        unused = f"Its feature {values.quoted(name)} is in no environment. Add it to [environments]."
        yield from _of_feature(values.table(feature, name), None if name in used else unused)


def _of_feature(feature: Table, obstacle: str | None) -> Iterator[tuple[Table, str | None]]:
    yield values.table_at(feature, "tasks"), obstacle
    for target in values.table_at(feature, "target"):
        foreign = None if target in _THIS_PLATFORM else f"It is only for {values.one_line(target)}."
        yield values.table_at(feature, "target", target, "tasks"), obstacle or foreign


def _description(task: object) -> str:
    return values.one_line(task.get("description") or task.get("cmd") if isinstance(task, dict) else task)
