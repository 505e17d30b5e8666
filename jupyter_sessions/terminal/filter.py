"""`run --capture` on the command line: a run as a filter, with each stream exact."""

from __future__ import annotations

import contextlib
import functools
import os
import select
import sys
from concurrent.futures import FIRST_EXCEPTION, Future, wait

from ..client.background import in_background
from ..client.data import block_of
from ..client.front_end import Until
from ..client.patience import patience
from ..client.run import Run
from ..display import status
from ..display.options import DisplayOptions
from ..model.data import INPUT_CLOSED
from ..model.errors import OUTAGES, ApiError, SessionError
from ..model.limits import MAX_INPUT_BYTES
from .front_end import TerminalFrontEnd

WAIT_SECONDS = 5  # The wait for a block. After each, we report our offset again, in case it was lost.
FEED_BYTES = MAX_INPUT_BYTES // 4


class FilterFrontEnd(TerminalFrontEnd):
    def __init__(self, prefix: str) -> None:
        super().__init__(prefix, passes_piped_input=not _is_null(0))
        self.reader_pid = os.getpid()
        self.was_cut_off = False  # Whoever reads our output stopped before its end.
        self.exited_by_itself = False  # The command exited by itself, so add no error of ours to its stderr.
        self._copies: list[Future[None]] = []

    def show_need(self, run: Run, display: DisplayOptions, until: Until) -> None:
        with contextlib.redirect_stdout(sys.stderr):  # A need's output is not the data.
            super().show_need(run, display, until)

    def follow(self, run: Run, display: DisplayOptions, until: Until | None = None) -> None:
        self._copies = [
            in_background(functools.partial(self._copy, run, name, fd), f"session-{name}")
            for name, fd in [("stdout", 1), ("stderr", 2)]
        ]
        in_background(functools.partial(self._feed, run, display), "session-stdin")
        for copy in wait(self._copies, return_when=FIRST_EXCEPTION).done:
            copy.result()
        run.wait(None)
        state = run.refresh().state
        self.exited_by_itself = state["endReason"] == "exited"
        if (
            self.exited_by_itself
            and not self.was_cut_off
            and (remarks := status.remarks(state, plain=display.plain))
        ):
            self.say(status.printable(" ".join(remarks)))

    def stop(self, run: Run) -> None:
        super().stop(run)
        wait(self._copies, WAIT_SECONDS)

    def _copy(self, run: Run, name: str, fd: int) -> None:
        offset, is_last = 0, False

        def tell(**body: object) -> None:
            run.endpoint.post(f"{run.id}/consumed", {"name": name, **body})

        with patience(None):
            try:
                while not is_last:
                    block, is_last = _next_block(run, name, offset)
                    _write(fd, block)
                    tell(offset=(offset := offset + len(block)))
            except BrokenPipeError:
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

    def _feed(self, run: Run, display: DisplayOptions) -> None:
        """Copy standard input to the run.

        If that fails, stop the run, so it cannot succeed on partial input.
        """
        if not (run.state["stdin"] and display.from_start):
            return
        try:
            with patience(None):
                while True:
                    select.select([0], [], [])
                    reason = run.feed(data := os.read(0, FEED_BYTES))
                    if reason and not reason.startswith(INPUT_CLOSED) and not run.wait(1)["exited"]:
                        raise SessionError(f"{reason}.")
                    if reason or not data:
                        return
        except (OSError, SessionError) as error:
            if run.refresh().exit is None:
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


def _is_null(fd: int) -> bool:
    try:
        return os.path.samestat(os.fstat(fd), os.stat(os.devnull))
    except OSError:
        return True


def _write(fd: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        select.select([], [fd], [])  # Another program may have made it non-blocking.
        with contextlib.suppress(BlockingIOError):
            rest = rest[os.write(fd, rest) :]
