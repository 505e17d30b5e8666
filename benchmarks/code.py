"""What noting a run's code adds, beside a server that has been patched to note none."""

from __future__ import annotations

import contextlib
import functools
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from jupyter_sessions.project.code.stamps import TICK_NS
from tests.support.hosts import Server
from tests.support.kernels import Kernel
from tests.support.sandbox import Sandbox

from .queues import per_job
from .workloads import Row, medians, seconds

FILES, MODULES, CELLS, JOBS = 10_000, 10, 40, 200
COMMAND = "true train.py"  # It names a script, and so has code, and yet takes no time.

_NOTES_NONE = """
from jupyter_sessions.host.runs import starting

async def note_none(*_):
    return True

assert starting._note_code
starting._note_code = note_none
"""


def _repository(folder: Path) -> Path:
    for number in range(FILES):
        (below := folder / f"package{number % 100}").mkdir(parents=True, exist_ok=True)
        (below / f"module{number}.py").write_text(f"VALUE = {number}\n")
    (folder / "train.py").write_text("".join(f"import package{n}.module{n}\n" for n in range(MODULES)))
    (folder / "config.yaml").write_text("rate: 0.1\n")
    time.sleep(TICK_NS / 1e9)  # Both git and the host read a file again while it is this new.
    git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.org", "-c", "gc.auto=0"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add the files"]):
        subprocess.run([*git, *words], cwd=folder, check=True)
    return folder


def _cells(server: Server, folder: Path) -> Callable[[], float]:
    """A turn is many cells, so that git, which works beside a run, does not slow the peer's."""
    kernel = Kernel(server.sandbox, env={"JUPYTER_SESSIONS_SOCKET": server.api.get("host")["socket"]})
    kernel.run(f"%cd {folder}")
    kernel.run(cell := f"%session run -- {COMMAND}")
    return lambda: medians(CELLS, lambda: seconds(lambda: kernel.run(cell)))[0]


def _jobs(server: Server, folder: Path) -> Callable[[], float]:
    return functools.partial(per_job, server.api, JOBS, server.sandbox.env, cwd=str(folder), command=COMMAND)


def code(server: Server) -> list[Row]:
    folder, rows = _repository(server.sandbox.root / "repository"), []
    with contextlib.closing(Sandbox()) as sandbox:
        (sandbox.config / "jupyter_server_config.py").write_text(_NOTES_NONE)
        plain = Server(sandbox).start()
        for work, turn in {"A cell": _cells, "A sweep's job": _jobs}.items():
            ours, peer = (1000 * each for each in medians(5, turn(server, folder), turn(plain, folder)))
            title = f"{work}, in a repository of {FILES:,} files"
            rows.append(
                Row(title, f"{ours:.1f} ms", f"No code noted {peer:.1f} ms", "10% more", ours <= 1.1 * peer)
            )
    return rows
