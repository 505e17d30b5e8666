"""Our own file: jupyter-sessions.toml, or `[tool.jupyter-sessions]` in pyproject.toml."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from ..wire.errors import did_you_mean
from . import values
from .action import OWN_SOURCE, Definition, Target
from .files import Broken, Problem, is_present
from .folder import Document, Folder
from .formats import Table, parse_toml
from .names import Names
from .readers import SOURCE
from .settings import read_target, with_settings

FILE_NAME = "jupyter-sessions.toml"

_OUR_TABLE = re.compile(r"""tool\s*+\.\s*+["']?jupyter-sessions\b""")


def has_own_file(path: Path) -> bool:
    """Whether `find_own_file` would find one. Every run asks, so it parses only what might decide that."""
    if is_present(path / FILE_NAME):
        return True
    found = Folder(path).open(
        "pyproject.toml", parse=lambda text: parse_toml(text) if OWN_SOURCE in text else {}
    )
    return found is not None and _has_our_table(found)


def find_own_file(folder: Folder) -> OwnFile | None:
    document = folder.open(FILE_NAME, parse=parse_toml)
    pyproject = folder.open("pyproject.toml", parse=parse_toml)
    has_table = pyproject is not None and _has_our_table(pyproject)
    if document and not document.is_ignored:
        if pyproject and has_table:
            line = pyproject.line_of("tool", OWN_SOURCE)
            pyproject.note(f"[tool.{OWN_SOURCE}] is ignored, since there is a {FILE_NAME}.", line)
        return OwnFile(folder, document, ())
    if pyproject and has_table:
        return OwnFile(folder, pyproject, ("tool", OWN_SOURCE))
    if misnamed := folder.open("jupyter_sessions.toml"):
        misnamed.report(f"It is not read under this name. Rename it to {FILE_NAME}.")
    match pyproject:
        case Document(data={"tool": {"jupyter_sessions": _}}):
            line = pyproject.line_of("tool", "jupyter_sessions")
            pyproject.report(f"The table's name has a hyphen: [tool.{OWN_SOURCE}].", line)
    return None


def _has_our_table(pyproject: Document) -> bool:
    if pyproject.loss:
        return bool(_OUR_TABLE.search(pyproject.text.content))
    tools = pyproject.data.get("tool")
    return isinstance(tools, dict) and OWN_SOURCE in tools


class OwnFile:
    """The actions and targets in our own file. A wrong entry spoils only itself."""

    def __init__(self, folder: Folder, document: Document, base: tuple[str, ...]) -> None:
        self._folder = folder
        self._document = document
        self._base = base
        self.loss = document.loss  # Why a part of this file went unread, if one did.
        self.targets: dict[str, Target] = {}
        self.broken_targets: dict[str, Problem] = {}
        self._entries: dict[str, Table] = {}

    def read(self) -> list[Definition]:
        """Read the targets, and give the actions that have a command of their own."""
        tables = self._tables()
        for name, entry in tables.get("targets", {}).items():
            try:
                self.targets[name] = read_target(name, values.table(entry, name))
            except Broken as broken:
                self.broken_targets[name] = self._document.blame(broken, *self._base, "targets", name)
        actions = []
        for name, entry in tables.get("actions", {}).items():
            if not self._document.accepts_name(*self._base, "actions", name):
                continue
            if isinstance(entry, dict) and "command" not in entry:
                self._entries[name] = entry
            else:
                actions.append(self._settled(self._blank(name), name, entry))
        return actions

    def add_settings(
        self,
        names: Names,
        find: Callable[[str], Definition | None],
        broken_file: Callable[[str], Problem | None],
        all_names: Callable[[], Names],
    ) -> None:
        """Lay each entry that has no command over the action that it names, or else add it as a group."""
        for name, entry in self._entries.items():
            if found := find(name):
                names.update(self._settled(found, name, entry))
            else:
                names.add(self._unmatched(name, entry, all_names, broken_file(name)))

    def may_change(self, action: Definition) -> bool:
        """Whether a part of this file that went unread may replace `action`, or add settings to it."""
        if self.loss is None or action.source == OWN_SOURCE:
            return False
        # The last word of a name is in every spelling of it.
        words = (re.split("[/:]", name)[-1] for name in (action.id, *action.aliases))
        return any(map(self._document.mentions, words)) or not self._document.is_readable

    def _tables(self) -> dict[str, Table]:
        tables = {}
        document = self._document
        try:
            ours = values.table_at(document.data, *self._base)
        except Broken as broken:
            self.loss = document.report(broken.message, document.line_of(*self._base))
            return {}
        for key, value in ours.items():
            try:
                values.check_keys({key: value}, ("actions", "targets"))
                tables[key] = values.table(value, key)
            except Broken as broken:
                problem = document.report(broken.message, document.line_of(*self._base, key))
                self.loss = self.loss or problem
        return tables

    def _blank(self, name: str) -> Definition:
        return Definition(name, "", OWN_SOURCE, self._folder.path)

    def _settled(self, action: Definition, name: str, entry: object) -> Definition:
        try:
            if not isinstance(entry, str | dict):
                raise values.BadValue(name, "An action is a command in quotes, or a table.")
            settings = {"command": entry} if isinstance(entry, str) else entry
            settled = with_settings(action, settings, self._folder.path)
            self._check(settled, has_command="command" in settings)
        except Broken as broken:
            return self._spoiled(action, name, broken)
        return settled

    def _check(self, action: Definition, *, has_command: bool) -> None:
        if has_command and not action.command and not action.needs:
            raise values.BadValue("command", "The command is empty.")
        if (
            action.on is not None
            and not action.home
            and action.on not in {*self.targets, *self.broken_targets}
        ):
            hint = self._hint(action.on, self.targets)
            raise values.BadValue("on", f"There is no target {values.quoted(action.on)}.{hint}")

    def _unmatched(
        self, name: str, entry: object, all_names: Callable[[], Names], broken_file: Problem | None
    ) -> Definition:
        action = self._settled(self._blank(name), name, entry)
        if action.problem:
            return action
        if broken_file:
            reason = f"It has no command, and {broken_file.file}, which may define it, is broken."
        elif action.needs and not (action.ready or action.port or SOURCE.search(name)):
            return action
        else:
            hint = self._hint(name, all_names())
            reason = f"It has no command, and no other file defines it.{hint}"
        return self._spoiled(action, name, values.BadValue("command", reason))

    def _spoiled(self, action: Definition, name: str, broken: Broken) -> Definition:
        return replace(action, problem=str(self._document.blame(broken, *self._base, "actions", name)))

    def _hint(self, wrong: str, known: Iterable[str]) -> str:
        # It searches every name, so spare it for a problem that will not be shown.
        return "" if self._document.is_full_of_problems else did_you_mean(wrong, known)
