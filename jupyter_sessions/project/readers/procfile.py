"""A Procfile's processes. No one tool owns the format, so they run directly, as honcho would run them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from ..action import Definition
from ..files import Broken, is_present, read_text
from ..folder import Folder

_PROCESS = re.compile(r"([\w.-]++)\s*+:(.*)")
_READS_PORT = re.compile(r"\$\{?PORT\b")
_SETS_PORT = re.compile(r"^[ \t]*+(?:export[ \t]++)?PORT[ \t]*+=", re.MULTILINE)


def read(folder: Folder) -> Iterator[Definition]:
    document = folder.open("Procfile")
    if document is None:
        return
    env_file = folder.path / ".env"
    has_env = is_present(env_file) and os.path.isfile(env_file)  # It may be a virtual environment.
    has_port = has_env and _sets_port(env_file)
    found: dict[str, Definition] = {}
    for number, line in enumerate(map(str.strip, document.text.content.split("\n")), 1):
        if not line or line.startswith(("#", "//")):
            continue
        process = _PROCESS.fullmatch(line)
        if process is None:
            document.report('Expected "name: command".', number)
            continue
        name, command = process[1], process[2].strip()
        if name in found:
            document.note(f'"{name}" is defined again. This line replaces the earlier one.', number)
        if document.accepts_name(name, line=number):
            found[name] = Definition(
                id=name,
                command=command,
                source="procfile",
                cwd=folder.path,
                problem=None if command else str(document.note(f'"{name}" has no command.', number)),
                env_file=env_file if has_env else None,
                expands_single_quotes=False,
                port="auto" if _READS_PORT.search(command) and not has_port else None,
                background=name != "release",  # Heroku's one process that is meant to end.
                adapt=_with_a_port,
            )
    yield from found.values()


def _with_a_port(action: Definition, env: Mapping[str, str]) -> Definition:
    """Give a process a port by default, since it may read $PORT without its command saying so."""
    return action if action.port or "PORT" in env else replace(action, port="auto")


def _sets_port(env_file: Path) -> bool:
    try:
        return bool(_SETS_PORT.search(read_text(env_file).content))
    except Broken:
        return False  # A run reports it.
