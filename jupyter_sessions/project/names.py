"""What each action is called. Every action has one id that finds it, and no two share an id."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from .action import OWN_SOURCE, Definition


def canonical(name: str) -> str:
    """Normalise a name, since macOS stores an accent apart from its letter and keyboards do not."""
    return unicodedata.normalize("NFC", name).replace("\u00a0", " ")  # Nobody can see a no-break space.


@dataclass(frozen=True)
class Found:
    """An action under its own tool's name for it, and the folder that it was found in."""

    prefix: str  # "" or "frontend/".
    action: Definition

    @property
    def plain(self) -> str:
        return canonical(self.prefix + self.action.id)

    def qualified(self, name: str) -> tuple[str, str]:
        source = self.action.source
        return canonical(f"{self.prefix}{source}:{name}"), canonical(f"{source}:{self.prefix}{name}")


class Names:
    def __init__(self) -> None:
        self._actions: dict[str, Definition] = {}
        self._folders: dict[str, str] = {}  # The prefix of each action's folder, by id.
        self._spellings: dict[str, str] = {}  # The id for each other spelling.

    def extend(self, found: Iterable[Found]) -> None:
        """Assign ids. A name that is still free goes to the first action that has it, helpers last."""
        found = list({(item.prefix, item.action.source, item.plain): item for item in found}.values())
        winners: dict[str, Found | None] = {item.plain: None for item in found if self.find(item.plain)}
        for item in sorted(found, key=lambda each: each.action.hidden):
            winners.setdefault(item.plain, item)
        ids = []
        for item in found:
            name = item.plain
            if winners[name] is not item:
                name = item.qualified(item.action.id)[0]
                while name in winners or self.find(name):  # A script may really be called "make:test".
                    name = f"./{name}"
            self._actions[name] = replace(item.action, id=name)
            self._folders[name] = item.prefix
            ids.append(name)
        for item, name in zip(found, ids, strict=True):
            self._spell(name, *item.qualified(item.action.id))
        for item, name in zip(found, ids, strict=True):
            for alias in filter(None, item.action.aliases):
                self._spell(name, canonical(item.prefix + alias), *item.qualified(alias))

    def __iter__(self) -> Iterator[str]:
        return iter(self._actions)

    def find(self, name: str) -> Definition | None:
        name = canonical(name)
        return self._actions.get(name) or self._actions.get(self._spellings.get(name, ""))

    def prefix_of(self, action: Definition) -> str:
        return self._folders.get(action.id, "")

    def listed(self) -> list[Definition]:
        """Our own file's actions first, then the others folder by folder."""
        shown = (action for action in self._actions.values() if not action.hidden)
        return sorted(shown, key=lambda each: (each.source != OWN_SOURCE, self.prefix_of(each).split("/")))

    def add(self, action: Definition) -> None:
        """Add an action under a name that finds no other."""
        self._actions[canonical(action.id)] = replace(action, id=canonical(action.id))

    def update(self, action: Definition) -> None:
        """Replace the action that has this id, and unhide it, since the user gave it settings."""
        self._actions[action.id] = replace(action, hidden=False)

    def _spell(self, action_id: str, *spellings: str) -> None:
        for spelling in spellings:
            self._spellings.setdefault(spelling, action_id)
