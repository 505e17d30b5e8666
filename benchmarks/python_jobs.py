"""Python jobs, beside `ProcessPoolExecutor`, and submitit's `LocalExecutor` where that is installed."""

from __future__ import annotations

import importlib.util

import psutil

from tests.support.hosts import Server
from tests.support.kernels import Kernel

from .workloads import MB, Row, medians

SETUP = """
import operator, subprocess, sys, time, numpy
from concurrent.futures import ProcessPoolExecutor

def timed(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began

ours, pool = js.Executor(jobs=1), ProcessPoolExecutor(1)
call = lambda executor: executor.submit(abs, -1).result()
call(ours), call(pool)
"""
SUBMITIT = """
import submitit
local = submitit.LocalExecutor("submitit")
local.update_parameters(timeout_min=5)
"""


def python_jobs(server: Server) -> list[Row]:
    kernel = Kernel(server.sandbox, env={"JUPYTER_SESSIONS_SOCKET": server.api.get("host")["socket"]})
    kernel.patience = 300
    kernel.run(SETUP)

    def timed(code: str):
        return lambda: kernel.value(f"timed(lambda: {code})")

    bare = timed("subprocess.run([sys.executable, '-c', 'import cloudpickle'], check=True)")
    ours, python, pool = medians(41, timed("call(ours)"), bare, timed("call(pool)"))
    peers = f"`import cloudpickle` {1000 * python:.0f} ms; `ProcessPoolExecutor` {1000 * pool:.1f} ms"
    if importlib.util.find_spec("submitit"):
        kernel.run(SUBMITIT)
        peers += f"; submitit {1000 * medians(3, timed('call(local)'))[0]:,.0f} ms"

    host = psutil.Process(server.process.pid)
    kernel.run("array, back = numpy.random.default_rng(0).random(125_000_000), []")

    def round_trip(executor: str) -> float:
        spent = timed(f"back.append({executor}.submit(operator.getitem, array, ...).result())")()
        kernel.run("assert numpy.array_equal(back.pop(), array)")
        return spent

    with open(f"/proc/{host.pid}/clear_refs", "w") as file:
        file.write("5")  # Resets its peak.
    before, large = host.memory_info().rss, round_trip("ours")
    with open(f"/proc/{host.pid}/status") as status:
        peak = next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM"))
    piped, grown = round_trip("pool"), (peak - before) / MB
    kernel.run("pool.shutdown(); [each.close(purge=True) for each in js.list_sessions()]")
    kernel.close()
    return [
        Row("A call and its result", f"{1000 * ours:.0f} ms", peers, "1.5 imports", ours <= 1.5 * python),
        Row("A 1 GB array in and out", f"{large:.1f} s", f"`ProcessPoolExecutor` {piped:.1f} s", "", True),
        Row("The host's peak memory meanwhile", f"+{grown:.0f} MB", "", "32 MB", grown <= 32),
    ]
