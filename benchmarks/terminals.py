"""Sessions beside the stock terminal, on one Jupyter server and through one kind of WebSocket client."""

from __future__ import annotations

import contextlib
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator

import psutil

from tests.support.hosts import Server
from tests.support.waiting import eventually

from .workloads import MB, Row, coloured_log, medians, seconds

END = "the-end"
PRINT_END = "echo the-$(echo end)"


class Viewer:
    """A bash prompt, as a session or as a stock terminal. Every message is parsed, as a browser would."""

    def __init__(self, server: Server, *, stock: bool) -> None:
        self._api, self._stock = server.api, stock
        if stock:
            self.name = server.api.post("/api/terminals")["name"]
            self._socket = server.api.panel(self.name).connection
        else:
            self.name = server.api.shell()
            socket = server.api.socket()
            socket.attach(self.name)
            self._socket = socket.connection
        self.run("true")

    def type(self, text: str) -> None:
        if self._stock:
            self._socket.send(json.dumps(["stdin", text]))
        else:
            self._socket.send_binary(
                b"\x01" + json.dumps({"t": "write", "v": 3, "s": self.name, "d": text}).encode()
            )

    def read_until(self, text: str) -> int:
        size, last = 0, ""
        while text not in last:
            message = self._socket.recv()
            output = json.loads(message)[1] if self._stock else json.loads(message[1:]).get("d")
            if isinstance(output, str):
                size, last = size + len(output), last[-len(text) :] + output[-512:]
        return size

    def run(self, command: str) -> int:
        self.type(f"{command}; {PRINT_END}\r")
        return self.read_until(END)

    def close(self) -> None:
        self._socket.shutdown()
        self._api.request("DELETE", f"/api/terminals/{self.name}" if self._stock else self.name, purge=1)


@contextlib.contextmanager
def viewers(server: Server) -> Iterator[list[Viewer]]:
    with contextlib.ExitStack() as stack:
        yield [
            stack.enter_context(contextlib.closing(Viewer(server, stock=stock))) for stock in (False, True)
        ]


def _bare_pty(path: str) -> None:
    master, slave = os.openpty()
    with subprocess.Popen(["cat", path], stdout=slave), contextlib.suppress(OSError):
        os.close(slave)
        while os.read(master, 65536):
            pass
    os.close(master)


def throughput(server: Server) -> list[Row]:
    log = str(coloured_log(server.sandbox.root / "50.log", 50 * MB))

    def cat(viewer: Viewer) -> None:
        assert viewer.run(f"cat {log}") >= 50 * MB

    with viewers(server) as (session, terminal):
        works = [lambda: cat(session), lambda: cat(terminal), lambda: _bare_pty(log)]
        ours, stock, bare = (50 / t for t in medians(5, *(lambda work=work: seconds(work) for work in works)))
    work = "A 50 MB coloured log to one WebSocket viewer"
    peers = f"stock {stock:.0f} MB/s; bare PTY {bare:.0f} MB/s"
    return [Row(work, f"{ours:.0f} MB/s", peers, "90% of the PTY", ours >= 0.9 * bare)]


def _echoes(pair: list[Viewer], count: int) -> list[list[float]]:
    samples: list[list[float]] = [[] for _ in pair]
    for index in range(count):
        for viewer, own in zip(pair, samples, strict=True):
            time.sleep(0.005)  # A typist's keys find the machine at rest.
            began = time.perf_counter()
            viewer.type("\r" if index % 50 == 49 else "x")
            viewer.read_until("\n" if index % 50 == 49 else "x")
            own.append((time.perf_counter() - began) * 1000)
    return samples


def _flood(url: str, token: str, kind: str) -> None:
    """In a process of its own, so that reading the flood does not delay the typist's client."""
    from types import SimpleNamespace

    from tests.support.api import Api

    api = Api(int(url), "/", token=token)
    viewer = Viewer(SimpleNamespace(api=api), stock=kind == "stock")
    print(viewer.name, flush=True)
    viewer.run("yes 'a line of a build log, of about the usual length, which goes on and on'")


def _tail(server: Server, typist: Viewer, kind: str) -> float:
    """The 99th percentile of an echo, while another terminal of the same kind floods its viewer."""
    argv = [sys.executable, "-m", __name__, str(server.port), server.token, kind]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as flood:
        name = flood.stdout.readline().strip()
        [samples] = _echoes([typist], 400)
        flood.kill()
    server.api.request("DELETE", f"/api/terminals/{name}" if kind == "stock" else name, purge=1)
    return statistics.quantiles(samples, n=100)[98]


def echo(server: Server) -> list[Row]:
    with viewers(server) as pair:
        for viewer in pair:
            viewer.type(f"{PRINT_END}; cat > /dev/null\r")
            viewer.read_until(END)
        ours, stock = map(statistics.median, _echoes(pair, 500))
        tails = medians(5, lambda: _tail(server, pair[0], "session"), lambda: _tail(server, pair[1], "stock"))
    return [
        Row(
            "Key echo, median",
            f"{ours:.2f} ms",
            f"stock {stock:.2f} ms",
            "no worse",
            ours <= stock,
        ),
        Row(
            "Key echo beside a flood, p99",
            f"{tails[0]:.1f} ms",
            f"stock {tails[1]:.1f} ms",
            "no worse",
            tails[0] <= tails[1],
        ),
    ]


def stalled_viewer(server: Server) -> list[Row]:
    log, process = coloured_log(server.sandbox.root / "50.log", 50 * MB), psutil.Process(server.process.pid)
    growths = []
    with viewers(server) as pair:
        for viewer in pair:
            done, before, peak = server.sandbox.root / f"done-{viewer.name}", process.memory_info().rss, [0]
            viewer.type(f"cat {log} {log} {log} {log}; touch {done}\r")
            eventually(lambda: peak.append(process.memory_info().rss) or done.exists(), timeout=300)  # noqa: B023
            growths.append(max(0, max(peak) - before) / MB)
    ours, stock = growths
    work = "Server memory while a viewer stalls for 200 MB"
    return [Row(work, f"+{ours:.1f} MB", f"stock +{stock:.0f} MB", "16 MB", ours <= 16)]


if __name__ == "__main__":
    _flood(*sys.argv[1:])
