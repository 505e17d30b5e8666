"""A sweep's `over`, from Python values or from `K=V,V` and `K=A..B`, as the axes that a host takes."""

from __future__ import annotations

import itertools
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import TYPE_CHECKING, Any

from ..wire.expand import word
from ..wire.grid import MAX_JOBS, WORDS, Axis, as_number, is_number, too_many
from .errors import UsageError

if TYPE_CHECKING:
    from .python.calls import Call

Over = Any  # A dict of lists, a list of dicts or a DataFrame.

_PUNCTUATION = re.compile(r"""\\,|(?<![^,])(?:'[^']*+'|"[^"]*+")(?![^,])|[][(){},]""")
_PLAIN_FRACTION = re.compile(r"-?(?:0?\.\d*[1-9]|[1-9](?:\.\d+)?[eE][-+]?\d{1,3})")  # .5, 0.00001 or 1e-3.


def from_python(over: Over, call: Call | None = None) -> list[Axis]:
    if isinstance(over, Mapping):
        return _checked(
            [_axis([key], [[each] for each in _values(key, values)], call) for key, values in over.items()]
        )
    if hasattr(over, "itertuples"):
        return _checked([_axis(list(over.columns), _limited(over.itertuples(index=False, name=None)), call)])
    rows = _limited(over) if isinstance(over, Iterable) else [over]
    if not all(isinstance(row, Mapping) for row in rows):
        raise UsageError("`over` is a dict of lists, a list of dicts or a DataFrame.")
    keys = list(rows[0]) if rows else []
    for number, row in enumerate(rows, 1):
        if odd := sorted(map(str, row.keys() ^ keys)):
            raise UsageError(f"Row {number} of `over` differs from the first in its keys: {', '.join(odd)}.")
    return _checked([_axis(keys, [[row[key] for key in keys] for row in rows], call)])


def from_options(options: Sequence[str | Mapping[str, Any]], call: Call | None = None) -> list[Axis]:
    """An option is its text, or under --expand, its key with a Python list."""
    axes = [_from_text(each) if isinstance(each, str) else from_python(each, call)[0] for each in options]
    for at, axis in enumerate(axes):
        if call and isinstance(options[at], str):
            axes[at] = _axis(axis["keys"], [[call.literal(row[0])] for row in axis["rows"]], call)
    return _checked(axes)


def _from_text(option: str) -> Axis:
    key, equals, text = option.partition("=")
    if not (key and equals):
        raise UsageError(f'--over takes K=V,V or K=A..B, and not "{option[:80]}".')
    values = _limited(value for item in _items(key, text) for value in _unrolled(key, item))
    if all(is_number(each.strip()) for each in values):
        values = [each.strip() for each in values]
    numbers = set(filter(is_number, values))
    are_distinct = len(numbers) == len(set(map(as_number, numbers)))
    is_typed = are_distinct and all(map(_is_plain_number, numbers)) and WORDS.keys().isdisjoint(values)
    return {"keys": [key], "rows": [[each] for each in values], "typed": [key] * is_typed}


def _items(key: str, text: str) -> Iterator[str]:
    """Split at each comma that is not escaped, or inside brackets or a quoted item."""
    start, depth = 0, 0
    for found in _PUNCTUATION.finditer(text):
        if found[0] == "," and not depth:
            yield text[start : found.start()].replace("\\,", ",")
            start = found.end()
        depth = max(0, depth + (found[0] in "([{") - (found[0] in ")]}"))
    if depth and re.search(r"(?<!\\),", text[start:]):
        raise UsageError(
            f'--over {key}: a bracket is not closed in "{text[start:][:80]}". Use `js.sweep` for it.'
        )
    if text:
        yield text[start:].replace("\\,", ",")


def _is_plain_number(text: str) -> bool:
    """Whether nothing is lost if this becomes a number, as something is from 007, 3.10 and 7e812."""
    printed = str(as_number(text))
    return printed == text or (bool(_PLAIN_FRACTION.fullmatch(text)) and Decimal(printed) == Decimal(text))


def _unrolled(key: str, item: str) -> Iterable[str]:
    first, is_range, last = item.partition("..")
    if not item:
        raise UsageError(
            f"--over {key} has an empty value. Take out the extra comma, or if it is meant, "
            f"write it as in --over \"{key}=a,''\"."
        )
    if item in ("''", '""'):
        return [""]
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


def _axis(keys: list[Any], rows: Sequence[Sequence[Any]], call: Call | None) -> Axis:
    rows = [list(map(call.add_value, map(str, keys), row)) for row in rows] if call else rows

    def is_typed(value: object) -> bool:
        """False for what would come back changed if it were read as a number, a boolean or None."""
        text = word(value)
        if isinstance(value, str | os.PathLike):
            return not (is_number(text) or text in WORDS)
        return not is_number(text) or isinstance(value, Real) or _is_plain_number(text)

    typed = [str(key) for index, key in enumerate(keys) if all(is_typed(row[index]) for row in rows)]
    return {"keys": list(map(str, keys)), "rows": [list(map(word, row)) for row in rows], "typed": typed}


def _checked(axes: list[Axis]) -> list[Axis]:
    if not axes or not axes[0]["keys"]:
        raise UsageError("A sweep needs something to go over, such as --over seed=1..3 (in Python, `over`).")
    if (size := math.prod(len(axis["rows"]) for axis in axes)) > MAX_JOBS:
        raise UsageError(too_many(size))
    return axes
