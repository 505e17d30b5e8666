"""`Session.widget()`: xterm.js in a widget.

Its front end talks to the Jupyter server if it can. If not, the same frames go through this kernel.
"""

from __future__ import annotations

import contextlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ...client.run import Run
from ...client.stream import Stream
from ...wire.errors import SessionError
from ...wire.limits import MAX_HISTORY_BYTES
from ...wire.replies import Wire
from .bundle import Bundled
from .buttons import again_button, is_live
from .run_box import WAIT_SECONDS, RunBox
from .threads import start_thread
from .updating import THREAD_NAME

STAND_IN_SECONDS = 0.5
MAX_VIEWS = 4  # A page that is reloaded does not say that its view has gone.
# A busy kernel hears nothing from the page, so we pace the output ourselves: 1.6 MB a second at most.
WINDOW_BYTES, FRAME_SECONDS, SNAPSHOT_SECONDS = 32 * 1024, 0.02, 0.5


class TerminalWidget(RunBox):
    """A session's terminal, with Stop and Run again."""

    def __init__(self, run: Run, *, read_only: bool = False) -> None:
        super().__init__(run, STAND_IN_SECONDS, read_only=read_only)
        self._views: dict[str, threading.Event] = {}  # Each is set to end its relay.
        self._in_order = ThreadPoolExecutor(1, "session-widget-input")
        self.terminal = Bundled("terminal")
        self.terminal.listen(self._on_message)
        self.children = [self.terminal, self.problem]
        self.begin()

    def draw(self, screen: Wire, html: str) -> None:
        self.terminal.state = {
            **{key: screen[key] for key in ("session", "prompt", "readsKeys")},
            "readOnly": self.read_only,
            "isLive": is_live(screen["session"]),
            "again": again_button(screen["session"]),
            # The HTML stands in until the terminal has drawn, which a busy kernel can hold up.
            "html": "" if self._views else html,
        }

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
            start_thread(THREAD_NAME, self._relay, frame, over)
        elif self.read_only:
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
