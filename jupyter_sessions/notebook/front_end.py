"""The front end for a kernel: each run is a display in the cell."""

from __future__ import annotations

import os
import threading
import time
from concurrent.futures import Future
from typing import Any

from IPython.display import display

from ..client.front_end import FrontEnd, Until
from ..client.prompts import Unattended
from ..client.run import Run
from ..client.transport import Wire
from ..display.cell import run_output
from ..display.options import DisplayOptions
from ..display.status import Status
from ..display.tables import Table
from ..model.store_paths import SOCKET_VARIABLE
from . import asking, render
from .live import PACE_SECONDS, LiveDisplay, allows_stdin

SIZE = (100, 24)  # What fits a cell on a laptop.
FIRST_PACE_SECONDS = 0.05  # A run that is over by then is shown once, finished.
TICK_SECONDS = 0.5  # With no output: for the duration, and for a look at whether it waits for input.
# A restart sends SIGINT, and then its request, which sets `exit_now` some milliseconds later.
RESTART_SECONDS = 0.5
TERMINAL_SECONDS = 3  # For JupyterLab to draw its terminal, before we conclude that there is none.


class KernelFrontEnd(FrontEnd):
    prefix = "%session"

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self.can_type = allows_stdin(shell)
        self.is_attended = self.can_type
        self.is_unattended_kernel = not self.can_type

    def size(self) -> tuple[int, int]:
        return SIZE

    def show_table(self, table: Table) -> None:
        display(render.table(table), raw=True)

    def say(self, sentence: str) -> None:
        display(render.note(sentence), raw=True)

    def report_missing(self, run: Run, dropped: int, *, at_start: int = 0) -> None:
        """A cell's output is read by a person, who sees the line at each gap."""

    def follow(self, run: Run, look: DisplayOptions, until: Until | None = None) -> None:
        live, prompts = LiveDisplay(self._shell, run, look), _Prompts(self, run, look)
        try:
            at_once = until is not None and until(run.state)
            screen = live.poll(pace=0 if at_once else FIRST_PACE_SECONDS)
            live.show()
            while not (live.has_ended or (until is not None and until(screen["session"]))):
                prompts.answer(screen)
                screen = live.poll(TICK_SECONDS, PACE_SECONDS)
                live.show()
            run.state = screen["session"]
        finally:
            live.stay_live()

    def accompany(self, run: Run, look: DisplayOptions, until: Until) -> None:
        self.watch(run, look)

    def watch(self, run: Run, look: DisplayOptions) -> None:
        self.follow(run, look, lambda state: True)

    def show_turn(self, run: Run, look: DisplayOptions, turn_id: str, reply: Future[Wire]) -> None:
        live, began = LiveDisplay(self._shell, run, look, turn_id), time.monotonic()
        prompts = _Prompts(self, run, look, is_turn=True)

        def show(state: Status) -> None:
            live.show(run_output(live.screen or live.poll(), look, state, time.monotonic() - began))

        state = Status("interrupted", "quiet")
        try:
            while not reply.done() and not (screen := live.poll(TICK_SECONDS, PACE_SECONDS))["turnEnded"]:
                show(Status("running", "live"))
                prompts.answer(screen)
            result = reply.result()
            live.poll()
            code = result["exitCode"]
            is_good = code == look.expected_exit and not result["timedOut"]
            good = "ended as expected" if look.expected_exit else "succeeded"
            word = "timed out" if result["timedOut"] else good if is_good else "failed"
            state = Status(word, "good" if is_good else "bad", "" if code is None else f"exit code {code}")
        finally:
            show(state)

    def is_going_away(self) -> bool:
        deadline = time.monotonic() + RESTART_SECONDS
        while not self._shell.exit_now and time.monotonic() < deadline:
            time.sleep(0.01)
        return bool(self._shell.exit_now)


class _Prompts:
    def __init__(
        self, front: KernelFrontEnd, run: Run, look: DisplayOptions, *, is_turn: bool = False
    ) -> None:
        self._front, self._run = front, run
        self._nobody = Unattended(run, ends_open_input=is_turn)
        may_be_drawn = SOCKET_VARIABLE in os.environ and not (look.plain or look.quiet)
        self._not_before = time.monotonic() + (TERMINAL_SECONDS if may_be_drawn else 0)
        self._is_ours = is_turn or look.from_start

    def answer(self, screen: Wire) -> None:
        if not screen["prompt"]:
            return
        if not (self._front.can_type and screen["session"]["stdin"]):
            if self._is_ours:  # A run that we only found may have somebody else to type for it.
                self._nobody.answer(screen)
        elif (
            not screen["hasKeyboard"]
            and time.monotonic() >= self._not_before
            and threading.current_thread() is threading.main_thread()
        ):
            asking.ask(self._front._shell.kernel, self._run, screen["prompt"])
