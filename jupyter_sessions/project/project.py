"""A project: its root, its actions and its targets. Loading one reads files, and runs nothing."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from ..model.errors import ApiError, did_you_mean
from ..model.store_paths import short_path
from .action import Definition, Target
from .files import Problem, is_planted, is_present
from .folder import Folder
from .names import Found, Names
from .own import FILE_NAME, find_own_file
from .readers import READERS
from .values import is_name, quoted

# The root may be a home or a data folder, and this runs on every Tab.
MAX_SUBFOLDERS = 500
MAX_ENTRIES = 50_000

_REPOSITORY_MARKS = (".git", ".hg", ".jj", ".svn")
_NOT_THE_PROJECTS = {"node_modules", "bower_components", "site-packages", "__pycache__", "venv"}


def find_root(folder: Path) -> Path:
    """The nearest folder with our own file, else the repository's root, else `folder`."""
    folder = Path(os.path.realpath(folder))
    upward = [folder, *folder.parents]
    for candidate in upward:
        if find_own_file(Folder(candidate)):
            return candidate
    for candidate in upward:
        if any(is_present(candidate / mark) for mark in _REPOSITORY_MARKS):
            return candidate
    return folder


def load_project(folder: Path) -> Project:
    return Project(find_root(folder))


class Project:
    """What the files under `root` defined when this was made."""

    def __init__(self, root: Path, *, is_inner: bool = False) -> None:
        """With `is_inner`, it is in a folder of the project being read, which looks no deeper for others."""
        self.root = root
        self.problems: list[Problem] = []
        self._unread: dict[str, Problem] = {}  # By a folder's prefix: a broken file there.
        top = Folder(root)
        self._own = find_own_file(top)
        found = [Found("", action) for action in self._own.read()] if self._own else []
        subfolders, are_all = _subfolders(top)
        folders = [top, *subfolders]
        for folder in folders:
            if folder is not top and not is_inner and find_own_file(folder):
                found += self._of_inner_project(folder)
                continue
            found += [Found(folder.prefix, action) for read in READERS for action in read(folder)]
            if losses := [document.loss for document in folder.documents.values() if document.loss]:
                self._unread[folder.prefix] = losses[0]
        self._names = Names(found)
        if self._own:
            self._own.add_settings(self._names, self._unread)
        self.actions = self._names.listed()
        self.targets = self._own.targets if self._own else {}
        for folder in folders:
            self.problems += [each for document in folder.documents.values() for each in document.problems]
        if not are_all:
            limits = f"{MAX_SUBFOLDERS} folders or {MAX_ENTRIES:,} entries"
            self.problems.append(Problem(".", None, f"It has more than {limits}. The rest are not searched."))

    def _of_inner_project(self, folder: Folder) -> list[Found]:
        """A folder that has our file: its actions are the same from here as from there."""
        inner, found = Project(folder.path, is_inner=True), []
        if loss := inner._unread.get("") or (inner._own and inner._own.loss):
            self._unread[folder.prefix] = replace(loss, file=folder.prefix + loss.file)
        for name in inner._names:
            action = inner._names.find(name)
            assert action is not None
            try:
                needs = tuple(folder.prefix + inner.resolve(need).id for need in inner.resolve(name).needs)
            except ApiError as error:
                action, needs = replace(action, problem=error.message), ()
            problem = action.problem and f"In {folder.prefix}: {action.problem}"
            found.append(
                Found(folder.prefix, replace(action, needs=needs, problem=problem, home=folder.path))
            )
        return found

    def resolve(self, name: str) -> Definition:
        """The one action that `name` is a spelling of."""
        action = self._names.find(name)
        if action and self._own and self._own.loss and self._own.may_change(action):
            raise _file_broken(f"{quoted(name)} may be defined in a file that is broken.", self._own.loss)
        if action:
            return action
        if rivals := self._names.rivals(name):
            choices = " or ".join(map(quoted, rivals))
            message = f"Several tools define {quoted(name)} in {short_path(self.root)}. Use {choices}."
            raise ApiError(400, "Action name is ambiguous", "ACTION_AMBIGUOUS", message, candidates=rivals)
        message = f"No action {quoted(name)} in {short_path(self.root)}.{self._hint(name)}"
        if self._unread:
            nearest = self._unread.get(name[: name.find("/") + 1]) or next(iter(self._unread.values()))
            raise _file_broken(f"{message} It may be in a file that is broken.", nearest)
        raise ApiError(404, "Action not found", "ACTION_NOT_FOUND", message)

    def target(self, name: str) -> Target:
        if name in self.targets:
            return self.targets[name]
        if self._own and (problem := self._own.broken_targets.get(name) or self._own.loss):
            raise _file_broken(f"The target {quoted(name)} cannot be read.", problem)
        hint = did_you_mean(name, self.targets) or f" Define it under [targets] in {FILE_NAME}."
        message = f"No target {quoted(name)} in {short_path(self.root)}.{hint}"
        raise ApiError(404, "Target not found", "TARGET_NOT_FOUND", message)

    def order(self, action: Definition) -> list[Definition]:
        """`action` and all that it needs, each once, and each after its own needs."""
        ordered: dict[str, Definition] = {}
        path = {action.id: (action, self._needs_of(action))}  # A stack, so that a chain may be any length.
        while path:
            current, needs = path[next(reversed(path))]
            need = next(needs, None)
            if need is None:
                ordered[current.id] = current
                path.popitem()
            elif need.id in path:
                raise _cycle([*path, need.id][list(path).index(need.id) :])
            elif need.id not in ordered:
                path[need.id] = (need, self._needs_of(need))
        return list(ordered.values())

    def _needs_of(self, action: Definition) -> Iterator[Definition]:
        for name in action.needs:
            try:
                yield self.resolve(name)
            except ApiError as error:
                message = f"{quoted(action.id)} needs {quoted(name)}. {error.message}"
                raise error.reworded(message) from None

    def _hint(self, name: str) -> str:
        if not self.actions:
            return f" It has no actions yet: add one under [actions] in {FILE_NAME}."
        ids = [action.id for action in self.actions]
        # "dev" is too short to be near "frontend/dev", and "TEST" has no letter of "test".
        same = [known for known in ids if f"/{known}".lower().endswith((f"/{name}".lower(), f":{name}"))]
        return f" Did you mean {' or '.join(map(quoted, same[:3]))}?" if same else did_you_mean(name, ids)


def _subfolders(top: Folder) -> tuple[list[Folder], bool]:
    """The folders in the root that may hold actions, and whether those are all of them."""
    entries: list[os.DirEntry[str]] = []
    with suppress(OSError), os.scandir(top.path) as listing:
        entries = list(islice(listing, MAX_ENTRIES + 1))
    names = sorted(entry.name for entry in entries if _may_hold_actions(entry))
    paths = [top.path / name for name in names[:MAX_SUBFOLDERS]]
    are_all = len(names) <= MAX_SUBFOLDERS and len(entries) <= MAX_ENTRIES
    return [Folder(path, top) for path in paths if not is_planted(path)], are_all


def _may_hold_actions(entry: os.DirEntry[str]) -> bool:
    name = entry.name
    with suppress(OSError):  # A link may loop.
        return is_name(name) and name[0] != "." and name not in _NOT_THE_PROJECTS and entry.is_dir()
    return False


def _file_broken(lead: str, problem: Problem) -> ApiError:
    return ApiError(
        400,
        "Actions file is broken",
        "ACTIONS_FILE_BROKEN",
        f"{lead} {problem}",
        file=problem.file,
        line=problem.line,
    )


def _cycle(ids: list[str]) -> ApiError:
    shown = ids if len(ids) <= 20 else [*ids[:10], "…", *ids[-9:]]
    message = f"These actions need each other: {' → '.join(shown)}. Remove one of those needs."
    return ApiError(400, "Actions need each other", "NEEDS_CYCLE", message)
