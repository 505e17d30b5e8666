"""`%session dashboard`: the project's actions and sessions, with buttons."""

from __future__ import annotations

import time
from dataclasses import replace
from html import escape
from typing import Any

import ipywidgets

from ...client.front_end import FrontEnd
from ...client.lookup import Scope
from ...client.options import run_body
from ...client.run import Run
from ...display import status, tables
from ...display.cell import GREY, Bundle
from ...wire.ids import short_id
from ...wire.replies import Wire
from .bundle import Bundled, bundle
from .buttons import again_button, is_live
from .updating import WIDGET_TYPE, UpdatingBox, close_all

REFRESH_SECONDS = 1
MAX_ENDED = 20
# Each row is a box of its own with these widths, so that its buttons never stand beside another's name.
# In a narrow window, the figures give way first.
COLUMNS = {
    "Name": "2 1 9em",
    "State": "2 1 9em",
    "Age": "0 20 5.5em",
    "CPU": "0 40 3.5em",
    "Memory": "0 40 4.5em",
    "URL": "2 5 2em",
}
BUTTONS_WIDTH = "14em"
_ONE_LINE = "contain:inline-size;overflow:hidden;text-overflow:ellipsis;white-space:nowrap"


def _cells() -> list[Any]:
    return [
        ipywidgets.HTML(layout={"flex": flex, "width": "0", "overflow": "hidden"})
        for flex in COLUMNS.values()
    ]


def _line(cells: list[Any], buttons: list[Any]) -> Any:
    end = ipywidgets.HBox(buttons, layout={"flex": f"0 0 {BUTTONS_WIDTH}", "overflow": "hidden"})
    return ipywidgets.HBox([*cells, end], layout={"flex": "none"})


class Row:
    def __init__(self, board: Dashboard, name: str) -> None:
        self.run: Run | None = None
        self.name = name
        self._cpu: tuple[str, float, float] | None = None  # The run, a time, and its CPU seconds by then.
        self.cells = _cells()
        self.run_button = board.button("Run", "play", lambda: board.press(self, "again"))
        self.run_button.layout.width = "8.5em"  # Its label changes.
        self.stop_button = board.button("Stop", "stop", lambda: board.press(self, "stop"))
        self.close_button = board.button("Close", "times", lambda: board.press(self, "close"))
        for button in (self.stop_button, self.close_button):  # Icons only, or a row is wider than a cell.
            button.tooltip, button.description = f"{button.description} {name}", ""
        self.box = _line(self.cells, [self.run_button, self.stop_button, self.close_button])

    def show(self, run: Run | None, action: Wire | None) -> None:
        self.run = run
        phase = run.state["phase"] if run else None
        title = escape(f"{self.name}: {action['command']}" if action else self.name)
        values = [f'<b title="{title}">{escape(status.printable(self.name))}</b>', "", "", "", "", ""]
        if run is not None:
            state = run.state
            age = status.duration(max(0, time.time() - state["startedAt"] / 1000))
            shown = tables.state_cell(state)  # The column may cut it short.
            values[1] = f'<span title="{escape(shown.text)}">{shown.to_html()}</span>'
            values[2] = age * state["hasStarted"]
            values[5] = tables.link_cell(state).to_html()
            if phase not in ("pending", "ended"):
                values[3:5] = self._usage(run.details(usage=True))
        elif action is not None:
            values[1] = f'<span style="color:{GREY}">{escape(action["problem"] or "not run")}</span>'
        for cell, value in zip(self.cells, values, strict=True):
            cell.value = value and f'<div style="{_ONE_LINE}">{value}</div>'
        self.run_button.description, is_due = again_button(run.state) if run else ("Run", True)
        self.run_button.disabled = not is_due or bool(action and action["problem"])
        self.stop_button.disabled = not (run and is_live(run.state))
        # By these classes, the page knows which run a click is for.
        for verb, button in {
            "stop": self.stop_button,
            "again": self.run_button,
            "close": self.close_button,
        }.items():
            button._dom_classes = [f"jp-Sessions-{verb}-{run.id}"] if run else []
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
        self._pressed: Row | None = None
        self._heading = _line(headings := _cells(), [])
        for cell, name in zip(headings, COLUMNS, strict=True):
            cell.value = f'<div style="color:{GREY};{_ONE_LINE}">{name}</div>'
        self._lines, self._notes = ipywidgets.VBox(), ipywidgets.HTML()
        self.children = [self._lines, self._notes]
        self._page = Bundled("buttons") if bundle() else None
        if self._page:
            self.children += (self._page,)
            self._page.listen(self._on_click)
        self.begin()

    def _on_click(self, click: Wire) -> None:
        if click["t"] in ("stop", "again", "close"):
            row = next((row for row in self.rows.values() if row.run and row.run.id == click["s"]), None)
            self.carry_out(lambda: self.press(row, click["t"], click["s"]))

    def press(self, row: Row | None, verb: str, clicked_on: str | None = None) -> None:
        self._pressed, run = row, row.run if row else None
        if row and run is None and verb == "again" and clicked_on is None:
            body = run_body(self._scope, self._front, row.name, (), {})
            plan = self._scope.home.post("actions/run", {**body, "ifExists": "adopt", "lifetime": None})
            started = plan["goal"]
        else:
            self.buttons.act(verb, run, clicked_on)
            started = run.state if run and verb == "again" else None
        if self._page and started:
            self._page.tell({"t": "started", "runId": started["runId"], "name": started["name"]})

    def as_saved(self) -> Bundle:
        return {**self._table.to_bundle(), WIDGET_TYPE: {"version": 1, "project": self._root}}

    def refresh(self) -> float | None:
        project, listed = self._scope.project(), {run.id: run for run in self._scope.runs()}
        self._root = project["root"]
        actions = {action["id"]: action for action in project["actions"]}
        states = tables.without_replaced([run.state for run in listed.values()])
        ended = [each["runId"] for each in states if each["phase"] == "ended" and each["name"] not in actions]
        states = [each for each in states if each["runId"] not in ended[:-MAX_ENDED]]
        runs: dict[str, Run] = {}
        for state in states:
            name = state["name"]  # One name may run in two folders.
            runs[f"{name} ({short_id(state['runId'])})" if name in runs else name] = listed[state["runId"]]
        old, names = self.rows, [*actions, *(name for name in runs if name not in actions)]
        self.rows = {name: old.pop(name) if name in old else Row(self, name) for name in names}
        for name, row in self.rows.items():
            row.show(runs.get(name), actions.get(name))
        lines = [self._heading, *(row.box for row in self.rows.values())]
        # A question stands under the row that it is about, since a long list's end may be out of sight.
        above = self._pressed.box if self._pressed and self._pressed.box in lines else lines[-1]
        lines.insert(lines.index(above) + 1, self.problem)
        self._lines.children = lines
        for row in old.values():
            close_all(row.box)
        idle = [name for name in actions if name not in runs]
        as_of = time.strftime("As of %Y-%m-%d %H:%M:%S.")  # It stands still once the kernel has gone.
        self._table = tables.of_sessions(states, hint="No sessions.")
        self._table = replace(
            self._table, notes=[*self._table.notes, *[f"Not run: {', '.join(idle)}"] * bool(idle), as_of]
        )
        notes = [*project["problems"], *tables.remarks_on(states)]
        notes += ["Nothing to show yet."] * (not names)
        self._notes.value = "<br>".join([*map(escape, notes), f'<span style="color:{GREY}">{as_of}</span>'])
        return REFRESH_SECONDS
