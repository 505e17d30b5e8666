"""Every run and job, as a table."""

from __future__ import annotations

import time
from collections.abc import Sequence

from ..store.paths import short_path
from ..wire.ids import short_id
from ..wire.replies import Wire
from ..wire.states import Result
from . import status
from .job_tables import of_metrics
from .tables import Cell, Table, clipped

_TONES: dict[str | None, str] = {None: "live", Result.SUCCEEDED: "good", Result.STOPPED: "quiet"}


def of_runs(rows: Sequence[Wire], limit: int, how_to_see_more: str) -> Table:
    has_folders = len({row["cwd"] for row in rows[:limit]}) > 1
    cells = [
        [
            Cell(short_id(row["runId"]), is_code=True),
            Cell(row["name"]),
            Cell(_result(row), _TONES.get(row["result"], "bad")),
            Cell(time.strftime("%Y-%m-%d %H:%M", time.localtime(row["startedAt"] / 1000))),
            Cell(status.duration(row["duration"])),
            Cell(clipped(", ".join(f"{key}={value}" for key, value in row["params"].items()))),
            Cell(clipped(of_metrics(row["metrics"]))),
            Cell(row["code"] or "", is_code=True),
            Cell(short_path(row["cwd"]) * has_folders),
        ]
        for row in rows[:limit]
    ]
    headings = ["Id", "Name", "Result", "Started", "Duration", "Parameters", "Metrics", "Code", "Folder"]
    notes = [f"These are the newest {limit:,}. {how_to_see_more}"] * (len(rows) > limit)
    return Table(headings, cells, notes if rows else ["No runs."]).without_empty_columns()


def _result(row: Wire) -> str:
    if row["reused"]:
        return "reused"
    code = f" (exit code {row['exitCode']})" * (row["result"] == Result.FAILED and bool(row["exitCode"]))
    return f"{row['result'] or 'running'}{code}"
