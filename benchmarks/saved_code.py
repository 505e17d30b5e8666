"""What it costs to note a run's code, in a large repository."""

from __future__ import annotations

import subprocess
import time
from pathlib import Path

from tests.support.api import Api
from tests.support.hosts import Server

from .workloads import Row, medians, seconds

FILES, SETTINGS, RUNS, JOBS = 10_000, 20, 20, 100


def _repository(root: Path) -> Path:
    for number in range(FILES):
        path = root / str(number // 100) / f"{number}.{'yaml' if number < SETTINGS else 'py'}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"# {number}\n")
    git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@localhost", "-c", "gc.auto=0"]
    for words in ("init -q", "add .", "commit -qm all"):
        subprocess.run([*git, *words.split()], cwd=root, check=True)
    (root / "9/999.py").write_text("# Edited\n")
    time.sleep(3)  # A file that has just been written is read again for each run.
    return root


def _runs(api: Api, folder: Path) -> float:
    def work() -> None:
        for _ in range(RUNS):
            key = api.post("actions/run", cwd=str(folder), command="true")["goal"]["runId"]
            api.post(f"{key}/wait", timeout=20)

    return seconds(work) / RUNS


def _jobs(api: Api, folder: Path) -> float:
    def work() -> None:
        over = [{"keys": ["n"], "rows": [[str(n)] for n in range(JOBS)]}]
        key = api.post("actions/sweep", cwd=str(folder), command="true", over=over, jobs=2)["goal"]["runId"]
        assert api.post(f"{key}/wait", timeout=60)["exited"]

    return seconds(work) / JOBS


def code(server: Server) -> list[Row]:
    api, saved = server.api, server.sandbox.sessions / "stores/0/code"
    large, empty = _repository(server.sandbox.project / "large"), server.sandbox.project / "empty"
    empty.mkdir()
    _runs(api, large), _runs(api, empty), _jobs(api, large)
    size, rows = sum(path.stat().st_size for path in saved.iterdir()), []
    for work, measure in {"A run of `true`": _runs, "A queued job": _jobs}.items():
        ours, peer = medians(
            21, *(lambda each=each, measure=measure: measure(api, each) for each in (large, empty))
        )
        work += f", in a repository of {FILES:,} files"
        rows.append(
            Row(
                work,
                f"{ours * 1000:.2f} ms",
                f"In an empty folder {peer * 1000:.2f} ms",
                "+10%",
                ours <= 1.1 * peer,
            )
        )
    grown = sum(path.stat().st_size for path in saved.iterdir()) - size
    return [*rows, Row("Saved code, after all those", f"+{grown} bytes", "", "No more", grown == 0)]
