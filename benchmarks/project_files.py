"""What it costs to find a project's actions, in files that are large or awkward."""

from __future__ import annotations

import json
import tempfile
from pathlib import Path

from jupyter_sessions.project.project import Project
from tests.discovery.samples import LONG_RUNS, OWN, SAMPLES, write
from tests.support.hosts import Server

from .workloads import Row, growth_row, medians, seconds


def _milliseconds(files: dict[str, str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), files)
        return 1000 * medians(3, lambda: seconds(lambda: Project(Path(folder))))[0]


def _with_actions(count: int) -> dict[str, str]:
    names = [f"task{number}" for number in range(count // 4)]
    return {
        OWN: "[actions]\n" + "".join(f'{name}x = "true"\n' for name in names),
        "Makefile": "".join(f"{name}:\n" for name in names),
        "justfile": "".join(f"{name}:\n" for name in names),
        ".vscode/tasks.json": json.dumps({"tasks": [{"label": name} for name in names]}, indent=1),
    }


def project_files(server: Server) -> list[Row]:
    worst = max(_milliseconds({name: text}) for name in SAMPLES for text in LONG_RUNS)
    usual, tenfold = (_milliseconds(_with_actions(count)) for count in (200, 2000))
    return [
        growth_row("Finding 2,000 actions in four formats", usual, tenfold, "ms"),
        Row("Reading 30 kB of one repeated token, worst format", f"{worst:.0f} ms", "", "0.5 s", worst < 500),
    ]
