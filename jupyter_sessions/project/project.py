"""A project: its root, its actions and its targets. Loading one reads files, and runs nothing."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from ..store.paths import short_path
from ..wire.errors import ApiError, did_you_mean
from .action import Definition, Target
from .catalog import Catalog, file_broken
from .files import Problem, is_present
from .own import FILE_NAME, has_own_file
from .values import quoted

_REPOSITORY_MARKS = (".git", ".hg", ".jj", ".svn")


def find_root(folder: Path) -> Path:
    """The nearest folder with our own file, else the repository's root, else `folder`."""
    folder = Path(os.path.realpath(folder))
    upward = [folder, *folder.parents]
    repositories = (each for each in upward if any(is_present(each / mark) for mark in _REPOSITORY_MARKS))
    return next(filter(has_own_file, upward), None) or next(repositories, folder)


def load_project(folder: Path) -> Project:
    root = find_root(folder)
    return Project(root, Path(os.path.realpath(folder)).relative_to(root).parts)


class Project:
    """What the files under `root` define, as seen from the folder at the path `here` under it.

    It reads the folders below the root only once they are needed, so its methods too do blocking I/O.
    """

    def __init__(self, root: Path, here: tuple[str, ...] = ()) -> None:
        self.root = root
        self._catalog = Catalog(root, here)
        self._own = self._catalog.own
        self.targets = self._own.targets if self._own else {}

    @cached_property
    def actions(self) -> list[Definition]:
        return self._catalog.search().listed()

    @cached_property
    def problems(self) -> list[Problem]:
        return self._catalog.problems()

    def resolve(self, name: str) -> Definition:
        """The one action that `name` is a spelling of: from the root, or else from the nearest folder."""
        return self._catalog.resolve(name, from_here=True)

    def target(self, name: str) -> Target:
        if name in self.targets:
            return self.targets[name]
        if self._own and (problem := self._own.broken_targets.get(name) or self._own.loss):
            raise file_broken(f"The target {quoted(name)} cannot be read.", problem)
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
                yield self._catalog.resolve(name)
            except ApiError as error:
                message = f"{quoted(action.id)} needs {quoted(name)}. {error.message}"
                raise error.reworded(message) from None


def _cycle(ids: list[str]) -> ApiError:
    shown = ids if len(ids) <= 20 else [*ids[:10], "…", *ids[-9:]]
    message = f"These actions need each other: {' → '.join(shown)}. Remove one of those needs."
    return ApiError(400, "Actions need each other", "NEEDS_CYCLE", message)
