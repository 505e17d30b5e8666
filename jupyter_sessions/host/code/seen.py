"""The project as a run saw it: its commit, its code and the other changes. Does blocking I/O."""

from __future__ import annotations

import difflib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ...project.code.repository import Repository, git
from ...store.paths import short_path
from ...store.record import Code, Commit
from ...store.saved_code import EXECUTABLE, NOT_SAVED, SavedCode
from ...wire.errors import ApiError, some_of

MAX_DIFF_LINES = 2000  # Of one file.


class Seen:
    def __init__(self, saved: SavedCode, root: str, code: Code, commit: Commit | None) -> None:
        self._saved, self._root, self._code, self._commit = saved, root, code, commit or Commit()
        self._files = saved.table(self._commit.changes) | saved.table(code.id)
        if saved.get(code.id) is None:
            message = f"The saved code of that run is no longer in {short_path(saved.folder)}."
            raise ApiError(404, "Code not found", "CODE_NOT_FOUND", message)

    def _read(self, path: str) -> bytes | None:
        """None if there was no such file, or it is not known."""
        if path in self._files:
            return self._saved.get(self._files[path]) if self._files[path] else None
        text = self._commit.id and git(self._root, "cat-file", "--filters", f"{self._commit.id}:./{path}")
        return None if text is None else os.fsencode(text)

    def diff(self, other: Seen) -> Iterator[str]:
        """The lines of a unified diff from this to `other`."""
        unknown = {*self._code.unsaved, *other._code.unsaved}
        for path in sorted({*self._files, *other._files, *unknown}):
            keys = self._files.get(path, "commit"), other._files.get(path, "commit")
            is_unsaved = any(key and key != "commit" and self._saved.get(key) is None for key in keys)
            if path in unknown or NOT_SAVED in keys or (is_unsaved and keys[0] != keys[1]):
                yield f"{path} may differ: it was not saved."
            elif keys[0] != keys[1] and (old := self._read(path)) != (new := other._read(path)):
                yield from _unified(path, old, new)

    def write(self, folder: Path) -> list[str]:
        """Write it into an empty folder, and return a note of each thing that is missing. Raises OSError."""
        notes = []
        if self._commit.id and not self._write_commit(folder):
            notes.append(
                f"git cannot read the commit {self._commit.id}, so only the saved files were written."
            )
        if self._commit.id and self._commit.changes is None:
            notes.append("Changes to tracked files other than its code are not known.")
        missing = set(self._code.unsaved)
        for path, key in sorted(self._files.items(), key=lambda item: item[1] is not None):
            if key is None:
                _inside(folder, path).unlink(missing_ok=True)
            elif not (key and write_saved(self._saved, key, folder, path)):
                missing.add(path)
        if missing:
            notes.append(f"Not saved, and so absent or as in the commit: {some_of(sorted(missing), 10)}.")
        return notes

    def _write_commit(self, folder: Path) -> bool:
        with tempfile.TemporaryDirectory() as scratch:
            index, top = f"{scratch}/index", Repository(self._root).top or self._root
            tree = f"{self._commit.id}:{os.path.relpath(self._root, top)}/".replace(":./", ":")
            steps = [("read-tree", tree), ("checkout-index", "--all", f"--prefix={folder}/")]
            return all(git(top, *words, index=index, seconds=None) is not None for words in steps)


def write_saved(saved: SavedCode, key: str, folder: Path, path: str) -> bool:
    """Write a saved file, and return whether it is still there to write."""
    if (data := saved.get(key)) is None:
        return False
    (whole := _inside(folder, path)).unlink(missing_ok=True)
    whole.touch(0o777 if key.endswith(EXECUTABLE) else 0o666)
    whole.write_bytes(data)
    return True


def _inside(folder: Path, path: str) -> Path:
    """Make the folders above a file, in place of any link, which could lead back to the project."""
    for above in reversed(Path(path).parents):
        if (folder / above).is_symlink():
            (folder / above).unlink()
        (folder / above).mkdir(exist_ok=True)
    return folder / path


def _unified(path: str, old: bytes | None, new: bytes | None) -> Iterator[str]:
    names = "/dev/null" if old is None else f"a/{path}", "/dev/null" if new is None else f"b/{path}"
    before, after = ((each or b"").decode(errors="replace").splitlines() for each in (old, new))
    lines = list(difflib.unified_diff(before, after, *names, lineterm=""))
    if not lines:
        yield f"{path} differs in its encoding or line endings, or is empty."
    yield from lines[:MAX_DIFF_LINES]
    if len(lines) > MAX_DIFF_LINES:
        yield f"… and {len(lines) - MAX_DIFF_LINES:,} more lines of {path}."
