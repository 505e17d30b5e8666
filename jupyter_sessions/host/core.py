"""The runtime: one store's runs, and what every part that works on them shares."""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any

from ..store.history import History
from ..store.inputs import Inputs
from ..store.record import Record, is_far
from ..store.store import Store
from ..tasks import Tasks
from ..wire.errors import host_closing
from . import services
from .backends.base import Backend, Handle, Launch
from .backends.local import HolderBackend
from .backends.slurm.backend import SlurmBackend
from .backends.slurm.batch_backend import BatchBackend
from .backends.ssh.backend import SshBackend
from .backends.terminado import TerminadoBackend
from .batches import Batches
from .code.snapshots import Snapshots
from .code.targets import Targets
from .code.versions import Versions
from .metrics import Metrics
from .registry import Registry
from .session import Session
from .settings import Settings
from .terminal.waits import Searches
from .variables import with_variables


class Runtime:
    def __init__(self, store: Store, settings: Settings, root: Path, log: logging.Logger) -> None:
        self.store, self.settings, self.root, self.log = store, settings, root, log
        self.history = History(store)
        self.sessions = Registry(store, self.history)
        self.inputs = Inputs(store)
        self.sessions.observers.append(self._note_upload)
        self.searches = Searches()
        self.tasks = Tasks(log)
        self.metrics = Metrics(store, self.sessions, settings, self.tasks)
        self.versions = Versions(store, self.sessions, self.tasks)
        self.snapshots = Snapshots(self.versions)
        # Gives a sweep's job its code, or returns False to hold it back.
        self.give_job_its_code: Callable[[Record], Awaitable[bool]] | None = None
        # Holds a job's sweep, since these files differ on its target.
        self.hold_for_target: Callable[[Record, list[str]], Awaitable[None]] | None = None
        self.holders = holders = HolderBackend(store.paths.local)
        backends: list[Backend] = [holders, TerminadoBackend(store.paths.local)]
        self.far = SshBackend(store.paths.data)
        self.targets = Targets(self.versions, self.far)
        backends += [self.far, SlurmBackend(holders), BatchBackend()]
        self.batches = Batches(store)
        self.backends = {backend.name: backend for backend in backends}
        self.is_shutting_down = False

    def _note_upload(self, session: Session, what: str) -> None:
        self.inputs.note(record := session.record)
        if what == "exit" and record.sweep and record.is_far and record.request.call_id:
            self.far.drop_shared_call(self.launch(record))

    def backend_for(self, target: Mapping[str, Any] | None) -> Backend:
        if target is None:
            return self.backends[self.settings.backend]
        return self.backends["ssh" if is_far(target) else "slurm"]  # A far host drives its own Slurm.

    def new_handle(self, target: Mapping[str, Any] | None) -> Handle:
        return self.backend_for(target).new_handle()

    @property
    def is_full(self) -> bool:
        """Whether `max_sessions` is reached. Only a run with a command counts, and no batch job."""
        active, limit = self.sessions.active, self.settings.max_sessions
        return (
            len(active) >= limit
            and sum(each.record.has_command and not each.record.is_batch_job for each in active) >= limit
        )

    def is_durable(self, session: Session) -> bool:
        return self.backends[session.record.handle["backend"]].durable

    def launch(self, record: Record) -> Launch:
        request = with_variables(record, services.addresses(self.sessions, record))
        return Launch(
            record.run_id,
            self.store.folder(record.run_id),
            request,
            record.port,
            record.target,
            self.settings.max_log_bytes,
            str(self.store.paths.socket),
            input_file=self.inputs.path(key) if (key := record.request.input_id) else None,
            call_file=self.inputs.calls / key if (key := record.request.call_id) else None,
            dir=record.dir,
        )

    def refuse_if_shutting_down(self) -> None:
        if self.is_shutting_down:
            raise host_closing()
