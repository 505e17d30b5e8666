"""The base of widgets that update by themselves."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from html import escape
from typing import Any

import ipywidgets

from ...display.cell import TONES, Bundle
from ...wire.errors import SessionError
from .buttons import CONFIRM_SECONDS, Buttons
from .threads import start_thread

RETRY_SECONDS = 2
THREAD_NAME = "session-widget"
VIEW_TYPE = "application/vnd.jupyter.widget-view+json"
# By this, the JupyterLab extension takes over the output once the kernel has gone.
WIDGET_TYPE = "application/vnd.jupyter-sessions.widget+json"


def close_all(widget: Any) -> None:
    """Close a widget with its children, layout and style, which ipywidgets would leave open."""
    for part in [
        *getattr(widget, "children", ()),
        getattr(widget, "layout", None),
        getattr(widget, "style", None),
    ]:
        if part is not None:
            close_all(part)
    ipywidgets.Widget.close(widget)


class UpdatingBox(ipywidgets.VBox):
    """A box that refreshes itself on a thread from `begin` to `close`. Each click gets a thread too."""

    _ipython_display_ = None  # Or ipywidgets 7, which Colab has, leaves out what is saved.

    def __init__(self) -> None:
        self._closed = threading.Event()
        self._said_at = 0.0
        self._wake = threading.Event()
        self._refreshing: threading.Thread | None = None
        ipywidgets.VBox.__init__(self)
        ipywidgets.VBox.add_class(self, "jp-Sessions-box")
        self.buttons = Buttons()
        self.problem = ipywidgets.HTML(layout={"display": "none"})

    def refresh(self) -> float | None:
        """Update the parts. Returns how long to pause, or None to wait for a click."""
        raise NotImplementedError

    def as_saved(self) -> Bundle:
        """What stands in for it where there is no kernel."""
        raise NotImplementedError

    def _repr_mimebundle_(self, **options: Any) -> Bundle:
        view = {"version_major": 2, "version_minor": 0, "model_id": self.model_id}
        return {VIEW_TYPE: view, WIDGET_TYPE: {"version": 1}, **self.as_saved()}

    def begin(self) -> None:
        self._refreshing = start_thread(THREAD_NAME, self._keep_up, self.refresh())

    def button(self, label: str, icon: str, work: Callable[[], object]) -> Any:
        button = ipywidgets.Button(description=label, icon=icon, layout={"width": "auto", "flex": "none"})
        button.on_click(lambda _: self.carry_out(work))
        return button

    def carry_out(self, work: Callable[[], object]) -> None:
        """Run `work` on a thread, since a stop can take its whole grace and the kernel should stay free."""

        def attempt() -> None:
            try:
                work()
                self._say("")
            except SessionError as error:
                self._say(str(error))
            self._wake.set()

        start_thread(THREAD_NAME, attempt)

    def close(self) -> None:
        if not self._closed.is_set():
            self._closed.set()
            self._wake.set()
            if self._refreshing and self._refreshing is not threading.current_thread():
                self._refreshing.join(RETRY_SECONDS)  # It may be making new parts.
            close_all(self)

    def _keep_up(self, pause: float | None) -> None:
        failed = False
        while True:
            self._wake.wait(pause)
            self._wake.clear()
            if self._closed.is_set():
                return
            try:
                pause = self.refresh()
                if failed or time.monotonic() - self._said_at > CONFIRM_SECONDS:
                    self._say("")
                failed = False
            except SessionError as error:
                pause, failed = RETRY_SECONDS, True
                self._say(str(error))

    def _say(self, problem: str) -> None:
        self._said_at = time.monotonic()
        self.problem.value = problem and f'<span style="color:{TONES["bad"]}">{escape(problem)}</span>'
        self.problem.layout.display = None if problem else "none"
