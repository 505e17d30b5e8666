"""Poe the Poet's tasks, with its groups and included files. An `include_script` would have to be run."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from .. import values
from ..action import DOUBLE_DASH, Definition
from ..folder import Document, Folder
from ..formats import Table, parse_json, parse_toml, parse_yaml
from .calls import reaching, texts_in

_STEPS = ("ref", "sequence", "parallel")  # What these name inherits $POE_EXTRA_ARGS.


def read(folder: Folder) -> Iterator[Definition]:
    name = next(filter(folder.has, ("poe_tasks.toml", "poe_tasks.yaml", "poe_tasks.json")), None)
    main = folder.configuring("poe") or (folder.open(name, parse=_parser(name)) if name else None)
    documents = [main] if main else []
    found: dict[str, tuple[Document, Table]] = {}
    for document in documents:  # The list grows as includes are found.
        with document.reporting("tool", "poe"):
            data = document.data
            config = values.table_at(data, "tool", "poe") or values.table_at(data, "tool.poe") or data
            groups = [values.table_at(config, "groups", name) for name in values.table_at(config, "groups")]
            plain = values.text(config.get("default_task_type", "cmd"), "default_task_type")
            for group in [config, *groups]:
                for name, task in values.table_at(group, "tasks").items():
                    kind = plain if isinstance(task, str) else "sequence"
                    found.setdefault(name, (document, task if isinstance(task, dict) else {kind: task}))
            for entry in values.one_or_many(config.get("include", [])):
                path = values.text(entry.get("path") if isinstance(entry, dict) else entry, "include")
                documents += filter(None, [_included(folder, document, path)])
    reading, taking = _readers({name: task for name, (_, task) in found.items()})
    for name, (document, task) in found.items():
        # Poe refuses to run a task whose name starts with "_".
        if not name.startswith("_") and document.accepts_name("tool", "poe", "tasks", name):
            yield folder.action(
                name,
                ["poe", name],
                description=values.summary(task, "help", "cmd", "sequence", "shell", "script", "ref"),
                problem=document.unreadable_by("poe", reads_bom=document.path.suffix != ".toml"),
                why_no_args=None if name in taking else 'has no "args" and does not read $POE_EXTRA_ARGS',
                unsafe_in_args=() if name in reading else (DOUBLE_DASH,),
            )


def _readers(tasks: dict[str, Table]) -> tuple[set[str], set[str]]:
    """The tasks that read free arguments, and those that read them or declare their own."""
    texts = [(name, key, text) for name, task in tasks.items() for key, text in texts_in(task)]
    explicit = (name for name, _, text in texts if "POE_EXTRA_ARGS" in text)
    programs = {name for name, key, text in texts if key == "expr" and "argv" in text}
    programs |= {name for name, task in tasks.items() if task.keys() & {"cmd", "script"}}
    steps = [(name, text.partition(" ")[0]) for name, key, text in texts if key in _STEPS]
    refs = [(name, step) for name, step in steps if "ref" in tasks[name]]
    reading = reaching([*programs, *reaching(explicit, steps)], refs)
    return reading, reaching([*reading, *(name for name in tasks if tasks[name].get("args"))], refs)


def _parser(name: str) -> Callable[[str], Table]:
    return {"yaml": parse_yaml, "yml": parse_yaml, "json": parse_json}.get(name.split(".")[-1], parse_toml)


def _included(folder: Folder, includer: Document, name: str) -> Document | None:
    if not folder.may_include(includer):
        return None
    known: dict[str, Path | str] = {"ROOT": folder.path, "CONF_DIR": includer.path.parent}
    if "POE_GIT_" in name:
        repositories = [each for each in [folder.path, *folder.path.parents] if os.path.exists(each / ".git")]
        known["GIT_DIR"] = next(iter(repositories), "")
        # A submodule's .git is a file.
        known["GIT_ROOT"] = next(
            (each for each in repositories if os.path.isdir(each / ".git")), known["GIT_DIR"]
        )
    for variable, value in known.items():
        name = name.replace(f"${{POE_{variable}}}", str(value))
    return folder.include(includer.path.parent / name, parse=_parser(name))
