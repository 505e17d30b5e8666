"""Which paths git ignores. Does blocking I/O."""

from __future__ import annotations

import functools
import os
import subprocess
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

GIT_SECONDS = 30


class Ignored:
    """Asks git once about each path."""

    def __init__(self, cwd: str) -> None:
        self._cwd, self._answers = cwd, dict[str, bool]()
        self._place = functools.cache(self._find_place)

    def among(self, paths: Iterable[str]) -> set[str]:
        """Those that git ignores, unless it ignores their whole folder, which must have been asked for."""
        paths = set(paths)
        asked = defaultdict[str, dict[str, tuple[str, str]]](dict)
        for path in paths - self._answers.keys():
            folder, name = os.path.split(path)
            if place := self._place(folder):
                repository, inside = place
                asked[repository][path] = inside, f"{inside}/{name}"
        for repository, found in asked.items():
            # Git reads its whole index for each path, so only those that a rule matches are looked up there.
            matched = _check(repository, {each for pair in found.values() for each in pair}, "--no-index")
            ignored = _check(repository, matched - {"."})
            self._answers |= {path: own in ignored and up not in ignored for path, (up, own) in found.items()}
        return {path for path in paths if self._answers.get(path)}

    def _find_place(self, folder: str) -> tuple[str, str] | None:
        """A folder's own repository and real path there, since git stops at a link or a submodule."""
        real = Path(os.path.realpath(os.path.join(self._cwd, folder)))
        for top in (real, *real.parents):
            if os.path.exists(top / ".git"):
                return str(top), "/".join([".", *real.relative_to(top).parts])
        return None


def _check(repository: str, paths: set[str], *options: str) -> set[str]:
    if not paths:
        return set()
    argv = ["git", "-c", "core.fsmonitor=false", "check-ignore", "--stdin", "-z", *options]
    names = b"\0".join(map(os.fsencode, paths))
    try:
        done = subprocess.run(argv, cwd=repository, input=names, capture_output=True, timeout=GIT_SECONDS)
    except (OSError, subprocess.SubprocessError):
        return set()
    return set(map(os.fsdecode, done.stdout.split(b"\0"))) - {""}
