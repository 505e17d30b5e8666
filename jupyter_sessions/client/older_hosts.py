"""A host goes on running through an upgrade, and one of an earlier release says less about a session."""

from __future__ import annotations

from typing import Any


def complete(reply: dict[str, Any]) -> dict[str, Any]:
    """Any object of a reply. If it is a session that lacks the newer fields, it gets them."""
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
