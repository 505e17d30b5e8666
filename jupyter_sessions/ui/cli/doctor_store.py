"""What a host cannot see of its own store: jobs that it has no record of, and stores under other names."""

from __future__ import annotations

import contextlib
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import psutil

from ...client.transport import Endpoint
from ...display.status import size
from ...holder.tree import HOLDER_WORD, open_files
from ...store import machines, retention
from ...store.paths import StorePaths
from ...wire.errors import ApiError


def orphans(host: Endpoint, paths: StorePaths) -> Iterator[str]:
    """Report jobs whose record was deleted. They are found by the file that their holder keeps open."""
    for holder in psutil.process_iter(["cmdline"]):
        files = open_files(holder.pid) if (holder.info["cmdline"] or [""])[-1] == HOLDER_WORD else []
        runs = {Path(file).parent.name for file in files if Path(file).parent.parent == paths.data / "logs"}
        if not all(_is_known(host, run) for run in runs):
            with contextlib.suppress(psutil.Error):
                for job in holder.children():
                    yield (
                        f"A job whose record was deleted still runs in {job.cwd()}, so a new run would be a "
                        f"second copy. Let it finish, or end it with `kill -- -{job.pid}`."
                    )


def _is_known(host: Endpoint, run: str) -> bool:
    try:
        host.session(run)
    except ApiError as error:
        return error.code != "SESSION_NOT_FOUND"
    return True


def other_machines(paths: StorePaths) -> str | None:
    if not (names := sorted({store.parent.name for store in machines.under_other_names(paths)})):
        return None
    ours = paths.data.parent
    return (
        f"Sessions are kept by the machine's name, here {ours.name}. {ours.parent} also has those of "
        f"{', '.join(names)}, which may still be in use. If this machine has been renamed, its earlier runs "
        "are there."
    )


def sizes(paths: StorePaths) -> str:
    """How much room the store takes, by what lasts and what retention drops."""
    totals = Counter[str]()
    for folder, _, names in os.walk(paths.data):
        for name in names:
            is_log = name.rpartition(".")[2] in (*retention.OUTPUT, "times", "exit")
            kind = "logs" if is_log else "code" if Path(folder) == paths.data / "code" else "results"
            with contextlib.suppress(OSError):
                totals[kind] += os.lstat(os.path.join(folder, name)).st_size
    results, code, logs = (size(totals[kind]) for kind in ("results", "code", "logs"))
    return f"Results take {results}, saved code {code}, and logs {logs}. Only logs expire"
