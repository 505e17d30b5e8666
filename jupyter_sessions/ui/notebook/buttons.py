"""What a widget's buttons do."""

from __future__ import annotations

import time

from ...client import front_end, jobs
from ...client.lookup import Scope
from ...client.run import Run
from ...wire.errors import ApiError, SessionError, some_of
from ...wire.replies import Wire

READING_SECONDS = 0.5  # A press that comes sooner was made before the question could be seen.
CONFIRM_SECONDS = 15  # How long a widget shows the question.


def is_live(session: Wire) -> bool:
    """Whether Stop has something to end. A watch and a group go on after their own run."""
    return bool(
        session["status"] == "running"
        or (session["watched"] and session["listed"])
        or any(each["phase"] != "ended" for each in session["members"] or ())
    )


def again_button(session: Wire) -> tuple[str, bool]:
    """The label of the button that runs it again, and whether there is anything for it to do."""
    if tally := session["sweep"]:
        return "Retry failed", bool(tally["counts"].keys() - {"succeeded", "running", "pending"})
    if session["jobOf"]:
        return "Retry failed", session["status"] == "exited" and session["label"]["tone"] != "good"
    return "Run again", session["phase"] != "pending" or session["awaitsChange"]


class Buttons:
    """Handles clicks. One that would end a live run, or change its environment, needs a second press."""

    def __init__(self) -> None:
        self._about: tuple[str, str] | None = None  # The verb and run id of the last click.
        self._asked_at: dict[str, float] = {}  # By kind of question about that click.

    def act(self, verb: str, run: Run | None, clicked_on: str | None = None) -> None:
        """Carry out a click, unless it waited behind a cell and its run has been replaced since."""
        if run is None or clicked_on not in (None, run.id):
            raise SessionError("That click was for an earlier run, so nothing was done.")
        if self._about != (verb, run.id):
            self._about, self._asked_at = (verb, run.id), {}
        if verb == "stop":
            run.stop()
        elif verb == "close":
            self._ask_if_live(run, "Press \N{MULTIPLICATION SIGN} once more to stop and close it.")
            run.close()
        elif run.state["sweep"] or run.state["jobOf"]:
            jobs.retry(Scope(run.endpoint, "."), front_end.current(), [run])
        else:
            self._run_again(run)

    def _was_asked(self, kind: str) -> bool:
        at = self._asked_at.get(kind)
        return at is not None and READING_SECONDS < time.monotonic() - at < CONFIRM_SECONDS

    def _ask_if_live(self, run: Run, how_to_go_on: str) -> None:
        # Not `refresh`, which keeps an ended run's state, while its members and its watch may have changed.
        if is_live(run.details()) and not self._was_asked("live"):
            self._asked_at["live"] = time.monotonic()
            raise SessionError(f'"{run.name}" is still running. {how_to_go_on}')

    def _run_again(self, run: Run) -> None:
        state = run.details()
        is_between_runs = state["awaitsChange"] or (state["watched"] and state["endedAt"])
        if state["members"] or not is_between_runs:
            self._ask_if_live(run, "Press Run again once more to stop it first.")
        try:
            run.run_again(any_env=self._was_asked("environment"))
        except ApiError as error:
            if error.code != "ENV_UNKNOWN" or run.state["mode"] != "command":
                raise
            self._asked_at["environment"] = time.monotonic()
            lost = some_of(error.extra["variables"]) or "its environment"
            message = (
                f'"{run.name}" ran with {lost}, which is no longer kept. Run the '
                "cell or command that started it, or press Run again once more for this kernel's environment."
            )
            raise error.reworded(message) from None
