"""Keeping the queues moving after this host has gone. The other half is in holder/takeover.py."""

from __future__ import annotations

import json
import subprocess

from ...holder.takeover import FILE_NAME
from ...store import standalone
from ..core import Runtime
from ..session import Session


class Takeover:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._paths = runtime, runtime.store.paths
        self._work: set[Session] = set()

    def start(self) -> None:
        settings, sessions = self._runtime.settings, self._runtime.sessions
        if settings.on_shutdown == "keep" and settings.backend == "holder":
            self._work = {each for each in [*sessions.pending, *sessions.active] if each.record.needs_a_host}
            sessions.observers.append(self._observe)
        self._runtime.store.later(self._write if self._work else self._remove)

    def _observe(self, session: Session, what: str) -> None:
        had_work = bool(self._work)
        (self._work.add if session.record.needs_a_host else self._work.discard)(session)
        if bool(self._work) != had_work:
            self._runtime.store.later(self._write if self._work else self._remove)

    def _write(self) -> None:
        paths = self._paths
        how = {"argv": standalone.argv(paths), "env": standalone.env(), "log": str(paths.host_log)}
        try:
            self._runtime.store.variables.put(FILE_NAME, json.dumps(how))
            self._runtime.holders.ensure_nursery()
        except (OSError, subprocess.SubprocessError) as error:
            self._runtime.store.report(f"Queues will stand still whenever no host runs: {error}")

    def _remove(self) -> None:
        self._runtime.store.variables.drop(FILE_NAME)
