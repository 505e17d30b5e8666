"""An action's `env_file`. No message from here holds a value, or a line that might be one."""

from __future__ import annotations

import io
from collections import ChainMap
from collections.abc import Mapping
from pathlib import Path

from dotenv.parser import Binding, parse_stream
from dotenv.variables import parse_variables

from ..store.paths import short_path
from ..wire.errors import ApiError
from .files import Broken, Problem, is_planted, read_text

MAX_BYTES = 64 * 1024
MAX_EXPANDED = 1024 * 1024  # About what exec accepts. `A=${A}${A}` doubles on every line.


def read_env_file(path: Path, outer: Mapping[str, str], *, expands_single_quotes: bool) -> dict[str, str]:
    """`${NAME}` falls back on `outer`. python-dotenv expands it in single quotes, and honcho does not."""
    try:
        if is_planted(path):
            raise Broken("It belongs to another user, in a folder that anyone can write to.")
        return _variables(read_text(path, MAX_BYTES).content, outer, expands_single_quotes)
    except Broken as broken:
        problem = Problem(short_path(path), broken.line, broken.message)
        raise ApiError(
            400,
            "Environment file cannot be read",
            "ENV_FILE_BROKEN",
            f"Cannot use the env_file {problem}",
            file=problem.file,
            line=problem.line,
        ) from None


def _variables(content: str, outer: Mapping[str, str], expands_single_quotes: bool) -> dict[str, str]:
    # `dotenv_values` would skip a bad line with only a warning in the host's log.
    variables: dict[str, str] = {}
    known = ChainMap(variables, dict(outer))
    room = MAX_EXPANDED
    for binding in parse_stream(io.StringIO(content)):
        if binding.error or "=" in (binding.key or ""):
            raise Broken("Expected NAME=value, with every quote closed.", _line(binding))
        if binding.key is None or binding.value is None:
            continue
        if not expands_single_quotes and binding.original.string.partition("=")[2].lstrip().startswith("'"):
            variables[binding.key] = binding.value
            continue
        parts = []
        for atom in parse_variables(binding.value):
            parts.append(atom.resolve(known))
            room -= len(parts[-1])
            if room < 0:
                raise Broken(f"Its values grow past {MAX_EXPANDED // 1024:,} KiB.", _line(binding))
        variables[binding.key] = "".join(parts)
    return variables


def _line(binding: Binding) -> int:
    """A binding's own line: python-dotenv counts from the blank lines before it."""
    text = binding.original.string
    return binding.original.line + text.count("\n", 0, len(text) - len(text.lstrip()))
