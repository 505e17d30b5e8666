"""What exactly produced a run."""

from __future__ import annotations

import re
from typing import Any

from .run import Run


def info_of(run: Run) -> dict[str, Any]:
    """Fetch a run's info, with snake_case keys and times in seconds since the epoch."""
    info = _in_snake_case(run.endpoint.get(f"{run.refresh().id}/info"))
    times = {key: info[key] and info[key] / 1000 for key in ("started_at", "ended_at")}
    return {**info, **times, "attempts": list(map(_in_snake_case, info["attempts"]))}


def _in_snake_case(reply: dict[str, Any]) -> dict[str, Any]:
    return {re.sub("[A-Z]", r"_\g<0>", key).lower(): value for key, value in reply.items()}
