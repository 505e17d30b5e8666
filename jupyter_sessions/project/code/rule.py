"""The one rule for a run's code. It is:

1. the programs and settings that its command names, or a recipe or shell script that it runs does, and the
   file that defines the action;
2. the project's modules that those Python files import, and so on;
3. the YAML and TOML files that git tracks, outside hidden folders;
4. on a target, the programs and settings among its sources.

What git ignores, what the run generates, and files over 1 MiB are never code.
"""

from __future__ import annotations

import contextlib
import os
import re
import stat
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from string import Template
from typing import NamedTuple

from ... import globs, imports, runner
from ...store.saved_code import EXECUTABLE, digest_of
from ..files import MAX_BYTES
from . import interpreter, mentions
from .repository import Repository
from .stamps import Stamp, Stamps, is_settled

MAX_UNSAVED = 200  # Then the imports of such files are not followed, as in a large library's checkout.
_SOURCE = re.compile(
    r"""(?ix).*\.(?: py | pyx | ipynb | r | rmd | qmd | jl | m | do | sas | stan | sql | smk | nf | lua | pl
    | rb | php | awk | [cm]?[jt]sx? | c | cc | cpp | cu | h | hpp | f | f90 | go | rs | java | kt | scala
    | swift | hs | ya?ml | toml | ini | cfg | conf | gin | jsonnet )"""
)
_LIBRARY = re.compile(r"/lib(64)?/python\d|/(site|dist)-packages")
_SHELL = re.compile(r".*\.(?:sh|bash|zsh|fish|sbatch|slurm)")
_SHELL_LINE = re.compile(r"#!.*\b(?:ba|da|z|k|fi)?sh\b")


class Asked(NamedTuple):
    """All of a run that decides which files are its code."""

    cwd: str
    texts: tuple[str, ...]  # Shell texts.
    env: tuple[tuple[str, str], ...]  # The variables that these read, and `interpreter.VARIABLES`.
    generates: tuple[str, ...] = ()
    source: str | None = None  # Of its action.
    sources: tuple[str, ...] = ()  # Only for a target, whose copies of them may be old.


@dataclass
class Found:
    """A run's code, for as long as `stamps` are unchanged. Paths are relative to the project's root."""

    files: dict[str, str] = field(default_factory=dict)  # A digest of each.
    unsaved: set[str] = field(default_factory=set)  # What it names or imports, and is not code.
    python: interpreter.Interpreter | None = None
    import_folders: tuple[str, ...] = ()  # Those of the project that are on its path.
    stamps: Stamps = field(default_factory=Stamps)


@dataclass
class _File:
    stamp: Stamp
    may_save: bool
    is_settled: bool = False
    digest: str | None = None
    imports: list[str] | None = None
    added_folders: list[str] = field(default_factory=list)


class Finder:
    """Finds code in one state of a repository. `keep` saves a file's bytes, and returns their digest."""

    def __init__(self, repository: Repository, keep: Callable[[bytes], str]) -> None:
        self.repository, self._keep = repository, keep
        self._files: dict[str, _File] = {}

    def find(self, asked: Asked) -> Found:
        return _Search(self, asked).run()

    def file(self, path: str, stamp: Stamp) -> _File:
        """What is known of a file, which is read again only if it may have changed."""
        known = self._files.get(path)
        if known and known.stamp == stamp and known.is_settled:
            return known
        may_save = known.may_save if known and known.stamp == stamp else self.repository.may_save(path)
        file = _File(stamp, may_save, is_settled(stamp))
        if may_save and (data := self.read(path)) is not None:
            keep = digest_of if _sets_variables(path, data) else self._keep
            file.digest = keep(data) + EXECUTABLE * bool(stamp[0] & stat.S_IXUSR)
        self._files[path] = file
        return file

    def read(self, path: str) -> bytes | None:
        whole = os.path.join(self.repository.root, path)
        with contextlib.suppress(OSError):
            if os.path.isfile(whole) and os.path.getsize(whole) <= MAX_BYTES:
                return Path(whole).read_bytes()
        return None


class _Search:
    def __init__(self, finder: Finder, asked: Asked) -> None:
        self._finder, self._asked, self._root = finder, asked, finder.repository.root
        self._found, self._env = Found(), dict(asked.env)
        self._folders = {asked.cwd: None}  # Where a word may be a path from.
        self._words: dict[str, None] = {}
        self._modules: list[str] = []
        self._taken: dict[str, _File] = {}
        self._is_output = globs.named_by(asked.cwd, globs.wanted(asked.generates))
        self._is_no_output = globs.left_out(asked.cwd, asked.generates)

    def run(self) -> Found:
        asked, found = self._asked, self._found
        self._take_nearest(mentions.ACTION_FILES.get(asked.source or "", ()))
        for text in asked.texts:
            self._read_shell(text)
        self._take_sources()
        found.python = interpreter.find(list(self._words), self._root, asked.cwd, self._env, found.stamps)
        self._follow_imports()
        for path in self._finder.repository.settings:
            self._take(f"{self._root}/{path}", is_named=False)
        return found

    def _is_file(self, whole: str) -> bool:
        stamp = self._found.stamps.of(whole)
        return stamp is not None and stat.S_ISREG(stamp[0])

    def _relative(self, whole: str) -> str:
        inside = whole.removeprefix(f"{self._root}/")
        return inside if inside != whole else os.path.relpath(whole, self._root)

    def _take(self, whole: str, *, is_named: bool = True) -> bool:
        """Add a file, and return whether it is new to this search."""
        if whole in self._taken or not (self._is_file(whole) and (stamp := self._found.stamps.of(whole))):
            return False
        if self._asked.generates and self._is_output(whole) and not self._is_no_output(whole):
            return False
        path = self._relative(whole)
        file = self._taken[whole] = self._finder.file(path, stamp)
        if file.digest:
            self._found.files[path] = file.digest
        elif is_named:
            self._found.unsaved.add(path)
        return True

    def _take_nearest(self, names: Iterable[str]) -> list[str]:
        """Take the first of these files that is in each of the run's folders, or above it in the project."""
        found = []
        for start in map(Path, self._folders):
            above = [start, *(each for each in start.parents if each.is_relative_to(self._root))]
            found += [whole for up in above for name in names if self._is_file(whole := f"{up}/{name}")][:1]
        for whole in found:
            self._take(whole)
        return found

    def _take_sources(self) -> None:
        cwd, patterns = self._asked.cwd, self._asked.sources
        is_left_out = globs.left_out(cwd, patterns)
        for path in sorted({path for each in globs.wanted(patterns) for path in globs.files(cwd, each)}):
            whole, has_extension = _path(cwd, path), bool(os.path.splitext(path)[1])
            is_script = not has_extension and interpreter.first_line(whole).startswith("#!")
            if (is_script or _SOURCE.fullmatch(whole) or _SHELL.fullmatch(whole)) and not is_left_out(path):
                self._take(whole, is_named=False)

    def _text(self, whole: str) -> str:
        return re.sub(r"\r\n?", "\n", (self._finder.read(whole) or b"").decode("utf-8-sig", "replace"))

    def _read_shell(self, text: str) -> None:
        text = Template(text).safe_substitute(self._env, PWD=self._asked.cwd)
        self._modules += imports.in_text(text)
        for folder in mentions.folders(text):
            self._folders[self._root if "$" in folder else _path(self._asked.cwd, folder)] = None
        words = mentions.words(text)
        is_new = not self._words.keys() >= set(words)
        self._words.update(dict.fromkeys(words))
        named = [_path(folder, word) for folder in self._folders for word in words]
        if endings := mentions.endings(text):  # The start is not known, so any file that ends so will do.
            starts = [self._root, *self._folders, *filter(os.path.isdir, named)]
            named += [_path(start, f".{ending}") for start in starts for ending in endings]
        for whole in named:
            if whole not in self._taken and self._is_file(whole):
                self._read_named(whole)
        for tool in mentions.TASK_FILES.keys() & words if is_new else ():
            self._read_tasks(self._take_nearest(mentions.TASK_FILES[tool]), words)

    def _read_named(self, whole: str) -> None:
        if whole.endswith(".json"):  # One that git does not track may well be the run's output.
            if self._relative(whole) in self._finder.repository.tracked:
                self._take(whole)
            elif not self._is_output(whole):
                self._found.unsaved.add(self._relative(whole))
            return
        line = "" if _SOURCE.fullmatch(whole) else interpreter.first_line(whole)
        if _SHELL.fullmatch(whole) or _SHELL_LINE.match(line):
            if self._take(whole) and not self._relative(whole).startswith("../"):
                self._folders[os.path.dirname(whole)] = None
                self._read_shell(self._text(whole))
        elif _SOURCE.fullmatch(whole) or line.startswith("#!"):
            self._take(whole)

    def _read_tasks(self, files: list[str], words: list[str]) -> None:
        for first in files:
            folder, texts = os.path.dirname(first), [self._text(first)]
            for text in texts:  # The list grows as includes are found.
                included = (_path(folder, name) for name in mentions.includes(text))
                texts += [self._text(whole) for whole in included if self._take(whole)]
            self._folders[folder] = None
            self._read_shell(mentions.recipe(os.path.basename(first), "\n".join(texts), [*words, "%"]))

    def _follow_imports(self) -> None:
        scripts = [
            whole
            for whole in self._taken
            if whole.endswith(".py") or "python" in interpreter.first_line(whole)
        ]
        for notebook in (whole for whole in self._taken if whole.endswith(".ipynb")):
            self._modules += imports.in_text(self._text(notebook))
        for program in interpreter.programs(list(self._words), self._root, self._asked.cwd, self._env):
            self._modules += imports.in_text(self._text(program))  # It may be the project's entry point.
        python, path = self._found.python, self._env.get("PYTHONPATH", "").split(os.pathsep)
        given = [_path(self._asked.cwd, each) for each in path if each and not _LIBRARY.search(each)]
        others = [*given, *(python.folders if python else ())]
        own = [each for each in others if each.startswith(f"{self._root}/") and not _LIBRARY.search(each)]
        own += filter(os.path.isdir, [f"{self._root}/src"])
        self._found.import_folders = tuple(dict.fromkeys(own))
        places = dict.fromkeys([*map(os.path.dirname, scripts), *self._folders, self._root, *own, *given])
        self._found.stamps.of(f"{self._root}/src")
        for name in dict.fromkeys(each for each in self._modules if each != runner.__name__):
            scripts += self._take_module(list(places), f"{name}.__main__")
        for whole in scripts:  # The list grows as modules are found.
            if not (file := self._taken[whole]).digest and len(self._found.unsaved) > MAX_UNSAVED:
                continue
            if file.imports is None:
                file.imports = list(dict.fromkeys(imports.in_python(self._finder.read(whole) or b"")))
                file.added_folders = mentions.added_folders(self._text(whole))
            for added in file.added_folders:  # It is from the run's folder, or from one above the file.
                above = [str(each) for each in Path(whole).parents if each.is_relative_to(self._root)]
                places.update(dict.fromkeys(_path(start, added) for start in [self._asked.cwd, *above]))
            for name in file.imports:
                dots = len(name) - len(name.lstrip("."))
                package = [os.path.normpath(whole + "/.." * dots)] if dots else list(places)
                scripts += self._take_module(package, name[dots:])
                if dots and self._take(f"{package[0]}/__init__.py"):
                    scripts.append(f"{package[0]}/__init__.py")

    def _take_module(self, places: list[str], name: str) -> list[str]:
        """Take the files that an import runs: the module's, and those of the packages above it."""
        found: list[str] = []
        for stem in places:
            for part in filter(None, name.split(".")):
                stem = f"{stem}/{part}"
                found += filter(self._take, [f"{stem}.py", f"{stem}/__init__.py"])
                if not self._found.stamps.of(stem):
                    break
        return found


def _sets_variables(path: str, data: bytes) -> bool:
    """Whether it gives actions their variables, whose values are never stored. It is only compared."""
    is_ours = path.endswith("pyproject.toml") and b"tool.jupyter-sessions" in data
    if is_ours or path.endswith(("jupyter-sessions.toml", ".vscode/tasks.json")):
        return re.search(rb"\benv\b", data) is not None
    return path.endswith(".env")


def _path(folder: str, word: str) -> str:
    return os.path.normpath(os.path.join(folder, os.path.expanduser(word)))
