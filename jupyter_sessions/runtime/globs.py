"""The files that `sources`, `generates` and `watch` name. These block."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator


def matches(cwd: str, pattern: str) -> Iterator[str]:
    """A name with brackets in it is a file's before it is a pattern."""
    pattern = os.path.expanduser(pattern)
    if os.path.exists(os.path.join(cwd, pattern)):
        return iter([pattern])
    found = glob.iglob(pattern, root_dir=cwd, recursive=True)
    return (path for path in found if os.path.exists(os.path.join(cwd, path)))


def files(cwd: str, pattern: str) -> set[str]:
    """A folder stands for the files in it. Python's caches change whenever their sources are run."""
    paths = set(matches(cwd, pattern))
    folders = {path for path in paths if os.path.isdir(os.path.join(cwd, path))}
    for folder in folders if not pattern.endswith("**") else ():
        paths.update(glob.iglob(os.path.join(glob.escape(folder), "**"), root_dir=cwd, recursive=True))
    kept = (os.path.normpath(path) for path in paths if "__pycache__" not in path)
    return {path for path in kept if not os.path.isdir(os.path.join(cwd, path))}
