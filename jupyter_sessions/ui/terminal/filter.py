"""`run` with a pipe or a file on the command line: a run as a filter, with each stream exact."""

from __future__ import annotations

import contextlib
import functools
import os
import select
import signal
import sys
from concurrent.futures import FIRST_EXCEPTION, Future, wait

from ...client import interrupts
from ...client.blocking import in_background
from ...client.data import block_of
from ...client.front_end import Until
from ...client.patience import patience
from ...client.run import Run
from ...display import status
from ...display.options import DisplayOptions
from ...wire.data import INPUT_CLOSED, STREAMS
from ...wire.errors import OUTAGES, ApiError, SessionError
from ...wire.limits import MAX_INPUT_BYTES
from .console import TerminalFrontEnd
from .pipes import Piped, StandardInput
from .viewer import is_terminal

WAIT_SECONDS = 5  # The wait for a block. After each, we report our offset again, in case it was lost.
FEED_BYTES = MAX_INPUT_BYTES // 4


class FilterFrontEnd(TerminalFrontEnd):
    def __init__(self, prefix: str, piped: Piped, *, may_join: bool) -> None:
        super().__init__(prefix, piped)
        self.takes_any_streams = may_join
        self.reader_pid = os.getpid()
        self.was_cut_off = False  # Whoever reads our output stopped before its end.
        self.exited_by_itself = False  # The command exited by itself, so add no error of ours to its stderr.
        self._copies: list[Future[None]] = []

    def show_need(self, run: Run, display: DisplayOptions, until: Until) -> None:
        with contextlib.redirect_stdout(sys.stderr):  # A need's output is not the data.
            super().show_need(run, display, until)

    def follow(self, run: Run, display: DisplayOptions, until: Until | None = None) -> None:
        if run.state["sweep"] or not run.state["capture"]:
            if not display.quiet:
                self.say(status.printable(f'"{run.name}" was not captured, so this is its log, as text.'))
            super().follow(run, display, until)
            return
        is_reader = display.from_start and not self._copies  # A watch's later runs wait for nobody.
        fds = {"stdout": 1, "stderr": 2} if not display.quiet else dict.fromkeys(STREAMS)
        with interrupts.deferred():  # `stop` must know of every copy that has begun.
            self._copies = [
                in_background(functools.partial(self._copy, run, name, fd, is_reader), f"session-{name}")
                for name, fd in fds.items()
            ]
        if is_reader and self.can_type and run.state["stdin"]:
            signal.signal(signal.SIGTTIN, signal.SIG_IGN)  # After `bg`, a read fails and suspends nothing.
            in_background(functools.partial(self._feed, run), "session-stdin")
        for copy in wait(self._copies, return_when=FIRST_EXCEPTION).done:
            copy.result()
        run.wait(None)
        state = run.refresh().state
        self.exited_by_itself = state["endReason"] == "exited" and not display.quiet
        if self.was_cut_off:
            return
        if not display.quiet and (is_terminal(sys.stderr) or display.note or display.expected_exit):
            self._say_status(state, display)
        elif state["endReason"] == "exited":
            self._say_remarks(state, display)

    def stop(self, run: Run) -> None:
        if self._copies:
            self.say(f'Stopping "{status.printable(run.name)}"')
        super().stop(run)
        wait(self._copies, WAIT_SECONDS)

    def _copy(self, run: Run, name: str, fd: int | None, is_reader: bool) -> None:
        offset, is_last = 0, False

        def tell(**body: object) -> None:
            if is_reader:
                run.endpoint.post(f"{run.id}/consumed", {"name": name, **body})

        with patience(None):
            try:
                while not is_last:
                    block, is_last = _next_block(run, name, offset)
                    if fd is not None:
                        _write(fd, block)
                    tell(offset=(offset := offset + len(block)))
            except BrokenPipeError:
                if not is_reader:
                    raise
                self.was_cut_off = True
                tell(close=True)
            except OSError as error:
                tell(close=True)
                raise SessionError(f"Its {name} could not be written: {error.strerror}.") from None
            except ApiError as error:
                if error.code != "NOT_WHOLE":
                    raise
                self.has_missed_output = True
                tell()
                print(error.message, file=sys.stderr)

    def _feed(self, run: Run) -> None:
        """Copy standard input to the run.

        If that fails, stop the run, so it cannot succeed on partial input.
        """
        try:
            source = StandardInput()
            with patience(None):
                while True:
                    reason = run.feed(data := source.read(FEED_BYTES) or b"")
                    if reason and not reason.startswith(INPUT_CLOSED) and not run.wait(1)["exited"]:
                        raise SessionError(f"{reason}.")
                    if reason or not data:
                        return
        except (OSError, SessionError) as error:
            if self.pipes_input and run.refresh().exit is None:
                print(f'The input did not reach "{status.printable(run.name)}": {error}', file=sys.stderr)
                run.stop()


def _next_block(run: Run, name: str, offset: int) -> tuple[bytes, bool]:
    """Fetch a block, waiting out an outage of the target for as long as the run lasts."""
    while True:
        try:
            return block_of(run, name, offset, WAIT_SECONDS)
        except ApiError as error:
            if error.code not in OUTAGES or run.refresh().exit:
                raise
        # The host reconnects at its own pace, which another request would hurry.
        while not run.wait(1)["exited"]:
            if (run.refresh().state["remote"] or {}).get("state") != "disconnected":
                break


def _write(fd: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        select.select([], [fd], [])  # Another program may have made it non-blocking.
        with contextlib.suppress(BlockingIOError):
            rest = rest[os.write(fd, rest) :]
