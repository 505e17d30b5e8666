"""Several runs' logs as one text."""

from __future__ import annotations

import codecs
import json
from collections.abc import Iterator, Sequence
from typing import Any

from . import blocking
from .errors import UsageError
from .output import BLOCK_BYTES
from .run import Run

POLL_SECONDS = 0.1


class MergedLogs:
    def __init__(self, runs: Sequence[Run], *, timestamps: bool, colour: bool, follow: bool) -> None:
        self._endpoint = runs[0].endpoint
        if any(run.endpoint != self._endpoint for run in runs):
            raise UsageError(
                "These runs are on two of your servers, so their logs cannot be merged. Ask for each."
            )
        names = len(runs) > 1 or has_members(runs[0])
        self._body: dict[str, Any] = {"runs": [run.id for run in runs], "names": names}
        self._body.update(timestamps=timestamps, colour=colour, follow=follow)
        self._cursor: dict[str, Any] = {}

    def so_far(self, lines: int | None) -> Iterator[str]:
        body = json.dumps({**self._body, "lines": lines}).encode()
        with self._endpoint.open("POST", "host/logs", body) as response:
            self._cursor = json.loads(response.headers["X-Cursor"])
            yield from codecs.iterdecode(iter(lambda: response.read(BLOCK_BYTES), b""), "utf-8")

    def follow(self) -> Iterator[str]:
        """Yield the text that comes after `so_far`, until every run has ended."""
        while not self._cursor["ended"]:
            blocking.sleep(POLL_SECONDS)
            body = json.dumps({**self._body, **self._cursor}).encode()
            text, headers = self._endpoint.fetch("POST", "host/logs", body)
            self._cursor = json.loads(headers["X-Cursor"])
            yield text.decode()


def follow(run: Run) -> Iterator[str]:
    logs = MergedLogs([run], timestamps=False, colour=False, follow=True)
    yield from logs.so_far(None)
    yield from logs.follow()


def has_members(run: Run) -> bool:
    """Whether the run is a sweep or a group, whose log is merged from other runs."""
    return bool(run.state["sweep"] or run.state["members"] is not None)
