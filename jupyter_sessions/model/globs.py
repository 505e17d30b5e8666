"""The files that `sources`, `generates` and `watch` name. Does blocking I/O."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator

_TOOL_CACHES = ("node_modules", "__pycache__")


def matches(cwd: str, pattern: str) -> Iterator[str]:
    """Yield the paths that match. An existing name counts literally, even if it has brackets."""
    pattern = os.path.expanduser(pattern)
    if os.path.exists(os.path.join(cwd, pattern)):
        return iter([pattern])
    found = glob.iglob(pattern, root_dir=cwd, recursive=True)
    return (path for path in found if os.path.exists(os.path.join(cwd, path)))


def files(cwd: str, pattern: str) -> set[str]:
    """The files that match. A folder means the files in it, except hidden folders and tools' caches."""
    found: set[str] = set()
    if _is_all_below(pattern):
        pattern = os.path.dirname(pattern.removesuffix("/*")) or "."
    for path in matches(cwd, pattern):
        whole = os.path.join(cwd, path)
        if not os.path.isdir(whole):
            found.add(path)
        for parent, names in _walk(whole):
            inside = os.path.join(path, os.path.relpath(parent, whole))
            found.update(os.path.join(inside, name) for name in names)
    return {os.path.normpath(path) for path in found if "__pycache__" not in path}


def _walk(top: str) -> Iterator[tuple[str, list[str]]]:
    """Yield each folder with its files. Links are followed, unless they lead back to a folder on the way."""
    above: dict[str, frozenset[str]] = {top: frozenset()}
    for parent, folders, names in os.walk(top, followlinks=True):
        way, real = above.pop(parent), os.path.realpath(parent)
        if real in way:
            folders.clear()
            continue
        folders[:] = [name for name in folders if not (name.startswith(".") or name in _TOOL_CACHES)]
        above.update(dict.fromkeys((os.path.join(parent, name) for name in folders), way | {real}))
        yield parent, names


def _is_all_below(pattern: str) -> bool:
    return os.path.basename(pattern.removesuffix("/*")) == "**"


def rebased(patterns: tuple[str, ...] | None, old: str, new: str) -> tuple[str, ...] | None:
    """Rewrite patterns that are relative to the folder `old` to be relative to `new`."""

    def moved(pattern: str) -> str:
        is_fixed = old == new or pattern.startswith(("/", "~"))
        return pattern if is_fixed else os.path.relpath(os.path.join(old, pattern), new)

    return patterns and tuple(map(moved, patterns))
