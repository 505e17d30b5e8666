"""200 MB in and out of `cat`, in one kernel, beside `subprocess.run` and `%%bash --out`."""

from __future__ import annotations

import psutil

from tests.support.hosts import Server
from tests.support.kernels import Kernel

from .workloads import MB, Row, coloured_log, medians, seconds

SIZE = 200
MAGIC_SIZE = 2  # `%%bash --out` copies all that it has for each line, so 200 MB would take hours.


def data(server: Server) -> list[Row]:
    kernel = Kernel(server.sandbox, env={"JUPYTER_SESSIONS_SOCKET": server.api.get("host")["socket"]})
    host = psutil.Process(server.process.pid)
    log = coloured_log(server.sandbox.root / f"{SIZE}.log", SIZE * MB)
    short = coloured_log(server.sandbox.root / f"{MAGIC_SIZE}.log", MAGIC_SIZE * MB)
    kernel.run(f"import subprocess; data = open({str(log)!r}, 'rb').read(); js.run(command='true')")

    def timed(code: str, check: str = "out == data"):
        def run() -> float:
            spent = seconds(lambda: kernel.run(code))
            kernel.run(f"assert {check}; del out; [each.close(purge=True) for each in js.list_sessions()]")
            return spent

        return run

    before = host.memory_info().rss
    ours, plain, magic = medians(
        5,
        timed("out = js.run(command='cat', input=data).stdout"),
        timed("out = subprocess.run('cat', input=data, capture_output=True).stdout"),
        timed(f"%%bash --out out\ncat {short}", f"len(out) == {short.stat().st_size}"),
    )
    with open(f"/proc/{host.pid}/status") as status:
        peak = next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM"))
    kernel.close()
    peers = f"`subprocess.run` {SIZE / plain:.0f} MB/s; `%%bash --out` {MAGIC_SIZE / magic:.1f} MB/s"
    grown = (peak - before) / MB
    return [
        Row(f"{SIZE} MB in and out of `cat`", f"{SIZE / ours:.0f} MB/s", peers, "Half", ours <= 2 * plain),
        Row("The host's peak memory meanwhile", f"+{grown:.0f} MB", "", "32 MB", grown <= 32),
    ]
