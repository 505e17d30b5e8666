"""Tab after `%session` or `jupyter sessions`: verbs, options, actions, runs, jobs, queues and targets."""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Iterator

from ...client import jobs
from ...client.lookup import Scope
from ...wire.errors import SessionError
from .verbs import TAKE_A_COMMAND, VERBS, shown_groups

MAX_OFFERED = 200  # A sweep may have 100,000 jobs.


def complete(line: str, token: str, *, is_magic: bool) -> list[str]:
    """What may replace `token`, which is the end of the line's last word."""
    *words, typed = re.split(r"\s+", re.sub(r"(\s--[\w-]+)=", r"\1 ", line.lstrip()))
    with contextlib.suppress(SessionError):
        found = (each for each in _candidates(words, typed, is_magic) if each.startswith(typed))
        offered = dict.fromkeys(itertools.islice(found, MAX_OFFERED))
        return [token + each[len(typed) :] for each in offered]
    return []


def _candidates(words: list[str], typed: str, is_magic: bool) -> Iterator[str]:
    if not words:
        yield from VERBS
    if not words or words[0] not in VERBS or "--" in words:
        return
    arguments = [each for group in shown_groups(words[0], is_magic=is_magic).values() for each in group]
    if typed.startswith("-"):
        yield from (name for names, _ in arguments for name in names)
        yield from (
            f"--no-{names[0][2:]}" for names, more in arguments if isinstance(more.get("action"), type)
        )
        return
    # What comes next: the value of the last option, or else the verb's first argument.
    valued = {
        name: more for names, more in arguments for name in names if more.get("action") in (None, "append")
    }
    option = words[-1] if words[-1].startswith("-") and words[-1] in valued else None
    kind = valued.get(option or "name", valued.get("names", {})).get("metavar")
    scope = Scope.here()
    if kind == "TARGET":
        yield from scope.project()["targets"]
    elif kind == "QUEUE":
        yield from (queue.name for queue in jobs.queues(scope))
        yield from (run.name for run in scope.runs() if run.state["sweep"] and not option)
    elif kind in ("NAME", "RUN"):
        runs = [run for run in scope.runs() if not run.state["jobOf"]]
        yield from (run.name for run in runs)
        for run in runs:  # A sweep's jobs are offered once its name is typed, since there may be so many.
            if run.state["sweep"] and typed.startswith(run.name):
                yield from (f"{run.name}-{number + 1}" for number in range(run.state["sweep"]["total"]))
    elif not option and words[0] in TAKE_A_COMMAND:
        yield from (action["id"] for action in scope.project()["actions"])
