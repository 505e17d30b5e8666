"""The displays that only a kernel makes: a run's live view, the button for a panel, and tables."""

from __future__ import annotations

import json
import secrets
from html import escape

from ...display import status
from ...display.cell import GREY, NO_MATH, Bundle
from ...display.options import DisplayOptions
from ...wire.replies import Wire

VIEW_TYPE = "application/vnd.jupyter-sessions.view+json"
MAX_ROWS = 24


def view(session: Wire, display: DisplayOptions) -> Bundle:
    """What the JupyterLab extension draws as a live terminal."""
    return {
        "version": 1,
        "runId": session["runId"],
        "name": session["name"],
        "readOnly": not display.keyboard,
        "finished": status.is_finished(session),
        "maxRows": max(2, display.rows or MAX_ROWS),
        "tail": display.tail,
        **({"expectedExit": display.expected_exit} if display.expected_exit else {}),
    }


def panel_opener(session: Wire) -> Bundle:
    """The extension opens the panel as this arrives. Without it, JupyterLab makes the button work."""
    name, arguments = status.printable(session["name"]), json.dumps({"name": session["terminalName"]})
    button = f'data-commandlinker-command="terminal:open" data-commandlinker-args="{escape(arguments)}"'
    return {
        "text/plain": f"{name} is terminals/{session['terminalName']} in JupyterLab's Running list.",
        "text/html": f"<button {NO_MATH} {button}>Open {escape(name)} in a panel</button>",
        VIEW_TYPE: {**view(session, DisplayOptions()), "open": secrets.token_hex(8)},
    }


def note(sentence: str) -> Bundle:
    html = f'<div {NO_MATH} style="color:{GREY}">{escape(sentence)}</div>'
    return {"text/plain": sentence, "text/html": html}
