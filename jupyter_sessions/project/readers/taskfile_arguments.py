"""Which of a Taskfile's tasks read CLI_ARGS. Task gives that what follows "--", and otherwise drops it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from .. import values
from ..formats import Table


@dataclass(frozen=True)
class Task:
    name: str  # With its namespace.
    namespace: str
    settings: Table

    @property
    def aliases(self) -> list[str]:
        given = values.one_or_many(self.settings.get("aliases", []))
        return [self.namespace + values.one_line(each) for each in given]

    @property
    def pattern(self) -> str | None:
        """A regular expression for its names, if it has a wildcard."""
        return ".+".join(map(re.escape, self.name.split("*"))) if "*" in self.name else None


def readers(tasks: list[Task], variables: Table, env: Table) -> set[str]:
    """The names of the tasks that read the arguments, or call a task that does."""
    carriers = {"CLI_ARGS", "CLI_ARGS_LIST"}
    for name, value in variables.items():
        carriers.update([name] if _mentions(value, carriers) else [])
    if _mentions(env, carriers):  # Any program may read its environment.
        return {task.name for task in tasks}
    waiting = [task.name for task in tasks if _mentions(_without_prose(task.settings), carriers)]
    if not waiting:
        return set()
    callers = _callers(tasks)
    waiting += callers[None]  # A name that is worked out at run time may be any of them.
    found = set(waiting)
    for name in waiting:
        waiting += (new := set(callers[name]) - found)
        found |= new
    return found


def _without_prose(settings: Table) -> Table:
    return {key: value for key, value in settings.items() if key not in ("desc", "summary")}


def _callers(tasks: list[Task]) -> defaultdict[str | None, list[str]]:
    """The names of the tasks that call each task. None stands for any that is not known."""
    names = {each: task.name for task in tasks for each in [*task.aliases, task.name]}
    wildcards = {task.name: re.compile(pattern) for task in tasks if (pattern := task.pattern)}
    callers: defaultdict[str | None, list[str]] = defaultdict(list)
    for task in tasks:
        for called in _calls(task.settings):
            whole = called[1:] if called.startswith(":") else task.namespace + called
            matching = (name for name, regex in wildcards.items() if regex.fullmatch(whole))
            callers[names.get(whole) or next(matching, None)].append(task.name)
    return callers


def _calls(settings: Table) -> Iterator[str]:
    yield from (each for each in values.one_or_many(settings.get("deps")) if isinstance(each, str))
    for part in _parts(settings):
        if isinstance(part, dict) and isinstance(called := part.get("task"), str):
            yield called


def _mentions(value: object, words: set[str]) -> bool:
    texts = (part for part in _parts(value) if isinstance(part, str))
    return any(words.intersection(re.findall(r"\w+", text)) for text in texts)


def _parts(value: object) -> Iterator[object]:
    """A YAML value and all that is in it."""
    waiting, seen = [value], set()
    while waiting:
        if id(value := waiting.pop()) not in seen:  # An anchor may be used many times.
            seen.add(id(value))
            yield value
            waiting += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
