"""The widgets that have a front end of our own. Its code comes with the JupyterLab extension."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anywidget
import ipywidgets
import traitlets
from jupyter_core.paths import jupyter_path


@functools.cache
def bundle() -> dict[str, str] | None:
    """Load the widget's JavaScript and CSS. None if the package was built without Node."""
    folders = (Path(folder, "jupyter-sessions") for folder in jupyter_path("labextensions"))
    folder = next((each for each in folders if (each / "widget.js").exists()), None)
    files = {"_esm": "widget.js", "_css": "widget.css"}
    return {trait: (folder / name).read_text("utf-8") for trait, name in files.items()} if folder else None


class Bundled(anywidget.AnyWidget):
    """A widget drawn by our bundle. It answers pings, so that its front end can tell a busy kernel."""

    kind = traitlets.Unicode().tag(sync=True)
    state: Any = traitlets.Dict().tag(sync=True)
    was_shown = traitlets.Bool().tag(sync=True)  # Only the first view may take the keyboard.

    def __init__(self, kind: str) -> None:
        vars(self).update(bundle() or {})
        super().__init__(kind=kind)
        self.listen(self._answer_ping)

    def listen(self, hear: Callable[[dict[str, Any]], None]) -> None:
        ipywidgets.Widget.on_msg(self, lambda _, message, buffers: hear(message))

    def tell(self, message: dict[str, Any]) -> None:
        ipywidgets.Widget.send(self, message)

    def _answer_ping(self, message: dict[str, Any]) -> None:
        if message.get("t") == "ping":
            self.tell({"t": "pong"})
