"""Cells beside `!`, in one kernel, timed from the request to the kernel's being idle again."""

from __future__ import annotations

import subprocess
import sys

from tests.support.hosts import Server
from tests.support.kernels import Kernel

from .workloads import MB, Row, coloured_log, medians, seconds


def cells(server: Server) -> list[Row]:
    kernel = Kernel(server.sandbox, env={"JUPYTER_SESSIONS_SOCKET": server.api.get("host")["socket"]})
    log = coloured_log(server.sandbox.root / "50.log", 50 * MB)
    kernel.patience, saved = 600, {}

    def timed(code: str):
        def run() -> None:
            kernel.cells.clear()
            saved[code[0]] = kernel.run(code)

        return lambda: seconds(run)

    contenders = timed("%session run -- true"), timed("%%bash\ntrue"), timed("!true")
    ours, magic, bang = (1000 * t for t in medians(41, *contenders))
    peers = f"`%%bash` {magic:.0f} ms; `!true` {bang:.0f} ms"
    rows = [Row("`%session run -- true`, a whole cell", f"{ours:.0f} ms", peers, "`%%bash`", ours <= magic)]
    ours = 50 / medians(3, timed(f"%session run -- cat {log}"))[0]
    bang = 50 / timed(f"!cat {log}")()  # Once, since it can take minutes.
    size, bang_size = saved["%"].saved_bytes, saved["!"].saved_bytes
    kernel.close()
    return [
        *rows,
        Row(
            "The 50 MB log, run from a cell",
            f"{ours:.0f} MB/s",
            f"`!cat` {bang:.1f} MB/s",
            "8 times",
            ours >= 8 * bang,
        ),
        Row(
            "What that saves in the notebook",
            f"{size / 1024:.0f} KiB",
            f"`!cat` {bang_size / MB:.0f} MB",
            "64 KiB",
            size <= 65536,
        ),
    ]


def commands(server: Server) -> list[Row]:
    kernel = Kernel(server.sandbox, env={"JUPYTER_SESSIONS_SOCKET": server.api.get("host")["socket"]})
    kernel.run("import subprocess")
    calls = (
        "js.run(command='true', quiet=True)",
        "subprocess.run(['bash', '-c', 'true'], capture_output=True)",
    )
    batches = (
        lambda call=call: seconds(lambda: kernel.run(f"for _ in range(100): {call}")) for call in calls
    )
    ours, peer = (10 * batch for batch in medians(5, *batches))
    kernel.close()
    work = "Commands one after another, each"
    return [Row(work, f"{ours:.1f} ms", f"`subprocess.run` {peer:.1f} ms", "4 times", ours <= 4 * peer)]


LOAD = """
import sys, time
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
began = time.perf_counter()
shell.run_line_magic("load_ext", "jupyter_sessions")
print(time.perf_counter() - began)
assert "jupyter_server" not in sys.modules
"""


def start_up(server: Server) -> list[Row]:
    def run(*argv: str) -> bytes:
        return subprocess.check_output(argv, env=server.sandbox.env, cwd=server.sandbox.project)

    load, listing, floor = medians(
        7,
        lambda: float(run(sys.executable, "-c", LOAD)),
        lambda: seconds(lambda: run("jupyter", "sessions", "list")),
        lambda: seconds(lambda: run("jupyter", "--data-dir")),
    )
    return [
        Row("`%load_ext jupyter_sessions`", f"{load * 1000:.0f} ms", "", "100 ms", load <= 0.1),
        Row(
            "`jupyter sessions list`",
            f"{listing:.2f} s",
            f"`jupyter --data-dir` {floor:.2f} s",
            "0.3 s",
            listing <= 0.3,
        ),
    ]
