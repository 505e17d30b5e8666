"""The files that `sources`, `generates` and `watch` name. Does blocking I/O.

Beside `*`, `?`, `[a-z]` and `**`, a pattern may have alternatives, as in `*.{js,ts}`. One that starts with
`!` leaves out what it names, wherever it stands in its list. A folder means the files in it.
"""

from __future__ import annotations

import fnmatch
import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

MAX_ALTERNATIVES = 1000
TOOL_CACHES = ("node_modules", "__pycache__")
_BRACES = re.compile(r"\{([^{},]*+,[^{}]*+)\}")

Enter = Callable[[list[str]], Iterable[str]]  # Picks, from folders that a walk has found, those to enter.


def wanted(patterns: Iterable[str] | None) -> tuple[str, ...]:
    return tuple(each for each in patterns or () if not each.startswith("!"))


def unwanted(patterns: Iterable[str] | None) -> tuple[str, ...]:
    return tuple(each for each in patterns or () if each.startswith("!"))


def problem(patterns: Sequence[str]) -> str | None:
    """Why this list of patterns is of no use, as a sentence."""
    if not wanted(patterns):
        return f'"{patterns[0][:80]}" only leaves files out. Name the files to start from too, such as ".".'
    for pattern in patterns:
        if len(_alternatives(pattern)) > MAX_ALTERNATIVES:
            return f'"{pattern[:80]}" has more than {MAX_ALTERNATIVES:,} alternatives.'
    return None


def spellings(cwd: str, pattern: str) -> list[str]:
    """The patterns without braces that `pattern` stands for. An existing name counts literally."""
    pattern = os.path.expanduser(pattern)
    exists = os.path.exists(os.path.join(cwd, pattern))
    return [pattern] if exists else list(map(os.path.expanduser, _alternatives(pattern)))


def _alternatives(pattern: str) -> list[str]:
    """Expand braces, innermost first. It stops once there are too many."""
    done, left = list[str](), [pattern]
    while left and len(done) + len(left) <= MAX_ALTERNATIVES:
        if found := _BRACES.search(text := left.pop()):
            left += (text[: found.start()] + each + text[found.end() :] for each in found[1].split(","))
        else:
            done.append(text)
    return done + left


def _visible(folders: list[str]) -> list[str]:
    names = map(os.path.basename, folders)
    return [
        each for each, name in zip(folders, names, strict=True) if name[0] != "." and name not in TOOL_CACHES
    ]


def matches(cwd: str, pattern: str, enter: Enter | None = None) -> Iterator[str]:
    """Yield the files and folders that match one pattern."""
    for each in filter(None, spellings(cwd, pattern)):
        found = [each] if os.path.exists(os.path.join(cwd, each)) else _glob(cwd, each, enter)
        yield from (path for path in found if os.path.exists(os.path.join(cwd, path)))


def _glob(cwd: str, pattern: str, enter: Enter | None) -> set[str]:
    found = {"/" if pattern.startswith("/") else "."}
    # A last `**` adds nothing to its folder, which means all that is below it.
    for part in re.sub(r"(?<![^/])\*\*(/\*?)?$", "", pattern).split("/"):
        if part == "**":
            found = {folder for top in found for folder, _ in _walk(cwd, top, enter or _visible)}
        elif not glob.has_magic(part):
            found = {os.path.join(top, part) for top in found}
        else:
            inside = ((top, glob.iglob(part, root_dir=os.path.join(cwd, top))) for top in found)
            found = {os.path.join(top, name) for top, names in inside for name in names}
            if enter:
                folders = [path for path in found if os.path.isdir(os.path.join(cwd, path))]
                found = found.difference(folders).union(enter(folders))
    return found


def files(cwd: str, pattern: str, enter: Enter | None = None) -> set[str]:
    """The files that match one pattern. By default, a walk leaves out hidden folders and tools' caches."""
    found: set[str] = set()
    for path in matches(cwd, pattern, enter):
        if os.path.isdir(os.path.join(cwd, path)):
            found.update(each for _, inside in _walk(cwd, path, enter or _visible) for each in inside)
        else:
            found.add(path)
    return {os.path.normpath(path) for path in found if "__pycache__" not in path}


def _walk(cwd: str, top: str, enter: Enter) -> Iterator[tuple[str, list[str]]]:
    """Yield each folder with its files. Links are followed, unless they lead back to a folder on the way."""
    level: dict[str, frozenset[str]] = {top: frozenset()}
    while level:
        below: dict[str, frozenset[str]] = {}
        for folder, way in level.items():
            whole = os.path.join(cwd, folder)
            if (real := os.path.realpath(whole)) not in way:
                _, folders, names = next(os.walk(whole), ("", [], []))
                below.update(dict.fromkeys((os.path.join(folder, name) for name in folders), way | {real}))
                yield folder, [os.path.join(folder, name) for name in names]
        level = {folder: below[folder] for folder in enter(list(below))}


def left_out(cwd: str, patterns: Iterable[str] | None) -> Callable[[str], bool]:
    """A test of whether one of the `!` patterns names a path, which need not exist."""
    return named_by(cwd, [each[1:] for each in unwanted(patterns)])


def named_by(cwd: str, patterns: Iterable[str]) -> Callable[[str], bool]:
    """A test of whether one of these patterns names a path, or a folder above it."""

    def split(path: str) -> list[str]:
        return os.path.normpath(os.path.join(cwd, path)).split("/")

    each_split = [split(each) for pattern in patterns for each in spellings(cwd, pattern) if each]
    return lambda path: any(_covers(parts, split(path)) for parts in each_split)


def _covers(parts: list[str], names: list[str]) -> bool:
    used = {0}  # How many names the parts so far can stand for.
    for part in parts:
        if part == "**":
            used = set(range(min(used), len(names) + 1))
        elif not (used := {n + 1 for n in used if n < len(names) and _is_match(names[n], part)}):
            return False
    return True


def _is_match(name: str, part: str) -> bool:
    return name == part or fnmatch.fnmatchcase(name, part)


def rebased(patterns: tuple[str, ...] | None, old: str, new: str) -> tuple[str, ...] | None:
    """Rewrite patterns that are relative to the folder `old` to be relative to `new`."""

    def moved(pattern: str) -> str:
        if pattern.startswith("!"):
            return f"!{moved(pattern[1:])}"
        if old == new or pattern.startswith(("/", "~")):
            return pattern
        path = os.path.relpath(os.path.join(old, pattern), new)
        return f"./{path}" if path.startswith("!") else path

    return patterns and tuple(map(moved, patterns))
