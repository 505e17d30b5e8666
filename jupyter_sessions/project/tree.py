"""Which folders are searched. The root may be a home or a data folder, and this runs on every Tab."""

from __future__ import annotations

import fnmatch
import os
from collections.abc import Iterator

from .files import is_planted
from .folder import Folder
from .values import is_name
from .workspaces import member_globs

MAX_SUBFOLDERS = 500  # The most that are searched in one folder.
MAX_ROOT_ENTRIES = 50_000
MAX_ENTRIES = 2000  # For any folder but the root. With more, it holds data rather than projects.
MAX_FOLDERS = 2000
LEAF_ENTRIES = 100  # Past this, asking for each tool's file costs less than a listing.

_NOT_THE_PROJECTS = {
    *("node_modules", "bower_components", "site-packages", "__pycache__", "venv"),
    *("vendor", "_vendor", "third_party", "third-party"),
    *("testdata", "test_data", "test-data", "fixtures", "__fixtures__"),
}
# The files in these are the project's. The folders in them are samples, unless a workspace names them.
HOLD_SAMPLES = {"test", "tests", "__tests__", "examples", "samples", "templates"}


class Tree:
    def __init__(self, top: Folder) -> None:
        self._top = top
        self._folders: dict[tuple[Folder, str], Folder] = {}
        self._children: dict[Folder, list[Folder]] = {}
        self.limit_passed: str | None = None

    def children(self, folder: Folder) -> list[Folder]:
        """The subfolders that may hold actions."""
        if folder not in self._children:
            limit = MAX_ROOT_ENTRIES if folder is self._top else MAX_ENTRIES
            entries = folder.scan(limit)
            names = sorted(entry.name for entry in entries if _may_hold_actions(entry))
            if len(entries) > limit or len(names) > MAX_SUBFOLDERS:
                if folder is self._top:
                    self.limit_passed = f"{MAX_SUBFOLDERS} folders or {limit:,} entries"
                names = names[:MAX_SUBFOLDERS] if folder is self._top else []
            if len(names) > (room := max(MAX_FOLDERS - len(self._folders), 0)):
                self.limit_passed, names = f"{MAX_FOLDERS:,} folders to search", names[:room]
            self._children[folder] = list(filter(None, (self._child(folder, name) for name in names)))
        return self._children[folder]

    def leaf(self, folder: Folder) -> Folder:
        """Prepare a folder for the readers, without looking for its subfolders."""
        if folder not in self._children:
            folder.scan(LEAF_ENTRIES)
        return folder

    def along(self, path: tuple[str, ...]) -> Iterator[Folder]:
        """Each folder on the way down `path`, for as far as it leads."""
        folder: Folder | None = self._top
        for name in path:
            if folder and (folder := self._named(folder, name)):
                yield folder

    def members(self, folder: Folder) -> list[Folder]:
        """The member folders of the workspaces that `folder` declares."""
        members: dict[Folder, None] = {}
        for wanted, unwanted in member_globs(folder):
            left_out = {each for glob in unwanted for each in self._matching(folder, glob)}
            matched = (each for glob in wanted for each in self._matching(folder, glob))
            members |= dict.fromkeys(each for each in matched if each not in left_out)
        return list(members)

    def _matching(self, start: Folder, glob: str) -> list[Folder]:
        folders = [start]
        for part in glob.split("/"):
            if part == "**":
                folders = list(dict.fromkeys(each for folder in folders for each in self._below(folder)))
            elif set(part) & set("*?["):
                inside = (each for folder in folders for each in self.children(folder))
                folders = [each for each in inside if fnmatch.fnmatchcase(each.path.name, part)]
            elif part not in ("", "."):
                folders = list(filter(None, (self._named(folder, part) for folder in folders)))
        return folders

    def _below(self, start: Folder) -> list[Folder]:
        folders = [start]
        for folder in folders:  # The list grows. Links are left out, since they may loop.
            folders += [each for each in self.children(folder) if not os.path.islink(each.path)]
        return folders

    def _named(self, parent: Folder, name: str) -> Folder | None:
        is_inside = is_name(name) and name not in (".", "..") and os.path.isdir(parent.path / name)
        return self._child(parent, name) if is_inside else None

    def _child(self, parent: Folder, name: str) -> Folder | None:
        if (parent, name) not in self._folders and not is_planted(path := parent.path / name):
            self._folders[parent, name] = Folder(path, parent)
        return self._folders.get((parent, name))


def is_template(name: str) -> bool:
    """Whether a folder's name is a template, such as `{{ cookiecutter.name }}`."""
    return "{{" in name or "{%" in name


def _may_hold_actions(entry: os.DirEntry[str]) -> bool:
    try:
        if not entry.is_dir():
            return False
    except OSError:  # A link may loop.
        return False
    name = entry.name
    return is_name(name) and name[0] != "." and name not in _NOT_THE_PROJECTS and not is_template(name)
