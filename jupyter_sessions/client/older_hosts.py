"""Support for a host that kept running through an upgrade, and so sends fewer fields."""

from __future__ import annotations

from typing import Any


def complete(reply: dict[str, Any]) -> dict[str, Any]:
    """Add defaults for the newer fields if `reply` is a session. Other objects are returned unchanged."""
    if "jobOf" in reply or not {"terminalName", "status"} <= reply.keys():
        return reply
    return {
        "phase": "running" if reply["status"] == "running" else "ended",
        "hasStarted": True,
        "waitingFor": None,
        "startsAt": None,
        "unreachable": False,
        "private": False,
        "startedBy": None,
        "capture": False,
        "notices": [],
        "replacedBy": None,
        "expectedExit": 0,
        "drawnCols": reply["cols"],
        "cause": None,
        "unwrittenBytes": reply.get("lostBytes", 0),
        **dict.fromkeys(["queue", "continuedBy", "sweep", "jobOf", "members"]),
        **dict.fromkeys(["watched", "awaitsChange"], False),
        **reply,
    }
