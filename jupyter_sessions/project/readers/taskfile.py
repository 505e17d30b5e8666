"""The tasks of a Taskfile, with those of the files that it includes."""

from __future__ import annotations

import os
import platform
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from .. import values
from ..action import Definition
from ..folder import Document, Folder, Pattern
from ..formats import Table, parse_yaml
from .programs import with_go_task
from .taskfile_arguments import Task, readers

_NAMES = [f"{t}askfile{dist}.{end}" for dist in ("", ".dist") for end in ("yml", "yaml") for t in "Tt"]
_MACHINE = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
_THIS_PLATFORM = {sys.platform, _MACHINE, f"{sys.platform}/{_MACHINE}"}


@dataclass(frozen=True)
class _File:
    document: Document
    namespace: str = ""  # A prefix such as "docs:".
    excluded: tuple[str, ...] = ()
    includers: tuple[str, ...] = ()
    is_internal: bool = False


def read(folder: Folder) -> Iterator[Definition]:
    main = folder.open(*_NAMES, parse=parse_yaml)
    files = [_File(main)] if main else []
    tasks: list[tuple[_File, Task]] = []
    variables: Table = {}  # Those of every file are global.
    env: Table = {}
    for file in files:  # The list grows as includes are found.
        data = file.document.data
        with file.document.reporting():
            for name, task in _mapping(data.get("tasks"), "tasks").items():
                settings = _mapping(task, name) if isinstance(task, dict) else {"cmds": task}
                if name not in file.excluded:
                    tasks.append((file, Task(file.namespace + name, file.namespace, settings)))
            variables |= _mapping(data.get("vars"), "vars")
            env |= _mapping(data.get("env"), "env")
            files += _included(folder, file, variables)
    reading = readers([task for _, task in tasks], variables, env)
    for file, task in tasks:
        if file.is_internal or task.settings.get("internal") == "true":
            continue
        action = partial(_action, folder, task, reads_args=task.name in reading)
        if task.pattern:
            folder.patterns.append(Pattern("taskfile", task.pattern, action))
        elif file.document.accepts_name(task.name):
            yield action(task.name)


def _action(folder: Folder, task: Task, name: str, *, reads_args: bool) -> Definition:
    platforms = [values.one_line(each) for each in values.one_or_many(task.settings.get("platforms") or [])]
    is_foreign = platforms and _THIS_PLATFORM.isdisjoint(platforms)  # Task would skip it, and exit with 0.
    return folder.action(
        "taskfile",
        name,
        ["task", name],
        description=values.summary(task.settings, "desc", "cmd", "cmds"),
        problem=f"It is only for {values.one_line(', '.join(platforms))}." if is_foreign else None,
        before_args=("--",) if reads_args else (),  # Otherwise they are Task's options and variables.
        unsafe_in_args=("{{",),
        aliases=(*task.aliases, name.removesuffix(":default")),
        adapt=with_go_task,
    )


def _included(folder: Folder, includer: _File, variables: Table) -> Iterator[_File]:
    """Yield the files that it includes, and add the variables that it gives them."""
    beside, includers = includer.document.path.parent, (*includer.includers, includer.document.name)
    for namespace, entry in _mapping(includer.document.data.get("includes"), "includes").items():
        settings = _mapping(entry, namespace) if isinstance(entry, dict) else {"taskfile": entry}
        written = values.filled(settings.get("taskfile"), "taskfile").replace("{{OS}}", sys.platform)
        if not folder.may_include(includer.document):
            continue
        path = os.path.relpath(beside / os.path.expanduser(written), folder.path)
        names = [os.path.join(path, name) for name in _NAMES] if os.path.isdir(folder.path / path) else [path]
        document = folder.open(*names, parse=parse_yaml)
        if document and document.name in includers:
            includer.document.report(f"Its include {values.quoted(namespace)} leads back to it.")
        elif document:
            prefix = includer.namespace + ("" if settings.get("flatten") == "true" else f"{namespace}:")
            excluded = values.texts(settings.get("excludes", []), "excludes")
            variables |= _mapping(settings.get("vars"), "vars")
            is_internal = includer.is_internal or settings.get("internal") == "true"
            yield _File(document, prefix, excluded, includers, is_internal)


def _mapping(value: object, key: str) -> Table:
    """A YAML mapping with its `<<` merges applied."""
    own = dict(values.table(value or {}, key))
    for merged in values.one_or_many(own.pop("<<", [])):
        own = values.table(merged, "<<") | own
    return own
