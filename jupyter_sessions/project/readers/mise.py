"""mise's tasks: those of its configuration files, and the programs in its task folders."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .. import values
from ..action import Definition
from ..files import Broken, is_planted, read_text
from ..folder import Document, Folder
from ..formats import Table, parse_toml

# The first to define a task wins.
_FILES = (
    *(".mise.local.toml", "mise.local.toml", ".mise.toml", "mise.toml"),
    *("mise/config.toml", ".mise/config.toml", ".config/mise.toml", ".config/mise/config.toml"),
)
_TASK_FOLDERS = ("mise-tasks", ".mise-tasks", ".mise/tasks", ".config/mise/tasks", "mise/tasks")
_SETTING = re.compile(r"^(?:#|//) ?(?:MISE|\[MISE\]) ((?:description|alias|hide)\s*=.*)", re.MULTILINE)


def read(folder: Folder) -> Iterator[Definition]:
    found: dict[str, Definition] = {}
    for name, task, problem in _tasks(folder):
        settings = task if isinstance(task, dict) else {}
        action = folder.action(
            "mise",
            name,
            ["mise", "run", name],
            description=values.summary(task, "description", "run"),
            problem=problem,
            before_args=("--",),
            aliases=tuple(map(values.one_line, values.one_or_many(settings.get("alias")))),
            hidden=settings.get("hide") is True,
        )
        found.setdefault(name, action)
    yield from found.values()


def _tasks(folder: Folder) -> Iterator[tuple[str, object, str | None]]:
    includes = None
    for document in filter(None, (folder.open(name, parse=parse_toml) for name in _FILES)):
        with document.reporting():
            yield from _written(document, "tasks")
            named = values.table_at(document.data, "task_config").get("includes")
            if includes is None and named is not None:
                includes = [each for each in values.texts(named, "includes") if folder.may_include(document)]
    for name in filter(folder.has, _TASK_FOLDERS if includes is None else includes):
        top = folder.path / name
        for path in [top] if name.endswith(".toml") else _files_under(top):
            if path.suffix == ".toml":
                if included := folder.include(path, parse=parse_toml):
                    yield from _written(included)
            elif os.access(path, os.X_OK):
                task = ":".join(path.relative_to(top).with_suffix("").parts).removesuffix(":_default")
                if values.is_name(task):
                    yield task, _header(path), None


def _written(document: Document, *base: str) -> Iterator[tuple[str, object, str | None]]:
    for name, task in values.table_at(document.data, *base).items():
        if document.accepts_name(*base, name):
            yield name, task, document.unreadable_by("mise")


def _files_under(top: Path) -> Iterator[Path]:
    for parent, folders, files in [] if is_planted(top) else os.walk(top):
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "node_modules")
        yield from (Path(parent, name) for name in sorted(files) if name[0] != ".")


def _header(program: Path) -> Table:
    with suppress(Broken):  # It need not be text.
        return parse_toml("\n".join(_SETTING.findall(read_text(program).content)))
    return {}
