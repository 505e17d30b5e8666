"""A sweep's parameters. Its jobs are numbered from 1, and their values are worked out on demand."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypedDict

from .errors import ApiError

MAX_JOBS = 100_000
MAX_VALUE_CHARS = 30_000  # Linux refuses a variable of 128 KiB.
COLUMNS = (
    "name",
    "phase",
    "succeeded",
    "exit_code",
    "duration",
    "attempts",
    "last_line",
    "Name",
    "State",
    "Time",
)
# As variables, these would change how a job runs, or a shell would set them anew.
_VARIABLES = re.compile(
    r"""
    _ | PATH | CDPATH | HOME | USER | LOGNAME | SHELL | (OLD)?PWD | IFS | ENV | PS[0-4] | TERM | COLORTERM
    | LANG | TMPDIR | PORT | COLUMNS | LINES | SHLVL | E?UID | PPID | GROUPS | RANDOM | SECONDS | LINENO
    | OPTIND | SHELLOPTS | ARGV0 | PYTHON(PATH|HOME) | CUDA_VISIBLE_DEVICES
    | (BASH|LC_|LD_|DYLD_|JUPYTER_SESSION)\w*
    """,
    re.VERBOSE,
)
_OF_SHELLS = {
    "zsh": "aliases argv cdpath commands dirstack fpath functions history manpath modules options parameters "
    "path pipestatus prompt signals status watch",
    "fish": "argv history hostname pipestatus status umask version",
}
_KEY = r"[A-Za-z_]\w*+(?>(?:\.\w++)*)"
_NUMBER = re.compile(r"[-+]?(?:(?:\d{1,300}\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf)", re.ASCII | re.IGNORECASE)
WORDS = {"True": True, "False": False, "None": None}

Value = str | int | float | bool | None


class Axis(TypedDict):
    """Keys that change together. For a key in `typed`, text that reads as a number, flag or None is one."""

    keys: list[str]
    rows: list[list[str]]
    typed: list[str]


@dataclass(frozen=True)
class Grid:
    axes: Sequence[Axis]

    @cached_property
    def size(self) -> int:
        return math.prod(len(axis["rows"]) for axis in self.axes)

    @cached_property
    def keys(self) -> list[str]:
        return [key for axis in self.axes for key in axis["keys"]]

    @cached_property
    def variables(self) -> list[str]:
        return list(map(variable_of, self.keys))

    @cached_property
    def typed(self) -> set[str]:
        return {key for axis in self.axes for key in axis.get("typed", ())}

    def texts(self, number: int) -> dict[str, str]:
        """A job's parameters as text. The last axis varies fastest."""
        index = number - 1
        values: list[str] = []
        for axis in reversed(self.axes):
            index, row = divmod(index, len(axis["rows"]))
            values[:0] = axis["rows"][row]
        return dict(zip(self.keys, values, strict=True))

    def values(self, number: int) -> dict[str, Value]:
        texts = self.texts(number).items()
        return {key: WORDS.get(text, as_number(text)) if key in self.typed else text for key, text in texts}

    def columns(self) -> Iterator[tuple[str, list[str]]]:
        """Yield each parameter's name with all its values."""
        for axis in self.axes:
            for index, key in enumerate(axis["keys"]):
                yield key, [row[index] for row in axis["rows"]]

    def check(self, metrics: Iterable[str], env: Mapping[str, object]) -> None:
        seen = set(COLUMNS)
        for key in [*self.keys, *metrics]:
            if key in self.keys and (len(key) > 64 or not re.fullmatch(_KEY, key, re.ASCII)):
                raise _bad(f'"{key[:80]}" cannot name a parameter. Use letters, digits, _ and dots.')
            if key in seen:
                raise _bad(f'The table has a column "{key}" already. Give this one another name.')
            seen.add(key)
        for index, name in enumerate(self.variables):
            if is_reserved(name) or name in env or name in self.variables[:index]:
                raise _bad(f"A parameter is exported, and ${name} is in use. Give it another name.")
        for axis in self.axes:
            if not axis["rows"]:
                raise _bad(f'"{axis["keys"][0]}" has no values, so there would be no jobs.')
            if any(len(row) != len(axis["keys"]) for row in axis["rows"]):
                raise _bad(f"Each row needs one value for each of {', '.join(axis['keys'])}.")
        if self.size > MAX_JOBS:
            raise _bad(too_many(self.size))


def variable_of(key: str) -> str:
    """The variable that a parameter is exported as. A shell could not read one with a dot."""
    return key.replace(".", "_")


def is_reserved(name: str) -> bool:
    return _VARIABLES.fullmatch(name) is not None


def is_a_shells(name: str, shell: str | None) -> bool:
    return name in _OF_SHELLS.get(shell or "", "").split()


def too_many(count: int) -> str:
    return f"That makes {count:,} jobs, and a sweep may have {MAX_JOBS:,}. Give each job more to do."


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def as_number(text: str) -> int | float | str:
    """Parse text as a number, or return it unchanged if it is not one."""
    if not is_number(text):
        return text
    return int(text) if text.lstrip("+-").isdecimal() and len(text) < 300 else float(text)


def _bad(message: str) -> ApiError:
    return ApiError(400, "Invalid sweep", "BAD_REQUEST", message)
