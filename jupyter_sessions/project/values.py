"""Checks on the values in a parsed file. Each names the key, and none repeats the value."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Collection, Iterator

from ..wire.errors import did_you_mean
from .files import Broken
from .formats import Table

MAX_NAME = 128
MAX_DESCRIPTION = 300
MAX_REGEX = 1000
MAX_ALTERNATIVES = 10_000

# Controls, line breaks, direction overrides and surrogates. `str.isprintable` would also refuse joined emoji.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class BadValue(Broken):
    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


def expected(key: str, what: str) -> BadValue:
    return BadValue(key, f"{quoted(key)} must be {what}.")


def quoted(name: str) -> str:
    """A name from a file, safe to show."""
    return f'"{one_line(name, MAX_NAME)}"'


def one_line(value: object, limit: int = MAX_DESCRIPTION) -> str:
    """Text for a table's cell; empty if `value` is not text."""
    words = " ".join(value.split()) if isinstance(value, str) else ""
    shown = _UNPRINTABLE.sub("?", words[:limit])
    return shown if len(words) <= limit else f"{shown[:-1]}…"


def is_name(name: str) -> bool:
    is_tidy = name == name.strip() and not name.startswith("-") and not _UNPRINTABLE.search(name)
    return is_tidy and 0 < len(name) <= MAX_NAME


def text(value: object, key: str) -> str:
    if not isinstance(value, str):
        raise expected(key, "text, in quotes")
    if "\0" in value or value.encode(errors="replace").decode() != value:
        raise expected(key, "text with no NUL or half of a surrogate pair")
    return value


def filled(value: object, key: str) -> str:
    if value is None or not text(value, key).strip():
        raise BadValue(key, f"{quoted(key)} is missing or empty.")
    return text(value, key)


def texts(value: object, key: str) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise expected(key, 'a list of text, as in ["a", "b"]')
    return tuple(text(item, key) for item in value)


def regex(value: object, key: str) -> str:
    pattern = filled(value, key)
    if len(pattern) > MAX_REGEX:
        raise expected(key, f"at most {MAX_REGEX:,} characters long")
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError, ValueError) as error:
        raise expected(key, f"a regular expression ({one_line(str(error))})") from None
    return pattern


def items(value: object, key: str) -> list[object]:
    if not isinstance(value, list):
        raise expected(key, "a list")
    return value


def one_or_many(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def table(value: object, key: str) -> Table:
    if not isinstance(value, dict):
        raise expected(key, "a table of keys and values")
    return value


def table_at(data: Table, *path: str) -> Table:
    """The table under a path of keys; empty if there is none."""
    for key in path:
        data = table(data.get(key, {}), key)
    return data


def variables(value: object, key: str) -> dict[str, str]:
    """A table of environment variables. Numbers and booleans count as their text."""
    env = {}
    for name, setting in table(value, key).items():
        if not text(name, key) or "=" in name:
            raise expected(key, 'a table whose names are not empty and hold no "="')
        if isinstance(setting, float) or (isinstance(setting, int) and abs(setting) >= 2**63):
            # TOML has already turned 3.10 into 3.1.
            raise BadValue(key, f"{quoted(name)} in {quoted(key)} must be in quotes, to keep its digits.")
        env[name] = str(setting).lower() if isinstance(setting, int) else text(setting, name)
    return env


def check_keys(data: Table, known: Collection[str]) -> None:
    for key in data:
        if key not in known:
            hint = did_you_mean(key.lower(), known) or f" The keys are {', '.join(known)}."
            raise BadValue(key, f"There is no key {quoted(key)}.{hint}")


def summary(task: object, *keys: str) -> str:
    """A line about a task that is a command, a list of them, or a table with the first of `keys`."""
    if isinstance(task, dict):
        task = next(filter(None, map(task.get, keys)), "")
    return one_line("; ".join(each for each in one_or_many(task) if isinstance(each, str)))


def only_for(platforms: Collection[str], ours: Collection[str]) -> str | None:
    """Why a task that names these platforms cannot run here, if it cannot."""
    is_foreign = platforms and not any(each in ours for each in platforms)
    return f"It is only for {one_line(', '.join(platforms))}." if is_foreign else None


def alternatives(text: str) -> Iterator[str]:
    """Each way to read the braces in `text`, as in `py{311,312}-{a,b}`."""
    parts = re.split(r"\{([^{}]*+)\}", text)
    choices = [part.split(",") if index % 2 else [part] for index, part in enumerate(parts)]
    if math.prod(map(len, choices)) > MAX_ALTERNATIVES:
        raise Broken(f"{quoted(text)} stands for more than {MAX_ALTERNATIVES:,} names.")
    return ("".join(map(str.strip, chosen)) for chosen in itertools.product(*choices))
