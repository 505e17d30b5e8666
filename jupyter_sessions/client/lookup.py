"""Which hosts a client has, and what a name means on them."""

from __future__ import annotations

import contextlib
import fnmatch
import os
import re
import sys
from dataclasses import dataclass

from ..model.errors import ApiError, SessionError, did_you_mean
from ..model.store_paths import client_paths, short_path
from .errors import SessionNotFound
from .hosts import is_owned
from .session import Session
from .transport import Endpoint, Wire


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

    def others(self) -> list[Endpoint]:
        """The user's other stores that have a host, or a job that outlived its host."""
        stores = self.home.paths.siblings() if self.home.paths else []
        return [Endpoint(p) for p in stores if p != self.home.paths and (is_owned(p) or p.has_runs())]

    def _ask_all(self, path: str, key: str, **query: object) -> list[tuple[Endpoint, Wire]]:
        found = [(self.home, item) for item in self.home.get(path, **query)[key]]
        for endpoint in self.others():
            with contextlib.suppress(SessionError):  # Another server's trouble is not ours.
                found += [(endpoint, item) for item in endpoint.get(path, **query)[key]]
        return found

    def sessions(self, *, everywhere: bool = False) -> list[Session]:
        found = self._ask_all("sessions", "sessions", within=None if everywhere else self.folder)
        return [Session(*each) for each in sorted(found, key=lambda each: each[1]["createdAt"])]

    def history(self, limit: int) -> list[Wire]:
        found = self._ask_all("history", "events", within=self.folder, limit=limit)
        return sorted((event for _, event in found), key=lambda event: -event["at"])[:limit]

    def project(self) -> Wire:
        project: Wire = self.home.get("actions", cwd=self.folder)
        return project

    def plans(self, name: str) -> list[tuple[Endpoint, Wire]]:
        """Those that wait for their needs, by a name or a glob."""
        found = self._ask_all("plans", "plans", within=self.folder)
        matched = [
            each for each in found if each[1]["name"] == name or fnmatch.fnmatchcase(each[1]["name"], name)
        ]
        if found and not matched:
            with contextlib.suppress(ApiError):
                action = self.action_id(name)
                return [each for each in found if each[1]["name"] == action]
        return matched

    def action_id(self, spelling: str) -> str:
        return str(self.home.get("actions", cwd=self.folder, name=spelling or " ")["actions"][0]["id"])

    def find_all(self, pattern: str) -> list[Session]:
        """By a name, an id or a glob. A literal match comes first."""
        if not re.search(r"[*?\[]", pattern):
            return [self.find(pattern)]
        sessions = self.sessions()
        matched = [each for each in sessions if each.name == pattern]
        if matched := matched or [each for each in sessions if fnmatch.fnmatchcase(each.name, pattern)]:
            return matched
        raise SessionNotFound(f'No session in {short_path(self.folder)} matches "{pattern}".')

    def find(self, name: str) -> Session:
        sessions = self.sessions()
        if found := _best(sessions, name, self.folder) or self._by_id(name):
            return found
        if self.plans(name):
            raise SessionNotFound(f'"{name}" has not started: it is waiting for its needs.')
        try:
            action = self.action_id(name)
        except ApiError as error:
            if error.code == "ACTION_AMBIGUOUS":
                raise
            project = self.project()
            known = [*(each.name for each in sessions), *(action["id"] for action in project["actions"])]
            message = f'No session "{name}" in {short_path(project["root"])}.{did_you_mean(name, known)}'
            raise SessionNotFound(message) from None
        if found := _best(sessions, action, self.folder):
            return found
        raise SessionNotFound(f'The action "{action}" has no run on the list. Run it first.')

    def _by_id(self, key: str) -> Session | None:
        for endpoint in [self.home, *self.others()] if re.fullmatch(r"[\w-]{1,128}", key, re.ASCII) else ():
            with contextlib.suppress(ApiError):
                return Session(endpoint, endpoint.get(f"sessions/{key}"))
        return None


def _best(sessions: list[Session], name: str, folder: str) -> Session | None:
    """A running one before an ended one, one that runs in this very folder first, and then the newest."""
    named = [each for each in reversed(sessions) if each.name == name]
    running = [each for each in named if each._state["status"] == "running"]
    return next(iter([each for each in running if each._state["cwd"] == folder] or running or named), None)
