"""The table of every run and job."""

from __future__ import annotations

import importlib
from typing import Any

from ..display.runs import of_runs
from ..wire.replies import Wire
from .errors import UsageError

SHOWN_ROWS = 50

_COLUMNS = {
    "name": "name",
    "sweep": "sweep",
    "command": "command",
    "exit_code": "exitCode",
    "duration": "duration",
}


class Runs:
    """Runs and jobs as they were when `runs` was called, newest first."""

    def __init__(self, rows: list[Wire]) -> None:
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return str(self._repr_mimebundle_()["text/plain"])

    def _repr_mimebundle_(self, **_: object) -> dict[str, Any]:
        return of_runs(self._rows, SHOWN_ROWS, "`rows()` has them all.").to_bundle()

    def rows(self) -> list[dict[str, Any]]:
        """One dict per run: name, sweep, command, exit_code, duration, and the rest of a sweep's row."""
        return [row_of(row, _COLUMNS, row["typed"]) for row in self._rows]

    def to_pandas(self) -> Any:
        """The rows as a DataFrame. A parameter or metric that a run lacks is NaN."""
        return frame_of(self.rows(), list(_COLUMNS))


def own_values(row: Wire, typed: list[str], *, for_json: bool = False) -> dict[str, Any]:
    """A row's parameters and metrics."""

    def value(each: object) -> object:
        return float(str(each)) if each in ("nan", "inf", "-inf") and not for_json else each

    return {
        **{name: value(each) if name in typed else each for name, each in row["params"].items()},
        **{name: value(each) for name, each in row.get("metrics", {}).items()},
    }


def row_of(row: Wire, columns: dict[str, str], typed: list[str], *, for_json: bool = False) -> dict[str, Any]:
    """A row for programs. A parameter or a metric wins over a column of the same name."""
    own = own_values(row, typed, for_json=for_json)
    rest = {
        "notes": " ".join(row["notes"]),
        "run_id": row["runId"],
        "started_at": row["startedAt"] and row["startedAt"] / 1000,
        **{name: row[name] for name in ("result", "commit", "code", "dir", "reused")},
    }
    return {**{ours: row[theirs] for ours, theirs in columns.items()}, **own, **rest, **own}


def need_pandas(method: str) -> Any:
    try:
        return importlib.import_module("pandas")
    except ImportError:
        raise UsageError(f"{method} needs pandas, which is not installed. `rows()` needs nothing.") from None


def frame_of(rows: list[dict[str, Any]], columns: list[str]) -> Any:
    """`columns` are those of a frame with no rows."""
    frame = need_pandas("to_pandas").DataFrame(rows, columns=None if rows else columns)
    empty = [name for name in frame.columns if frame[name].isna().all()]
    has_codes = all(
        isinstance(row["exit_code"], int | None) for row in rows
    )  # A parameter may have its name.
    return frame.astype({**dict.fromkeys(empty, "float64"), **({"exit_code": "Int64"} if has_codes else {})})
