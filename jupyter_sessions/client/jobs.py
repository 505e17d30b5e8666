"""Queues, the jobs that are submitted to them, and running again what did not succeed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from ..display import status
from ..wire.errors import ApiError
from ..wire.expand import word
from ..wire.replies import Wire
from .errors import UsageError
from .front_end import FrontEnd
from .lookup import Scope
from .options import SubmitOptions, Word, Work, as_list, given_env, inherited, leave_input_open
from .run import Run
from .running import RunCall


@dataclass(frozen=True)
class Queue:
    """A queue's settings, and its job counts when they were read."""

    name: str
    slots: int
    gpus: list[str]
    paused: bool
    running: int
    pending: int


class SubmitCall(RunCall):
    route, known_options = "actions/submit", SubmitOptions

    def __init__(
        self, scope: Scope, front: FrontEnd, action: Work, args: Sequence[Word], options: SubmitOptions
    ) -> None:
        is_queued = options.get("queue") or self.route == SubmitCall.route
        needs_stdin, options = bool(options.get("stdin")), options.copy()
        leave_input_open(options)
        super().__init__(scope.of_queues() if is_queued else scope, front, action, args, options)
        if options.get("keep") is False:
            front.say("A job always outlives its kernel, so --no-keep has no effect.")
        # A Session or a Sweep means that exact run.
        after = [getattr(each, "run_id", each) for each in as_list(options.get("after"))]
        self._body.update({key: options.get(key) for key in ("queue", "retries", "first")})
        self._body.update(after=after, lifetime=None, sameEnv=False, needsStdin=needs_stdin)
        self._body["isDefaultName"] = not options.get("name")  # A function's name is filled in later.

    def submit(self, **fields: object) -> Run:
        """Submit the job and return at once, without waiting for its needs or its start."""
        run = self.ask(**fields)
        if (failure := self._plan["failure"]) and failure["code"] != "NEED_FAILED":
            raise ApiError.from_wire(failure)
        if self._plan["reused"] and not self._display.quiet:
            self._front.say(
                status.printable(f'"{self._plan["name"]}" has succeeded before, and is not run again.')
            )
        return run


def queues(scope: Scope) -> list[Queue]:
    return [_queue(each) for each in scope.of_queues().home.get("host/queues")["queues"]]


def set_queue(
    scope: Scope,
    front: FrontEnd,
    name: str,
    slots: int | None,
    gpus: str | int | Iterable[Word] | None,
    paused: bool | None,
) -> Queue:
    home = scope.of_queues().home
    if not isinstance(name, str) or not name.strip("."):
        raise UsageError("A queue's name is letters, digits, _ or -.")
    body: dict[str, Any] = {"slots": slots, "gpus": gpus, "paused": paused}
    body["baseEnv"] = inherited(scope, front, has_keyboard=False).get("baseEnv")
    if gpus is not None and not (isinstance(gpus, str) and gpus == "all"):
        words = (part.strip() for each in as_list(gpus) for part in word(each).split(","))
        body["gpus"] = list(filter(None, words))
    return _queue(home.post(f"host/queues/{quote(name, safe='', errors='replace')}", body))


def _queue(reply: Wire) -> Queue:
    return Queue(**{name: reply[name] for name in Queue.__annotations__})


def retry(
    scope: Scope, front: FrontEnd, runs: Iterable[Run], env: Mapping[str, Word | None] | None = None
) -> list[tuple[Run, int]]:
    """Retry the runs, and return each new run with its number of jobs. A sweep gives its own run."""
    # Runs that never started go last, since they may have to wait for the others' new runs.
    ordered = sorted(runs, key=lambda run: (not run.state["hasStarted"], run.state["createdAt"]))
    groups: dict[str, list[Run]] = {}
    for run in ordered:
        if run.state["sweep"] or run.refresh().state["result"] not in (None, "succeeded"):
            groups.setdefault(run.state["jobOf"] or run.id, []).append(run)
    retried = []
    for group in groups.values():
        first = group[0]
        has_keyboard = front.can_type and not (first.state["sweep"] or first.state["jobOf"])
        body = {**inherited(scope, front, has_keyboard=has_keyboard), "env": given_env(env)}
        if first.state["jobOf"]:
            body["numbers"] = [int(run.state["sessionId"].rpartition("_")[2]) for run in group]
        reply = first.endpoint.post(f"{first.id}/retry", body)
        if reply["count"]:
            retried.append((Run(first.endpoint, reply["session"]), reply["count"]))
        elif retried and not first.state["hasStarted"] and (following := first.successor()):
            retried.append((Run(first.endpoint, following), 1))  # The retry of its `after` brought it along.
    return retried
