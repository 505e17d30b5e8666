"""`python -m benchmarks.soak`: mixed runs, unreliable viewers and a mistreated host, all on loopback.

It fails if a viewer saw a byte twice or not at all, if an exit is wrong, if a job ran twice or not at all,
if a result is lost, if a process, descriptor, task or socket is left, or if the server's memory grows. A kill
would hide a leak, so only the first half has any. Each kill also tears the store's files.
"""

from __future__ import annotations

import argparse
import http.client
import queue
import random
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import psutil
import websocket

from jupyter_sessions import HostUnreachable
from tests.support.hosts import Server
from tests.support.sandbox import Sandbox
from tests.support.waiting import eventually

from .soak_control import Operations
from .soak_torn import PowerCut
from .workloads import MB

LIMIT_SECONDS = 1200
CONTROL_EVERY = 5  # Runs, for each operation on the life of a run.
KEEP_EVERY = 3  # Runs, for each that is only closed, and so is shelved among the kills.
STORE_FOLDERS = ("logs", "live", "sweeps", "inputs", "calls", "damaged")  # Empty once all is purged.
MAX_GROWTH_MB, MAX_GROWTH_OF_OBJECTS = 8, 1.05
DROPPED = (OSError, http.client.HTTPException, websocket.WebSocketException, HostUnreachable)

# In the server's configuration: SIGUSR2 makes it write down how many tasks and live objects it has.
COUNT_TASKS = """
import asyncio, gc, pathlib, signal
def count(*_):
    gc.collect()
    pathlib.Path({path!r}).write_text(f"{{len(asyncio.all_tasks())}} {{len(gc.get_objects())}}")
signal.signal(signal.SIGUSR2, count)
"""


@dataclass(frozen=True)
class Run:
    kind: str
    command: str
    output: str
    code: int | None = 0


def make_run(rng: random.Random) -> Run:
    kind = rng.choices(["short", "flood", "pipes", "input", "stop"], [10, 1, 2, 4, 3])[0]
    count = 100_000 if kind == "flood" else rng.randint(1, 300)
    lines = "".join(f"é{n}\r\n" for n in range(1, count + 1))
    command, code = f"seq -f é%.0f {count}", rng.choice([0, 0, 3])
    if kind == "input":
        return Run(kind, f"{command}; read a; echo got $a", f"{lines}word\r\ngot word\r\n")
    if kind == "stop":
        return Run(kind, f"setsid sleep 600 & {command}; exec sleep 600", lines, None)
    return Run(kind, f"{command}; exit {code}", lines.replace("\r", "") if kind == "pipes" else lines, code)


class Soak:
    def __init__(self, server: Server, seed: int) -> None:
        self.server, self.api, self.seed = server, server.api, seed
        self.to_view: queue.Queue[tuple[str, Run, threading.Event] | None] = queue.Queue()
        self.counts: Counter[str] = Counter()
        self.kept: dict[str, int | None] = {}  # Exit codes, by run id.
        self.deadline = time.monotonic() + LIMIT_SECONDS

    def again_and_again(self, attempt: Callable[[], object]):
        while True:
            assert time.monotonic() < self.deadline, "The soak is out of time"
            try:
                return attempt()
            except DROPPED:
                time.sleep(0.1)

    def post(self, path: str, **body: object) -> dict:
        return self.again_and_again(lambda: self.api.post(path, **body))

    def mistreat_the_host(self, rng: random.Random) -> None:
        """Each time ends in a kill, after which the next host has only the disk to go by."""
        cut = PowerCut(self.server, self.again_and_again, -1 - self.counts["kills"])
        cut.start_work()
        sessions, process = self.server.sandbox.sessions, psutil.Process(self.server.process.pid)
        fault = rng.choice(["kill alone", "suspension", "deleted lock", "deleted sockets"])
        if fault == "suspension":
            process.suspend()
            time.sleep(2)
            process.resume()
        elif fault == "deleted lock":
            (sessions / "run/0/host.lock").unlink()
        elif fault == "deleted sockets":
            for socket in sessions.glob("run/0/*.holder"):
                socket.unlink(missing_ok=True)
        # The next host is to be this server again.
        (sessions / "run/0/takeover.json").unlink(missing_ok=True)
        self.server.kill()
        self.counts["torn files"] += cut.tear()
        self.server.start()
        cut.carry_out("finish_work")
        self.counts.update(["kills", fault])

    def drive(self, number: int) -> None:
        if number % CONTROL_EVERY == 0:
            kind = Operations.KINDS[number // CONTROL_EVERY % len(Operations.KINDS)]
            Operations(self.server, self.again_and_again, number).carry_out(kind)
            self.counts[kind] += 1
        run = make_run(random.Random(f"{self.seed}-{number}"))
        request = {"command": run.command, "name": f"run-{number}", "tty": run.kind != "pipes"}
        key = self.post("actions/run", cwd=self.api.cwd, executionId=f"e{number}", **request)["runId"]
        self.to_view.put((key, run, viewed := threading.Event()))
        if run.kind in ("input", "stop"):
            last_line = run.output.partition("word")[0].split()[-1]
            assert self.post(f"{key}/wait", text=f"{last_line}\n")["matched"]
        if run.kind == "input":  # If a kill cuts off the reply, the retry may find that the run has ended.
            body = {"input": "word\r", "clientId": "soak", "seq": 1}
            reply = self.again_and_again(lambda: self.api.request("POST", f"{key}/input", body))
            assert reply.status in (200, 409)
        ended = self.post(f"{key}/{'stop' if run.kind == 'stop' else 'wait'}")
        wanted = ("stopped" if run.kind == "stop" else "exited", run.code)
        assert (ended["endReason"], ended["exitCode"]) == wanted, (run.command, ended)
        assert viewed.wait(max(0, self.deadline - time.monotonic())), "A viewer is stuck"
        if not (purge := int(number % KEEP_EVERY > 0)):
            self.kept[key] = run.code
        assert self.again_and_again(lambda: self.api.request("DELETE", key, purge=purge)).status in (200, 404)
        self.counts[run.kind] += 1

    def check_and_purge_results(self) -> None:
        rows = self.api.get("host/runs", name="run-*")["rows"]
        assert {row["runId"]: row["exitCode"] for row in rows} == self.kept, "A result is lost or is back"
        self.counts["results"] += len(self.kept)
        self.kept.clear()
        self.api.post("host/purge", name="run-*", within=self.api.cwd)
        left = (self.server.sandbox.sessions / "stores/0/results.jsonl").read_bytes().splitlines()
        assert not (left := [line for line in left if line.strip()]), f"Purged results are left: {left}"

    def view(self, number: int) -> None:
        rng = random.Random(f"{self.seed}-viewer-{number}")
        while item := self.to_view.get():
            key, run, viewed = item
            seen: list[dict] = [{"q": 0}]
            try:
                self.again_and_again(lambda key=key, seen=seen: self._read(key, seen, rng))
                text = "".join(frame.get("d", "") for frame in seen)
                self.counts.update({"bytes": len(text)} if text == run.output else {"WRONG STREAMS": 1})
            finally:
                viewed.set()

    def _read(self, key: str, seen: list[dict], rng: random.Random) -> None:
        with self.api.socket() as socket:
            assert socket.attach(key, q=seen[-1]["q"])["t"] == "resumed"
            while seen[-1].get("t") != "exit":
                if (luck := rng.random()) < 0.1:
                    self.counts["drops"] += 1
                    raise ConnectionAbortedError
                if luck < 0.15:
                    self.counts["stalls"] += 1
                    time.sleep(rng.random())
                frame = socket.receive()
                assert frame["q"] > seen[-1]["q"], (frame, seen[-1])
                seen.append(frame)

    def at_rest(self) -> dict[str, float]:
        """What the server holds once its last connections have closed."""
        self.check_and_purge_results()
        process, file = psutil.Process(self.server.process.pid), self.server.sandbox.root / "tasks"
        eventually(lambda: all(each.status == "LISTEN" for each in process.net_connections("tcp")))
        file.write_text("")
        process.send_signal(signal.SIGUSR2)
        tasks, objects = map(int, eventually(file.read_text).split())
        return {
            "tasks": tasks,
            "objects": objects,
            "descriptors": process.num_fds(),
            "processes": len(self.server.sandbox.processes()),
            "holder sockets": len(list(self.server.sandbox.sessions.glob("run/*/*.holder"))),
            **{
                kind: len(list(self.server.sandbox.sessions.glob(f"stores/*/{kind}/*")))
                for kind in STORE_FOLDERS
            },
            "memory (MB)": round(process.memory_info().rss / MB, 1),
        }


def run_soak(soak: Soak, runs: int, viewers: int, kills: int) -> tuple[dict, dict]:
    rng, calm = random.Random(soak.seed), runs // 2
    with ThreadPoolExecutor(viewers) as viewing, ThreadPoolExecutor(viewers) as driving:
        viewed = [viewing.submit(soak.view, number) for number in range(viewers)]
        try:
            stormy = [driving.submit(soak.drive, number) for number in range(calm)]
            for index in sorted(rng.sample(range(calm), kills)):
                stormy[index].result()
                soak.mistreat_the_host(rng)
            for future in stormy:
                future.result()
            warm = runs * 4 // 5  # A new server's heap grows until its first few full collections.
            list(driving.map(soak.drive, range(calm, warm)))
            before = soak.at_rest()
            list(driving.map(soak.drive, range(warm, runs)))
            return before, soak.at_rest()
        finally:
            soak.deadline = 0
            driving.shutdown(wait=False, cancel_futures=True)
            for _ in viewed:
                soak.to_view.put(None)
            for future in viewed:
                future.result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"runs": 2000, "viewers": 20, "kills": 12, "seed": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    args, sandbox, began = parser.parse_args(), Sandbox(), time.monotonic()
    try:
        (sandbox.config / "jupyter_server_config.py").write_text(
            COUNT_TASKS.format(path=str(sandbox.root / "tasks"))
        )
        soak = Soak(Server(sandbox).start(), args.seed)
        before, after = run_soak(soak, args.runs, args.viewers, args.kills)
        tracebacks = soak.server.log.count("Traceback")
    finally:
        sandbox.close()
    print(f"{args.runs} runs in {time.monotonic() - began:.0f} s: {dict(soak.counts)}")
    print(f"After the warm-up: {before}\nAt the end: {after}")
    faults = [name for name in ("tasks", "descriptors") if after[name] > before[name]]
    allowed = {"processes": 1, "holder sockets": 0, **dict.fromkeys(STORE_FOLDERS, 0)}
    faults += [name for name, left in allowed.items() if after[name] > left]
    faults += ["memory"] * (after["memory (MB)"] - before["memory (MB)"] > MAX_GROWTH_MB)
    faults += ["objects"] * (after["objects"] > before["objects"] * MAX_GROWTH_OF_OBJECTS)
    faults += ["streams"] * bool(soak.counts["WRONG STREAMS"]) + ["tracebacks in the log"] * bool(tracebacks)
    if faults:
        raise SystemExit(f"Failed: {', '.join(faults)}")


if __name__ == "__main__":
    main()
