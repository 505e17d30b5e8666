"""`%session dashboard`: the project's actions and sessions, with buttons."""

from __future__ import annotations

import time
from html import escape
from typing import Any

import ipywidgets

from ..client.front_end import FrontEnd
from ..client.lookup import Scope
from ..client.options import run_body
from ..client.session import Session
from ..client.transport import Wire
from ..display import status, tables
from ..display.cell import GREY
from ..model.errors import SessionError
from . import render
from .updating import UpdatingBox, close_all

REFRESH_SECONDS = 1
MAX_ENDED = 20
COLUMNS = {
    "Name": "auto",
    "State": "auto",
    "Age": "6em",
    "CPU": "3.5em",
    "Memory": "4.5em",
    "URL": "auto",
    "": "auto",
}


class Row:
    def __init__(self, board: Dashboard, name: str) -> None:
        self.session: Session | None = None
        self._board, self._name = board, name
        self._is_action = False
        self._cpu: tuple[str, float, float] | None = None  # The run, a time, and its CPU seconds by then.
        self.cells = [ipywidgets.HTML() for _ in range(len(COLUMNS) - 1)]
        self.run_button = board.button("Run", "play", self._run)
        self.run_button.layout.width = "8.5em"  # Its label changes.
        self.stop_button = board.button("Stop", "stop", self._stop)
        self.close_button = board.button(
            "Close", "times", lambda: self.session.close() if self.session else None
        )
        for button in (self.stop_button, self.close_button):  # With words, a row is wider than a cell.
            button.tooltip, button.description = f"{button.description} {name}", ""
        self.parts = [*self.cells, ipywidgets.HBox([self.run_button, self.stop_button, self.close_button])]

    def _run(self) -> None:
        if self.session is not None and not (self._is_action and self.session.status == "exited"):
            self.session.restart()
        else:
            self._board.start_action(self._name)

    def _stop(self) -> None:
        if not self._board.cancel_plans(self._name) and self.session is not None:
            self.session.stop()

    def show(self, session: Session | None, action: Wire | None, *, is_waiting: bool) -> None:
        self.session, self._is_action = session, action is not None
        state = session._state if session else None
        is_running = state is not None and state["status"] == "running"
        title = escape(action["command"]) if action else ""
        values = [f'<b title="{title}">{escape(status.printable(self._name))}</b>', "", "", "", "", ""]
        if is_waiting:
            values[1] = render.cell_html(tables.Cell("waiting for its needs", "waiting"))
        elif state is not None:
            age = status.duration(max(0, time.time() - state["startedAt"] / 1000))
            values[1:3] = render.cell_html(tables.state_cell(state)), age
            values[5] = render.cell_html(tables.link_cell(state))
        elif action is not None:
            values[1] = f'<span style="color:{GREY}">{escape(action["problem"] or "not run")}</span>'
        if session is not None and is_running:
            values[3:5] = self._usage(session._details())
        for cell, value in zip(self.cells, values, strict=True):
            cell.value = value
        self.run_button.description = "Run again" if session else "Run"
        self.run_button.disabled = is_waiting or bool(action and action["problem"])
        self.stop_button.disabled = not (is_running or is_waiting)
        self.close_button.disabled = session is None

    def _usage(self, details: Wire) -> tuple[str, str]:
        if details["cpuSeconds"] is None:
            return "", ""
        last, self._cpu = self._cpu, (details["runId"], details["uptimeMs"] / 1000, details["cpuSeconds"])
        _, then, used = last if last and last[0] == details["runId"] else ("", 0, 0)
        share = max(0, self._cpu[2] - used) / max(0.1, self._cpu[1] - then)
        return f"{share:.0%}", status.size(details["memoryBytes"])


class Dashboard(UpdatingBox):
    def __init__(self, scope: Scope, front: FrontEnd) -> None:
        super().__init__()
        self._scope, self._front = scope, front
        self.rows: dict[str, Row] = {}
        self._headings = [ipywidgets.HTML(f'<span style="color:{GREY}">{name}</span>') for name in COLUMNS]
        columns = " ".join(width.replace("auto", "max-content") for width in COLUMNS.values())
        self._grid = ipywidgets.GridBox(
            layout={"grid_template_columns": columns, "grid_gap": "0 12px", "overflow": "auto"}
        )
        self._notes = ipywidgets.HTML()
        self.children = [self._grid, self._notes, self.problem]
        self.begin()

    def start_action(self, name: str) -> None:
        home = self._scope.home
        body = run_body(self._scope, self._front, name, (), {})
        plan = home.post("actions/run", {**body, "ifExists": "adopt", "lifetime": None})
        while plan["state"] == "waiting" and not self._closed.is_set():
            plan = home.get(f"plans/{plan['planId']}", after=plan["version"], wait=REFRESH_SECONDS)
        if plan["failure"]:
            raise SessionError(plan["failure"]["message"])

    def cancel_plans(self, name: str) -> bool:
        """Whether the action was waiting for its needs."""
        waiting = [(endpoint, plan) for endpoint, plan in self._scope.plans("*") if plan["name"] == name]
        for endpoint, plan in waiting:
            endpoint.call("DELETE", f"plans/{plan['planId']}")
        return bool(waiting)

    def refresh(self) -> float | None:
        project, listed = self._scope.project(), self._scope.sessions()
        actions = {action["id"]: action for action in project["actions"]}
        waiting = {plan["name"] for _, plan in self._scope.plans("*")}
        hidden = [each for each in listed if each._state["status"] == "exited" and each.name not in actions]
        sessions: dict[str, Session] = {}
        for session in listed:
            if session not in hidden[:-MAX_ENDED]:  # One name may run in two folders.
                label = f"{session.name} ({session.id})" if session.name in sessions else session.name
                sessions[label] = session
        old, names = self.rows, [*actions, *(name for name in sessions if name not in actions)]
        self.rows = {name: old.pop(name) if name in old else Row(self, name) for name in names}
        for name, row in self.rows.items():
            row.show(sessions.get(name), actions.get(name), is_waiting=name in waiting)
        parts: list[Any] = [part for row in self.rows.values() for part in row.parts]
        self._grid.children = [*self._headings, *parts]
        for row in old.values():
            for part in row.parts:
                close_all(part)
        self._notes.value = "<br>".join(
            map(escape, project["problems"] or ([] if names else ["Nothing to show yet."]))
        )
        return REFRESH_SECONDS
