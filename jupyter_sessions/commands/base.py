"""What each verb does, for the magic and the command line alike."""

from __future__ import annotations

import codecs
import collections
import contextlib
import getpass
import json
import re
import shlex
import shutil
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ..client.errors import SessionNotFound, UsageError
from ..client.front_end import FrontEnd
from ..client.lookup import Scope
from ..client.options import RunOptions, ShellOptions, display_options
from ..client.running import RunCall, explain, follow_until_ready
from ..client.session import Session
from ..client.shells import DEFAULT_NAME, open_shell, take_turn
from ..client.transport import Endpoint, Wire
from ..display import status, tables
from ..display.options import DisplayOptions
from ..model.errors import ApiError, SessionError, did_you_mean
from ..model.store_paths import short_path
from ..output.plain import whole_lines
from .waiting import Waiter


class Commands:
    """A method for each verb. The notebook and the command line add those that differ between them."""

    max_log_lines: int | None = None  # Without -n.

    def __init__(self, front: FrontEnd, args: Namespace) -> None:
        self.front, self.args, self.scope = front, args, Scope.here()

    def execute(self) -> Any:
        return getattr(self, f"do_{self.args.verb}")()

    def _options(self, kind: type = RunOptions) -> Any:
        given = {name: value for name, value in vars(self.args).items() if value is not None}
        options = {name: value for name, value in given.items() if name in kind.__annotations__}
        return {**options, "env": dict(options["env"])} if "env" in options else options

    def _report(self, session: Session) -> None:
        plain = bool(getattr(self.args, "plain", False))
        self.front.write(status.one_line(session._refresh(), plain=plain) + "\n")

    def _launch(self, *, to_the_end: bool) -> Session:
        action, *args = self.args.words or [None]
        if action is None and not (self.args.command or "").strip():
            verb = f"{self.front.prefix} {self.args.verb}"
            raise UsageError(f"Say what to run: `{verb} ACTION`, or `{verb} -- COMMAND`.")
        try:
            return RunCall(self.scope, self.front, action, args, self._options()).go(to_the_end=to_the_end)
        except ApiError as error:
            if error.code != "ACTION_NOT_FOUND" or not shutil.which(action or ""):
                raise
            line = f"{self.front.prefix} {self.args.verb} -- {shlex.join(self.args.words)}"
            message = f"{error.message} To run it as a command: `{line}`."
            raise error.reworded(message) from None

    def do_run(self) -> Session:
        return self._launch(to_the_end=True)

    def do_start(self) -> Session:
        return self._launch(to_the_end=False)

    def do_watch(self) -> Session:
        session = self.scope.find(self.args.name)
        self.front.watch(
            session,
            DisplayOptions(display_options(self._options()).tail, keyboard=self.args.verb == "attach"),
        )
        return session

    do_attach = do_watch

    def do_restart(self) -> Session:
        session = self.scope.find(self.args.name).restart()
        follow_until_ready(self.front, session, display_options(self._options()))
        return session

    def do_shell(self) -> Session:
        shell = open_shell(
            self.scope, self.front, self.args.name or DEFAULT_NAME, self._options(ShellOptions)
        )
        if self.args.quiet or not self.front.can_attach:
            self._report(shell)
        else:
            self.front.watch(shell, display_options(self._options()))
        return shell

    def do_exec(self) -> Any:
        args = self.args
        if not (args.command or "").strip():
            raise UsageError("Give the command after `--`, or as the body of a `%%session exec` cell.")
        if args.name:
            shell = self.scope.find(args.name)
        else:
            shell = open_shell(self.scope, self.front, DEFAULT_NAME, self._options(ShellOptions))
        look = display_options(self._options())
        return take_turn(
            self.front, shell, args.command, look, timeout=args.timeout, check=args.check is not False
        )

    def do_send(self) -> None:
        session, text = self.scope.find(self.args.name), " ".join(self.args.text)
        if self.args.secret:
            if text:
                raise UsageError("With --secret, leave the text out: you will be asked for it.")
            if self.front.is_unattended_kernel:
                raise UsageError("--secret asks for the text, and nobody can type here.")
            try:
                text = getpass.getpass(f"Secret for {session.name}: ")
            except EOFError:
                raise UsageError("--secret asked for the text, and got end of file.") from None
            prompt = session._screen(lines=1)["prompt"]
            if prompt and prompt["certain"] and not prompt["secret"]:
                raise SessionError(
                    f'"{session.name}" would echo the secret into its log, so it was not sent.'
                )
        session.send(text, enter=not self.args.no_enter)

    def _each(self, on_plan: Callable[[Endpoint, Wire], None]) -> list[Session]:
        """The sessions that the names stand for, once `on_plan` has dealt with each waiting plan."""
        found: list[Session] = []
        for name in self.args.names:
            plans = self.scope.plans(name)
            for endpoint, plan in plans:
                on_plan(endpoint, plan)
            with contextlib.suppress(*[SessionNotFound] if plans else []):
                found += self.scope.find_all(name)
        return list(dict.fromkeys(found))

    def _cancel(self, endpoint: Endpoint, plan: Wire) -> None:
        endpoint.call("DELETE", f"plans/{plan['planId']}")
        self.front.write(f"{status.printable(plan['name'])} will not start.\n")

    def _in_parallel(self, verb: str, **options: Any) -> list[Session]:
        from concurrent.futures import ThreadPoolExecutor

        sessions = self._each(self._cancel)
        with ThreadPoolExecutor(64) as pool:
            list(pool.map(lambda session: getattr(session, verb)(**options), sessions))
        return sessions

    def _mention_namesakes(self) -> None:
        """One name can be running in several folders, and stands for only one of those runs."""
        for each in self.scope.sessions():
            if each.name in self.args.names and each._state["status"] == "running":
                where = short_path(each._state["cwd"])
                self.front.write(status.printable(f"Another {each.name}, {each.id}, runs in {where}.") + "\n")

    def do_stop(self) -> None:
        for session in self._in_parallel("stop", grace=self.args.grace):
            self._report(session)
        self._mention_namesakes()

    def do_close(self) -> None:
        for session in self._in_parallel("close", purge=bool(self.args.purge)):
            self.front.write(f"Closed {status.printable(session.name)}.\n")
        self._mention_namesakes()

    def _waited_for(self, waiter: Waiter) -> list[Session]:
        return self._each(waiter.wait_for_plan)

    def do_wait(self) -> Session | list[Session]:
        args = self.args
        if args.text is not None and args.regex is not None:
            raise UsageError("Give --text or --regex, not both.")
        waiter = Waiter(self.front, args.text if args.regex is None else _compile(args.regex), args.timeout)
        try:
            sessions = self._waited_for(waiter)
            waiter.wait(sessions, self._report)
        except KeyboardInterrupt as interrupt:
            explain(interrupt, "Nothing was stopped.")
            raise
        return sessions[0] if len(sessions) == 1 else sessions

    def do_logs(self) -> None:
        args, session = self.args, self.scope.find(self.args.name)
        if args.previous:
            if not (previous := session._details()["previousRunId"]):
                raise SessionNotFound(f'No earlier run of "{session.name}" is kept.')
            session = self.scope.find(previous)
        pattern = None if args.grep is None else _compile(args.grep)
        limit = args.lines if args.lines is not None or self.max_log_lines is None else self.max_log_lines + 1
        query = {"lines": None if pattern else limit}
        with session._endpoint.open("GET", f"{session.run_id}/output", query=query) as response:
            q = int(response.headers["X-Q"])
            text: Iterator[str] = codecs.iterdecode(
                iter(lambda: response.read(256 * 1024), b""), "utf-8", "replace"
            )
            text = text if pattern is None else _matching(text, pattern)
            self.write_log(text if limit is None else _last_lines(text, limit))
        if args.follow and session.status == "running":
            with contextlib.suppress(KeyboardInterrupt):
                for part in session._stream(q) if pattern is None else _matching(session._stream(q), pattern):
                    self.front.write(part)

    def write_log(self, parts: Iterable[str]) -> None:
        for part in parts:
            self.front.write(part)

    def _show(self, table: tables.Table, data: object) -> None:
        if self.args.json:
            self.front.write(json.dumps(data, indent=2) + "\n")
        else:
            self.front.show_table(table)

    def do_list(self) -> None:
        sessions = [session._state for session in self.scope.sessions(everywhere=bool(self.args.all))]
        where = "" if self.args.all else " in this project"
        hint = f"No sessions{where}. `{self.front.prefix} actions` lists what can be run."
        self._show(tables.of_sessions(sessions, hint=hint), {"sessions": sessions})

    def do_actions(self) -> None:
        project = self.scope.project()
        self._show(tables.of_actions(project), project)

    def do_history(self) -> None:
        name, limit = self.args.name, self.args.limit
        events = self.scope.history(10_000 if name else max(1, limit))
        if name:
            with contextlib.suppress(ApiError):
                name = self.scope.action_id(name)
            known = {event["name"] for event in events}
            events = [
                event for event in events if name in (event["name"], event["sessionId"], event["runId"])
            ]
            if not events:
                raise SessionNotFound(f'Nothing is known of "{name}" here.{did_you_mean(name, known)}')
        self._show(tables.of_events(events[:limit]), {"events": events[:limit]})


def _compile(regex: str) -> re.Pattern[str]:
    try:
        return re.compile(regex)
    except (re.error, OverflowError, RecursionError) as error:
        raise UsageError(f'"{regex}" is not a valid regular expression: {error}.') from None


def _matching(parts: Iterable[str], pattern: re.Pattern[str]) -> Iterator[str]:
    return (line for line in whole_lines(parts) if pattern.search(line))


def _last_lines(parts: Iterable[str], count: int) -> Iterable[str]:
    return collections.deque(whole_lines(parts), count)
