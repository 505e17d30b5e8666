"""The handle on a session."""

from __future__ import annotations

import contextlib
import re
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, cast

from .. import hooks
from ..display import status
from ..output.plain import whole_lines
from ..wire import statuses
from ..wire.errors import SessionError
from ..wire.times import Time
from . import data, front_end, merged, output, reading
from .errors import HostSilent, NotRead, UsageError
from .info import info_of
from .interrupts import explain
from .options import regex_text, seconds
from .patience import SLACK_SECONDS, patience
from .results import ReadResult, TurnResult
from .run import Run, unless_gone
from .turns import take_turn

if TYPE_CHECKING:
    from ipywidgets import Widget


class SessionFailed(SessionError):
    """A run did not succeed, or did not get ready. `session` is that run."""

    def __init__(self, message: str, session: Session, last_lines: str = "") -> None:
        super().__init__(
            f"{message} Its last lines:\n{last_lines.rstrip()}" if last_lines.strip() else message
        )
        self.message = message
        self.session = session


class SessionTimeout(SessionFailed, TimeoutError):
    """A wait ran out of time. The session goes on running."""


class Session:
    """A run of a command, or a shell. Its properties are current each time they are read.

    Get one from `run`, `start`, `shell` or `get`. It may be used from any thread. A `with` block stops it,
    unless the call joined it.
    """

    def __init__(self, run: Run) -> None:
        self._run = run

    def __repr__(self) -> str:
        replaced = ""
        with contextlib.suppress(SessionError):
            replaced = "replaced by a new run" * self._run.refresh().is_replaced()
        state = status.overall_status(self._run.state)
        return f"<Session {self.name!r}: {', '.join(filter(None, [state.word, state.detail, replaced]))}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Session) and (other.id, other._run.endpoint) == (self.id, self._run.endpoint)

    def __hash__(self) -> int:
        return hash(self.id)

    def __copy__(self) -> Session:
        return Session(Run(self._run.endpoint, self._run.state, adopted=self.adopted))

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *error: object) -> None:
        if not self.adopted:
            with unless_gone():
                self.stop()

    @property
    def id(self) -> str:
        """The session id, which stays the same across `restart`."""
        return str(self._run.state["sessionId"])

    @property
    def run_id(self) -> str:
        """The id of this run, which is never used again."""
        return str(self._run.state["runId"])

    @property
    def name(self) -> str:
        """The action's name, the given name, or one made from the command."""
        return str(self._run.state["name"])

    @property
    def status(self) -> str:
        """Either "running" or "exited"."""
        return str(self._run.refresh().state["status"])

    @property
    def succeeded(self) -> bool:
        """Whether it exited by itself with code 0, or `expect_exit`. A stop or a timeout is no success."""
        exit = self._run.refresh().exit
        return exit is not None and exit.succeeded

    @property
    def exit_code(self) -> int | None:
        """The exit code. None while it runs, after a signal, or if unknown."""
        exit = self._run.refresh().exit
        return exit.code if exit else None

    @property
    def signal(self) -> int | None:
        """The number of the signal that ended it."""
        exit = self._run.refresh().exit
        return exit.signal if exit else None

    @property
    def end_reason(self) -> str | None:
        """One of "exited", "stopped", "timeout" and "lost". None while it runs."""
        exit = self._run.refresh().exit
        return str(exit.reason) if exit else None

    @property
    def pid(self) -> int | None:
        """The process id, or None once it has ended."""
        return None if self._run.refresh().exit else self._run.state.get("pid")

    @property
    def url(self) -> str | None:
        """The first local URL that it printed, or else that of the port on which it got ready.

        None once a new run has taken its place.
        """
        url = next(iter(self._run.refresh().state["urls"]), None)
        if url and self._run.is_replaced():
            again = f"js.get({self.name!r}) gives that one"
            print(
                f'This run of "{self.name}" has ended, and a new one has taken its place. {again}.',
                file=sys.stderr,
            )
            return None
        return url

    @property
    def remote(self) -> dict[str, Any] | None:
        """A run's "state" on its target (such as "queued"), a "detail", and under Slurm its "jobId"."""
        remote: dict[str, Any] | None = self._run.refresh().state["remote"]
        return remote and dict(remote)

    @property
    def duration(self) -> float:
        """Seconds from its start to its end, or to now."""
        return status.seconds_of(self._run.refresh().state)

    @property
    def phase(self) -> str:
        """One of "pending", "starting", "running", "stopping" and "ended"."""
        return str(self._run.refresh().state["phase"])

    @property
    def waiting_for(self) -> str | None:
        """What a pending run is waiting for."""
        words: str | None = self._run.refresh().state["waitingFor"]
        return words

    @property
    def adopted(self) -> bool:
        """Whether the call joined an existing run instead of starting one."""
        return self._run.adopted

    @property
    def missing_bytes(self) -> int:
        """Bytes of output lost to the log's size limit or a full disk."""
        return int(self._run.refresh().details()["missingBytes"])

    @property
    def metrics(self) -> dict[str, Any]:
        """The last value of each of its `metrics`. A missing one is None: `info()["notes"]` says why."""
        values = info_of(self._run)["metrics"].items()
        return {name: float(each) if each in ("nan", "inf", "-inf") else each for name, each in values}

    @property
    def stdout(self) -> bytes:
        """A captured run's exact standard output. Raises SessionError if it is unfinished or incomplete."""
        return data.whole_stream(self._run, "stdout")

    @property
    def stderr(self) -> bytes:
        """The same for standard error."""
        return data.whole_stream(self._run, "stderr")

    def wait(self, timeout: Time | None = None, *, check: bool = False) -> Session:
        """Wait for its end. Raises SessionTimeout, and with `check`, SessionFailed unless it succeeded."""
        with within(timeout := seconds(timeout), self):
            if self._run.wait(timeout)["timedOut"]:
                raise still_running(self._run, timeout, self)
        if check:
            check_exit(self._run, self)
        return self

    def result(self, timeout: Time | None = None) -> Any:
        """Wait for a Python job, and return its value or raise its exception. Raises SessionFailed too."""
        return result_of(self.wait(timeout)._run.refresh(), self)

    def wait_for(
        self, text: str | re.Pattern[str], timeout: Time | None = None, *, screen: bool = False
    ) -> str:
        """Wait until it prints the text or the compiled pattern, and return what matched.

        After a `send`, only what followed counts. With `screen`, what is on its screen counts instead.
        Raises SessionTimeout, or SessionFailed if it ends first.
        """
        if isinstance(text, str):
            wanted, pattern = text, {"text": text}
        else:
            wanted, pattern = text.pattern, {"regex": regex_text(text)}
        wanted = (
            f'"{wanted}"' if screen or self._run.last_input is None else f'"{wanted}" after its last input'
        )
        with within(timeout := seconds(timeout), self):
            reply = self._run.wait(timeout, {**pattern, "screen": screen})
        if reply["matched"]:
            return str(reply["match"])
        last_lines = self.screen()[-output.MAX_QUOTED_CHARS :] if screen else output.last_lines(self._run)
        if exit := status.exit_of(reply):
            raise SessionFailed(exit.sentence(self.name, f" before it printed {wanted}"), self, last_lines)
        raise SessionTimeout(f'"{self.name}" did not print {wanted} in {timeout:g} s.', self, last_lines)

    def send(self, text: str, *, enter: bool = True, timeout: Time | None = None) -> None:
        """Type the text, and Enter. It returns once the process has room for it all.

        After `timeout` it raises SessionTimeout, which says how much of the text is still on its way.
        """
        with _typing(seconds(timeout), self):
            self._run.send(text, enter=enter)

    def press(self, *keys: str, timeout: Time | None = None) -> None:
        """Type named keys, such as "down", "enter" or "ctrl-c", as the program has asked to get them."""
        with _typing(seconds(timeout), self):
            self._run.press(keys)

    def screen(self) -> str:
        """The visible screen as text."""
        return self._run.visible_text()

    def exec(self, command: str, *, timeout: Time | None = None, check: bool = True) -> TurnResult:
        """Run a command in this shell, where `cd` and variables carry over. Raises SessionFailed."""
        result = take_turn(front_end.current(), self._run, command, None, seconds(timeout))
        if check:
            check_turn(self, result)
        return result

    def output(self, lines: int | None = None, *, raw: bool = False) -> str:
        """The log, or its last lines, as text. With `raw`, with its escape sequences."""
        return output.whole(self._run, lines, raw=raw)

    def read(self, cursor: int | None = None, timeout: Time | None = 0) -> ReadResult:
        """Read plain text from `cursor`, or from the start, waiting up to `timeout` for some.

        A notice marks any output that the log's cap dropped.
        """
        if merged.has_members(self._run):
            raise UsageError(
                f'"{self.name}" has the output of several runs. Read each, or use `output` or `follow`.'
            )
        return reading.read(self._run, cursor, seconds(timeout))

    def follow(self) -> Iterator[str]:
        """Yield each line from the start as it is printed, without its ending, until the session ends."""
        parts = merged.follow(self._run) if merged.has_members(self._run) else reading.follow(self._run, 0)
        return (line.removesuffix("\n") for line in whole_lines(parts))

    def stop(self, grace: Time | None = None, *, daemons: bool = False) -> Session:
        """Send Ctrl-C, then after `grace` seconds SIGTERM and SIGKILL. Returns once every process is gone.

        An automatic rerun is stopped too, and the handle switches to it. `daemons` also ends what it left
        running.
        """
        self._run.stop(seconds(grace), daemons=daemons)
        return self

    def restart(self) -> Session:
        """Replace a shell, or stop and rerun a command. The handle switches to the new run."""
        self._run.restart()
        return self

    def close(self, *, purge: bool = False) -> None:
        """Stop it and take it off the list. `purge` erases its log and result too. Safe to repeat."""
        self._run.close(purge=purge)

    def info(self) -> dict[str, Any]:
        """What produced it: its command, folder, commit, times, CPU, memory, parameters and attempts."""
        return info_of(self._run)

    def widget(self) -> Widget:
        """An ipywidget with its terminal, Stop and Run again. Close it when done."""
        widget: Widget = hooks.widget(self._run)
        return widget


@contextlib.contextmanager
def within(timeout: float | None, session: Session, slack: float = SLACK_SECONDS) -> Iterator[None]:
    """Enforce `timeout` on the block even if the host does not answer."""
    try:
        with patience(timeout, slack):
            yield
    except NotRead as error:
        raise SessionTimeout(str(error), session) from None
    except HostSilent as error:
        raise SessionTimeout(f'The wait for "{session.name}" ran out. {error}', session) from None
    except KeyboardInterrupt as interrupt:
        explain(interrupt, f'"{session.name}" was not stopped.')
        raise


def _typing(timeout: float | None, session: Session) -> contextlib.AbstractContextManager[None]:
    """Like `within`, except that with no timeout a suspended host is reported at once."""
    return contextlib.nullcontext() if timeout is None else within(timeout, session, slack=0)


def still_running(run: Run, timeout: float | None, session: Session) -> SessionTimeout:
    state = run.refresh().state
    doing = f"waiting for {state['waitingFor']}" if state["phase"] == "pending" else "running"
    return SessionTimeout(
        f'"{run.name}" is still {doing} after {timeout:g} s.', session, output.last_lines(run)
    )


def check_exit(run: Run, session: Session, lines: int = 10) -> None:
    exit = run.refresh().exit
    if exit is None or exit.succeeded:
        return
    if not run.state["hasStarted"]:
        raise SessionFailed(status.not_started(run.state), session)
    expected = f", where {code} was expected" if (code := run.state["expectedExit"]) else ""
    raise SessionFailed(exit.sentence(run.name, expected), session, output.last_lines(run, lines))


def result_of(run: Run, session: Session) -> Any:
    from .python.pickling import outcome_of  # Only Python jobs pay for importing cloudpickle.

    has_returned, value = True, cast(Any, None)
    if run.state["result"] == "succeeded":
        has_returned, value = outcome_of(run)
    elif run.state["result"] == "failed" and run.state["hasStarted"]:
        with contextlib.suppress(Exception):  # Its exit is then all that there is to say.
            has_returned, value = outcome_of(run)
    if not has_returned:
        raise value
    check_exit(run, session)
    return value


def check_turn(shell: Session, result: TurnResult, expected_exit: int = 0) -> None:
    if result.timed_out or result.exit_code != expected_exit:
        how = "was cut short" if result.exit_code is None else f"ended with exit code {result.exit_code}"
        how += f", where {expected_exit} was expected" * bool(expected_exit)
        message = f'The command in "{shell.name}" {"timed out" if result.timed_out else how}.'
        message = " ".join(filter(None, [message, statuses.explain(result.exit_code or 0)]))
        last_lines = "\n".join(result.output.splitlines()[-5:])
        raise SessionFailed(message, shell, last_lines[-output.MAX_QUOTED_CHARS :])
