"""Lists of sessions, actions and events as tables."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from html import escape

from ..store.paths import short_path
from ..wire.errors import some_of
from ..wire.ids import short_id
from ..wire.replies import Wire
from . import status
from .cell import NO_MATH, TONES, Bundle, link
from .status import SYMBOLS

MAX_CELL_CHARS = 72


@dataclass(frozen=True)
class Cell:
    text: str
    tone: str | None = None
    link: str | None = None
    is_code: bool = False

    def to_html(self) -> str:
        text = status.printable(self.text)
        if self.link:
            return link(text, self.link)
        if self.tone:
            return f'<span style="color:{TONES[self.tone]}">{SYMBOLS[self.tone]} {escape(text)}</span>'
        return (
            f'<code style="background:transparent;padding:0">{escape(text)}</code>'
            if self.is_code
            else escape(text)
        )


@dataclass(frozen=True)
class Table:
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str]  # Below the table, or with no rows, in its place.
    keeps_case: bool = False  # Some headings are the user's own names.

    def without_empty_columns(self, *, but: Sequence[str] = ()) -> Table:
        kept = [
            i for i, name in enumerate(self.headings) if name in but or any(row[i].text for row in self.rows)
        ]
        return replace(
            self,
            headings=[self.headings[i] for i in kept],
            rows=[[row[i] for i in kept] for row in self.rows],
        )

    def to_text(self) -> str:
        rows = [[status.printable(cell.text) for cell in row] for row in self.rows]
        rows = [[each if self.keeps_case else each.upper() for each in self.headings], *rows] if rows else []
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([*lines, *map(status.printable, self.notes)])

    def to_bundle(self) -> Bundle:
        left = 'style="text-align:left"'
        head = "".join(f"<th {left}>{escape(heading)}</th>" for heading in self.headings)
        body = "".join(
            f"<tr>{''.join(f'<td {left}>{cell.to_html()}</td>' for cell in row)}</tr>" for row in self.rows
        )
        grid = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>" if self.rows else ""
        notes = "".join(f"<div>{escape(status.printable(note))}</div>" for note in self.notes)
        return {"text/plain": self.to_text(), "text/html": f"<div {NO_MATH}>{grid}{notes}</div>"}


def clipped(text: str, limit: int = MAX_CELL_CHARS) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def state_cell(session: Wire) -> Cell:
    state = status.overall_status(session)
    detail = "" if state.tone == "good" and not session["sweep"] else state.detail
    if session["startsAt"]:
        detail = f"restarts in {status.duration(max(0, session['startsAt'] / 1000 - time.time()))}"
    return Cell(f"{state.word} ({detail})" if detail else state.word, state.tone)


def link_cell(session: Wire) -> Cell:
    serving = session["status"] == "running" and session["urls"]
    return Cell(session["urls"][0], link=session["links"][0]) if serving else Cell("")


def without_replaced(sessions: Sequence[Wire]) -> list[Wire]:
    """Drop sweeps' jobs, and ended runs for which a later run is waiting to start."""
    sessions = [each for each in sessions if not each["jobOf"]]
    unstarted = {
        (each["name"], each["cwd"]): each["createdAt"] for each in sessions if not each["hasStarted"]
    }
    return [
        each
        for each in sessions
        if each["phase"] != "ended" or each["createdAt"] >= unstarted.get((each["name"], each["cwd"]), 0)
    ]


def remarks_on(sessions: Sequence[Wire]) -> list[str]:
    """The sessions' remarks, each given once, since a reboot gives many runs the same cause."""
    names: dict[str, list[str]] = {}
    for session in sessions:
        notices = session["notices"]
        current = [f"{notices[-1]} `info` has its earlier notices."] if len(notices) > 1 else notices
        for remark in status.remarks({**session, "notices": current}, plain=True):
            names.setdefault(remark, []).append(session["name"])
    return [
        remark if remark.startswith(f'"{each[0]}"') else f"{some_of(each)}: {remark}"
        for remark, each in names.items()
    ]


def of_sessions(sessions: Sequence[Wire], *, hint: str, hidden: int = 0, plain: bool = False) -> Table:
    sessions = without_replaced(sessions)
    rows = [
        [
            Cell(session["name"]),
            state_cell(session),
            *_time_cells(session),
            Cell(session["on"] or ""),
            Cell(session["startedBy"] or ""),
            Cell(short_path(session["cwd"])),
            link_cell(session),
            Cell(short_id(session["runId"]), is_code=True),
        ]
        for session in sessions
    ]
    headings = ["Name", "State", "Started", "Duration", "On", "By", "Folder", "URL", "Id"]
    notes = remarks_on(sessions) if rows or hidden else [hint]
    if hidden:
        count = "1 older run is" if hidden == 1 else f"{hidden:,} older runs are"
        notes.append(f"{count} not shown. `runs` lists them.")
    if plain:  # Nothing that would differ the next time.
        rows = [
            [
                cell if name in ("Name", "State", "On") else Cell("")
                for name, cell in zip(headings, row, strict=True)
            ]
            for row in rows
        ]
    return Table(headings, rows, notes).without_empty_columns()


def _time_cells(session: Wire) -> list[Cell]:
    if not session["hasStarted"]:
        return [Cell(""), Cell("")]
    age = status.duration(max(0, time.time() - session["createdAt"] / 1000))
    return [
        Cell(f"{age} ago"),
        Cell("" if session["members"] else status.duration(status.seconds_of(session))),
    ]


def of_actions(project: Wire) -> Table:
    actions = project["actions"]
    rows = [
        [
            Cell(action["id"]),
            Cell(clipped(action["command"]), is_code=True),
            Cell(", ".join(action["needs"])),
            Cell(f"Cannot run: {action['problem']}", "bad")
            if action["problem"]
            else Cell(action["description"]),
            Cell(action["source"]),
        ]
        for action in actions
    ]
    root = short_path(project["root"])
    none = f"No actions in {root}. Define some in jupyter-sessions.toml, a Makefile or a package.json."
    notes = [*([] if actions else [none]), *project["problems"]]
    return Table(["Action", "Command", "Needs", "Description", "From"], rows, notes).without_empty_columns()


def of_events(events: Sequence[Wire]) -> Table:
    rows = [
        [
            Cell(time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(event["at"] / 1000))),
            Cell(event["name"]),
            Cell(event["event"]),
            Cell(event["reason"]),
            Cell(short_id(event["runId"]), is_code=True),
        ]
        for event in events
    ]
    return Table(
        ["Time", "Name", "Event", "Reason", "Id"], rows, [] if rows else ["Nothing has run here yet."]
    )
