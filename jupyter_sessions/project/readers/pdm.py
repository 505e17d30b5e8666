"""The scripts of `[tool.pdm.scripts]`."""

from __future__ import annotations

from collections.abc import Iterator

from .. import values
from ..action import Definition
from ..arguments import NO_ROOM, why_no_room
from ..folder import Folder
from ..formats import Table
from .calls import reaching, texts_in

_TABLE = ("tool", "pdm", "scripts")
_KINDS = ("cmd", "shell", "call", "composite")
_EVENTS = {"init", "install", "lock", "build", "publish", "run", "script", "use", "invoke"}


def read(folder: Folder) -> Iterator[Definition]:
    if document := folder.configuring("pdm"):
        with document.reporting(*_TABLE):
            scripts = values.table_at(document.data, *_TABLE)
            dropping = _dropping_arguments(scripts)
            for name, script in scripts.items():
                when, _, what = name.partition("_")
                is_hook = when in ("pre", "post") and (what in scripts or what in _EVENTS)
                if name != "_" and document.accepts_name(*_TABLE, name):  # "_" holds shared settings.
                    yield folder.action(
                        name,
                        ["pdm", "run", name],
                        description=values.summary(script, "help", *_KINDS),
                        problem=document.unreadable_by("pdm", reads_bom=False),
                        why_no_args=NO_ROOM if name in dropping else None,
                        hidden=is_hook or name.startswith("_"),
                    )


def _dropping_arguments(scripts: Table) -> set[str]:
    """The shell scripts with no place for them, and the composites that hand them to one of those."""
    texts = [(name, key, text) for name, script in scripts.items() for key, text in texts_in(script)]
    placing = {name for name, key, text in texts if key in _KINDS and "{args" in text}
    shells = (name for name, key, text in texts if key == "shell" and why_no_room(text))
    steps = ((name, text) for name, key, text in texts if key == "composite")
    calls = ((name, text.partition(" ")[0]) for name, text in steps if name not in placing or "{args" in text)
    return reaching(set(shells) - placing, calls)
