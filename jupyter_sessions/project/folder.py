"""One folder, as the readers see it: each file is read once, and what is wrong is collected, not raised."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from .action import Definition
from .files import Broken, Problem, Text, is_planted, read_text
from .formats import Table, json_lines, parse_toml, toml_lines
from .names import canonical
from .values import MAX_NAME, BadValue, is_name, one_line, quoted

MAX_INCLUDES = 200  # Per folder, whether or not the files exist.
MAX_ACTIONS = 10_000  # Per file.
MAX_PROBLEMS = 20  # Per file. Nobody reads more.


@dataclass
class Document:
    """A file that has been read."""

    path: Path
    name: str  # From the project's root.
    text: Text = field(default=Text("", "UTF-8", "\n"), repr=False)
    data: Table = field(default_factory=dict, repr=False)
    is_ignored: bool = False
    is_readable: bool = False
    problems: list[Problem] = field(default_factory=list)
    loss: Problem | None = None  # The first problem that may have cost an action its place in the list.
    _name_count: int = 0

    @property
    def is_full_of_problems(self) -> bool:
        """Whether it has so many problems that a further one would not be shown."""
        return len(self.problems) >= MAX_PROBLEMS

    def note(self, message: str, line: int | None = None) -> Problem:
        """Report something that hides no action."""
        problem = Problem(self.name, line, message)
        if not self.is_full_of_problems and problem not in self.problems:
            self.problems.append(problem)
        return problem

    def report(self, message: str, line: int | None = None) -> Problem:
        """Report a part that could not be read, where actions may be."""
        problem = self.note(message, line)
        self.loss = self.loss or problem
        return problem

    @contextmanager
    def reporting(self, *path: str) -> Iterator[None]:
        """Turn a `Broken` about the table at `path` into a problem, and go on after the block."""
        try:
            yield
        except Broken as broken:
            self.report(broken.message, self._line_of(broken, path))

    def blame(self, broken: Broken, *path: str) -> Problem:
        """Note what is wrong with the entry at `path`, which is listed but cannot run."""
        return self.note(f"In {quoted(path[-1])}: {broken.message}", self._line_of(broken, path))

    def accepts_name(self, *path: str, line: int | None = None) -> bool:
        """Whether the last key of `path` can name an action. If not, that is noted."""
        self._name_count += 1
        if self._name_count > MAX_ACTIONS:
            if self._name_count == MAX_ACTIONS + 1:
                self.report(f"It has more actions than the limit of {MAX_ACTIONS:,}. The rest are left out.")
            return False
        if not is_name(path[-1]):
            self.note(
                f"{quoted(path[-1])} cannot be a name. Use 1 to {MAX_NAME} printable characters, "
                'with no "-" first and no space at either end.',
                line or self.line_of(*path),
            )
        return is_name(path[-1])

    def mentions(self, word: str) -> bool:
        whole = rf"(?<![\w-]){re.escape(canonical(word))}(?![\w-])"
        return bool(word and re.search(whole, canonical(self.text.content)))

    def unreadable_by(self, tool: str, *, reads_bom: bool = True) -> str | None:
        """Why `tool` will refuse this file, although we could read it."""
        encoding = self.text.encoding
        if encoding != "UTF-8" and not (reads_bom and encoding.startswith("UTF-8")):
            return f"{self.name} is saved as {encoding}, which {tool} cannot read. Save it as plain UTF-8."
        if self.text.newline == "\r" and self.path.suffix not in (".json", ".py", ".ini", ".cfg"):
            return f"The lines of {self.name} end in CR, which {tool} cannot read. Save it with LF."
        return None

    def line_of(self, *path: str) -> int | None:
        """The line of the key at `path`, or of the nearest table around it."""
        if self.path.suffix == ".json":
            nearest = [(key,) for key in path[-2:]]
            return max((self._lines[key] for key in nearest if key in self._lines), default=None)
        around = (path[:length] for length in range(len(path), 0, -1))
        return next((self._lines[key] for key in around if key in self._lines), None)

    def _line_of(self, broken: Broken, path: tuple[str, ...]) -> int | None:
        return self.line_of(*path, broken.key) if isinstance(broken, BadValue) else broken.line

    @cached_property
    def _lines(self) -> dict[tuple[str, ...], int]:
        find = {".json": json_lines, ".toml": toml_lines}.get(self.path.suffix)
        return find(self.text.content) if find else {}


@dataclass(frozen=True)
class Pattern:
    """Names that a tool would take although its file does not write them out, as make's `%.csv`."""

    source: str
    regex: str
    action: Callable[[str], Definition]

    def takes(self, name: str) -> bool:
        # With "=", make and Task would set a variable and run their default.
        return is_name(name) and "=" not in name and re.fullmatch(self.regex, name) is not None


class Folder:
    """The project's root, or a folder under it."""

    def __init__(self, path: Path, parent: Folder | None = None) -> None:
        self.path = path
        self.parent = parent
        self.prefix: str = f"{parent.prefix}{path.name}/" if parent else ""
        self.documents: dict[str, Document] = {}
        self.opened: dict[str, Document] = {}  # Those asked for since this was last cleared.
        self.patterns: list[Pattern] = []
        self._includes = 0
        self._entries: set[str] | None = None  # Lower-cased, since a file system may ignore case.

    def scan(self, limit: int) -> list[os.DirEntry[str]]:
        """List up to `limit` + 1 entries. A complete listing saves a system call for each absent file."""
        with suppress(OSError), os.scandir(self.path) as listing:
            entries = list(islice(listing, limit + 1))
            if len(entries) <= limit:
                self._entries = {entry.name.lower() for entry in entries}
            return entries
        return []

    def has(self, name: str) -> bool:
        first = name.partition("/")[0].lower()
        if self._entries is not None and first not in self._entries and first.isascii() and first.strip("."):
            return False
        return os.path.lexists(os.path.join(self.path, name))

    def configuring(self, tool: str) -> Document | None:
        """The pyproject.toml here, if it has a table for `tool`."""
        pyproject = self.open("pyproject.toml", parse=parse_toml)
        tools = pyproject.data.get("tool") if pyproject else None
        return pyproject if isinstance(tools, dict) and tool in tools else None

    def action(self, name: str, argv: list[str], **fields: Any) -> Definition:
        """An action that is handed over to the tool that owns it. The catalog fills in its source."""
        return Definition(name, shlex.join(argv), "", self.path, tool=argv[0], **fields)

    def open(self, *names: str, parse: Callable[[str], Table] | None = None) -> Document | None:
        """Read the first of `names` that exists. A broken file comes back empty, with its problem.

        So does one planted by another user. The next name is then not tried, since the tool would read the
        planted file.
        """
        for name in map(os.path.normpath, filter(self.has, names)):
            if name in self.documents:
                return self.opened.setdefault(name, self.documents[name])
            document = Document(self.path / name, one_line(self.prefix + name))
            self.documents[name] = self.opened[name] = document
            if self._is_planted(name):
                document.note("It is ignored: it belongs to another user, in a folder that all can write to.")
                document.is_ignored = True
                return document
            with document.reporting():
                document.text = read_text(document.path)
                document.is_readable = True
                document.data = parse(document.text.content) if parse else {}
            return document
        return None

    def may_include(self, includer: Document) -> bool:
        """Count one more include, before looking for its file. Past the limit, that is reported."""
        self._includes += 1
        if self._includes > MAX_INCLUDES:
            includer.report(f"It has more includes than the limit of {MAX_INCLUDES}.")
        return self._includes <= MAX_INCLUDES

    def include(self, *paths: Path, parse: Callable[[str], Table] | None = None) -> Document | None:
        """The first of `paths` that is there, unless it has been read already: includes may form a loop."""
        name = next(filter(self.has, (os.path.relpath(path, self.path) for path in paths)), None)
        return None if name is None or name in self.documents else self.open(name, parse=parse)

    def _is_planted(self, name: str) -> bool:
        return any(is_planted(self.path / part) for part in [Path(name), *Path(name).parents[:-1]])
