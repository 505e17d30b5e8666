"""The Python that a run uses, and the versions of its packages."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .stamps import Stamps

VARIABLES = ("PATH", "PYTHONPATH", "PYTHONHOME", "HOME", "LD_LIBRARY_PATH", "PYENV_VERSION")
PROBE_SECONDS = 10
MAX_PROGRAMS = 64  # The words that are looked for on PATH.
_PROBE = "import sys; print(sys.executable, sys.version.split()[0], *sys.path, sep='\\0', end='')"
_NAME = re.compile(r"(?:.*/)?python[\d.]*")
_PACKAGE = re.compile(r"([^-]+)-([^-]+).*\.(?:dist|egg)-info")
# These choose an environment as the command runs, so we cannot know which.
_CHOOSERS = {
    "conda",
    "mamba",
    "micromamba",
    "module",
    "poetry",
    "pipenv",
    "pixi",
    "pdm",
    "hatch",
    "tox",
    "nox",
}


@dataclass(frozen=True)
class Interpreter:
    path: str
    version: str
    folders: tuple[str, ...]  # Its `sys.path`.
    packages: Mapping[str, str]


def find(
    words: Sequence[str], root: str, cwd: str, env: Mapping[str, str], stamps: Stamps
) -> Interpreter | None:
    """The Python that the command names, or else the one in the `#!` line of one of its programs."""

    def which(name: str) -> str | None:
        places = [cwd] if "/" in name else folders
        found = (os.path.join(cwd, place, os.path.expanduser(name)) for place in places)
        return next((each for each in found if stamps.of(each) and os.path.isfile(each)), None)

    if not _CHOOSERS.isdisjoint(words):
        return None
    folders = _search_path(words, root, env)
    name = next(filter(_NAME.fullmatch, words), "python" if "uv" in words else None)
    name = name or next(iter(programs(words, root, cwd, env).values()), None)
    if not (path := name and which(name)):
        return None
    given = tuple((key, env[key]) for key in VARIABLES if key in env)
    if not (found := _probe(path, cwd, given, stamps.of(path))):
        return None
    packages = {}
    for folder in reversed(found[2:]):
        with contextlib.suppress(OSError):
            names = os.listdir(folder) if folder.endswith("-packages") and stamps.of(folder) else []
            packages.update({each[1]: each[2] for each in map(_PACKAGE.fullmatch, names) if each})
    return Interpreter(found[0], found[1], tuple(filter(None, found[2:])), packages)


def first_line(path: str) -> str:
    """A file's `#!` line, if it has one."""
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return os.fsdecode(file.readline(256)) if file.peek(2).startswith(b"#!") else ""
    return ""


def programs(words: Sequence[str], root: str, cwd: str, env: Mapping[str, str]) -> dict[str, str]:
    """The programs among the words that are written in Python, each with the one in its `#!` line."""
    path = ":".join(_search_path(words, root, env))
    names = (os.path.join(cwd, each) if "/" in each else each for each in words[:MAX_PROGRAMS])
    found = filter(None, (shutil.which(name, path=path) for name in names))
    return {each: word for each in found for word in first_line(each)[2:].split() if _NAME.fullmatch(word)}


def _search_path(words: Sequence[str], root: str, env: Mapping[str, str]) -> list[str]:
    folders = [os.path.dirname(each) for each in words if each.endswith("/bin/activate")]
    return folders + ([f"{root}/.venv/bin"] if "uv" in words else os.get_exec_path(env))


@functools.lru_cache(maxsize=64)
def _probe(path: str, cwd: str, env: tuple[tuple[str, str], ...], _stamp: object) -> list[str] | None:
    try:
        argv = [path, "-c", _PROBE]
        done = subprocess.run(
            argv, cwd=cwd, env=dict(env), stdin=subprocess.DEVNULL, capture_output=True, timeout=PROBE_SECONDS
        )
    except (OSError, subprocess.SubprocessError):
        return None
    found = os.fsdecode(done.stdout).split("\0")
    return found if len(found) > 2 else None
