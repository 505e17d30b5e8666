"""How long a listing of actions takes, in an ordinary repository and in ones of 100,000 files."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterable
from pathlib import Path

from tests.discovery.samples import SAMPLES, write
from tests.support.hosts import Server

from .workloads import Row, medians, seconds

FILES = 100_000


def _ordinary() -> dict[str, str]:
    """Every format at the root, docs, a workspace of ten packages, and 1,000 files in 100 folders."""
    return {
        **SAMPLES,
        "pnpm-workspace.yaml": "packages: ['packages/*']",
        "docs/Makefile": SAMPLES["Makefile"],
        **{f"packages/p{number}/package.json": SAMPLES["package.json"] for number in range(10)},
        **{f"top{number % 10}/sub{number % 100}/file{number}.py": "" for number in range(1000)},
    }


def _monorepo() -> dict[str, str]:
    package = json.dumps({"scripts": dict.fromkeys(("build", "test", "lint", "dev", "clean"), "true")})
    return {
        "pnpm-workspace.yaml": "packages: ['packages/**']",
        **{f"packages/g{number % 10}/p{number}/package.json": package for number in range(300)},
    }


def _row(server: Server, work: str, files: dict[str, str], empty: Iterable[str], limit: int) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), {**_ordinary(), **files, **dict.fromkeys(empty, "")})
        count = len(server.api.get("actions", cwd=folder)["actions"])
        spent = 1000 * medians(9, lambda: seconds(lambda: server.api.get("actions", cwd=folder)))[0]
    return Row(f"Listing {count:,} actions: {work}", f"{spent:.0f} ms", "", f"{limit} ms", spent < limit)


def listing(server: Server) -> list[Row]:
    numbers = range(FILES)
    wide = (f"d{number % 40}/e{number % 1800}/{number}" for number in numbers)
    packages = (f"packages/g{number % 10}/p{number % 300}/src/d{number % 900}/{number}" for number in numbers)
    return [
        _row(server, "an ordinary repository", {}, (), 50),
        _row(server, "100,000 files in the root", {}, map(str, numbers), 500),
        _row(server, "100,000 files in 1,800 folders two levels down", {}, wide, 500),
        _row(server, "100,000 files in a workspace of 300 packages", _monorepo(), packages, 500),
    ]
