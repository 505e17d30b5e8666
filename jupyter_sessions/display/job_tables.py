"""Queues, a sweep's dry run, and what produced a run, as tables."""

from __future__ import annotations

import time
from collections.abc import Sequence

from ..store.paths import short_path
from ..wire.errors import some_of
from ..wire.ids import short_id
from ..wire.replies import Wire
from . import status
from .tables import Cell, Table

MAX_NAMED = 100  # Of a run's code. `--json` has every file.


def of_queues(queues: Sequence[Wire]) -> Table:
    rows = [
        [
            Cell(queue["name"]),
            Cell("paused", "waiting") if queue["paused"] else Cell(""),
            *(Cell(f"{queue[key]:,}") for key in ("slots", "running", "pending")),
            Cell(",".join(queue["gpus"])),
        ]
        for queue in queues
    ]
    return Table(["Queue", "State", "Slots", "Running", "Pending", "GPUs"], rows, []).without_empty_columns()


def of_preview(preview: Wire) -> Table:
    jobs, total = preview["jobs"], preview["total"]
    rows = [
        [
            Cell(job["name"]),
            *(Cell(str(each)) for each in job["params"].values()),
            Cell(job["command"].strip(), is_code=True),
        ]
        for job in jobs
    ]
    shown = f", of which these are the first {len(jobs)}" * (total > len(jobs))
    note = f"{total:,} job{'s' * (total > 1)}{shown}. Nothing was started."
    return Table(["Name", *jobs[0]["params"], "Command"], rows, [note], keeps_case=True)


def of_info(info: Wire) -> Table:
    """Make a table from the dict that `Session.info` returns."""
    place = [
        info["queue"],
        info["slot"] is not None and f"slot {info['slot']}",
        info["gpu"] and f"GPU {info['gpu']}",
    ]
    commit = (
        f"{info['commit']}, {'with changes' if info['dirty'] else 'clean'}" if info["commit"] else "none yet"
    )
    facts = {
        "Result": _result(info),
        "Action": info["action_id"],
        "Command": info["command"] and info["command"].strip().replace("\n", " ↵ "),
        "Folder": short_path(info["cwd"]),
        "Snapshot": info["snapshot"] and short_path(info["snapshot"]),
        "Own folder": info["dir"] and short_path(info["dir"]),
        "On": info["on"],
        "Commit": info["dirty"] is not None and commit,
        "Changed": some_of(info["changed_files"]),
        "Code": info["code_files"] and f"{info['code']}: {some_of(info['code_files'], MAX_NAMED)}",
        "Edited as it ran": some_of(info["edited_files"]),
        "Not saved": some_of(info["unsaved_files"]),
        "Python": info["python"] and f"{info['python_version']}, {short_path(info['python'])}",
        "Packages": ", ".join(f"{name} {version}" for name, version in info["packages"].items()),
        "Started": _date(info["started_at"]),
        "Ended": _date(info["ended_at"]),
        "CPU": info["cpu_seconds"] is not None and status.duration(info["cpu_seconds"]),
        "Peak memory": info["peak_memory_bytes"] and status.size(info["peak_memory_bytes"]),
        "Queue": ", ".join(each for each in place if each),
        "Parameters": ", ".join(f"{key}={value}" for key, value in info["params"].items()),
        "Metrics": of_metrics(info["metrics"]),
        "Attempts": len(info["attempts"]) > 1
        and "; ".join(f"{short_id(each['run_id'])} {_result(each)}" for each in info["attempts"]),
        "Sources": ", ".join(info["sources"]),
        "Generates": ", ".join(info["generates"]),
        "Variables given": ", ".join(info["env_names"]),
        "Inherited": some_of(info["inherited_names"]),
        "Id": short_id(info["run_id"]),
    }
    rows = [[Cell(name), Cell(text, is_code=name == "Command")] for name, text in facts.items() if text]
    return Table(["Name", info["name"]], rows, info["notes"], keeps_case=True)


def of_metrics(values: Wire) -> str:
    return ", ".join(f"{name}={value}" for name, value in values.items() if value is not None)


def _result(run: Wire) -> str:
    return str(run["result"]) + f" (exit code {run['exit_code']})" * bool(run["exit_code"])


def _date(seconds: float | None) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(seconds)) if seconds else ""
