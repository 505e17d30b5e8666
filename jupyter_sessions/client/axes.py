"""A sweep's `over`, from Python values or from `K=V,V` and `K=A..B`, as the axes that a host takes."""

from __future__ import annotations

import itertools
import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..model.expand import word
from ..model.grid import MAX_JOBS, WORDS, Axis, is_number, too_many
from .errors import UsageError

Over = Any  # A dict of lists, a list of dicts or a DataFrame.


def from_python(over: Over) -> list[Axis]:
    if isinstance(over, Mapping):
        return _checked(
            [_axis([key], [[each] for each in _values(key, values)]) for key, values in over.items()]
        )
    if hasattr(over, "itertuples"):
        return _checked([_axis(list(over.columns), _limited(over.itertuples(index=False, name=None)))])
    rows = _limited(over) if isinstance(over, Iterable) else [over]
    if not all(isinstance(row, Mapping) for row in rows):
        raise UsageError("`over` is a dict of lists, a list of dicts or a DataFrame.")
    keys = list(rows[0]) if rows else []
    for number, row in enumerate(rows, 1):
        if odd := sorted(map(str, row.keys() ^ keys)):
            raise UsageError(f"Row {number} of `over` differs from the first in its keys: {', '.join(odd)}.")
    return _checked([_axis(keys, [[row[key] for key in keys] for row in rows])])


def from_options(options: Sequence[str]) -> list[Axis]:
    axes: list[Axis] = []
    for option in options:
        key, equals, text = option.partition("=")
        if not (key and equals):
            raise UsageError(f'--over takes K=V,V or K=A..B, and not "{option[:80]}".')
        items = [each.replace("\\,", ",") for each in re.split(r"(?<!\\),", text)] if text else []
        values = _limited(value for item in items for value in _unrolled(key, item))
        if all(is_number(each.strip()) for each in values):
            values = [each.strip() for each in values]
        are_numbers = not any(re.fullmatch(r"0\d+", each) or each in WORDS for each in values)
        axes.append({"keys": [key], "rows": [[each] for each in values], "typed": [key] * are_numbers})
    return _checked(axes)


def _unrolled(key: str, item: str) -> Iterable[str]:
    first, is_range, last = item.partition("..")
    if not item:
        raise UsageError(f"--over {key} has an empty value. Take out the extra comma.")
    if not (is_range and (is_number(first) or is_number(last))):
        return [item]
    if not re.fullmatch(r"-?[0-9]{1,18}\.\.-?[0-9]{1,18}", item):
        raise UsageError(f'--over {key}: "{item}" is no range. A range has two whole numbers, as in 1..10.')
    if int(first) > int(last):
        raise UsageError(f"--over {key}: {item} has no values. Write {last}..{first}.")
    width = len(first) if first.startswith("0") else 0
    return (str(number).zfill(width) for number in range(int(first), int(last) + 1))


def _values(key: str, values: object) -> list[Any]:
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise UsageError(f'In `over`, "{key}" needs a list of values, even if that has only one.')
    return _limited(sorted(values, key=str) if isinstance(values, set | frozenset) else values)


def _limited(items: Iterable[Any]) -> list[Any]:
    found = list(itertools.islice(items, MAX_JOBS + 1))
    if len(found) > MAX_JOBS:
        raise UsageError(
            f"That makes more than the {MAX_JOBS:,} jobs that a sweep may have. Give each more to do."
        )
    return found


def _axis(keys: list[Any], rows: Sequence[Sequence[Any]]) -> Axis:
    def is_typed(value: object) -> bool:
        """False for text that would be read back as a number, a boolean or None."""
        return not (isinstance(value, str | os.PathLike) and (is_number(word(value)) or value in WORDS))

    typed = [str(key) for index, key in enumerate(keys) if all(is_typed(row[index]) for row in rows)]
    return {"keys": list(map(str, keys)), "rows": [list(map(word, row)) for row in rows], "typed": typed}


def _checked(axes: list[Axis]) -> list[Axis]:
    if not axes or not axes[0]["keys"]:
        raise UsageError("A sweep needs something to go over, such as --over seed=1..3 (in Python, `over`).")
    if (size := math.prod(len(axis["rows"]) for axis in axes)) > MAX_JOBS:
        raise UsageError(too_many(size))
    return axes
