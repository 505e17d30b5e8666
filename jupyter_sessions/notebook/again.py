"""A widget's Run again button."""

from __future__ import annotations

import time

from ..client.run import Run
from ..model.errors import ApiError, SessionError, some_of

CONFIRM_SECONDS = 15  # As long as a widget shows the question.


class RunAgain:
    """If the run is running, or its environment is gone, a press says so, and the next goes on."""

    def __init__(self) -> None:
        self._warnings: dict[str, tuple[str, float]] = {}  # Of each kind: the run, and when.

    def _was_warned(self, kind: str, run: Run) -> bool:
        run_id, at = self._warnings.get(kind, ("", 0))
        return run_id == run.id and time.monotonic() - at < CONFIRM_SECONDS

    def press(self, run: Run) -> None:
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
