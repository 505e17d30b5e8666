"""Poe the Poet's tasks, with its groups and included files. An `include_script` would have to be run."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from .. import values
from ..action import Definition
from ..folder import Document, Folder
from ..formats import Table, parse_json, parse_toml, parse_yaml


def read(folder: Folder) -> Iterator[Definition]:
    name = next(filter(folder.has, ("poe_tasks.toml", "poe_tasks.yaml", "poe_tasks.json")), None)
    main = folder.configuring("poe") or (folder.open(name, parse=_parser(name)) if name else None)
    documents = [main] if main else []
    found: dict[str, Definition] = {}
    for document in documents:  # The list grows as includes are found.
        problem = document.unreadable_by("poe", reads_bom=document.path.suffix != ".toml")
        with document.reporting("tool", "poe"):
            data = document.data
            config = values.table_at(data, "tool", "poe") or values.table_at(data, "tool.poe") or data
            groups = [values.table_at(config, "groups", name) for name in values.table_at(config, "groups")]
            for name, task in (
                each for group in [config, *groups] for each in values.table_at(group, "tasks").items()
            ):
                # Poe refuses to run a task whose name starts with "_".
                is_wanted = not name.startswith("_") and name not in found
                if is_wanted and document.accepts_name("tool", "poe", "tasks", name):
                    about = values.summary(task, "help", "cmd")
                    found[name] = folder.action(
                        "poe", name, ["poe", name], description=about, problem=problem
                    )
            for entry in values.one_or_many(config.get("include", [])):
                path = values.text(entry.get("path") if isinstance(entry, dict) else entry, "include")
                if included := _included(folder, document, path):
                    documents.append(included)
    yield from found.values()


def _parser(name: str) -> Callable[[str], Table]:
    return (
        parse_yaml
        if name.endswith((".yaml", ".yml"))
        else parse_json
        if name.endswith(".json")
        else parse_toml
    )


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
