"""Reading a long log: attaching to it, its last lines, and all of it as text."""

from __future__ import annotations

import subprocess
import sys
import time
from pathlib import Path

from tests.output.bars import BARS
from tests.support.hosts import Server

from .workloads import MB, Row, coloured_log, medians, seconds

SETTLE_SECONDS = 10  # For the host to see that a flood has passed, and make its checkpoint.
BROWSER_BYTES = 4 * 1024 * 1024


def log_with_bars(path: Path, size: int) -> Path:
    """As tqdm draws a thousand frames for each epoch, with twenty lines between the epochs."""
    frames = (
        f"\r{step // 10:>3}%|{'█' * (step // 20):<50}| {step}/1000 [00:07<00:07, {step * 7 % 1300}.2it/s]"
        for step in range(1001)
    )
    epoch = ("".join(frames) + "\n" + "\x1b[32mINFO\x1b[0m validation loss 0.1234\n" * 20).encode()
    path.write_bytes(epoch * (size // len(epoch) + 1))
    return path


def long_log(server: Server) -> list[Row]:
    api, root, rows = server.api, server.sandbox.root, []
    for kind, write in {"coloured lines": coloured_log, "progress bars": log_with_bars}.items():
        files = {mb: write(root / f"{write.__name__}-{mb}.log", mb * MB) for mb in (2, 50)}
        commands = f"cat {files[2]}", "cat" + f" {files[50]}" * 4
        keys = [api.command(f"{command}; echo THE END; sleep 600", cols=100) for command in commands]
        for key in keys:
            api.wait(key, "THE END")
        time.sleep(SETTLE_SECONDS)
        with api.socket() as socket:
            reads = {
                "Attach": lambda key, socket=socket: socket.attach(key, historyBytes=BROWSER_BYTES),
                "The last 100 lines": lambda key: api.output(key, lines=100),
            }
            for work, read in reads.items():
                short, long = medians(
                    11, *(lambda key=key, read=read: 1000 * seconds(lambda: read(key)) for key in keys)
                )
                target, met = ("100 ms", long <= 100) if work == "Attach" else ("twice", long <= 2 * short)
                work = f"{work}: 200 MB of {kind}"
                rows.append(Row(work, f"{long:.1f} ms", f"2 MB: {short:.1f} ms", target, met))
        for key in keys:
            api.delete(key, purge=1)
    return rows


def text(server: Server) -> list[Row]:
    api = server.api
    api.wait(key := api.command(f"cat {log_with_bars(server.sandbox.root / 'bars.log', 50 * MB)}", cols=100))
    ours, raw = medians(
        5, *(lambda form=form: 50 / seconds(lambda: api.output(key, format=form)) for form in ("text", "raw"))
    )
    api.delete(key, purge=1)
    return [
        Row(
            "50 MB with progress bars, as text",
            f"{ours:.0f} MB/s",
            f"raw {raw:.0f} MB/s",
            "50 MB/s",
            ours >= 50,
        )
    ]


def redraws(server: Server) -> list[Row]:
    """10 MB of four bars that are redrawn in place, beside 10 MB of coloured lines."""
    api, rows = server.api, []
    env = {**server.sandbox.env, "JUPYTER_SESSIONS_SOCKET": api.get("host")["socket"]}

    def printed(log: Path) -> str:
        api.wait(key := api.command(f"cat {log}", cols=100))
        return key

    def last_lines(key: str) -> float:
        argv = [Path(sys.executable).with_name("jupyter-sessions"), "logs", key, "-n", "5"]
        return seconds(lambda: subprocess.run(argv, env=env, check=True, capture_output=True))

    plain = printed(coloured_log(server.sandbox.root / "10.log", 10 * MB))
    for kind, draw in BARS.items():
        log = server.sandbox.root / "redraws.log"
        size = log.write_bytes(draw(10 * MB * 100 // len(draw(100).encode())).encode()) / MB
        keys = printed(log), plain
        ours, peer = medians(5, *(lambda key=key: last_lines(key) for key in keys))
        work = f"`logs -n 5` on {size:.0f} MB of four bars: {kind}"
        rows.append(Row(work, f"{ours:.2f} s", f"lines {peer:.2f} s", "twice", ours <= 2 * peer))
        ours, peer = medians(5, *(lambda key=key: seconds(lambda: api.output(key)) for key in keys))
        speeds = f"{size / ours:.0f} MB/s", f"lines {10 / peer:.0f} MB/s"
        rows.append(Row("All of that as text", *speeds, "50 MB/s", size / ours >= 50))
        api.delete(keys[0], purge=1)
    api.delete(plain, purge=1)
    return rows
