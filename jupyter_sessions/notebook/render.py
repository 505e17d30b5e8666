"""The displays that only a kernel makes: a run's live view, the button for a panel, and tables."""

from __future__ import annotations

import json
import secrets
from html import escape

from ..client.transport import Wire
from ..display import status
from ..display.cell import GREY, NO_MATH, TONES, Bundle, link
from ..display.options import DisplayOptions
from ..display.status import SYMBOLS
from ..display.tables import Cell, Table

VIEW_TYPE = "application/vnd.jupyter-sessions.view+json"
MAX_ROWS = 24


def view(session: Wire, look: DisplayOptions) -> Bundle:
    """What the JupyterLab extension draws as a live terminal."""
    return {
        "version": 1,
        "runId": session["runId"],
        "name": session["name"],
        "readOnly": not look.keyboard,
        "finished": session["status"] == "exited",
        "maxRows": max(2, look.rows or MAX_ROWS),
        "tail": look.tail,
        **({"expectedExit": look.expected_exit} if look.expected_exit else {}),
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


def cell_html(cell: Cell) -> str:
    text = status.printable(cell.text)
    if cell.link:
        return link(text, cell.link)
    if cell.tone:
        return f'<span style="color:{TONES[cell.tone]}">{SYMBOLS[cell.tone]} {escape(text)}</span>'
    return (
        f'<code style="background:transparent;padding:0">{escape(text)}</code>'
        if cell.is_code
        else escape(text)
    )


def table(table: Table) -> Bundle:
    left = 'style="text-align:left"'
    head = "".join(f"<th {left}>{heading}</th>" for heading in table.headings)
    body = "".join(
        f"<tr>{''.join(f'<td {left}>{cell_html(cell)}</td>' for cell in row)}</tr>" for row in table.rows
    )
    grid = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>" if table.rows else ""
    notes = "".join(f"<div>{escape(status.printable(note))}</div>" for note in table.notes)
    return {"text/plain": table.to_text(), "text/html": f"<div {NO_MATH}>{grid}{notes}</div>"}
