"""What a widget's buttons do."""

from __future__ import annotations

import time
from collections.abc import Callable

from ..client.run import Run
from ..model.errors import ApiError, SessionError, some_of

READING_SECONDS = 0.5  # A press that comes sooner was made before the question could be seen.
CONFIRM_SECONDS = 15  # How long a widget shows the question.


class Buttons:
    """Handles clicks. Run again needs a second press if the run is live or its environment is gone."""

    def __init__(self) -> None:
        self._warnings: dict[str, tuple[str, float]] = {}  # By kind of warning: the run id, and when.

    def _was_warned(self, kind: str, run: Run) -> bool:
        run_id, at = self._warnings.get(kind, ("", 0))
        return run_id == run.id and READING_SECONDS < time.monotonic() - at < CONFIRM_SECONDS

    def act(self, verb: str, run: Run | None, clicked_on: str) -> None:
        """Carry out a click, unless it waited behind a cell and its run has been replaced since."""
        if run is None or run.id != clicked_on:
            raise SessionError("That click was for an earlier run, so nothing was done.")
        actions: dict[str, Callable[[], None]] = {
            "stop": run.stop,
            "close": run.close,
            "again": lambda: self.run_again(run),
        }
        actions[verb]()

    def run_again(self, run: Run) -> None:
        if not (run.refresh().exit or self._was_warned("running", run)):
            self._warnings["running"] = run.id, time.monotonic()
            raise SessionError(f'"{run.name}" is still running. Press Run again once more to stop it first.')
        try:
            run.run_again(any_env=self._was_warned("environment", run))
        except ApiError as error:
            if error.code != "ENV_UNKNOWN" or run.state["mode"] != "command":
                raise
            self._warnings["environment"] = run.id, time.monotonic()
            lost = some_of(error.extra["variables"]) or "its environment"
            message = (
                f'"{run.name}" ran with {lost}, which the host has not kept since it restarted. Run the '
                "cell or command that started it, or press Run again once more for this kernel's environment."
            )
            raise error.reworded(message) from None
