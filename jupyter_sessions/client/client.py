"""The Python calls, on this machine's host or on another Jupyter server."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping
from typing import Any, Unpack

from ..display.status import printable
from ..wire.times import Time
from . import axes, front_end, jobs, sweep
from .errors import UsageError
from .lookup import Scope
from .option_table import lists_options
from .options import (
    RunOptions,
    ShellOptions,
    SubmitOptions,
    SweepOptions,
    Word,
    Work,
    leave_input_open,
    seconds,
)
from .results import Action
from .running import RunCall, python_call
from .runs import Runs
from .session import Session
from .shells import DEFAULT_NAME, announce, open_shell
from .sweep import Sweep
from .transport import Endpoint


class Client:
    """With no `url`, the sessions of this user on this machine, seen from the current folder.

    With a Jupyter server's `url` (its base URL included) and `token`, that server's. `folder` is then the
    project's folder there, absolute or relative to the server's root.

    Calls block, use no event loop, and may be made from any thread.
    """

    def __init__(self, url: str | None = None, token: str | None = None, *, folder: str = ".") -> None:
        if url is None and (token is not None or folder != "."):
            raise UsageError("A token or a folder needs a server's url.")
        self._server = None if url is None else Scope(Endpoint.at(url, token), folder)

    def _scope(self) -> Scope:
        return self._server or Scope.here()

    @lists_options
    def run(self, action: Work = None, *args: Any, **options: Unpack[RunOptions]) -> Session:
        """Run an action, a function or `command=`, and show it until it ends.

        If it is already running, that run is shown. Raises SessionFailed if it fails, unless `check=False`.

        Example:
            js.run(command="python train.py", timeout="2h")
        """
        return RunCall(self._scope(), front_end.current(), action, args, options).go(to_the_end=True)

    @lists_options
    def start(self, action: Work = None, *args: Any, **options: Unpack[RunOptions]) -> Session:
        """Like `run`, but return once it has started or, for a service, is ready.

        Its standard input stays open for `send`, unless `stdin=False` or it is captured.

        Example:
            job = js.start(command="python train.py", name="fit")
        """
        leave_input_open(options)
        return RunCall(self._scope(), front_end.current(), action, args, options).go(to_the_end=False)

    @lists_options
    def submit(self, action: Work = None, *args: Any, **options: Unpack[SubmitOptions]) -> Session:
        """Queue an action or command, and return at once. The job outlives any kernel.

        `after` is what must succeed first. With `retries`, the Session follows the latest attempt.

        Example:
            job = js.submit(command="python train.py", retries=2)
        """
        run = jobs.SubmitCall(self._scope(), front := front_end.current(), action, args, options).submit()
        if not (run.adopted or options.get("quiet")):
            job = (run.state["remote"] or {}).get("jobId")
            place = f"Slurm, as job {job}" if job else f"the queue {run.state['queue']}"
            front.say(printable(f'Submitted "{run.name}" to {place}.'))
        return Session(run)

    @lists_options
    def sweep(
        self, action: Work = None, *args: Any, over: axes.Over, **options: Unpack[SweepOptions]
    ) -> Sweep:
        """Run one job for each combination in `over`: a dict of lists, a list of dicts or a DataFrame.

        Each value replaces `{K}` and is exported as `$K`. It shows one table until all have ended, unless
        `wait=False`, and then raises SessionFailed if any did not succeed, unless `check=False`.
        A function is called with each combination as keywords, as a Python job.

        Example:
            js.sweep(command="python train.py --rate {RATE}", over={"RATE": [0.01, 0.1]}, metrics=["loss"])
        """
        call = python_call(action, args, options)
        grid = axes.from_python(over, call)
        return sweep.SweepCall(
            self._scope(), front_end.current(), call or action, args, grid, options
        ).sweep()

    def get_sweep(self, name: str) -> Sweep:
        """The newest sweep of that name in this project, or that of a job's id. Raises SessionNotFound."""
        return sweep.find(self._scope(), name)

    def queue(
        self,
        name: str = "default",
        *,
        slots: int | None = None,
        gpus: str | int | Iterable[Word] | None = None,
        paused: bool | None = None,
    ) -> jobs.Queue:
        """Return a queue, after any changes. `slots` or `gpus` creates one. `gpus` is a list, or "all"."""
        return jobs.set_queue(self._scope(), front_end.current(), name, slots, gpus, paused)

    def retry(self, *names: str, env: Mapping[str, Word | None] | None = None) -> list[Session]:
        """Rerun what did not succeed of these sweeps, names or globs, without waiting."""
        scope = self._scope()
        runs = scope.find_each(names)
        return [Session(run) for run, _ in jobs.retry(scope, front_end.current(), runs, env)]

    def shell(self, name: str = DEFAULT_NAME, **options: Unpack[ShellOptions]) -> Session:
        """The project's persistent shell of that name, started if need be. Use its `exec`."""
        front = front_end.current()
        announce(front, shell := open_shell(self._scope(), front, name, options))
        return Session(shell)

    def get(self, name: str) -> Session:
        """The session of an action, a name in this project, or an id. Raises SessionNotFound."""
        return Session(self._scope().find(name))

    def list_sessions(self, *, all: bool = False) -> list[Session]:
        """This project's sessions, oldest first; with `all`, those of every project."""
        return [Session(run) for run in self._scope().runs(everywhere=all)]

    def runs(
        self, name: str | None = None, since: Time | None = None, *, failed: bool = False, all: bool = False
    ) -> Runs:
        """Every run and job of this project, closed ones too. `name` may be a glob or a sweep's.

        `since` is a time such as "7d". `all` adds those of every project.
        """
        return Runs(self._scope().results(name, seconds(since), failed=failed, everywhere=all))

    def list_actions(self) -> list[Action]:
        """This project's actions. Nothing is run to find them."""
        found = self._scope().project()["actions"]
        return [Action(a["id"], a["command"], a["description"], a["source"], a["problem"]) for a in found]

    def wait_all(
        self, sessions: Iterable[Session], timeout: Time | None = None, *, check: bool = False
    ) -> list[Session]:
        """Wait for all to end, within one `timeout`. With `check`, then raise for the first failure."""
        sessions, started, timeout = list(sessions), time.monotonic(), seconds(timeout)
        for session in sessions:
            session.wait(
                None if timeout is None else round(max(0, timeout - (time.monotonic() - started)), 2)
            )
        return [session.wait(check=check) for session in sessions]
