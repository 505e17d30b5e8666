"""Every action under a root, by name.

A listed id means the same action from every folder of the project: a folder that is not searched is read
when a name leads into it, and a name keeps its meaning as more folders are read.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from ..store.paths import short_path
from ..wire.errors import ApiError, did_you_mean
from .action import Definition
from .files import Problem
from .folder import Document, Folder
from .names import Found, Names, canonical
from .own import FILE_NAME, find_own_file
from .readers import READERS, SOURCE
from .tree import HOLD_SAMPLES, Tree, is_template
from .values import quoted


class Catalog:
    def __init__(self, root: Path, here: tuple[str, ...] = (), *, is_inner: bool = False) -> None:
        """`is_inner` marks a subproject of the one being read. It looks for no further subprojects."""
        self._top = Folder(root)
        self._tree = Tree(self._top)
        self._is_inner, self._is_searched = is_inner, False
        self._here = _outside_templates(here)
        self._nearby: list[str] = []  # The prefixes on the way up from there.
        self._folders: dict[str, Folder] = {}  # The folders read so far. All three are keyed by prefix.
        self._inner: dict[str, Catalog] = {}  # Subprojects: folders that have our own file.
        self._unread: dict[str, Problem] = {}  # Folders with a broken file.
        # By prefix and source: the broken files of the sources that are preferred to it.
        self._broken_ahead: dict[tuple[str, str], list[Document]] = {}
        self.names = Names()

        self.own = find_own_file(self._tree.leaf(self._top))
        own = [Found("", action) for action in self.own.read()] if self.own else []
        self.names.extend([*own, *self._read(self._top)])
        if self.own:
            self.own.add_settings(self.names, self._find, self._broken_file, self.search)

    def search(self) -> Names:
        """Read the folders below the root, once. Running one of the root's actions needs none of them."""
        if not self._is_searched:
            self._is_searched = True
            first = self._tree.children(self._top)
            searched = (folder for folder in first if folder.path.name not in HOLD_SAMPLES)
            second = [each for folder in searched for each in self._tree.children(folder)]
            for folder in [*first, *second]:
                self._add(folder)
            for folder in list(self._folders.values()):
                for member in self._tree.members(folder):
                    self._add(member)
            self._nearby = [self._add(folder) for folder in self._tree.along(self._here)][::-1]
        return self.names

    def problems(self) -> list[Problem]:
        self.search()
        documents = (document for folder in self._folders.values() for document in folder.documents.values())
        problems = [problem for document in documents for problem in document.problems]
        if limit := self._tree.limit_passed:
            problems.append(Problem(".", None, f"It has more than {limit}. The rest are not searched."))
        return problems

    def resolve(self, name: str, *, from_here: bool = False) -> Definition:
        """The action that `name` means from the root, or else, `from_here`, from the nearest folder."""
        if not self.names.find(name):
            self.search()
        spellings, nearby = [name], self._nearby if from_here else []
        for prefix in nearby:
            spellings.append(prefix + name)
            if prefix in self._unread:  # A folder further up must not answer in its place.
                break
        known = next(filter(self._knows, spellings), None)
        action = self.names.find(known) if known else self._take(name, nearby)
        if action and self.own and self.own.loss and self.own.may_change(action):
            raise file_broken(f"{quoted(name)} may be defined in a file that is broken.", self.own.loss)
        if action and not SOURCE.search(name):
            for document in self._broken_ahead.get((self.names.prefix_of(action), action.source), []):
                if document.loss and document.mentions(name.rpartition("/")[2]):
                    raise file_broken(
                        f"{quoted(name)} may be defined in a file that is broken.", document.loss
                    )
        if action:
            return action
        message = f"No action {quoted(name)} in {short_path(self._top.path)}.{self._hint(name, nearby)}"
        near_the_root = (problem for prefix, problem in self._unread.items() if prefix.count("/") <= 1)
        if problem := self._broken_file(spellings[-1]) or next(near_the_root, None):
            raise file_broken(f"{message} It may be in a file that is broken.", problem)
        raise ApiError(404, "Action not found", "ACTION_NOT_FOUND", message)

    def _add(self, folder: Folder) -> str:
        """Read a folder below the root, unless that is already done, and return its prefix."""
        prefix = canonical(folder.prefix)
        if prefix not in self._folders and not prefix.startswith(tuple(self._inner)):
            self.names.extend(self._read(self._tree.leaf(folder)))
        return prefix

    def _read(self, folder: Folder) -> list[Found]:
        prefix = canonical(folder.prefix)
        self._folders[prefix] = folder
        if prefix and not self._is_inner and find_own_file(folder):
            inner = self._inner[prefix] = Catalog(folder.path, is_inner=True)
            if loss := inner._unread.get("") or (inner.own and inner.own.loss):
                self._unread[prefix] = replace(loss, file=prefix + loss.file)
            return [inner._seen_from_above(name, prefix) for name in list(inner.search())]
        found = []
        folder.opened.clear()
        for source, read in READERS.items():
            self._broken_ahead[prefix, source] = [each for each in folder.opened.values() if each.loss]
            found += [Found(prefix, replace(action, source=source)) for action in read(folder)]
        if losses := [document.loss for document in folder.documents.values() if document.loss]:
            self._unread.setdefault(prefix, losses[0])
        return found

    def _seen_from_above(self, name: str, prefix: str) -> Found:
        """Present a subproject's action to the parent project, with the same meaning as from inside."""
        action = self.names.find(name)
        assert action is not None
        try:
            needs = tuple(prefix + self.resolve(need).id for need in self.resolve(name).needs)
        except ApiError as error:
            action, needs = replace(action, problem=error.message), ()
        problem = action.problem and f"In {prefix}: {action.problem}"
        return Found(prefix, replace(action, needs=needs, problem=problem, home=self._top.path))

    def _find(self, name: str, *, is_qualified: bool = False) -> Definition | None:
        return self.names.find(name) if self._knows(name) else self._take(name, is_qualified=is_qualified)

    def _knows(self, name: str) -> bool:
        if "/" in name and not self.names.find(name) and not self.search().find(name):
            self._read_along(name)
        return bool(self.names.find(name))

    def _read_along(self, name: str) -> None:
        for folder in self._tree.along(tuple(SOURCE.sub("", name, count=1).split("/")[:-1])):
            self._add(folder)

    def _take(
        self, name: str, nearby: Sequence[str] = (), *, is_qualified: bool = False
    ) -> Definition | None:
        """Add an action for a name that only a pattern matches.

        The name needs a folder or a source, since a bare one is more likely a typo.
        """
        has_source = bool(SOURCE.match(name))
        for start in [*nearby, ""] if has_source else ["", *nearby]:
            for prefix, rest in _splits(name, start):
                if prefix == start and not (has_source or is_qualified):
                    break
                if (inner := self._inner.get(prefix)) and (found := inner._find(rest, is_qualified=True)):
                    action = inner._seen_from_above(found.id, prefix).action
                    return self._keep(replace(action, id=prefix + action.id))
                if found := self._matching(prefix, rest):
                    return self._keep(found)
        return None

    def _matching(self, prefix: str, rest: str) -> Definition | None:
        """The action that a folder's closest pattern makes of a name, with an id that will find it again."""
        source = SOURCE.match(rest)
        name = rest[source.end() :] if source else rest
        if prefix not in self._folders or (prefix in self._unread and not source):
            return None
        patterns = [each for each in self._folders[prefix].patterns if each.takes(name)]
        patterns.sort(key=lambda each: -len(each.regex))
        for pattern in patterns:
            if not source or source[0] == f"{pattern.source}:":
                action, plain = replace(pattern.action(name), source=pattern.source), prefix + name
                other = self.names.find(plain)
                is_free = not other or other.command == action.command
                is_plain = prefix and is_free and pattern is patterns[0] and prefix not in self._unread
                return replace(action, id=plain if is_plain else f"{prefix}{pattern.source}:{name}")
        return None

    def _keep(self, action: Definition) -> Definition | None:
        if not self.names.find(action.id):
            self.names.add(replace(action, hidden=True))
        return self.names.find(action.id)

    def _broken_file(self, name: str) -> Problem | None:
        """The problem of a broken file that may have defined `name`, if there is one."""
        prefixes = [prefix for prefix, _ in _splits(name) if prefix] or [""]
        return next(filter(None, map(self._unread.get, prefixes)), None)

    def _hint(self, name: str, nearby: Iterable[str]) -> str:
        ids = [action.id for action in self.names.listed()]
        # "dev" is too short to be near "frontend/dev", and "TEST" has no letter of "test".
        same = [known for known in ids if f"/{known}".lower().endswith((f"/{name}".lower(), f":{name}"))]
        if same:
            return f" Did you mean {' or '.join(map(quoted, same[:3]))}?"
        local = [known.removeprefix(prefix) for prefix in nearby for known in ids if known.startswith(prefix)]
        if hint := did_you_mean(name, [*ids, *(each for each in local if "/" not in each)]):
            return hint
        if taken := next(filter(None, (self._matching(prefix, name) for prefix in [*nearby, ""])), None):
            return f" To hand that name to {taken.tool}, write {quoted(taken.id)}."
        return "" if ids else f" It has no actions yet: add one under [actions] in {FILE_NAME}."


def file_broken(lead: str, problem: Problem) -> ApiError:
    return ApiError(
        400,
        "Actions file is broken",
        "ACTIONS_FILE_BROKEN",
        f"{lead} {problem}",
        file=problem.file,
        line=problem.line,
    )


def _outside_templates(path: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(takewhile(lambda name: not is_template(name), path))


def _splits(name: str, start: str = "") -> Iterator[tuple[str, str]]:
    """Each way to read `name` as a folder's prefix and a name there, the deepest folder first.

    `start` is the prefix that it is read from.
    """
    name = canonical(name)
    source = SOURCE.match(name)
    lead, path = (source[0], name[source.end() :]) if source else ("", name)
    for end in reversed([0, *(slash.end() for slash in re.finditer("/", path))]):
        yield start + path[:end], lead + path[end:]
