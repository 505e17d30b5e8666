"""The tools, as blocking calls of the client. A docstring is what the agent reads about its tool."""

import contextlib
import functools
from typing import Annotated

from pydantic import Field

from ...client import merged, output, reading
from ...client.errors import NoAnswer, UsageError
from ...client.options import RunOptions
from ...client.patience import patience
from ...client.running import RunCall
from ...client.runs import SHOWN_ROWS
from ...client.session import Session
from ...display import tables
from ...display.runs import of_runs
from ...wire.errors import ApiError
from . import replies
from .access import Access
from .agent import AgentFrontEnd
from .calls import current_call
from .watching import Outcome, Waiter

MERGED_LINES = 100
DEFAULT_SECONDS = 30  # Many clients give up on a call after a minute.
MAX_SECONDS = 600
ANSWER_SECONDS = 3  # How long a program gets to react to input.

Name = Annotated[str, Field(description="A run's name, an action, or an id")]
Timeout = Annotated[
    float, Field(ge=0, le=MAX_SECONDS, description="The most seconds to wait. The run goes on after that")
]
Cursor = Annotated[int | None, Field(description="From an earlier reply about this run")]
Action = Annotated[str | None, Field(description="One of list_actions. Or give command")]
Arguments = Annotated[list[str] | None, Field(description="For the action")]
Command = Annotated[str | None, Field(description="Text for a POSIX shell")]
NewName = Annotated[str | None, Field(description="What to call the run")]
Folder = Annotated[str | None, Field(description="A folder in the project")]
Variables = Annotated[dict[str, str] | None, Field(description="More environment variables")]


class Tools:
    def __init__(self, access: Access) -> None:
        self._access, self._scope = access, access.scope

    def list_actions(self) -> str:
        """List the project's named commands, which run and start take as `action`."""
        return f"{self._access.describe()}\n{tables.of_actions(self._access.actions()).to_text()}"

    def list_sessions(self) -> str:
        """List the project's runs, the user's too, oldest first."""
        runs, hidden = self._scope.listing()
        states = [run.state for run in runs]
        return tables.of_sessions(states, hint="No sessions in this project.", hidden=hidden).to_text()

    def list_results(self, name: Annotated[str | None, Field(description="A name or a glob")] = None) -> str:
        """List the project's earlier runs and jobs, newest first, with their parameters and metrics."""
        notes, limit = list[str](), SHOWN_ROWS + 1
        rows = self._scope.results(name, None, failed=False, everywhere=False, limit=limit, warn=notes.append)
        return "\n".join([of_runs(rows, SHOWN_ROWS, "Give a name to see others.").to_text(), *notes])

    def run(
        self,
        action: Action = None,
        command: Command = None,
        args: Arguments = None,
        name: NewName = None,
        cwd: Folder = None,
        env: Variables = None,
        timeout: Timeout = DEFAULT_SECONDS,
    ) -> str:
        """Run an action or a command in a terminal, and give its result and output.

        It comes back early if the run asks for input. After the timeout the run goes on: use wait or stop.
        If the call is cancelled, as when your client gives up on it, the run is stopped.
        """
        options = RunOptions(command=command, name=name, cwd=cwd, env=env)
        return self._launch(action, args or [], options, Waiter(), timeout)

    def start(
        self,
        action: Action = None,
        command: Command = None,
        args: Arguments = None,
        name: NewName = None,
        cwd: Folder = None,
        env: Variables = None,
        ready_text: Annotated[str | None, Field(description="It is ready once it prints this")] = None,
        ready_port: Annotated[int | None, Field(description="It is ready once it listens here")] = None,
        timeout: Timeout = DEFAULT_SECONDS,
    ) -> str:
        """Start a server, a watcher or an interactive program, and come back once it has started or is ready.

        It lasts until it is stopped, even if you reconnect. If it is running already, you get that run.
        """
        options = RunOptions(
            command=command, name=name, cwd=cwd, env=env, ready_text=ready_text, ready_port=ready_port
        )
        return self._launch(action, args or [], options, Waiter(until_ready=True), timeout)

    def _launch(
        self, action: str | None, args: list[str], options: RunOptions, waiter: Waiter, timeout: float
    ) -> str:
        self._access.check(action, args, options)
        front = AgentFrontEnd()
        call = RunCall(self._scope, front, action, args, {**options, "stdin": True})
        tool_call = current_call.get()
        try:
            with tool_call.uninterrupted():
                run = call.ask(startedBy=tool_call.client, sameEnv=not waiter.until_ready)
        except ApiError as error:
            if error.code != "RUN_DIFFERS":
                raise
            raise error.reworded(f"{error.extra['conflict']} Stop that, or give this another name.") from None
        self._access.given.add(run.id)
        if not run.adopted:
            tool_call.undo = functools.partial(self.stop, run.id)
        outcome = waiter.until(run, timeout)
        if outcome.run.id != run.id:
            front.say(f'Joined "{run.name}", which somebody else started meanwhile.')
        if outcome.is_late:
            front.say(_still_going(timeout))
        return self._reply(outcome, 0, front.said)

    def read(self, name: Name, cursor: Cursor = None, timeout: Timeout = 0) -> str:
        """Read a run's output. With a cursor: the next part, with nothing repeated or skipped.

        With none: all of it, or if that is long, its start and its end. The timeout is for new output.
        """
        run = self._access.find(name)
        if merged.has_members(run):
            last = output.whole(run, MERGED_LINES)[-replies.PAGE_BYTES :]
            return f"{replies.state_of(run)}\nIts last lines. For more, read a run that they name.\n{last}"
        since = reading.q_of(run, cursor)
        if timeout:
            reading.first_part(run, since, timeout)
        outcome = Waiter().until(run, 0)
        return self._reply(outcome, since, [], is_paged=cursor is not None)

    def screen(self, name: Name) -> str:
        """What a run's terminal shows now. Use it for menus, editors and progress bars."""
        run = self._access.find(name)
        return f"{replies.state_of(run)}\nIts screen:\n{run.visible_text()}"

    def send(
        self,
        name: Name,
        text: Annotated[str, Field(description="What to type")] = "",
        keys: Annotated[
            list[str] | None,
            Field(description="Pressed after the text, in place of Enter: down, tab, ctrl-c"),
        ] = None,
        enter: Annotated[bool, Field(description="False leaves Enter out")] = True,
        timeout: Timeout = ANSWER_SECONDS,
    ) -> str:
        """Type into a run that was started here, and give what it prints until it asks again or ends."""
        run = self._access.find_own(name)
        since = run.details()["q"]
        if text or not keys:
            Session(run).send(text, enter=enter and not keys, timeout=timeout)
        if keys:
            Session(run).press(*keys, timeout=timeout)
        return self._reply(Waiter().until(run, timeout), since, [])

    def wait(
        self,
        name: Name,
        text: Annotated[str | None, Field(description="Wait for this text instead")] = None,
        regex: Annotated[str | None, Field(description="Or for this Python regular expression")] = None,
        screen: Annotated[bool, Field(description="Look for it on the visible screen")] = False,
        cursor: Cursor = None,
        ignore_prompt: Annotated[bool, Field(description="Go on waiting while it reads input")] = False,
        timeout: Timeout = DEFAULT_SECONDS,
    ) -> str:
        """Wait until a run ends or prints a text. It comes back early if the run asks for input.

        Only the output after the cursor counts and is given. With none, that after the last send.
        """
        run = self._access.find(name)
        if screen and text is None and regex is None:
            raise UsageError("screen needs text or regex.")
        since = run.details()["inputQ"] or 0 if cursor is None else reading.q_of(run, cursor)
        pattern = {"text": text, "regex": regex, "screen": screen, "since": since or None}
        waiter = Waiter({} if text is None and regex is None else pattern, heeds_prompts=not ignore_prompt)
        outcome = waiter.until(run, timeout)
        notes = ["There was no match."] * bool(waiter.pattern and outcome.match is None)
        return self._reply(outcome, since, notes + [_still_going(timeout)] * outcome.is_late)

    def stop(self, name: Name, timeout: Timeout = DEFAULT_SECONDS) -> str:
        """Stop a run that was started here, with all its processes: Ctrl-C, and then signals.

        Its output is kept.
        """
        run = self._access.find_own(name)
        if (successor := run.exit and run.successor()) and not successor["startedBy"]:
            return replies.state_of(run)  # A stop would go on to the user's run that has taken its place.
        with contextlib.suppress(NoAnswer), patience(timeout, slack=0):  # The host finishes the stop itself.
            run.stop()
        return replies.state_of(run.refresh())

    def _reply(self, outcome: Outcome, since: int, notes: list[str], *, is_paged: bool = False) -> str:
        self._access.given.update([outcome.run.id, outcome.shown.id])
        outcome.run.refresh()
        return replies.about(outcome, since, notes, is_paged=is_paged)


def _still_going(timeout: float) -> str:
    return f"The wait ran out after {timeout:g} s, and the run goes on."
