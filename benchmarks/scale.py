"""How the cost grows with the number of sessions, the log and the history."""

from __future__ import annotations

import secrets
import time
from dataclasses import replace

import psutil

from jupyter_sessions.store import record_files
from jupyter_sessions.store.results import Results
from tests.support.hosts import Server, Standalone
from tests.support.sandbox import Sandbox

from .workloads import MB, Row, growth_row, medians, seconds

IDLE_SECONDS = 20
RESULTS = 100_000


def idle_sessions(server: Server) -> list[Row]:
    """On a standalone host, whose start is little else than the adoption."""
    sandbox = Sandbox()
    server.sandbox.cleanup.callback(sandbox.close)
    host = Standalone(sandbox).start()
    host.kill()
    empty = seconds(host.start)
    api, before = host.api, psutil.Process(host.process.pid).memory_full_info().pss
    keys = [api.shell(shell="sh") for _ in range(200)]
    holders = [psutil.Process(api.get(f"sessions/{key}")["pid"]).parent() for key in keys]
    ours = [psutil.Process(host.process.pid), holders[0].parent(), *holders]
    each = (sum(process.memory_full_info().pss for process in ours) - before) / 200 / MB

    def cpu() -> float:
        return sum(sum(process.cpu_times()[:2]) for process in ours)

    used = cpu()
    time.sleep(IDLE_SECONDS)
    share = (cpu() - used) / IDLE_SECONDS
    host.kill()
    adoption = seconds(host.start)
    assert all(api.get(f"sessions/{key}")["pid"] for key in keys[::20])
    sandbox.close()
    return [
        Row("200 idle sessions: memory (PSS) each, less the shell", f"{each:.1f} MB", "", "6 MB", each <= 6),
        Row("200 idle sessions: CPU in all", f"{share:.2%} of a core", "", "1%", share < 0.01),
        Row(
            "200 idle sessions: a host's start and adoption",
            f"{adoption:.2f} s",
            f"with none {empty:.2f} s",
            "2 s",
            adoption <= 2,
        ),
    ]


def _costs(size: int) -> dict[str, float]:
    """With `size` ended sessions, and their events."""
    sandbox = Sandbox()
    try:
        sandbox.configure(SessionsApp={"retention_listed": 10_000})
        host = Standalone(sandbox).start()
        api, memory = host.api, psutil.Process(host.process.pid).memory_info

        def run() -> None:
            api.wait(
                api.post("actions/run", cwd=api.cwd, command="true", name=f"run-{time.time_ns()}")["runId"]
            )

        run()
        before = memory().rss
        costs = {"Running 2,000 commands": seconds(lambda: [run() for _ in range(size)]) * 1000}
        reads = {
            "Listing 2,000 sessions": lambda: api.get("sessions"),
            "Searching the history of 2,000 runs": lambda: api.get("history", actionId="none"),
        }
        costs.update(
            {work: medians(9, lambda read=read: seconds(read))[0] * 1000 for work, read in reads.items()}
        )
        costs["The host's added memory after 2,000 runs"] = (memory().rss - before) / MB
        return costs
    finally:
        sandbox.close()


def growth(server: Server) -> list[Row]:
    usual, tenfold = _costs(200), _costs(2000)
    return [
        growth_row(work, usual[work], tenfold[work], "MB" if "memory" in work else "ms") for work in usual
    ]


def _run_true(host: Standalone, name: str) -> None:
    host.api.wait(host.api.post("actions/run", cwd=host.api.cwd, command="true", name=name)["runId"])


def _host_with(server: Server, results: int) -> Standalone:
    """A host with a full list of real runs, and copies of one as results. Half of those share a name."""
    sandbox = Sandbox()
    server.sandbox.cleanup.callback(sandbox.close)
    host, data = Standalone(sandbox).start(), sandbox.sessions / "stores/0"
    for number in range(200):
        _run_true(host, f"listed-{number}")
    host.stop()
    real, file = record_files.read(next(data.glob("live/*"))), Results(data, print)
    for start in range(0, results, 1000):
        batch = []
        for number in range(start, start + 1000):
            key, is_hidden = secrets.token_hex(12), number % 2 == 1
            request = replace(real.request, name=f"past-{number}" if is_hidden else "again")
            ids = {
                "run_id": key,
                "session_id": f"s-{key[:8]}",
                "created_at": real.created_at - results + number,
            }
            batch.append((replace(real, **ids, request=request, listed=False, hidden=is_hidden), 100))
        file.add(batch)
    file.save_index()
    return host


def results(server: Server) -> list[Row]:
    hosts = [_host_with(server, count).start() for count in (RESULTS, 0)]
    assert hosts[0].api.get("sessions")["hidden"] == RESULTS // 2

    def start(host: Standalone) -> float:
        host.stop()
        return seconds(host.start)

    works = {
        "a host's start": start,
        "a run of `true`": lambda host: seconds(lambda: _run_true(host, "again")),
        "a list": lambda host: seconds(lambda: host.api.get("sessions", within=host.api.cwd)),
    }
    rows = []
    for name, work in works.items():
        many, few = (1000 * each for each in medians(9, *(lambda h=h, work=work: work(h) for h in hosts)))
        rows.append(
            Row(
                f"100,000 results: {name}",
                f"{many:.0f} ms",
                f"with 200 {few:.0f} ms",
                "2 times",
                many < 2 * few,
            )
        )
    for host in hosts:
        assert len(host.api.get("host/runs", within=host.api.cwd, limit=50)["rows"]) == 50
    time.sleep(5)  # For the first passes of housekeeping.
    many, few = (psutil.Process(host.process.pid).memory_info().rss / MB for host in hosts)
    return [
        *rows,
        Row("100,000 results: added memory", f"{many - few:.0f} MB", "", "30 MB", many - few <= 30),
    ]
