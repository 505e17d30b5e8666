"""Starting a sweep, and the handle on one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ..display import status
from ..display.job_tables import of_preview
from ..wire.errors import SessionError, did_you_mean
from ..wire.grid import Axis, Grid
from ..wire.replies import Wire
from ..wire.times import Time
from . import front_end, jobs
from .curves import curves_of
from .errors import SessionNotFound, UsageError
from .front_end import FrontEnd
from .lookup import Scope
from .options import SweepOptions, Word, Work, inherited
from .run import Run
from .runs import frame_of, row_of
from .session import Session
from .transport import Endpoint

_COLUMNS = {
    "name": "name",
    "phase": "phase",
    "succeeded": "succeeded",
    "exit_code": "exitCode",
    "duration": "duration",
}


class Sweep:
    """One job for each combination of parameters. Get one from `sweep` or `get_sweep`."""

    def __init__(self, run: Run) -> None:
        self._run, self._path = run, f"host/sweeps/{run.state['sweep']['id']}"

    def __repr__(self) -> str:
        state = status.status_of(self._latest().state)
        return f"<Sweep {self.name!r}: {state.word}, {state.detail}>"

    def _latest(self) -> Run:
        """Fetch the sweep's current run, since a `retry` of an ended sweep makes a new one."""
        self._run = Run(self._run.endpoint, self._run.endpoint.get(self._path))
        return self._run

    @property
    def name(self) -> str:
        """The sweep's name. Its jobs are NAME-1, NAME-2 and so on."""
        return self._run.name

    @property
    def run_id(self) -> str:
        """The run id of the whole sweep."""
        return self._latest().id

    @property
    def sessions(self) -> list[Session]:
        """The latest attempt of each job, in their order."""
        endpoint = self._run.endpoint
        return [Session(Run(endpoint, state)) for state in endpoint.get(f"{self._path}/jobs")["sessions"]]

    def wait(self, timeout: Time | None = None, check: bool = False) -> Sweep:
        """Wait for every job. Raises SessionTimeout, and with `check`, SessionFailed unless all succeeded."""
        Session(self._latest()).wait(timeout, check=check)
        return self

    def stop(self) -> Sweep:
        """Stop the jobs that are running, and start no more."""
        self._latest().stop()
        return self

    def pause(self) -> Sweep:
        """Start no more jobs. Those that are running go on."""
        self._latest().endpoint.post(f"{self._path}/pause", {"paused": True})
        return self

    def resume(self) -> Sweep:
        """Go on after a pause. A sweep that is held goes on with its code as that is now."""
        self._latest().endpoint.post(f"{self._path}/pause", {"paused": False})
        return self

    def retry(self) -> Sweep:
        """Rerun the jobs that did not succeed, without waiting. `js.retry` also takes `env`."""
        jobs.retry(Scope(self._run.endpoint, "."), front_end.current(), [self._latest()])
        return self

    def rows(self) -> list[dict[str, Any]]:
        """One dict per job: name, phase, succeeded, exit_code, duration, parameters, metrics and notes.

        A missing metric is None, and `notes` says why. It has the job's notices too. Then come run_id,
        started_at, result, commit, code, dir and reused.
        """
        return rows_of(self._run.endpoint, self._run.state["sweep"]["id"], for_json=False)

    def best(self, metric: str, *, highest: bool = False) -> dict[str, Any]:
        """The row with the lowest value, or the `highest`, among the jobs that succeeded. Never one with NaN.

        Raises SessionError if no such job has a number.
        """
        rows = self.rows()
        if metric not in rows[0]:
            raise UsageError(f'"{self.name}" has no column "{metric}".{did_you_mean(metric, rows[0])}')
        succeeded = [row for row in rows if row["succeeded"]]
        ranked = [
            row for row in succeeded if isinstance(row[metric], int | float) and not math.isnan(row[metric])
        ]
        if not ranked:
            why = (
                f"{succeeded[0]['name']}: {succeeded[0]['notes']}"
                if succeeded and succeeded[0]["notes"]
                else ""
            )
            raise SessionError(
                f'No job of "{self.name}" has succeeded with a number for "{metric}". {why}'.strip()
            )
        return (max if highest else min)(ranked, key=lambda row: row[metric])

    def to_pandas(self) -> Any:
        """The rows as a DataFrame. A missing metric is NaN."""
        return frame_of(self.rows(), [])

    def curves(self, metric: str) -> Any:
        """A DataFrame of every value printed: name, step (from 0), the metric, the parameters and notes.

        A value in doubt is NaN, and `notes` says why. So is the one row of a job that printed none.
        """
        return curves_of(self._latest(), metric)


class PlannedSweep(Sweep):
    """The result of `dry_run`, which has rows but no jobs."""

    def __init__(self, preview: Wire, grid: Grid) -> None:
        self._preview, self._grid = preview, grid

    def __repr__(self) -> str:
        return f"<Sweep {self.name!r}: {self._preview['total']:,} jobs, not started>"

    def _latest(self) -> Run:
        raise UsageError(f'"{self.name}" was a dry run, and has no jobs.')

    @property
    def name(self) -> str:
        return str(self._preview["jobs"][0]["name"].rpartition("-")[0])

    @property
    def sessions(self) -> list[Session]:
        return []

    def retry(self) -> Sweep:
        return Sweep(self._latest())

    def rows(self) -> list[dict[str, Any]]:
        blank = {**dict.fromkeys(_COLUMNS), "phase": "pending", "succeeded": False, "notes": ""}
        blank |= {
            **dict.fromkeys(["run_id", "started_at", "result", "commit", "code", "dir"]),
            "reused": False,
        }
        numbers = range(1, self._grid.size + 1)
        return [{**blank, "name": f"{self.name}-{each}", **self._grid.values(each)} for each in numbers]


class SweepCall(jobs.SubmitCall):
    route, known_options = "actions/sweep", SweepOptions

    def __init__(
        self,
        scope: Scope,
        front: FrontEnd,
        action: Work,
        args: Sequence[Word],
        over: list[Axis],
        options: SweepOptions,
    ) -> None:
        super().__init__(scope, front, action, args, options)
        self._body.update(inherited(scope, front, has_keyboard=False), stdin=bool(options.get("stdin")))
        self._body.update(over=over, jobs=options.get("jobs"))
        self._is_dry, self._waits = options.get("dry_run"), options.get("wait") is not False

    def sweep(self) -> Sweep:
        if self._is_dry:
            self._prepare()
            preview = self._scope.home.post("actions/preview", self._body)
            self._front.show_bundle(of_preview(preview).to_bundle())
            return PlannedSweep(preview, Grid(self._body["over"]))
        if not self._waits:
            self._front.follow(run := self.submit(), self._display, lambda state: True)
            return Sweep(run)
        self.go(to_the_end=True)
        return Sweep(Run(self._endpoint, self._plan["goal"]))


def find(scope: Scope, name: str) -> Sweep:
    runs = [run for run in scope.named(name) if run.state["sweep"] and run.name == name] or [scope.find(name)]
    if key := runs[-1].state["jobOf"]:
        return Sweep(Run(runs[-1].endpoint, runs[-1].endpoint.get(f"host/sweeps/{key}")))
    if not runs[-1].state["sweep"]:
        raise SessionNotFound(f'"{name}" is no sweep. `get` gives its Session.')
    return Sweep(runs[-1])


def rows_of(endpoint: Endpoint, key: str, *, for_json: bool) -> list[dict[str, Any]]:
    reply = endpoint.get(f"host/sweeps/{key}/rows")
    names = {name: None for row in reply["rows"] for name in row["metrics"]}  # Python jobs' may differ.
    rows = ({**row, "metrics": names | row["metrics"]} for row in reply["rows"])
    return [row_of(row, _COLUMNS, reply["typed"], for_json=for_json) for row in rows]


def table_of(run: Run, *, plain: bool, after: Wire | None = None, **query: object) -> Wire:
    """Fetch a sweep's table. Given the last one as `after`, wait for a newer one."""
    path = f"host/sweeps/{run.state['sweep']['id']}/table"
    table: Wire = run.endpoint.get(path, plain=int(plain), after=after and after["version"], **query)
    return table
