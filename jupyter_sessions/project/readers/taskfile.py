"""The tasks of a Taskfile, with those of the files that it includes."""

from __future__ import annotations

import os
import platform
import re
import sys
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
    carriers: tuple[str, ...] = ("CLI_ARGS",)  # The variables that hold the arguments.


def read(folder: Folder) -> Iterator[Definition]:
    main = folder.open(*_NAMES, parse=parse_yaml)
    files = [_File(main)] if main else []
    for found in files:  # The list grows as includes are found.
        document, namespace = found.document, found.namespace
        with document.reporting():
            file = replace(found, carriers=_carriers(document.data, found.carriers))
            for name, task in _mapping(document.data.get("tasks"), "tasks").items():
                settings = _mapping(task, name) if isinstance(task, dict) else {"cmds": task}
                if settings.get("internal") == "true" or name in file.excluded:
                    continue
                action = partial(_action, folder, file, settings)
                if "*" in name:
                    regex = ".+".join(map(re.escape, (namespace + name).split("*")))
                    folder.patterns.append(Pattern("taskfile", regex, action))
                elif document.accepts_name(namespace + name):
                    yield action(namespace + name)
            files += _included(folder, file)


def _action(folder: Folder, file: _File, task: Table, name: str) -> Definition:
    platforms = [values.one_line(each) for each in values.one_or_many(task.get("platforms") or [])]
    is_foreign = platforms and _THIS_PLATFORM.isdisjoint(platforms)  # Task would skip it, and exit with 0.
    aliases = [file.namespace + values.one_line(each) for each in values.one_or_many(task.get("aliases", []))]
    # Task drops what follows "--" unless the task reads it. Other words are its options and variables.
    reads_args = any(each in file.document.text.content for each in file.carriers)
    return folder.action(
        "taskfile",
        name,
        ["task", name],
        description=values.summary(task, "desc", "cmd", "cmds"),
        problem=f"It is only for {values.one_line(', '.join(platforms))}." if is_foreign else None,
        before_args=("--",) if reads_args and _mentions(task, file.carriers) else (),
        unsafe_in_args=("{{",),
        aliases=(*aliases, name.removesuffix(":default")),
        adapt=with_go_task,
    )


def _carriers(settings: Table, known: tuple[str, ...]) -> tuple[str, ...]:
    """Add the variables of a file or an include that are made from the known ones."""
    for key in ("vars", "env"):
        for name, value in _mapping(settings.get(key), key).items():
            known += (name,) if name not in known and _mentions(value, known) else ()
    return known


def _mentions(task: object, words: tuple[str, ...]) -> bool:
    """Whether a task contains one of `words`, or calls another task that may."""
    waiting: list[object] = [task]
    seen = set()
    while waiting:
        value = waiting.pop()
        if isinstance(value, str):
            if any(word in value for word in words):
                return True
        elif isinstance(value, dict | list) and id(value) not in seen:  # An anchor may be used many times.
            seen.add(id(value))
            if isinstance(value, dict) and value.keys() & {"task", "deps"}:
                return True
            waiting += value.values() if isinstance(value, dict) else value
    return False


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
