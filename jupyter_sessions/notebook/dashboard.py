"""`%session dashboard`: the project's actions and sessions, with buttons."""

from __future__ import annotations

import time
from html import escape
from typing import Any

import ipywidgets

from ..client.front_end import FrontEnd
from ..client.lookup import Scope
from ..client.options import run_body
from ..client.run import Run
from ..client.transport import Wire
from ..display import status, tables
from ..display.cell import GREY
from . import render
from .again import RunAgain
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
        self.run: Run | None = None
        self._board, self._name = board, name
        self._again = RunAgain()
        self._cpu: tuple[str, float, float] | None = None  # The run, a time, and its CPU seconds by then.
        self.cells = [ipywidgets.HTML() for _ in range(len(COLUMNS) - 1)]
        self.run_button = board.button("Run", "play", self._run)
        self.run_button.layout.width = "8.5em"  # Its label changes.
        self.stop_button = board.button("Stop", "stop", lambda: self.run.stop() if self.run else None)
        self.close_button = board.button("Close", "times", lambda: self.run.close() if self.run else None)
        for button in (self.stop_button, self.close_button):  # With words, a row is wider than a cell.
            button.tooltip, button.description = f"{button.description} {name}", ""
        self.parts = [*self.cells, ipywidgets.HBox([self.run_button, self.stop_button, self.close_button])]

    def _run(self) -> None:
        if self.run is None:
            self._board.start_action(self._name)
        else:
            self._again.press(self.run)

    def show(self, run: Run | None, action: Wire | None) -> None:
        self.run = run
        phase = run.state["phase"] if run else None
        title = escape(action["command"]) if action else ""
        values = [f'<b title="{title}">{escape(status.printable(self._name))}</b>', "", "", "", "", ""]
        if run is not None:
            state = run.state
            age = status.duration(max(0, time.time() - state["startedAt"] / 1000))
            values[1:3] = render.cell_html(tables.state_cell(state)), age * state["hasStarted"]
            values[5] = render.cell_html(tables.link_cell(state))
            if phase not in ("pending", "ended"):
                values[3:5] = self._usage(run.details(usage=True))
        elif action is not None:
            values[1] = f'<span style="color:{GREY}">{escape(action["problem"] or "not run")}</span>'
        for cell, value in zip(self.cells, values, strict=True):
            cell.value = value
        self.run_button.description = "Run again" if run else "Run"
        self.run_button.disabled = phase == "pending" or bool(action and action["problem"])
        self.stop_button.disabled = phase in (None, "ended")
        self.close_button.disabled = run is None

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
        body = run_body(self._scope, self._front, name, (), {})
        self._scope.home.post("actions/run", {**body, "ifExists": "adopt", "lifetime": None})

    def refresh(self) -> float | None:
        project, listed = self._scope.project(), {run.id: run for run in self._scope.runs()}
        actions = {action["id"]: action for action in project["actions"]}
        states = tables.without_replaced([run.state for run in listed.values()])
        ended = [each["runId"] for each in states if each["phase"] == "ended" and each["name"] not in actions]
        states = [each for each in states if each["runId"] not in ended[:-MAX_ENDED]]
        runs: dict[str, Run] = {}
        for state in states:
            name = state["name"]  # One name may run in two folders.
            runs[f"{name} ({state['sessionId']})" if name in runs else name] = listed[state["runId"]]
        old, names = self.rows, [*actions, *(name for name in runs if name not in actions)]
        self.rows = {name: old.pop(name) if name in old else Row(self, name) for name in names}
        for name, row in self.rows.items():
            row.show(runs.get(name), actions.get(name))
        parts: list[Any] = [part for row in self.rows.values() for part in row.parts]
        self._grid.children = [*self._headings, *parts]
        for row in old.values():
            for part in row.parts:
                close_all(part)
        notes = [*project["problems"], *tables.remarks_on(states)]
        self._notes.value = "<br>".join(map(escape, notes or ([] if names else ["Nothing to show yet."])))
        return REFRESH_SECONDS
