"""The scripts of `[tool.pdm.scripts]`."""

from __future__ import annotations

from collections.abc import Iterator

from .. import values
from ..action import Definition
from ..arguments import why_no_room
from ..folder import Folder

_TABLE = ("tool", "pdm", "scripts")
_KINDS = ("cmd", "shell", "call", "composite")
_EVENTS = {"init", "install", "lock", "build", "publish", "run", "script", "use", "invoke"}


def read(folder: Folder) -> Iterator[Definition]:
    if document := folder.configuring("pdm"):
        with document.reporting(*_TABLE):
            scripts = values.table_at(document.data, *_TABLE)
            for name, script in scripts.items():
                when, _, what = name.partition("_")
                is_hook = when in ("pre", "post") and (what in scripts or what in _EVENTS)
                shell = script.get("shell") if isinstance(script, dict) else None
                if name != "_" and document.accepts_name(*_TABLE, name):  # "_" holds shared settings.
                    yield folder.action(
                        name,
                        ["pdm", "run", name],
                        description=values.summary(script, "help", *_KINDS),
                        problem=document.unreadable_by("pdm", reads_bom=False),
                        why_no_args=None if "{args" in str(shell) else why_no_room(shell),
                        hidden=is_hook or name.startswith("_"),
                    )
