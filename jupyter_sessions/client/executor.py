"""The standard library's executor, over jobs."""

import os
import secrets
import sys
import threading
from collections.abc import Callable
from concurrent import futures
from typing import Any, TypeVar, Unpack

from ..display.status import printable
from ..wire.errors import ApiError
from ..wire.replies import Wire
from . import front_end
from .errors import UsageError
from .jobs import SubmitCall
from .lookup import Scope
from .options import SubmitOptions
from .python.calls import Call
from .run import Run
from .session import Session, result_of
from .stream import Stream

T = TypeVar("T")

IDLE_SECONDS = 1  # With no job left for this long, the thread that follows them ends.


class JobFuture(futures.Future[T]):
    def __init__(self, run: Run, function: object, lock: threading.Condition) -> None:
        super().__init__()
        self._function = getattr(getattr(function, "func", function), "__code__", type(function))
        self.session, self._run, self._lock = Session(Run(run.endpoint, run.state)), run, lock

    def cancel(self) -> bool:
        with self._lock:
            if not (self.running() or self.done()):  # Only the host knows whether it has started.
                state = self._run.endpoint.post(f"{self._run.id}/stop", {"onlyPending": True})
                if state["result"] == "stopped" and not state["hasStarted"] and super().cancel():
                    self.set_running_or_notify_cancel()
            return self.cancelled()

    def _complete(self) -> None:
        try:
            value = result_of(self._run, self.session)
        except BaseException as error:
            self.set_exception(error)
        else:
            self.set_result(value)


class Executor(futures.Executor):
    """A `concurrent.futures.Executor` whose calls are jobs, named NAME-1, NAME-2 and so on.

    `jobs` is how many run at once, by default one for each CPU. Or give `queue`. The other options are
    those of `submit`. Each future has the job's `session`.
    """

    def __init__(self, jobs: int | None = None, **options: Unpack[SubmitOptions]) -> None:
        if jobs is not None and (options.get("queue") or not isinstance(jobs, int) or jobs < 1):
            raise UsageError("Give `jobs`, a number from 1 up, or a `queue`, which has its own slots.")
        queue = options.get("queue") or f"executor-{secrets.token_hex(4)}-{jobs or os.cpu_count()}"
        self._options: Any = {"stdin": False, **options, "queue": queue, "quiet": True}
        self._count, self._is_shut = 0, False
        self._lock = threading.Condition()  # Held from a job's submission until its future is listed.
        self._waiting: dict[str, JobFuture[Any]] = {}  # By the run id of its latest attempt.
        self._follower: threading.Thread | None = None
        self._codes: dict[object, str] | None = {}  # What each function first ran, until one has differed.

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> JobFuture[T]:
        """Queue `fn(*args, **kwargs)`, with its values as they are now. Raises if one cannot be sent."""
        with self._lock:
            if self._is_shut:
                raise RuntimeError("cannot schedule new futures after shutdown")
            future = JobFuture[T](run := self._submit(Call(fn, args, kwargs)), fn, self._lock)
            if run.exit and run.refresh().exit:  # It has ended already, and no attempt follows.
                self._finish(future)
                return future
            self._waiting[run.id] = future
            if self._follower is None:
                self._follower = threading.Thread(target=self._follow, args=[run], daemon=True)
                self._follower.start()
        return future

    def _submit(self, call: Call) -> Run:
        scope, prefix = Scope.here(), f"{self._options.get('name') or call.name}-"
        while True:
            self._count += 1
            options: Any = {**self._options, "name": f"{prefix}{self._count}", "command": call}
            try:
                return SubmitCall(scope, front_end.current(), None, (), options).submit(ifExists="fail")
            except ApiError as error:
                if error.code not in ("ALREADY_RUNNING", "RUN_DIFFERS"):
                    raise
            # Another executor of this name has live jobs. Go on from the last of them.
            numbers = (each.name.removeprefix(prefix) for each in scope.named(f"{prefix}*"))
            self._count = max([self._count, *map(int, filter(str.isdecimal, numbers))])

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Take no more calls. Without `wait`, the jobs go on, even once this process has ended."""
        with self._lock:
            self._is_shut = True
            for future in list(self._waiting.values()) if cancel_futures else ():
                future.cancel()
            if wait and self._follower is not threading.current_thread():
                self._lock.wait_for(lambda: not self._waiting)

    def _follow(self, first: Run) -> None:
        """The one thread that completes futures, and so runs their callbacks."""
        try:
            with Stream(first.endpoint, subscribe=True) as stream:
                while True:
                    frame = stream.receive(IDLE_SECONDS if self._waiting or not self._is_shut else 0) or {}
                    with self._lock:
                        if not (frame or self._waiting):
                            self._follower = None
                            return
                        state = frame.get("session")
                        # The list comes with each new connection, which has missed the changes before it.
                        keys = (
                            list(self._waiting) if "sessions" in frame else [state["runId"]] if state else []
                        )
                    for key in filter(self._waiting.__contains__, keys):
                        self._update(key, state)
        except BaseException as error:  # No future may be left waiting for ever.
            with self._lock:
                waiting, self._waiting, self._follower = list(self._waiting.values()), {}, None
                for future in (each for each in waiting if not each.done()):
                    future.set_exception(error)
                self._lock.notify_all()

    def _finish(self, future: JobFuture[Any]) -> None:
        """Complete it, after telling of any edit that has come between the calls."""
        function, run = future._function, future._run
        code = run.state["code"]
        if code and self._codes is not None and self._codes.setdefault(function, code) != code:
            self._codes = None
            news = f'"{run.name}" ran other code than an earlier call did. `diff` shows the edit.'
            print(printable(news), file=sys.stderr)
        future._complete()

    def _update(self, key: str, state: Wire | None) -> None:
        run = (future := self._waiting[key])._run
        if state and state["result"] in (None, "succeeded"):
            run.state = state
        else:  # Another attempt may follow a failure.
            run.refresh()
        with self._lock:
            has_started = run.exit or run.state["hasStarted"] or run.id != key
            if has_started and not (future.running() or future.done()):
                future.set_running_or_notify_cancel()
        if run.exit and not future.done():
            self._finish(future)
        with self._lock:
            del self._waiting[key]
            self._waiting.update({} if future.done() else {run.id: future})
            self._lock.notify_all()
