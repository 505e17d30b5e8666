"""A display that shows a run's latest state, while its cell runs and after."""

from __future__ import annotations

import contextlib
import secrets
import threading
from dataclasses import replace
from typing import Any

from ...client.patience import patience
from ...client.run import Run
from ...display.cell import Bundle, run_output
from ...display.options import DisplayOptions
from ...wire.errors import SessionError
from ...wire.replies import Wire
from . import render
from .threads import start_thread

# The server drops a kernel's output past 1,000 messages a second, and a browser must draw each.
PACE_SECONDS = 0.1
MAX_PACE_SECONDS = 2
IDLE_SECONDS = 30  # With no output, only the duration changes, and each update marks the notebook as unsaved.
PROMPT_SECONDS = 1  # Check again this soon after output, since a pause is what reveals a prompt.
MAX_DISPLAYS_OF_A_RUN = 8
LIVE_LINES = 200  # A longer tail is rendered once, at the end.

_live: list[LiveDisplay] = []
_lock = threading.Lock()


class LiveDisplay:
    def __init__(self, shell: Any, run: Run, display: DisplayOptions, turn: str | None = None) -> None:
        # A copy, which stays on this run.
        self.run, self.display, self._turn = Run(run.endpoint, run.state), display, turn
        self.screen: Wire | None = None
        self._first_screen: Wire | None = run.state.get("screen")  # The reply to a start may have one.
        self._shell, self._publisher = shell, shell.display_pub
        self._id = secrets.token_hex(16)
        self._cell = cell_id(shell)
        self._shown: Bundle | None = None
        self._shown_by_cell: Bundle | None = None  # What nbclient has: it ignores updates from our thread.
        self._publishing = threading.Lock()
        self._is_live = self._is_hidden = False
        self._may_run_again = run.state["watched"]
        self._is_only_text = display.plain or display.quiet or turn is not None
        self.has_terminal = not self._is_only_text  # The others get one while their cell waits for an answer.

    def poll(self, wait: float = 0, pace: float = 0) -> Wire:
        """Fetch the screen, once there is something new or `wait` is over."""
        lines, last = self.display.lines, self.screen
        if pace and last and last["isDrawn"] and not self._is_only_text:
            pace = MAX_PACE_SECONDS  # A live terminal shows it, and this is only for the saved notebook.
        query = {"turn": self._turn, "lines": min(lines, LIVE_LINES)}
        given, self._first_screen = self._first_screen, None
        screen = given or self.run.screen(
            **query, after=last["version"] if last else "none", wait=wait, pace=pace
        )
        while screen["session"]["continuedBy"]:  # A job's next attempt.
            screen, self.screen = self.run.refresh().screen(**query), None
        if lines > LIVE_LINES and (screen["session"]["status"] == "exited" or screen["turnEnded"]):
            screen = self.run.screen(turn=self._turn, lines=lines)
        with self._publishing:  # Both the cell and the thread poll. Keep the later state.
            is_current = screen["session"]["runId"] == self.run.id
            if self.screen is None or (is_current and _order(screen) >= _order(self.screen)):
                self.screen = screen
            return self.screen

    @property
    def has_ended(self) -> bool:
        return self.screen is not None and self.screen["session"]["status"] == "exited"

    @property
    def _is_over(self) -> bool:
        return self.has_ended and not self._may_run_again

    def show(self, bundle: Bundle | None = None) -> None:
        with self._publishing:
            bundle = bundle or self._bundle()
            in_cell = threading.current_thread().name != "session-display"
            if bundle != self._shown or (in_cell and bundle != self._shown_by_cell):
                transient = {"display_id": self._id}
                self._publisher.publish(bundle, {}, transient=transient, update=self._shown is not None)
                self._shown = bundle
                self._shown_by_cell = bundle if in_cell else self._shown_by_cell

    def hide(self) -> None:
        self._is_live, self._is_hidden = False, True
        self.show()

    def _bundle(self) -> Bundle:
        assert self.screen is not None
        if self._is_hidden:
            return {"text/plain": ""}
        bundle = run_output(self.screen, replace(self.display, is_kernel_free=self._is_live))
        is_over = self.has_ended or self._is_live
        return bundle if self._is_only_text and is_over else self.with_terminal(bundle)

    def with_terminal(self, bundle: Bundle) -> Bundle:
        """Add what the JupyterLab extension draws as a terminal, if this display has one."""
        if self.screen is None or not self.has_terminal:
            return bundle
        view = render.view(self.screen["session"], self.display)
        return {**bundle, render.VIEW_TYPE: {**view, "answering": True} if self._is_only_text else view}

    def stay_live(self) -> None:
        """Go on updating from a thread, until the run ends or a newer display takes this one's place."""
        if self.screen is None or self._is_over or self._is_live or self._turn:
            return
        self._is_live = True
        with _lock:
            same_run = [each for each in _live if each.run.id == self.run.id]
            for index, each in enumerate(reversed(same_run), 1):
                if (self._cell and each._cell == self._cell) or index >= MAX_DISPLAYS_OF_A_RUN:
                    each._is_live = False
                    _live.remove(each)
            _live.append(self)
        if catch_up not in self._shell.events.callbacks["post_run_cell"]:
            self._shell.events.register("post_run_cell", catch_up)
        start_thread("session-display", self._keep_up)

    def _keep_up(self) -> None:
        wait: float = PROMPT_SECONDS
        with contextlib.suppress(SessionError), patience(None):
            while self._is_live and not self._is_over and not self._shell.exit_now:
                if self.has_ended and not self._move_on():
                    continue
                busy = sum(each._is_live for each in _live)
                before = self.screen and self.screen["version"]
                screen = self.poll(wait, min(PACE_SECONDS * max(1, busy), MAX_PACE_SECONDS))
                wait = IDLE_SECONDS if screen["version"] == before else PROMPT_SECONDS
                if self._is_live:
                    self.show()
        self._is_live = False

    def _move_on(self) -> bool:
        """Switch to a watch's next run, if there is one yet. True if the display needs an update."""
        following = self.run.next_in_watch(IDLE_SECONDS)
        self._may_run_again = following is not None
        if following is None or following is self.run:
            return following is None  # Update once more, to drop the remark about watching.
        screen = following.screen(lines=0)
        with self._publishing:
            self.run, self.screen = following, {**screen, "version": "0.0"}
        return True

    def settle(self, *, fresh: bool) -> None:
        """Show the latest state from the cell that is ending."""
        is_last = not self._is_live
        if fresh and not is_last:
            with contextlib.suppress(SessionError):
                self.poll()
        self.show()
        if is_last or self._is_over:
            with _lock, contextlib.suppress(ValueError):
                _live.remove(self)


def _order(screen: Wire) -> tuple[int, int]:
    return int(screen["version"].partition(".")[0]), screen["now"]


def cell_id(shell: Any) -> str | None:
    """The id of the running cell, if its front end sends one."""
    found: str | None = (shell.get_parent() or {}).get("metadata", {}).get("cellId")
    return found


def allows_stdin(shell: Any) -> bool:
    """Whether somebody can type for the cell that is running."""
    return bool((shell.get_parent() or {}).get("content", {}).get("allow_stdin", True))


def catch_up(result: Any) -> None:
    for display in list(_live):
        display.settle(fresh=not allows_stdin(display._shell))
