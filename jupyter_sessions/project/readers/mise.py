"""mise's tasks: those of its configuration files, and the programs in its task folders."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .. import values
from ..action import Definition
from ..arguments import why_no_room
from ..files import Broken, is_planted, read_text
from ..folder import Document, Folder
from ..formats import Table, parse_toml

# The first to define a task wins.
_FILES = (
    *(".mise.local.toml", "mise.local.toml", "mise/config.local.toml", ".mise/config.local.toml"),
    *(".config/mise.local.toml", ".config/mise/mise.local.toml", ".config/mise/config.local.toml"),
    *(".mise.toml", "mise.toml", ".rtx.toml", "mise/config.toml", ".mise/config.toml"),
    *(".config/mise.toml", ".config/mise/mise.toml", ".config/mise/config.toml"),
)
_TASK_FOLDERS = ("mise-tasks", ".mise-tasks", ".mise/tasks", ".config/mise/tasks", "mise/tasks")
_TEMPLATE_ARGUMENT = re.compile(r"\{[{%][^{}]{0,200}\b(?:arg|option|flag) ?\(")
_SETTING = re.compile(r"^(?:#|//) ?(?:MISE|\[MISE\]) ((?:description|alias|hide)\s*=.*)", re.MULTILINE)


def read(folder: Folder) -> Iterator[Definition]:
    found: dict[str, tuple[Table, str | None]] = {}
    for name, task, problem in _tasks(folder):
        first, _ = found.setdefault(name, (task, problem))
        if "file" in task and "run" not in first:  # A table may only describe a program.
            first["file"] = task["file"]
    for name, (task, problem) in found.items():
        is_foreign = "run_windows" in task and not task.keys() & {"run", "file", "extends"}
        yield folder.action(
            name,
            ["mise", "run", name],
            description=values.summary(task, "description", "run"),
            problem="It is only for windows." if is_foreign else problem,  # Mise would exit with 0.
            before_args="--",
            why_no_args=None if task.keys() & {"usage", "file", "extends"} else _why_no_args(task.get("run")),
            aliases=tuple(map(values.one_line, values.one_or_many(task.get("alias")))),
            hidden=task.get("hide") is True,
        )


def _why_no_args(run: object) -> str | None:
    """Mise pastes arguments after the last script, unless that is a program or a template that takes them."""
    scripts = [each.strip() for each in values.one_or_many(run) if isinstance(each, str)]
    if not scripts:
        return "only runs other tasks"
    takes_them = scripts[-1].startswith("#!") or any(map(_TEMPLATE_ARGUMENT.search, scripts))
    return None if takes_them else why_no_room(scripts[-1])


def _tasks(folder: Folder) -> Iterator[tuple[str, Table, str | None]]:
    includes = None
    for document in filter(None, (folder.open(name, parse=parse_toml) for name in _file_names(folder))):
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
                    yield task, {**_header(path), "file": path}, None


def _file_names(folder: Folder) -> Iterator[str]:
    yield from _FILES
    for parts in filter(folder.has, ("mise/conf.d", ".mise/conf.d", ".config/mise/conf.d")):
        yield from sorted(glob.glob(f"{parts}/*.toml", root_dir=folder.path))


def _written(document: Document, *base: str) -> Iterator[tuple[str, Table, str | None]]:
    for name, task in values.table_at(document.data, *base).items():
        if document.accepts_name(*base, name):
            yield name, task if isinstance(task, dict) else {"run": task}, document.unreadable_by("mise")


def _files_under(top: Path) -> Iterator[Path]:
    for parent, folders, files in [] if is_planted(top) else os.walk(top):
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "node_modules")
        yield from (Path(parent, name) for name in sorted(files) if name[0] != ".")


def _header(program: Path) -> Table:
    with suppress(Broken):  # It need not be text.
        return parse_toml("\n".join(_SETTING.findall(read_text(program).content)))
    return {}
