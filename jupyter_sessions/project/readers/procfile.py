"""A Procfile's processes. No one tool owns the format, so they run directly, as honcho would run them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...wire.errors import ApiError
from ..action import Definition
from ..env_file import read_env_file
from ..files import is_present
from ..folder import Folder

_PROCESS = re.compile(r"([\w.-]++)\s*+:(.*)")
_READS_PORT = re.compile(r"\$\{?PORT\b")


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
            )
    yield from (
        replace(each, adapt=partial(_with_a_port, place)) for place, each in enumerate(found.values())
    )


def _with_a_port(place: int, action: Definition, env: Mapping[str, str]) -> Definition:
    """Give each process a port of its own, since it may read $PORT without its command saying so."""
    if action.port or "PORT" not in env:
        return replace(action, port=action.port or "auto")
    shifted = (
        {"PORT": str(int(env["PORT"]) + 100 * place)} if re.fullmatch(r"[1-9]\d{0,4}", env["PORT"]) else {}
    )
    return replace(action, env={**shifted, **action.env})


def _sets_port(env_file: Path) -> bool:
    with suppress(ApiError):  # A run reports it.
        return "PORT" in read_env_file(env_file, {}, expands_single_quotes=False)
    return False
