"""`Session.widget()`: xterm.js in a widget.

Its front end talks to the Jupyter server if it can. If not, the same frames go through this kernel.
"""

from __future__ import annotations

import contextlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ..client.run import Run
from ..client.stream import Stream
from ..client.transport import Wire
from ..display.cell import Bundle, run_output
from ..display.options import DisplayOptions
from ..model.errors import SessionError
from ..model.limits import MAX_HISTORY_BYTES
from .bundle import Bundled
from .buttons import Buttons
from .updating import UpdatingBox

WAIT_SECONDS = 1  # Also how long a close may take.
STAND_IN_SECONDS = 0.5
MAX_VIEWS = 4  # A page that is reloaded does not say that its view has gone.
# A busy kernel hears nothing from the page, so we pace the output ourselves: 1.6 MB a second at most.
WINDOW_BYTES, FRAME_SECONDS, SNAPSHOT_SECONDS = 32 * 1024, 0.02, 0.5


class TerminalWidget(UpdatingBox):
    """A session's terminal, with Stop and Run again."""

    def __init__(self, run: Run, *, read_only: bool = False) -> None:
        super().__init__()
        self.run, self._read_only, self.buttons = run, read_only, Buttons()
        self._version: str | None = None
        self._views: dict[str, threading.Event] = {}  # Each is set to end its relay.
        self._in_order = ThreadPoolExecutor(1, "session-widget-input")
        self.terminal = Bundled("terminal")
        self.terminal.listen(self._on_message)
        self.children = [self.terminal, self.problem]
        self.begin()

    def refresh(self) -> float | None:
        screen = self.run.screen(lines=24, after=self._version, wait=WAIT_SECONDS, pace=STAND_IN_SECONDS)
        state = screen["session"]
        self._version = screen["version"] if state["status"] == "running" else None
        self._saved = run_output(screen, DisplayOptions())
        shown = {"session": state, "readOnly": self._read_only, "isAsking": bool(screen["prompt"])}
        # The HTML stands in until the terminal has drawn, which a busy kernel can hold up.
        self.terminal.state = {**shown, "html": "" if self._views else self._saved["text/html"]}
        if not state["listed"] and (successor := self.run.successor()):
            self.run = Run(self.run.endpoint, successor)
            return 0
        return 0 if self._version else WAIT_SECONDS  # It may be run again from elsewhere.

    def as_saved(self) -> Bundle:
        return self._saved

    def close(self) -> None:
        for over in self._views.values():
            over.set()
        self._in_order.shutdown(wait=False)
        super().close()

    def _on_message(self, frame: Wire) -> None:
        kind, view = frame.get("t"), frame.get("view", "")
        if kind in ("attach", "detach") and (earlier := self._views.pop(view, None)):
            earlier.set()
        if kind == "attach":
            self._views[view] = over = threading.Event()
            for oldest in list(self._views)[:-MAX_VIEWS]:
                self._views.pop(oldest).set()
            self._start(self._relay, frame, over)
        elif self._read_only:
            return
        elif kind in ("write", "resize"):
            self._in_order.submit(self._pass_on, self.run, frame)
        elif kind in ("stop", "again"):
            self.carry_out(lambda: self.buttons.act(kind, self.run, frame["s"]))

    def _relay(self, attach: Wire, over: threading.Event) -> None:
        """Forward a view's frames to the page.

        It attaches read-only, so that a running cell still asks its prompts in the input box.
        """
        key = attach["s"]
        with Stream(self.run.endpoint) as stream, contextlib.suppress(SessionError):
            options = {"window": WINDOW_BYTES, "historyBytes": MAX_HISTORY_BYTES, "readOnly": True}
            stream.attach(key, q=attach.get("q"), **options)
            while not over.is_set():
                if (frame := stream.receive(WAIT_SECONDS)) and "s" in frame:
                    if "r" in frame:  # The host answers the queries.
                        frame["d"] = frame.pop("r")
                    self._tell(attach, frame)
                    time.sleep(SNAPSHOT_SECONDS if frame.get("truncated") else FRAME_SECONDS)
                    stream.seen(key)

    def _pass_on(self, run: Run, frame: Wire) -> None:
        reply: Wire = {"t": "ack"}
        try:
            if frame["s"] == run.id and frame["t"] == "write":
                run.type(frame["d"])
            elif frame["s"] == run.id:
                run.endpoint.post(f"{run.id}/resize", {"cols": frame["cols"], "rows": frame["rows"]})
        except SessionError as error:
            reply = {"t": "error", "code": "WRITE_FAILED", "message": str(error), "fatal": False}
        if "seq" in frame:
            self._tell(frame, {**reply, "s": frame["s"], "seq": frame["seq"]})

    def _tell(self, asked: Wire, frame: Any) -> None:
        self.terminal.tell({**frame, "view": asked["view"]})
