"""Queues and sweeps, beside task-spooler, GNU parallel and pueue, where those are on PATH."""

from __future__ import annotations

import contextlib
import json
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator

import psutil

from tests.support.api import Api
from tests.support.hosts import Server, Standalone
from tests.support.sandbox import Sandbox
from tests.support.waiting import eventually

from .workloads import MB, Row, medians, seconds

JOBS, PENDING = 1000, 10_000
PUEUE_JOBS = 20  # It looks at its queue a few times a second, so 1,000 would take minutes.


def _sweep(api: Api, count: int, **fields: object) -> str:
    over = [{"keys": ["n"], "rows": [[str(n)] for n in range(count)]}]
    fields = {"cwd": api.cwd, "command": "true", **fields}
    return api.post("actions/sweep", over=over, **fields)["goal"]["runId"]


def per_job(api: Api, count: int, env: dict[str, str], **fields: object) -> float:
    def work() -> None:
        key = _sweep(api, count, jobs=2, baseEnv=env, **fields)
        while not (reply := api.post(f"{key}/wait", timeout=20))["exited"]:
            pass
        assert reply["exitCode"] == 0

    return seconds(work) / count


def _parallel(env: dict[str, str]) -> float:
    words = ["parallel", "-j2", "-N0", "true", ":::", *map(str, range(JOBS))]
    return seconds(lambda: subprocess.run(words, env=env, stdin=subprocess.DEVNULL, check=True)) / JOBS


def _task_spooler(env: dict[str, str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        env = {**env, "TS_SOCKET": f"{folder}/socket", "TMPDIR": folder, "TS_SLOTS": "2"}
        script = f"for n in $(seq {JOBS}); do tsp true; done >/dev/null; tsp -w"
        try:
            return seconds(lambda: subprocess.run(["bash", "-c", script], env=env, check=True)) / JOBS
        finally:
            subprocess.run(["tsp", "-K"], env=env, check=True)


def _pueue(env: dict[str, str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        env = {**env, "HOME": folder, "XDG_RUNTIME_DIR": folder}

        def ask(*words: str) -> bool:
            return not subprocess.run(["pueue", *words], env=env, capture_output=True).returncode

        def has_ended() -> bool:
            tasks = json.loads(subprocess.check_output(["pueue", "status", "--json"], env=env))["tasks"]
            return all("Done" in each["status"] for each in tasks.values())

        def work() -> None:
            assert all(ask("add", "true") for _ in range(PUEUE_JOBS))
            eventually(has_ended)

        with subprocess.Popen(
            ["pueued"], env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as daemon:
            try:
                eventually(lambda: ask("parallel", "2"))
                return seconds(work) / PUEUE_JOBS
            finally:
                daemon.terminate()


def jobs(server: Server) -> list[Row]:
    env, api = server.sandbox.env, server.api
    peers = {"parallel": _parallel, "tsp": _task_spooler, "pueue": _pueue}
    found = [name for name in peers if shutil.which(name)]
    ours, *times = medians(
        3, lambda: per_job(api, JOBS, env), *(lambda name=name: peers[name](env) for name in found)
    )
    theirs = dict(zip(found, times, strict=True))
    shown = "; ".join(
        f"{name} {theirs[name] * 1000:.1f} ms" if name in theirs else f"no {name}" for name in peers
    )
    tenfold = per_job(api, 10 * JOBS, env)
    return [
        Row(
            f"{JOBS:,} jobs of `true` on two slots, each",
            f"{ours * 1000:.1f} ms",
            shown,
            "parallel",
            ours <= theirs.get("parallel", 0),
        ),
        Row(
            f"{10 * JOBS:,} jobs, each",
            f"{tenfold * 1000:.1f} ms",
            f"{JOBS:,}: {ours * 1000:.1f} ms",
            "The same",
            tenfold <= 1.1 * ours,
        ),
    ]


@contextlib.contextmanager
def _host() -> Iterator[Standalone]:
    with contextlib.closing(Sandbox()) as sandbox:
        host = Standalone(sandbox).start()
        host.api.post("host/queues/default", paused=True)
        yield host


def _list(host: Standalone) -> float:
    return seconds(lambda: host.api.get("sessions"))


def _echo(host: Standalone) -> float:
    key, times = host.api.command("exec cat"), []
    with host.api.socket() as socket:
        socket.attach(key)
        for _ in range(100):
            began = time.perf_counter()
            socket.send("write", s=key, d="x")
            socket.until("output")
            times.append(time.perf_counter() - began)
            time.sleep(0.005)
    host.api.delete(key, purge=1)
    return statistics.median(times)


def _start(host: Standalone) -> float:
    (host.sandbox.sessions / "run/0/takeover.json").unlink(missing_ok=True)
    host.stop()
    return seconds(host.start)


def pending(_: Server) -> list[Row]:
    with _host() as full, _host() as usual:
        _sweep(full.api, 1, queue="default", name="first")
        process = psutil.Process(full.process.pid)
        before = process.memory_info().rss
        spent = seconds(lambda: _sweep(full.api, PENDING, queue="default"))
        grown = (process.memory_info().rss - before) / MB
        rows = [
            Row(
                f"Submitting {PENDING:,}",
                f"{spent:.2f} s, +{grown:.0f} MB",
                "",
                "2 s, 50 MB",
                spent < 2 and grown < 50,
            )
        ]
        for host in (full, usual):
            host.api.wait(host.api.command("true"))
        measures: dict[str, Callable[[Standalone], float]] = {
            "`list`": _list,
            "A key's echo": _echo,
            "A host's start": _start,
        }
        for work, measure in measures.items():
            ours, peer = medians(
                7, lambda measure=measure: measure(full), lambda measure=measure: measure(usual)
            )
            rows.append(
                Row(
                    f"{work}, with those pending",
                    f"{ours * 1000:.2f} ms",
                    f"With none {peer * 1000:.2f} ms",
                    "Twice",
                    ours <= 2 * peer,
                )
            )
    return rows
