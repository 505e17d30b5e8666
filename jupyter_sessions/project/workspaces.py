"""The workspaces that a folder declares to npm, yarn, bun, pnpm or uv."""

from __future__ import annotations

from collections.abc import Iterator

from . import values
from .folder import Folder
from .formats import parse_json, parse_toml, parse_yaml

# A file, its parser, and the path of keys to its list of members.
_DECLARATIONS = (
    ("package.json", parse_json, (), "workspaces"),
    ("pnpm-workspace.yaml", parse_yaml, (), "packages"),
    ("pyproject.toml", parse_toml, ("tool", "uv", "workspace"), "members"),
)


def member_globs(folder: Folder) -> Iterator[tuple[list[str], list[str]]]:
    """For each workspace, the globs of its members, and of the folders that it leaves out."""
    for name, parse, path, key in _DECLARATIONS:
        if document := folder.open(name, parse=parse):
            with document.reporting(*path):
                table = values.table_at(document.data, *path)
                members = table.get(key) or []
                if isinstance(members, dict):  # yarn's longer form.
                    members = members.get("packages", [])
                excluded = values.texts(table.get("exclude", []), "exclude") if path else ()
                written = [*values.texts(members, key), *(f"!{glob}" for glob in excluded)]
                globs = [each for glob in written for each in values.alternatives(glob)]
                yield (
                    [glob for glob in globs if glob[:1] != "!"],
                    [glob[1:] for glob in globs if glob[:1] == "!"],
                )
