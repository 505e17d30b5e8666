"""`Session.widget()`, and what it is after a build without Node: HTML with an input line."""

from __future__ import annotations

import math
import time
from collections import deque
from typing import Any

import ipywidgets

from ...client.run import Run
from ...wire.replies import Wire
from .bundle import bundle
from .buttons import again_button, is_live
from .live import PACE_SECONDS
from .run_box import RunBox
from .terminal_widget import TerminalWidget
from .threads import start_thread
from .updating import THREAD_NAME

VALUE_SECONDS = 0.5  # A box reports Enter before its text, and reports no text that has not changed.
FOCUS_SECONDS = 3  # Move the focus to a new box if a line was typed this recently.


def widget_for(run: Run, *, read_only: bool = False) -> RunBox:
    return (TerminalWidget if bundle() else SessionWidget)(run, read_only=read_only)


class SessionWidget(RunBox):
    """A session's live output, with an input line, Stop and Run again."""

    def __init__(self, run: Run, *, read_only: bool = False) -> None:
        super().__init__(run, PACE_SECONDS, read_only=read_only)
        self.output = ipywidgets.HTML()
        self._entered: deque[Any] = deque()  # The box that reported Enter, whose text may still come.
        self._entered_at = -math.inf
        # Updates at each key are throttled, so Enter would overtake them and send a part of the line.
        options = {"layout": {"width": "auto", "flex": "1"}, "continuous_update": False}
        self.input = ipywidgets.Text(placeholder="Type a line, and press Enter", **options)
        self.secret = ipywidgets.Password(placeholder="Type it, and press Enter", **options)
        for box in (self.input, self.secret):
            box.on_msg(self._on_message)
            box.observe(lambda change: self._send_line() if change.new else None, "value")
        self.stop_button = self.button("Stop", "stop", lambda: self.buttons.act("stop", self.run))
        self.again_button = self.button("Run again", "redo", lambda: self.buttons.act("again", self.run))
        controls = ipywidgets.HBox([self.input, self.secret, self.stop_button, self.again_button])
        self.children = [self.output, controls, self.problem]
        controls.layout.display = "none" if read_only else None
        self.begin()

    def draw(self, screen: Wire, html: str) -> None:
        state = screen["session"]
        is_running = state["status"] == "running"
        is_secret = bool(screen["prompt"] and screen["prompt"]["secret"])
        self.output.value = html
        self.stop_button.disabled = not is_live(state)
        label, is_due = again_button(state)
        self.again_button.description, self.again_button.disabled = label, not is_due
        self.input.disabled = not (is_running and state["stdin"] and state["hasStarted"])
        self._swap_boxes(*((self.secret, self.input) if is_secret else (self.input, self.secret)))

    def _swap_boxes(self, shown: Any, hidden: Any) -> None:
        if hidden.layout.display is None:
            shown.layout.display, hidden.layout.display = None, "none"
            if time.monotonic() - self._entered_at < FOCUS_SECONDS:
                shown.send({"do": "focus"})  # ipywidgets 7 has no `focus`.

    def _on_message(self, box: Any, content: dict[str, Any], buffers: object) -> None:
        if content.get("event") == "submit":
            self._send_line()
            self._entered_at = entered_at = time.monotonic()
            self._entered.append(box)
            start_thread(THREAD_NAME, self._send_unless_text_came, entered_at)

    def _send_unless_text_came(self, entered_at: float) -> None:
        if not self._closed.wait(VALUE_SECONDS) and entered_at == self._entered_at:
            self._send_line()

    def _send_line(self) -> None:
        try:
            box = self._entered.pop()
        except IndexError:
            return
        line, box.value = box.value, ""
        self.carry_out(lambda: self.run.send(line))
