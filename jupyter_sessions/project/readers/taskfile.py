"""The tasks of a Taskfile, with those of the files that it includes."""

from __future__ import annotations

import os
import platform
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from .. import values
from ..action import DOUBLE_DASH, Definition
from ..folder import Document, Folder, Pattern
from ..formats import Table, parse_yaml
from .calls import reaching, texts_in
from .programs import with_go_task

_NAMES = [f"{t}askfile{dist}.{end}" for dist in ("", ".dist") for end in ("yml", "yaml") for t in "Tt"]
_VARIABLE = re.compile(r"\.\w+")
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
    tasks: dict[str, tuple[_File, Table]] = {}
    variables: Table = {}  # Those of every file are global.
    env: Table = {}
    for file in files:  # The list grows as includes are found.
        data = file.document.data
        with file.document.reporting():
            for name, task in _mapping(data.get("tasks"), "tasks").items():
                settings = _mapping(task, name) if isinstance(task, dict) else {"cmds": task}
                if name not in file.excluded:
                    tasks[file.namespace + name] = file, settings
            variables |= _mapping(data.get("vars"), "vars")
            env |= _mapping(data.get("env"), "env")
            files += _included(folder, file, variables)
    wildcards = {name: ".+".join(map(re.escape, name.split("*"))) for name in tasks if "*" in name}
    reading = reaching([".CLI_ARGS", ".CLI_ARGS_LIST"], _calls(tasks, wildcards, {**variables, "$env": env}))
    skipped = _skipped(tasks)
    for name, (file, task) in tasks.items():
        if file.is_internal or task.get("internal") == "true":
            continue
        action = partial(_action, folder, file, task, reads_args=name in reading, problem=skipped.get(name))
        if name in wildcards:
            folder.patterns.append(Pattern("taskfile", wildcards[name], action))
        elif file.document.accepts_name(name):
            yield action(name)


def _action(
    folder: Folder, file: _File, task: Table, name: str, *, reads_args: bool, problem: str | None
) -> Definition:
    return folder.action(
        name,
        ["task", "--exit-code", name],  # Otherwise every failure is 201.
        description=values.summary(task, "desc", "cmd", "cmds"),
        problem=problem,
        before_args="--" if reads_args else "",  # Otherwise they are Task's options and variables.
        unsafe_in_args=("{{",) if reads_args else ("{{", DOUBLE_DASH),
        aliases=(*_aliases(file, task), name.removesuffix(":default")),
        adapt=with_go_task,
    )


def _skipped(tasks: dict[str, tuple[_File, Table]]) -> dict[str, str]:
    """Why each task runs nothing here, if all its steps are for another platform. Task would exit with 0."""
    working, calls, reasons = list[str](), list[tuple[str, str]](), dict[str, str]()
    for name, (file, task) in tasks.items():
        deps = (
            {"task": each} if isinstance(each, str) else each
            for each in values.one_or_many(task.get("deps") or [])
        )
        for step in [*values.one_or_many(task.get("cmds") or task.get("cmd") or []), *deps] or [None]:
            called = _full_name(file, str(step.get("task"))) if isinstance(step, dict) else ""
            if reason := _only_for(task) or _only_for(step):
                reasons.setdefault(name, reason)
            elif called in tasks:
                calls.append((name, called))
            else:
                working.append(name)
    idle = reaching(reasons, calls) - reaching(working, calls)
    return {name: reasons.get(name, "It only runs tasks that are for another platform.") for name in idle}


def _full_name(file: _File, called: str) -> str:
    return called[1:] if called.startswith(":") else file.namespace + called


def _aliases(file: _File, task: Table) -> list[str]:
    return [file.namespace + values.one_line(each) for each in values.one_or_many(task.get("aliases", []))]


def _only_for(step: object) -> str | None:
    platforms = step.get("platforms") if isinstance(step, dict) else None
    return values.only_for([text for _, text in texts_in(platforms)], _THIS_PLATFORM)


def _calls(tasks: Table, wildcards: Table, variables: Table) -> Iterator[tuple[str, str]]:
    """Pair each task, alias and ".VARIABLE" with each of those that it uses."""
    for name, value in variables.items():
        yield from ((f".{name}", each) for _, text in texts_in(value) for each in _VARIABLE.findall(text))
    for name, (file, task) in tasks.items():
        yield name, ".$env"  # Any program may read its environment.
        yield from ((alias, name) for alias in _aliases(file, task))
        for key, text in texts_in(task):
            if key in ("task", "deps"):
                called = _full_name(file, text)
                matching = (each for each, regex in wildcards.items() if re.fullmatch(regex, called))
                yield name, called if called in tasks else next(matching, called)
            elif key not in ("desc", "summary"):
                yield from ((name, each) for each in _VARIABLE.findall(f".{text}" if key == "var" else text))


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
