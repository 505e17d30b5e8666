"""What a host cannot see of its own store: jobs that it has no record of, and stores under other names."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import psutil

from ...client.transport import Endpoint
from ...holder.tree import HOLDER_WORD, open_files
from ...store.paths import StorePaths
from ...wire.errors import ApiError
from ...wire.variables import DIR_VARIABLE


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
    ours = paths.data.parent
    if os.environ.get(DIR_VARIABLE) or not ours.parent.is_dir():
        return None
    names = sorted(each.name for each in ours.parent.iterdir() if each != ours and (each / "0").is_dir())
    if not names:
        return None
    return (
        f"Sessions are kept by the machine's name, here {ours.name}. {ours.parent} also has those of "
        f"{', '.join(names)}. If this machine has been renamed, its earlier runs are there."
    )
