"""Reading what earlier releases stored. Every old shape is known here, and nowhere else."""

from __future__ import annotations

import contextlib
import json
import shutil
from collections.abc import Callable, Iterator, Mapping, Set
from pathlib import Path
from typing import Any

import psutil

from ..wire.states import Result
from .disk import fsync

Json = dict[str, Any]


def layout(data: Path, live: Path, logs: Path) -> None:
    """Move each `runs/RUN/record.json` to `live`, and the folders to `logs`. Safe to repeat after a crash.

    `runs` becomes a link. Running holders write through it, and release 0.1, which would take every folder
    for a damaged run, refuses a store that has it.
    """
    runs = data / "runs"
    if runs.is_dir() and not runs.is_symlink():
        folders = list(filter(Path.is_dir, runs.iterdir()))
        for folder in folders:
            file = live / f"{folder.name}.jsonl"
            if (folder / "record.json").exists():
                (folder / "record.json").rename(file)
            elif {path.name for path in folder.iterdir()} - {"record.new"}:
                file.touch(0o600)  # So that it is reported as damaged.
            elif not file.exists():
                shutil.rmtree(folder)
        fsync(live)
        if logs.exists():
            for folder in filter(Path.exists, folders):
                folder.rename(logs / folder.name)
            shutil.rmtree(runs)
        else:
            runs.rename(logs)
    with contextlib.suppress(OSError):
        runs.symlink_to(logs.name)


def record(body: Json) -> Json:
    """Bring a stored record up to the current format. A damaged one may raise KeyError or TypeError."""
    if body["format"] < 3:
        _add_phase(body)
        _add_results(body)
        _rename_links(body)
        _rename_round(body)
        if (body.get("origin") or {}).get("isGroup"):  # It ran `true`.
            body["request"].pop("command", None)
        body["membersReleasedAt"] = body["startedAt"] if body.get("hasLetGo") else None
    return body


def _add_phase(body: Json) -> None:
    if body.get("phase") is None:  # Format 1.
        body["hasStarted"] = "pid" in body["handle"] or bool(body["marks"])
        body["phase"] = "running" if body["hasStarted"] else "starting"
        if body.pop(
            "awaitsRerun", False
        ):  # Adoption finds the exit again in its file, and so plans the rerun.
            body["marks"] = body["marks"][:-1]


def _rename_links(body: Json) -> None:
    schedule, job = body.get("schedule") or {}, body.get("job") or {}
    if job.get("retries"):
        body["failures"] = job["retries"] - job.get("retriesLeft", 0)
    body["rerunOf"] = schedule.get("follows") or job.get("previousRun")
    if schedule:
        waits_for = schedule.get("behind") or list(filter(None, [schedule.get("follows")]))
        schedule.update(needs=schedule.get("after"), waitsForExitOf=waits_for)


def _add_results(body: Json) -> None:
    is_reused, expected = (body.get("schedule") or {}).get("reused"), body["request"].get("expectedExit") or 0
    for exit in filter(None, (mark["exit"] for mark in body["marks"])):
        exit["result"] = (
            "succeeded" if is_reused else Result.of(exit["endReason"], exit["exitCode"], expected)
        )


def _rename_round(body: Json) -> None:
    """A sweep's own run had a backend, and found what it could reuse before it counted as started."""
    if sweep := body.pop("round", None):
        body.update(sweep={**sweep, "id": sweep["sweep"]}, handle={"backend": "holder"})
        body["mayReuse"] &= not body["hasStarted"]
        body["phase"] = "pending" if body["phase"] == "starting" else body["phase"]


def jobs(folder: Path, entries: list[Json], known: Set[tuple[int, int]]) -> Iterator[tuple[Json, str]]:
    """The record of each attempt that a sweep of format 1 ended, with the id of the sweep's run at the time.

    Its journal had an `outcome` beside each record. `known` has the numbers and attempts to leave out.
    """
    for outcome in filter(None, (entry.get("outcome") for entry in entries)):
        if (outcome["number"], outcome["lastAttempt"]) not in known:
            key, found = f"{folder.name}_{outcome['number']}_{outcome['lastAttempt']}", {}
            with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
                found = record(json.loads((folder / key / "record.json").read_bytes()))
            found = found if found.get("phase") == "ended" else record(_job(folder, key, outcome))
            if not outcome["fingerprint"][0].startswith(folder.name):  # The id of the job that did the work.
                found["schedule"] = {"reused": True}
            yield found, outcome["round"]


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


def variables(file: Path) -> str | None:
    """The values that release 0.1 left beside the sockets, if they are from this boot and container."""
    try:
        began = psutil.Process(1).create_time()
    except psutil.Error:
        began = psutil.boot_time()
    return file.read_text("utf-8", "replace") if file.stat().st_mtime >= began else None


def holders_env(memo: Mapping[str, Any], given: list[str]) -> tuple[Json, Json | None]:
    """A released holder has its run's environment, in which those `given` are mixed with the host's own."""
    return {name: value for name, value in (memo["env"] or {}).items() if name in given}, memo["baseEnv"]


def watched_files(
    stored: Json, scan: Callable[[], Mapping[str, Any]], ctime: Callable[[str], int | None]
) -> Json:
    """Release 0.1 stored each watched file's ctime. A file that still has that one gets its digest."""
    if any(isinstance(each, int) for each in stored.values()):
        return stored | {path: now for path, now in scan().items() if stored.get(path) == ctime(path)}
    return stored
