"""The tasks of a Taskfile, with those of the files that it includes."""

from __future__ import annotations

import os
import platform
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from .. import values
from ..action import Definition
from ..folder import Document, Folder, Pattern
from ..formats import Table, parse_yaml
from .programs import with_go_task

_NAMES = [f"{t}askfile{dist}.{end}" for dist in ("", ".dist") for end in ("yml", "yaml") for t in "Tt"]
_MACHINE = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
_THIS_PLATFORM = {sys.platform, _MACHINE, f"{sys.platform}/{_MACHINE}"}


@dataclass(frozen=True)
class _File:
    document: Document
    namespace: str = ""  # A prefix such as "docs:".
    excluded: tuple[str, ...] = ()
    includers: tuple[str, ...] = ()
    carriers: frozenset[str] = frozenset(
        ["CLI_ARGS", "CLI_ARGS_LIST"]
    )  # The variables that hold the arguments.


@dataclass(frozen=True)
class _Task:
    file: _File
    name: str  # With its namespace.
    settings: Table

    @property
    def aliases(self) -> list[str]:
        given = values.one_or_many(self.settings.get("aliases", []))
        return [self.file.namespace + values.one_line(each) for each in given]


def read(folder: Folder) -> Iterator[Definition]:
    tasks = list(_tasks(folder))
    readers = _readers_of_arguments(tasks)
    for task in tasks:
        if task.settings.get("internal") == "true":
            continue
        action = partial(_action, folder, task, reads_args=task.name in readers)
        if "*" in task.name:
            regex = ".+".join(map(re.escape, task.name.split("*")))
            folder.patterns.append(Pattern("taskfile", regex, action))
        elif task.file.document.accepts_name(task.name):
            yield action(task.name)


def _tasks(folder: Folder) -> Iterator[_Task]:
    main = folder.open(*_NAMES, parse=parse_yaml)
    files = [_File(main)] if main else []
    for found in files:  # The list grows as includes are found.
        with found.document.reporting():
            file = replace(found, carriers=_carriers(found.document.data, found.carriers))
            for name, task in _mapping(file.document.data.get("tasks"), "tasks").items():
                settings = _mapping(task, name) if isinstance(task, dict) else {"cmds": task}
                if name not in file.excluded:
                    yield _Task(file, file.namespace + name, settings)
            files += _included(folder, file)


def _action(folder: Folder, task: _Task, name: str, *, reads_args: bool) -> Definition:
    platforms = [values.one_line(each) for each in values.one_or_many(task.settings.get("platforms") or [])]
    is_foreign = platforms and _THIS_PLATFORM.isdisjoint(platforms)  # Task would skip it, and exit with 0.
    return folder.action(
        "taskfile",
        name,
        ["task", name],
        description=values.summary(task.settings, "desc", "cmd", "cmds"),
        problem=f"It is only for {values.one_line(', '.join(platforms))}." if is_foreign else None,
        # Task drops what follows "--" unless the task reads it. Other words are its options and variables.
        before_args=("--",) if reads_args else (),
        unsafe_in_args=("{{",),
        aliases=(*task.aliases, name.removesuffix(":default")),
        adapt=with_go_task,
    )


def _readers_of_arguments(tasks: list[_Task]) -> set[str]:
    """The names of the tasks that read the arguments, or call a task that does."""
    names = {each: task.name for task in tasks for each in [*task.aliases, task.name]}
    callers: defaultdict[str | None, list[str]] = defaultdict(list)
    for task in tasks:
        for called in _calls(task.settings):
            callers[names.get(called[1:] if called[:1] == ":" else task.file.namespace + called)].append(
                task.name
            )
    waiting = [task.name for task in tasks if _mentions(task.settings, task.file.carriers)]
    waiting += callers[None] if waiting else []  # A name that is worked out at run time may be any of them.
    readers = set(waiting)
    for name in waiting:
        waiting += (new := set(callers[name]) - readers)
        readers |= new
    return readers


def _calls(settings: Table) -> Iterator[str]:
    yield from (each for each in values.one_or_many(settings.get("deps")) if isinstance(each, str))
    for part in _parts(settings):
        if isinstance(part, dict) and isinstance(called := part.get("task"), str):
            yield called


def _carriers(settings: Table, known: frozenset[str]) -> frozenset[str]:
    """Add the variables of a file or an include that are made from the known ones."""
    for key in ("vars", "env"):
        for name, value in _mapping(settings.get(key), key).items():
            known = known | {name} if _mentions(value, known) else known
    return known


def _mentions(value: object, words: frozenset[str]) -> bool:
    return any(
        isinstance(part, str) and words.intersection(re.findall(r"\w+", part)) for part in _parts(value)
    )


def _parts(value: object) -> Iterator[object]:
    """A YAML value and all that is in it."""
    waiting, seen = [value], set()
    while waiting:
        if id(value := waiting.pop()) not in seen:  # An anchor may be used many times.
            seen.add(id(value))
            yield value
            waiting += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


def _included(folder: Folder, includer: _File) -> Iterator[_File]:
    beside, includers = includer.document.path.parent, (*includer.includers, includer.document.name)
    for namespace, entry in _mapping(includer.document.data.get("includes"), "includes").items():
        settings = _mapping(entry, namespace) if isinstance(entry, dict) else {"taskfile": entry}
        written = values.filled(settings.get("taskfile"), "taskfile").replace("{{OS}}", sys.platform)
        if settings.get("internal") == "true" or not folder.may_include(includer.document):
            continue
        path = os.path.relpath(beside / os.path.expanduser(written), folder.path)
        names = [os.path.join(path, name) for name in _NAMES] if os.path.isdir(folder.path / path) else [path]
        document = folder.open(*names, parse=parse_yaml)
        if document and document.name in includers:
            includer.document.report(f"Its include {values.quoted(namespace)} leads back to it.")
        elif document:
            prefix = includer.namespace + ("" if settings.get("flatten") == "true" else f"{namespace}:")
            excluded = values.texts(settings.get("excludes", []), "excludes")
            yield _File(document, prefix, excluded, includers, _carriers(settings, includer.carriers))


def _mapping(value: object, key: str) -> Table:
    """A YAML mapping with its `<<` merges applied."""
    own = dict(values.table(value or {}, key))
    for merged in values.one_or_many(own.pop("<<", [])):
        own = values.table(merged, "<<") | own
    return own
