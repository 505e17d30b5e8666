"""Which tasks read their arguments, themselves or through what they call. Most tools drop them otherwise."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator


def reaching(names: Iterable[str], calls: Iterable[tuple[str, str]]) -> set[str]:
    """`names`, and every name that leads to one of them. Each call is (caller, called)."""
    callers = defaultdict(set)
    for caller, called in calls:
        callers[called].add(caller)
    found = set(waiting := list(names))
    for name in waiting:
        waiting += callers[name] - found
        found |= callers[name]
    return found


def texts_in(value: object) -> Iterator[tuple[str, str]]:
    """Each text in a parsed value, after the key that it is under."""
    waiting, seen = [("", value)], set()
    for key, part in waiting:
        if isinstance(part, str):
            yield key, part
        elif isinstance(part, dict | list) and id(part) not in seen:  # A YAML anchor may be used many times.
            seen.add(id(part))
            waiting += part.items() if isinstance(part, dict) else ((key, each) for each in part)
