"""Reading what earlier releases stored. Every old shape is known here, and nowhere else."""

from __future__ import annotations

from typing import Any

from ..wire.states import Result

Json = dict[str, Any]


def record(body: Json) -> Json:
    """Bring a stored record up to the current format. A damaged one may raise KeyError or TypeError."""
    if body["format"] < 3:
        _add_phase(body)
        _add_results(body)
    return body


def _add_phase(body: Json) -> None:
    if body.get("phase") is None:  # Format 1.
        body["hasStarted"] = "pid" in body["handle"] or bool(body["marks"])
        body["phase"] = "running" if body["hasStarted"] else "starting"


def _add_results(body: Json) -> None:
    is_reused, expected = (body.get("schedule") or {}).get("reused"), body["request"].get("expectedExit") or 0
    for exit in filter(None, (mark["exit"] for mark in body["marks"])):
        exit["result"] = (
            "succeeded" if is_reused else Result.of(exit["endReason"], exit["exitCode"], expected)
        )
