"""A widget's Run again button."""

from __future__ import annotations

from ..client.run import Run
from ..model.errors import ApiError, some_of


class RunAgain:
    """If the run's environment is gone, the first press says so, and the second goes on without it."""

    def __init__(self) -> None:
        self._warned_of: str | None = None

    def press(self, run: Run) -> None:
        try:
            run.run_again(any_env=self._warned_of == run.id)
        except ApiError as error:
            if error.code != "ENV_UNKNOWN" or run.state["mode"] != "command":
                raise
            self._warned_of = run.id
            lost = some_of(error.extra["variables"]) or "its environment"
            message = (
                f'"{run.name}" ran with {lost}, which the host has not kept since it restarted. Run the '
                "cell or command that started it, or press Run again once more for this kernel's environment."
            )
            raise error.reworded(message) from None
