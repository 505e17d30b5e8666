"""Poe the Poet's tasks, with its groups and included files. An `include_script` would have to be run."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterator

from .. import values
from ..action import Definition
from ..folder import Document, Folder
from ..formats import Table, parse_json, parse_toml


def read(folder: Folder) -> Iterator[Definition]:
    main = _main_file(folder)
    documents = [main] if main else []
    found: dict[str, Definition] = {}
    for document in documents:  # It grows as includes are met.
        with document.reporting("tool", "poe"):
            config = _config(document)
            groups = [values.table_at(config, "groups", name) for name in values.table_at(config, "groups")]
            for group in [config, *groups]:
                for name, task in values.table_at(group, "tasks").items():
                    # Poe refuses to run a task whose name starts with "_".
                    if not name.startswith("_") and document.accepts_name("tool", "poe", "tasks", name):
                        found.setdefault(name, _action(folder, document, name, task))
            documents += _included(folder, document, config)
            values.check_spelling(config, "tasks")
    yield from found.values()


def _main_file(folder: Folder) -> Document | None:
    pyproject = folder.open("pyproject.toml", parse=parse_toml)
    match pyproject:
        case Document(data={"tool": {"poe": _}}):
            return pyproject
    name = next(filter(folder.has, ("poe_tasks.toml", "poe_tasks.yaml", "poe_tasks.json")), None)
    return folder.open(name, parse=_parser(name)) if name else None


def _parser(name: str) -> Callable[[str], Table] | None:
    return None if name.endswith((".yaml", ".yml")) else parse_json if name.endswith(".json") else parse_toml


def _config(document: Document) -> Table:
    if _parser(document.path.name) is None:
        document.note("Tasks in YAML are not listed. Name the ones you need in jupyter-sessions.toml.")
    data = document.data
    return values.table_at(data, "tool", "poe") or values.table_at(data, "tool.poe") or data


def _included(folder: Folder, includer: Document, config: Table) -> Iterator[Document]:
    for entry in values.one_or_many(config.get("include", [])):
        if not folder.may_include(includer):
            return
        name = values.text(entry.get("path") if isinstance(entry, dict) else entry, "include")
        path = includer.path.parent / name.replace("${POE_ROOT}", str(folder.path))
        if document := folder.include(path, parse=_parser(name)):
            yield document


def _action(folder: Folder, document: Document, name: str, task: object) -> Definition:
    return Definition(
        id=name,
        command=shlex.join(["poe", name]),
        source="poe",
        cwd=folder.path,
        description=values.one_line(task.get("help") or task.get("cmd") if isinstance(task, dict) else task),
        tool="poe",
        problem=document.unreadable_by("poe", reads_bom=document.path.suffix == ".json"),
    )
