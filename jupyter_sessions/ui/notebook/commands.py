"""The verbs that work differently in a notebook."""

from __future__ import annotations

import subprocess
import sys
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.display import display

from ...client import front_end
from ...client.errors import UsageError
from ...client.options import display_options
from ...client.run import Run
from ...display import status
from ..commands.job_commands import JobCommands
from . import render
from .kernel import KernelFrontEnd
from .live import cell_id

MAX_LOG_CHARS = 500_000  # Past 1 MB a second, the server drops a kernel's output.
MAX_WIDGETS = 4  # The limit when the front end does not say which cell is running.

# By cell, verb and name. Each polls until it is closed.
_widgets: dict[tuple[str | None, ...], list[Any]] = {}


class NotebookCommands(JobCommands):
    def __init__(self, args: Namespace) -> None:
        super().__init__(front_end.current(), args)
        self._in_kernel = isinstance(self.front, KernelFrontEnd)
        self.max_log_lines = 1000 if self._in_kernel else None

    def _refuse_outside_notebook(self, instead: str) -> None:
        if not self._in_kernel:
            raise UsageError(f"%session {self.args.verb} needs a notebook. Here, use `%session {instead}`.")

    def write_log(self, parts: Iterable[str]) -> None:
        if self.max_log_lines is None:
            super().write_log(parts)
            return
        lines = list(parts)
        kept = lines if self.args.lines is not None else lines[-self.max_log_lines :]
        text = "".join(kept)[-MAX_LOG_CHARS:]
        if len(text) < sum(map(len, lines)):
            whole = f"js.get({self.args.names[0]!r}).output()"
            text = f"[Earlier output is left out. {whole} has all of it.]\n{text}"
        self.front.write(text)

    def watch_group(self, group: Run) -> None:
        if not self._in_kernel:
            super().watch_group(group)
            return
        options = replace(display_options(self._options()), keyboard=self.args.verb == "attach")
        for key in filter(None, (member["runId"] for member in group.state["members"])):
            self.front.watch(self.scope.find(key), options)

    def show_submitted(self, run: Run) -> None:
        self.front.follow(run, display_options(self._options()), lambda state: True)

    def show_widget(self, run: Run) -> None:
        self._refuse_outside_notebook("attach")
        from .widget import widget_for

        self._show_in_place(widget_for(run))

    def do_open(self) -> None:
        self._refuse_outside_notebook("attach")
        run = self.scope.find(self.args.name)
        if self.front.is_unattended_kernel:
            self.front.say(status.printable(f'In JupyterLab, this opens "{run.name}" in a panel.'))
            return
        if run.endpoint != self.scope.home or run.endpoint.get("host")["kind"] != "server":
            raise UsageError(f'"{run.name}" is not on this notebook\'s server. Use `%session watch`.')
        display(render.panel_opener(run.state), raw=True)

    def do_dashboard(self) -> Any:
        self._refuse_outside_notebook("list")
        from .dashboard import Dashboard

        return self._show_in_place(Dashboard(self.scope, self.front))

    def _show_in_place(self, widget: Any) -> Any:
        """Display a widget, and close the one that this cell showed when it last ran."""
        cell = cell_id(get_ipython())
        earlier = _widgets.setdefault((cell, self.args.verb, getattr(self.args, "name", None)), [])
        while len(earlier) >= (1 if cell else MAX_WIDGETS):
            earlier.pop(0).close()
        display(widget)
        earlier.append(widget)
        return widget

    def do_doctor(self) -> None:
        doctor = [sys.executable, "-m", "jupyter_sessions.ui.cli", "doctor"]
        self.front.write(
            subprocess.run(doctor, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout
        )
