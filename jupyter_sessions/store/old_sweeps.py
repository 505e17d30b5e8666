"""The journal of a sweep of format 1."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator, Set
from pathlib import Path

from .migration import Json, record


def jobs(folder: Path, entries: list[Json], known: Set[tuple[int, int]]) -> Iterator[tuple[Json, str]]:
    """The record of each attempt that a sweep of format 1 ended, with the id of the sweep's run at the time.

    Its journal had an `outcome` beside each record. `known` has the numbers and attempts to leave out.
    """
    for outcome in filter(None, (entry.get("outcome") for entry in entries)):
        if (outcome["number"], outcome["lastAttempt"]) not in known:
            key, found = f"{folder.name}_{outcome['number']}_{outcome['lastAttempt']}", {}
            with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
                found = record(json.loads((folder / key / "record.json").read_bytes()))
            is_whole = found.get("phase") == "ended"
            yield found if is_whole else record(_job(folder, key, outcome)), outcome["round"]


def _job(folder: Path, key: str, outcome: Json) -> Json:
    """The record of an attempt that had only its outcome."""
    exit, began, is_own = outcome["exit"], outcome["startedAt"], outcome["attempt"] == outcome["lastAttempt"]
    if not is_own:  # It never started, and its outcome repeats the one before.
        exit, began = (
            {"exitCode": None, "signal": None, "endReason": "stopped", "endedAt": exit["endedAt"]},
            None,
        )
    failure = {
        "status": 500,
        "error": "Job did not start",
        "code": "SPAWN_FAILED",
        "message": exit.get("cause"),
    }
    return {
        "format": 2,
        "runId": key,
        "sessionId": key.rpartition("_")[0],
        "terminalName": key,
        "request": json.loads((folder / "sweep.json").read_bytes())["template"],
        "fingerprint": outcome["fingerprint"][1],
        **dict.fromkeys(["createdAt", "startedAt"], began or exit["endedAt"]),
        "handle": {"backend": "holder"},
        "phase": "ended",
        "hasStarted": bool(began),
        "failure": failure if is_own and not began and outcome["state"] == "failed" else None,
        "schedule": {},
        "job": {
            "order": 0,
            "sweep": folder.name,
            "number": outcome["number"],
            "attempt": outcome["lastAttempt"],
        },
        "marks": [{"offset": outcome["logBytes"] * is_own, "exit": exit}],
    }
