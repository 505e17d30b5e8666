"""The `projectActions` of .openchamber/project.json."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from dataclasses import replace

from .. import values
from ..action import Definition
from ..files import Broken
from ..folder import Folder
from ..formats import Table, parse_jsonc

_THIS_PLATFORM = "macos" if sys.platform == "darwin" else "linux"
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def read(folder: Folder) -> Iterator[Definition]:
    document = folder.open(".openchamber/project.json", parse=parse_jsonc)
    if document is None:
        return
    found: dict[str, Definition] = {}
    with document.reporting():
        for item in values.items(document.data.get("projectActions", []), "projectActions"):
            with document.reporting("projectActions"):
                entry = values.table(item, "An entry of projectActions")
                key = values.filled(entry.get("id", entry.get("name")), "id").strip()
                title = values.one_line(entry.get("name"))
                # Nobody would type a generated id, so such an action is listed by its name.
                name = title if _UUID.fullmatch(key) and values.is_name(title) and title not in found else key
                if (name in found and not found[name].problem) or not document.accepts_name(name):
                    continue
                action = Definition(name, "", "openchamber", folder.path, title, aliases=(key, title))
                try:
                    found[name] = _completed(action, entry)
                except Broken as broken:
                    found[name] = replace(action, problem=str(document.blame(broken, name)))
    yield from found.values()


def _completed(action: Definition, entry: Table) -> Definition:
    platforms = [name.strip().lower() for name in values.texts(entry.get("platforms") or [], "platforms")]
    command = values.filled(entry.get("command"), "command").strip()
    return replace(action, command=command, problem=values.only_for(platforms, [_THIS_PLATFORM]))
