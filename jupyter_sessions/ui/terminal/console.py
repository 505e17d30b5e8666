"""The front end for a terminal or a pipe: the command line, terminal IPython and scripts."""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING

from ...client import blocking
from ...client.errors import UsageError
from ...client.front_end import FrontEnd, Until
from ...client.patience import patience
from ...display import status
from ...display.options import DisplayOptions
from ...wire.limits import MAX_COLS, MAX_ROWS
from ...wire.replies import Wire
from .pipes import Piped
from .sweep_progress import follow_sweep
from .viewer import DETACH_NAME, TICK_SECONDS, Viewer, is_terminal

if TYPE_CHECKING:
    from concurrent.futures import Future

    from ...client.run import Run

PAST_THE_CAP = (
    "Its log dropped them before they were read. "
    "Raise c.SessionsApp.max_log_bytes, or for an older run, retention_bytes and retention_days."
)


class TerminalFrontEnd(FrontEnd):
    def __init__(self, prefix: str, piped: Piped = Piped.NO) -> None:
        self.prefix = prefix
        self.has_keyboard = is_terminal(sys.stdin) and blocking.has_main_thread() and _is_in_foreground()
        self.is_attended = self.has_keyboard
        self.has_missed_output = False
        self.has_colour = is_terminal(sys.stdout) and not os.environ.get("NO_COLOR")
        self.can_attach = self.has_keyboard and is_terminal(sys.stdout)
        self.pipes_input = piped in (Piped.DATA, Piped.IDLE)
        self.has_idle_input = piped is Piped.IDLE
        self.can_type = self.has_keyboard or self.pipes_input
        self._viewers: dict[str, Viewer] = {}  # By run id, so that `stop` can resume one after an interrupt.

    def size(self) -> tuple[int, int]:
        # The terminal itself first: an exported COLUMNS does not follow the window.
        cols, rows = os.get_terminal_size(sys.stdout.fileno()) if is_terminal(sys.stdout) else (0, 0)
        if not (cols and rows):
            cols, rows = shutil.get_terminal_size()
        return min(cols, MAX_COLS), min(rows, MAX_ROWS)

    def show_bundle(self, bundle: Mapping[str, str]) -> None:
        self.write(bundle["text/plain"] + "\n")

    def say(self, sentence: str) -> None:
        print(f"[{sentence}]", file=sys.stderr, flush=True)

    def report_missing(self, run: Run, dropped: int, *, at_start: int = 0) -> None:
        name, unwritten = status.printable(run.name), run.refresh().state["unwrittenBytes"]
        self.has_missed_output = self.has_missed_output or bool(dropped or unwritten)
        if count := dropped + at_start:
            print(f'{count:,} bytes of the output of "{name}" are missing. {PAST_THE_CAP}', file=sys.stderr)
        if unwritten:
            why = f"Its log could not be written. {status.why_unwritten(run.state)}"
            print(f'{unwritten:,} bytes of the output of "{name}" are missing. {why}', file=sys.stderr)

    def follow(self, run: Run, display: DisplayOptions, until: Until | None = None) -> None:
        if run.state["sweep"]:
            follow_sweep(run, display, until)
        else:
            self._follow(run, display, until, is_need=False)

    def show_need(self, run: Run, display: DisplayOptions, until: Until) -> None:
        self._follow(run, display, until, is_need=True)

    def _follow(self, run: Run, display: DisplayOptions, until: Until | None, *, is_need: bool) -> None:
        has_more = until is None or not until(run.state) or run.state["readiness"] or run.state["endReason"]
        if has_more and not (display.quiet and run.is_final):
            viewer = Viewer(self, run, display, raw=False, is_need=is_need, is_followed=until is None)
            self._viewers[run.id] = viewer
            try:
                viewer.run(until)
            except BrokenPipeError:
                self._say_it_goes_on(run)
                raise
            del self._viewers[run.id]
            if not display.quiet:
                self.report_missing(run, viewer.cursor.dropped)
        key, state = run.id, run.refresh().state
        if run.id != key and until is None:  # A retry or a change has put another run in its place.
            self._follow(run, display, until, is_need=is_need)
        elif not display.quiet:
            self._say_status(state, display)
        elif state["notices"] or state.get("background"):
            self._say_remarks(state, display)

    def _say_remarks(self, state: Wire, display: DisplayOptions) -> None:
        if remarks := status.remarks(state, plain=display.plain, is_reused=bool(display.note)):
            self.say(status.printable(" ".join(remarks)))

    def _say_status(self, state: Wire, display: DisplayOptions) -> None:
        print(status.one_line(state, plain=display.plain, note=display.note), file=sys.stderr)

    def _say_it_goes_on(self, run: Run) -> None:
        if run.refresh().exit is None:
            name = status.printable(run.name)
            stop = f"{self.prefix} stop {shlex.quote(name)}"
            self.say(f'"{name}" goes on running: `{stop}`.')

    def stop(self, run: Run) -> None:
        """Stop a run, and show what it prints during its grace, such as where it saved its work."""
        stopping = blocking.in_background(run.stop, "session-stop")
        if viewer := self._viewers.pop(run.id, None):
            print(f'[Stopping "{status.printable(run.name)}"]', file=sys.stderr)
            viewer.run(lambda _: stopping.done())
        stopping.result()

    def show_turn(self, run: Run, display: DisplayOptions, turn_id: str, reply: Future[Wire]) -> None:
        screen: Wire = {"turnQ": None, "version": None}
        while screen["turnQ"] is None and not reply.done():
            screen = run.screen(turn=turn_id, lines=0, after=screen["version"], wait=TICK_SECONDS)
        if screen["turnQ"] is not None:
            viewer = Viewer(self, run, display, raw=False, turn_q=screen["turnQ"])
            viewer.run(lambda _: reply.done())
            self.report_missing(run, viewer.cursor.dropped)
        elif not display.quiet:
            self.write(reply.result()["output"])

    def watch(self, run: Run, display: DisplayOptions) -> None:
        if run.state["sweep"]:
            with contextlib.suppress(KeyboardInterrupt), patience(None):
                follow_sweep(run, display, None)
            return
        if display.keyboard and not self.can_attach:
            raise UsageError(f"attach needs a terminal. Use `{self.prefix} watch` to only look.")
        if run.state["status"] == "running":
            key = DETACH_NAME if display.keyboard and run.state["stdin"] else "Ctrl-C"
            print(f'[{key} detaches, and leaves "{status.printable(run.name)}" running]', file=sys.stderr)
        viewer = Viewer(self, run, display, raw=display.keyboard)
        with contextlib.suppress(KeyboardInterrupt), patience(None):
            viewer.run(None)
        self.report_missing(run, viewer.cursor.dropped)
        print(status.one_line(run.refresh().state, plain=display.plain), file=sys.stderr)


def _is_in_foreground() -> bool:
    """Whether we are the foreground job. A background job that set terminal modes would be suspended."""
    try:
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except (OSError, AttributeError):  # Windows has no process groups, and we take no keyboard there.
        return False
