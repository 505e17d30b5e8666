"""The front end for a kernel: each run is a display in the cell."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any

from IPython.display import display as publish

from ...client.front_end import FrontEnd, Until
from ...client.prompts import Unattended
from ...client.run import Run
from ...display.cell import run_output
from ...display.options import DisplayOptions
from ...display.status import Status
from ...wire.replies import Wire
from ...wire.variables import SOCKET_VARIABLE
from . import asking, render
from .live import IDLE_SECONDS, LIVE_LINES, PACE_SECONDS, LiveDisplay, allows_stdin
from .readers import PrintedDisplay, is_voila, only_prints
from .sweep_table import SweepDisplay

SIZE = (100, 24)  # What fits a cell on a laptop.
FIRST_PACE_SECONDS = 0.05  # A run that ends this soon is shown only once.
TICK_SECONDS = 0.5  # How often to update the duration and check for a prompt, with no output.
# A restart sends SIGINT, and then its request, which sets `exit_now` some milliseconds later.
RESTART_SECONDS = 0.5
TERMINAL_SECONDS = 3  # How long a front end gets to draw its terminal before we assume there is none.
LAB_SECONDS = 30  # JupyterLab has one unless it was disabled, and a box takes the keys from any other cell.


class KernelFrontEnd(FrontEnd):
    prefix = "%session"

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self.can_type = allows_stdin(shell)
        self._display_class = PrintedDisplay if only_prints() else LiveDisplay
        self.is_attended = self.can_type
        self.has_colour = not only_prints()
        self.is_unattended_kernel = not self.can_type
        self._displays: list[LiveDisplay] = []

    def size(self) -> tuple[int, int]:
        return SIZE

    def show_bundle(self, bundle: Mapping[str, str]) -> None:
        publish(bundle, raw=True)

    def say(self, sentence: str) -> None:
        publish(render.note(sentence), raw=True)

    def report_missing(self, run: Run, dropped: int, *, at_start: int = 0) -> None:
        """Do nothing: a person reads a cell, and sees the notice at each gap."""

    def first_lines(self, display: DisplayOptions) -> int:
        return min(display.lines, LIVE_LINES)

    def follow(self, run: Run, display: DisplayOptions, until: Until | None = None) -> None:
        if run.state["sweep"]:
            self._follow_sweep(run, display, until)
            return
        if is_voila() and until is not None and not (display.plain or display.quiet):
            self._follow_in_a_widget(run, display, until)
            return
        live = self._display_class(self._shell, run, display)
        prompts = _Prompts(self, run, live)
        self._displays.append(live)

        def next_screen(waits: bool = True) -> Wire:
            screen = live.poll(TICK_SECONDS, PACE_SECONDS) if waits else live.poll()
            live.show()
            return screen

        try:
            at_once = until is not None and until(run.state)
            screen = live.poll(pace=0 if at_once else FIRST_PACE_SECONDS)
            live.show()
            while not (live.has_ended or (until is not None and until(screen["session"]))):
                prompts.answer(screen, next_screen)
                screen = next_screen()
            run.state = screen["session"]
        finally:
            live.stay_live()

    def _follow_sweep(self, run: Run, display: DisplayOptions, until: Until | None) -> None:
        live, wait = SweepDisplay(self._shell, run, display), 0.0
        try:
            while True:
                state = live.poll(wait)["session"]
                is_over = live.has_ended or (until is not None and until(state))
                if is_over or not only_prints():
                    live.show()
                if is_over:
                    return
                wait = IDLE_SECONDS
        finally:
            live.stay_live()

    def _follow_in_a_widget(self, run: Run, display: DisplayOptions, until: Until) -> None:
        """Follow a run in a widget, since Voilà updates nothing else once its page is up."""
        from .widget import widget_for

        publish(widget_for(Run(run.endpoint, run.state), read_only=not display.keyboard))
        version = None
        while not (run.exit or until(run.state)):
            version = run.screen(lines=0, after=version, wait=TICK_SECONDS, pace=PACE_SECONDS)["version"]

    def show_need(self, run: Run, display: DisplayOptions, until: Until) -> None:
        self.watch(run, display)

    def leave_first_round(self, goal: Run, display: DisplayOptions) -> None:
        """Take the ended needs away, since they would stand beside a later round's result."""
        if not self.is_attended or only_prints():
            return
        for need in self._displays:
            if need.run.refresh().exit:
                need.hide()
        if not goal.state["hasStarted"]:  # The cell fails, and this follows the later rounds.
            self.watch(goal, display)

    def watch(self, run: Run, display: DisplayOptions) -> None:
        self.follow(run, display, lambda state: True)

    def show_turn(self, run: Run, display: DisplayOptions, turn_id: str, reply: Future[Wire]) -> None:
        live, began = self._display_class(self._shell, run, display, turn_id), time.monotonic()
        prompts = _Prompts(self, run, live, is_turn=True)

        def show(state: Status) -> None:
            bundle = run_output(live.screen or live.poll(), display, state, time.monotonic() - began)
            live.show(live.with_terminal(bundle) if state.tone == "live" else bundle)

        def next_screen(waits: bool = True) -> Wire:
            screen = live.poll(TICK_SECONDS, PACE_SECONDS) if waits else live.poll()
            if not (screen["turnEnded"] or reply.done()):
                show(Status("running", "live"))
            return screen

        state = Status("interrupted", "quiet")
        try:
            while not reply.done() and not (screen := next_screen())["turnEnded"]:
                prompts.answer(screen, next_screen)
            result = reply.result()
            live.poll()
            code = result["exitCode"]
            is_good = code == display.expected_exit and not result["timedOut"]
            good = "ended as expected" if display.expected_exit else "succeeded"
            word = "timed out" if result["timedOut"] else good if is_good else "failed"
            detail = "" if code is None else f"exit code {code}"
            if detail and display.expected_exit and not is_good:
                detail += f", not {display.expected_exit}"
            state = Status(word, "good" if is_good else "bad", detail)
        finally:
            show(state)
            live.stay_live()

    def is_going_away(self) -> bool:
        deadline = time.monotonic() + RESTART_SECONDS
        while not self._shell.exit_now and time.monotonic() < deadline:
            time.sleep(0.01)
        return bool(self._shell.exit_now)


class _Prompts:
    """Sees that a prompt can be answered: in the cell's terminal if one is drawn, or else in a box."""

    def __init__(self, front: KernelFrontEnd, run: Run, live: LiveDisplay, *, is_turn: bool = False) -> None:
        self._front, self._live, self._is_turn = front, live, is_turn
        self._unattended = Unattended(run, ends_open_input=is_turn)
        self._may_be_drawn = SOCKET_VARIABLE in os.environ and not only_prints()
        # JupyterLab and Notebook 7 send this with each cell.
        is_lab = "deletedCells" in (front._shell.get_parent() or {}).get("metadata", {})
        self._seconds = LAB_SECONDS if is_lab and live.display.keyboard else TERMINAL_SECONDS
        self._not_before = time.monotonic() + self._seconds * self._may_be_drawn
        self._box = asking.InputBox(front._shell.kernel, run, front.say)

    def answer(self, screen: Wire, next_screen: Callable[[bool], Wire]) -> None:
        live = self._live
        if not (self._front.can_type and screen["session"]["stdin"]):
            if self._is_turn or live.display.from_start:  # Somebody else may type for a run that we joined.
                self._unattended.answer(screen)
        elif self._may_be_drawn and not live.has_terminal:
            if screen["prompt"] or screen["readsKeys"]:
                live.has_terminal, self._not_before = True, time.monotonic() + self._seconds
                next_screen(False)
        elif (
            screen["prompt"]
            # A shell's other views do not show this turn, so only a terminal in a page will do.
            and not (screen["hasKeyboard"] and (screen["isDrawn"] or not self._is_turn))
            and time.monotonic() >= self._not_before
            and asking.can_ask(self._front._shell.kernel)
        ):
            self._box.ask(screen["prompt"], lambda: next_screen(False))
