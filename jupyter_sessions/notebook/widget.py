"""`Session.widget()`."""

from __future__ import annotations

from typing import Any

import ipywidgets

from ..client.session import Session
from ..output.display import run_output
from ..output.look import Look
from .live import PACE_SECONDS
from .updating import UpdatingBox

LINES = 24
WAIT_SECONDS = 1  # Also how long a close may take.


class SessionWidget(UpdatingBox):
    """A session's live output, with an input line, Stop and Run again."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self._version: str | None = None
        self.output = ipywidgets.HTML()
        wide = {"width": "auto", "flex": "1"}
        self.input = ipywidgets.Text(placeholder="Type a line, and press Enter", layout=wide)
        self.secret = ipywidgets.Password(placeholder="Type it, and press Enter", layout=wide)
        for box in (self.input, self.secret):
            box.on_msg(self._on_message)
        self.stop_button = self.button("Stop", "stop", session.stop)
        self.again_button = self.button("Run again", "redo", session.restart)
        controls = ipywidgets.HBox([self.input, self.secret, self.stop_button, self.again_button])
        self.children = [self.output, controls, self.problem]
        self.begin()

    def refresh(self) -> float | None:
        screen = self.session._screen(lines=LINES, after=self._version, wait=WAIT_SECONDS, pace=PACE_SECONDS)
        is_running = screen["session"]["status"] == "running"
        is_secret = bool(screen["prompt"] and screen["prompt"]["secret"])
        self._version = screen["version"] if is_running else None
        self.output.value = run_output(screen, Look())["text/html"]
        self.stop_button.disabled = not is_running
        self.input.disabled = not (is_running and screen["session"]["stdin"])
        self.input.layout.display, self.secret.layout.display = (
            ("none", None) if is_secret else (None, "none")
        )
        return 0 if is_running else WAIT_SECONDS  # Other code may restart this Session.

    def _on_message(self, box: Any, content: dict[str, Any], buffers: object) -> None:
        if content.get("event") == "submit":
            line, box.value = box.value, ""
            self.carry_out(lambda: self.session.send(line))
