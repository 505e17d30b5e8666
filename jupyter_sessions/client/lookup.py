"""Which hosts a client has, and what a name means on them."""

from __future__ import annotations

import contextlib
import fnmatch
import functools
import glob
import os
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ..display.status import printable
from ..store.paths import client_paths, short_path
from ..wire.errors import ApiError, SessionError, did_you_mean
from ..wire.ids import short_id
from ..wire.replies import Wire
from .errors import SessionNotFound
from .hosts import is_owned
from .run import Run, is_automatic
from .transport import Endpoint

CLOSED_EVENTS = 1000  # How far back to look for a name that has been closed.

# The session ids of this process's private shells, by host, project and name. They shadow other runs.
private_shells: dict[tuple[Endpoint, str, str], str] = {}


@dataclass(frozen=True)
class Scope:
    """The caller's own host and folder."""

    home: Endpoint
    folder: str

    @classmethod
    def here(cls) -> Scope:
        if sys.platform == "win32":
            raise SessionError("jupyter-sessions needs Linux or macOS. On Windows, use WSL.")
        try:
            return cls(Endpoint(client_paths()), os.getcwd())
        except FileNotFoundError:
            raise SessionError("The current folder has been removed. Change to another.") from None

    def of_queues(self) -> Scope:
        """The scope for queues, which are shared by all of a user's servers and so are in the first store."""
        paths = self.home.paths
        return Scope(Endpoint(paths.sibling(0)), self.folder) if paths and paths.number else self

    def others(self) -> list[Endpoint]:
        """The user's other stores that have a host, or a job that outlived its host."""
        stores = self.home.paths.siblings() if self.home.paths else []
        return [Endpoint(p) for p in stores if p != self.home.paths and (is_owned(p) or p.has_runs())]

    def _ask_all(self, path: str, **query: object) -> list[tuple[Endpoint, Wire]]:
        replies = [(self.home, self.home.get(path, **query))]
        for endpoint in self.others():
            try:
                replies.append((endpoint, endpoint.get(path, **query)))
            except SessionError as error:  # It must not stop our own work.
                _warn_once(f"The sessions of another of your servers are left out. {error}")
        return replies

    def listing(
        self, *, everywhere: bool = False, name: str | None = None, **query: object
    ) -> tuple[list[Run], int]:
        """Return the listed runs, oldest first, and how many more the list has no room for."""
        replies = self._ask_all("sessions", within=None if everywhere else self.folder, name=name, **query)
        runs = [Run(endpoint, state) for endpoint, reply in replies for state in reply["sessions"]]
        hidden = sum(reply["hidden"] for _, reply in replies)
        return sorted(runs, key=lambda run: run.state["createdAt"]), hidden

    def runs(self, *, everywhere: bool = False) -> list[Run]:
        return self.listing(everywhere=everywhere)[0]

    def named(self, pattern: str) -> list[Run]:
        """The unclosed runs that match a name or glob, even if the list has no room for them."""
        runs = [run for run in self.listing(name=pattern or None)[0] if self._answers_to_its_name(run)]
        return _matching(runs, pattern)

    def _answers_to_its_name(self, run: Run) -> bool:
        ours = private_shells.get((self.home, run.state["project"], run.name))
        return bool(run.state["sessionId"] == ours) if ours else not run.state["private"]

    def history(self, limit: int) -> list[Wire]:
        replies = self._ask_all("history", within=self.folder, limit=limit)
        events = (event for _, reply in replies for event in reply["events"])
        return sorted(events, key=lambda event: -event["at"])[:limit]

    def results(
        self,
        name: str | None,
        since: float | None,
        *,
        failed: bool,
        everywhere: bool,
        limit: int | None = None,
        warn: Callable[[str], None] = lambda note: print(note, file=sys.stderr),
    ) -> list[Wire]:
        """The rows of every run and job, newest first. `warn` is told of any that are left out."""
        query = {"within": None if everywhere else self.folder, "since": since, "failed": int(failed)}
        replies = self._ask_all("host/runs", name=name, limit=limit, **query)
        for note in dict.fromkeys(note for _, reply in replies for note in reply["notes"]):
            warn(printable(note))
        rows = (row for _, reply in replies for row in reply["rows"])
        return sorted(rows, key=lambda row: -row["startedAt"])[:limit]

    def purge_earlier(self, pattern: str) -> list[str]:
        """Erase the runs of a name or glob that are off the list, and return their names."""
        body = {"name": pattern, "within": self.folder}
        return [
            name for host in [self.home, *self.others()] for name in host.post("host/purge", body)["names"]
        ]

    def project(self) -> Wire:
        project: Wire = self.home.get("actions", cwd=self.folder)
        return project

    def unstarted(self, pattern: str) -> list[Run]:
        """The runs of a name or glob that have yet to start, oldest first."""
        replies = self._ask_all("plans", within=self.folder)
        found = [Run(endpoint, plan["goal"]) for endpoint, reply in replies for plan in reply["plans"]]
        if found and not _matching(found, pattern):
            with contextlib.suppress(ApiError):
                pattern = glob.escape(self.action_id(pattern))
        return _matching(found, pattern)

    def action_id(self, spelling: str) -> str:
        return str(self.home.get("actions", cwd=self.folder, name=spelling or " ")["actions"][0]["id"])

    def find_each(self, names: Iterable[str]) -> list[Run]:
        """The runs that these names or globs match, each once."""
        return list({run.id: run for name in names for run in self.find_all(name)}.values())

    def find_all(self, pattern: str, *, with_earlier: bool = False) -> list[Run]:
        """Find runs by name, id or glob. `with_earlier` adds ended runs that their names no longer find."""
        if not is_glob(pattern):
            run = self.find(pattern)
            others = self.named(run.name) if with_earlier and pattern not in _ids(run) else []
            here = [each for each in others if each.exit and each.state["cwd"] == run.state["cwd"]]
            return [run, *(each for each in here if each.id != run.id)]
        if not (matched := self.named(pattern)):
            raise SessionNotFound(f'No session in {short_path(self.folder)} matches "{pattern}".')
        by_name: dict[str, list[Run]] = {}
        for run in matched:
            by_name.setdefault(run.name, []).append(run)
        meant = (_live(runs) or [self._best(runs)] for runs in by_name.values())
        return matched if with_earlier else [run for runs in meant for run in runs]

    def find(self, name: str, *, or_pending: bool = False) -> Run:
        """With `or_pending`, a run that waits to start is meant, and not the ended one before it."""
        if found := self._by_name(name, or_pending) or self._by_id(name):
            return found
        try:
            action = self.action_id(name)
        except ApiError as error:
            if error.code == "ACTION_AMBIGUOUS":
                raise
            project = self.project()
            known = [*(each.name for each in self.runs()), *(each["id"] for each in project["actions"])]
            message = f'No session "{name}" in {short_path(project["root"])}.{did_you_mean(name, known)}'
            raise SessionNotFound(message + self._how_to_find_closed(name)) from None
        if found := self._by_name(action, or_pending) or self._started_elsewhere(action):
            return found
        raise SessionNotFound(
            f'The action "{action}" has no run on the list. Run it first.{self._how_to_find_closed(action)}'
        )

    def _how_to_find_closed(self, name: str) -> str:
        last = next((event for event in self.history(CLOSED_EVENTS) if event["name"] == name), None)
        is_kept = last and last["event"] == "closed" and self._by_id(last["runId"])
        return (
            f" Its last run was closed, and is kept under the id {short_id(last['runId'])}."
            if last and is_kept
            else ""
        )

    def _by_name(self, name: str, or_pending: bool) -> Run | None:
        runs = [run for run in self.named(name) if run.name == name]
        if not runs:
            return None
        best, newest = self._best(runs), runs[-1].state
        if best.exit and newest["phase"] == "pending" and not is_automatic(newest):
            if or_pending:
                return runs[-1]
            waiting = f'A newer run of "{name}" is waiting for {newest["waitingFor"]}.'
            print(printable(f"[{waiting} This is the one before it.]"), file=sys.stderr)
        return best

    def _started_elsewhere(self, action_id: str) -> Run | None:
        """Find a run started from another project folder: "shop/dev" here is "dev" in shop."""
        path = f"{self.project()['root']}/{action_id}"
        # Only a query by name reaches past the list's limit. The plain list has the runs named otherwise.
        for name in ("*" + glob.escape(path.rpartition("/")[2]), None):
            runs = [
                run
                for run in self.listing(everywhere=True, name=name)[0]
                if f"{run.state['project']}/{run.state['purpose'].get('actionId')}" == path
            ]
            if runs:
                return self._best(runs)
        return None

    def _by_id(self, key: str) -> Run | None:
        for endpoint in [self.home, *self.others()] if re.fullmatch(r"[\w-]{1,128}", key, re.ASCII) else ():
            try:
                run = Run(endpoint, endpoint.session(key))
            except ApiError as error:
                if error.error == "Invalid id":  # A short one that several runs have.
                    raise
            else:
                run.is_pinned = key in (run.id, short_id(run.id))
                return run
        return None

    def _best(self, runs: list[Run]) -> Run:
        """Pick the newest live run, preferring this folder; failing that, ended; and then pending."""
        live = _live(runs)
        here = [run for run in live if run.state["cwd"] == self.folder]
        return (here or live or [run for run in runs if run.exit] or runs)[-1]


def is_glob(name: str) -> bool:
    return re.search(r"[*?\[]", name) is not None


def _live(runs: list[Run]) -> list[Run]:
    """The active runs. An automatic restart counts only once it has started."""
    unended = (run for run in runs if run.state["phase"] not in ("pending", "ended"))
    return [run for run in unended if run.state["hasStarted"] or not run.state["failures"]]


def _ids(run: Run) -> tuple[str, ...]:
    return run.id, short_id(run.id), run.state["sessionId"]


def _matching(runs: list[Run], pattern: str) -> list[Run]:
    """The runs whose name equals `pattern`, or if there are none, those that match it as a glob."""
    literal = [run for run in runs if run.name == pattern]
    return literal or [run for run in runs if fnmatch.fnmatchcase(run.name, pattern)]


@functools.cache
def _warn_once(sentence: str) -> None:
    print(sentence, file=sys.stderr)
