"""Torn files for the soak: what a power cut leaves of the writes that had not reached the disk."""

from __future__ import annotations

import time
from pathlib import Path

from .soak_control import UNTIL_GO, Operations, over


class PowerCut(Operations):
    """Start some work, tear its files while the host is dead, and check what the next host makes of it."""

    def start_work(self) -> None:
        """Leaves a job and a sweep that have ended, and one of each that is running."""
        note = "echo $n >> ledger; echo got $n"
        sweep = {"route": "sweep", "metrics": {"m": r"got (\d)"}}
        self._goals: list[dict] = []
        for fields in (
            {"route": "submit", "command": "echo 1 >> ledger; exit 3"},
            {**sweep, "command": note, "over": over("23")},
        ):
            self._goals.append(goal := self._run(None, **fields)["goal"])
            self._post(f"{goal['runId']}/wait")
        for lines, fields in (
            (4, {"command": f"echo 4 >> ledger; {UNTIL_GO}; exit 5"}),
            (6, {**sweep, "command": f"{note}; [ $n = 5 ] || {UNTIL_GO}", "over": over("567")}),
        ):
            self._goals.append(self._run(None, **fields)["goal"])
            while len((self._folder / "ledger").read_text().split()) < lines:
                time.sleep(0.1)

    def tear(self) -> int:
        """Cut this work's files short, and leave a half-written line on all others. Returns their count."""
        store = self._server.sandbox.sessions / "stores/0"
        ours = [store / f"live/{goal['runId']}.jsonl" for goal in self._goals]
        ours += [store / f"sweeps/{goal['sweep']['id']}/journal" for goal in self._goals if goal["sweep"]]
        appended = ("live/*.jsonl", "sweeps/*/journal", "sweeps/*/*/record.json", "results.jsonl")
        files = [path for pattern in appended for path in store.glob(pattern)]
        records = [path.read_bytes().partition(b"\n")[0] for path in ours[:1]]
        for path in files:
            data = path.read_bytes()
            kept, newline, last = data.rpartition(b"\n")
            if path in ours and newline:
                path.write_bytes(kept + newline + self._part_of(last))
            elif data:  # What a request was told is on the disk. Only the line after it may be torn.
                _append(path, b"\n" + self._part_of(last.strip() or records[0]))
        for index in store.glob("results.index"):
            index.write_bytes(self._part_of(index.read_bytes()))
            files.append(index)
        return len(files)

    def _part_of(self, data: bytes) -> bytes:
        """Its start, perhaps with zeros for the rest, as when a file's size was written before its data."""
        part = data[: self._rng.randrange(max(1, len(data.rstrip(b"\0"))))]
        return part.ljust(len(data), b"\0") if self._rng.random() < 0.5 else part

    def finish_work(self) -> list[str]:
        (self._folder / "go").touch()
        ends = [self._post(f"{goal['runId']}/wait") for goal in self._goals]
        assert [each["exitCode"] for each in ends] == [3, 0, 5, 0], ends
        sweeps = (goal["sweep"]["id"] for goal in self._goals if goal["sweep"])
        rows = [row for key in sweeps for row in self._get(f"host/sweeps/{key}/rows")["rows"]]
        found = [(row["metrics"]["m"], row["exitCode"], row["attempts"]) for row in rows]
        assert found == [(n, 0, 1) for n in (2, 3, 5, 6, 7)], rows
        return list("1234567")


def _append(path: Path, data: bytes) -> None:
    with path.open("ab") as file:
        file.write(data)
