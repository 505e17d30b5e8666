"""The front end for a kernel: each run is a display in the cell."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any

from IPython.display import display as publish

from ..client import blocking
from ..client.front_end import FrontEnd, Until
from ..client.prompts import Unattended
from ..client.run import Run
from ..display.cell import run_output
from ..display.options import DisplayOptions
from ..display.status import Status
from ..model.replies import Wire
from ..model.variables import SOCKET_VARIABLE
from . import asking, render
from .live import IDLE_SECONDS, PACE_SECONDS, LiveDisplay, allows_stdin
from .readers import PrintedDisplay, is_voila, only_prints
from .sweep import SweepDisplay

SIZE = (100, 24)  # What fits a cell on a laptop.
FIRST_PACE_SECONDS = 0.05  # A run that ends this soon is shown only once.
TICK_SECONDS = 0.5  # How often to update the duration and check for a prompt, with no output.
# A restart sends SIGINT, and then its request, which sets `exit_now` some milliseconds later.
RESTART_SECONDS = 0.5
TERMINAL_SECONDS = 3  # How long JupyterLab gets to draw its terminal before we assume there is none.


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

    def follow(self, run: Run, display: DisplayOptions, until: Until | None = None) -> None:
        if run.state["sweep"]:
            self._follow_sweep(run, display, until)
            return
        if is_voila() and until is not None and not (display.plain or display.quiet):
            self._follow_in_a_widget(run, display, until)
            return
        live, prompts = self._display_class(self._shell, run, display), _Prompts(self, run, display)
        self._displays.append(live)

        def next_screen() -> Wire:
            screen = live.poll(TICK_SECONDS, PACE_SECONDS)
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
        prompts = _Prompts(self, run, display, is_turn=True)

        def show(state: Status) -> None:
            live.show(run_output(live.screen or live.poll(), display, state, time.monotonic() - began))

        def next_screen() -> Wire:
            screen = live.poll(TICK_SECONDS, PACE_SECONDS)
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
    def __init__(
        self, front: KernelFrontEnd, run: Run, display: DisplayOptions, *, is_turn: bool = False
    ) -> None:
        self._front, self._run = front, run
        self._unattended = Unattended(run, ends_open_input=is_turn)
        may_be_drawn = SOCKET_VARIABLE in os.environ and not (display.plain or display.quiet or is_turn)
        self._not_before = time.monotonic() + (TERMINAL_SECONDS if may_be_drawn else 0)
        self._is_ours, self._is_turn = is_turn or display.from_start, is_turn
        self._box = asking.InputBox(front._shell.kernel, run, front.say)

    def answer(self, screen: Wire, next_screen: Callable[[], Wire]) -> None:
        if not (self._front.can_type and screen["session"]["stdin"]):
            if self._is_ours:  # Somebody else may be typing for a run that we only joined.
                self._unattended.answer(screen)
        elif (
            screen["prompt"]
            and (self._is_turn or not screen["hasKeyboard"])  # A turn's own cell has no terminal.
            and time.monotonic() >= self._not_before
            and blocking.has_main_thread()
        ):
            self._box.ask(screen["prompt"], next_screen)
