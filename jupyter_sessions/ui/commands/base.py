"""What each verb does, for the magic and the command line alike."""

from __future__ import annotations

import contextlib
import getpass
import itertools
import json
import re
import shlex
import shutil
from argparse import Namespace
from collections.abc import Callable, Container, Iterable, Iterator
from concurrent import futures
from dataclasses import replace
from typing import Any

from ...client.errors import SessionNotFound, UsageError
from ...client.front_end import FrontEnd
from ...client.interrupts import explain
from ...client.lookup import Scope, is_glob
from ...client.merged import has_members
from ...client.options import RunOptions, ShellOptions, display_options
from ...client.run import Run
from ...client.running import RunCall, follow_until_ready
from ...client.runs import SHOWN_ROWS
from ...client.session import Session, check_turn
from ...client.shells import DEFAULT_NAME, announce, open_shell
from ...client.turns import take_turn
from ...display import status, tables
from ...display.runs import of_runs
from ...store.paths import short_path
from ...wire.errors import ApiError, SessionError, did_you_mean
from ...wire.ids import short_id
from ...wire.replies import Wire
from .logs import show_log, show_merged
from .waiting import Waiter

WATCHED_LINES = 100  # How many earlier lines `watch` shows of a group.


class Commands:
    """A method for each verb. The notebook and the command line add those that differ between them."""

    max_log_lines: int | None = None  # The limit for `logs` without -n.

    def __init__(self, front: FrontEnd, args: Namespace) -> None:
        self.front, self.args, self.scope = front, args, Scope.here()

    def execute(self) -> Any:
        return getattr(self, f"do_{self.args.verb}")()

    def _options(self, kind: type = RunOptions) -> Any:
        given = {name: value for name, value in vars(self.args).items() if value is not None}
        options = {name: value for name, value in given.items() if name in kind.__annotations__}
        return {**options, "env": dict(options["env"])} if "env" in options else options

    def _report(self, run: Run) -> None:
        plain = bool(getattr(self.args, "plain", False))
        self.front.write(status.one_line(run.refresh().state, plain=plain) + "\n")

    def _launch(self, *, to_the_end: bool) -> Session:
        with self._what_to_run() as (action, args):
            return RunCall(self.scope, self.front, action, args, self._options()).go(to_the_end=to_the_end)

    @contextlib.contextmanager
    def _what_to_run(self) -> Iterator[tuple[str | None, list[str]]]:
        action, *args = self.args.words or [None]
        if action is None and not (callable(self.args.command) or (self.args.command or "").strip()):
            verb = f"{self.front.prefix} {self.args.verb}"
            raise UsageError(f"Say what to run: `{verb} ACTION`, or `{verb} -- COMMAND`.")
        try:
            yield action, args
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
        run = self.scope.find(self.args.name)
        if getattr(self.args, "widget", False):
            self.show_widget(run)
        elif run.state["members"] is not None:
            self.watch_group(run)
        else:
            self.front.watch(
                run, replace(display_options(self._options()), keyboard=self.args.verb == "attach")
            )
        return Session(run)

    do_attach = do_watch

    def watch_group(self, group: Run) -> None:
        show_merged(self.front, [group], self.write_log, lines=WATCHED_LINES, follow=True)

    def show_widget(self, run: Run) -> None:
        raise UsageError("--widget needs a notebook.")

    def do_mcp(self) -> None:
        raise UsageError("An MCP client starts this itself, as `jupyter sessions mcp`.")

    def do_restart(self) -> Session:
        run = self.scope.find(self.args.name, or_pending=True)
        run.restart()
        if run.state["members"] is not None:
            Waiter(self.front, None, None, on_screen=False).wait([run], self._report)
            return Session(run)
        follow_until_ready(self.front, run, display_options(self._options()))
        return Session(run)

    def do_shell(self) -> Session:
        name, display = self.args.name or DEFAULT_NAME, display_options(self._options())
        shell = open_shell(self.scope, self.front, name, self._options(ShellOptions))
        announce(self.front, shell, plain=display.plain)
        if self.args.quiet or not self.front.can_attach:
            self._report(shell)
        else:
            self.front.watch(shell, display)
        return Session(shell)

    def do_exec(self) -> Any:
        args = self.args
        if not (args.command or "").strip():
            raise UsageError("Give the command after `--`, or as the body of a `%%session exec` cell.")
        if args.name:
            shell = self.scope.find(args.name)
        else:
            shell = open_shell(self.scope, self.front, DEFAULT_NAME, self._options(ShellOptions))
        display = display_options(self._options())
        result = take_turn(self.front, shell, args.command, display, args.timeout)
        if args.check is not False:
            check_turn(Session(shell), result, display.expected_exit)
        return result

    def do_send(self) -> None:
        run, text = self.scope.find(self.args.name), " ".join(self.args.text)
        if self.args.secret:
            if text:
                raise UsageError("With --secret, leave the text out: you will be asked for it.")
            if self.front.is_unattended_kernel:
                raise UsageError("--secret asks for the text, and nobody can type here.")
            try:
                text = getpass.getpass(f"Secret for {run.name}: ")
            except EOFError:
                raise UsageError("--secret asked for the text, and got end of file.") from None
            prompt = run.screen(lines=1)["prompt"]
            if prompt and prompt["certain"] and not prompt["secret"]:
                raise SessionError(f'"{run.name}" would echo the secret into its log, so it was not sent.')
        if text or not self.args.key:
            Session(run).send(
                text, enter=not (self.args.no_enter or self.args.key), timeout=self.args.timeout
            )
        if self.args.key:
            Session(run).press(*self.args.key, timeout=self.args.timeout)

    def do_screen(self) -> None:
        self.front.write(self.scope.find(self.args.name).visible_text() + "\n")

    def _each(
        self, first: Callable[[Run], None], *, with_earlier: bool = False, may_be_gone: Container[str] = ()
    ) -> list[Run]:
        """Call `first` for each named run that has yet to start, then return the named runs."""
        found: dict[str, Run] = {}
        for name in self.args.names:
            unstarted = self.scope.unstarted(name)
            for run in reversed(unstarted):  # An action before its needs.
                first(run)
            try:
                found.update((run.id, run) for run in self.scope.find_all(name, with_earlier=with_earlier))
            except SessionNotFound:
                if not (unstarted or name in may_be_gone):
                    raise
        return list(found.values())

    def _in_parallel(
        self, act: Callable[[Run], None], *, with_earlier: bool = False, may_be_gone: Container[str] = ()
    ) -> list[Run]:
        """Cancel the named runs that wait, apply `act` to all at once, and return the runs to report."""
        cancelled = set()

        def cancel(run: Run) -> None:
            if run.endpoint.call("DELETE", f"plans/{run.id}")["state"] != "started":
                cancelled.add(run.id)
                fate = "is watched no more" if run.state["awaitsChange"] else "will not start"
                self.front.write(f"{status.printable(run.name)} {fate}.\n")

        runs = self._each(cancel, with_earlier=with_earlier, may_be_gone=may_be_gone)
        with futures.ThreadPoolExecutor(64) as pool:
            list(pool.map(act, runs))
        return [run for run in runs if run.id not in cancelled]

    def _mention_namesakes(self) -> None:
        """Mention runs of the same name in other folders, which the verb did not affect."""
        for run in () if getattr(self.args, "plain", False) else self.scope.runs():
            if run.name in self.args.names and not (run.exit or run.state["private"]):
                key, where = short_id(run.id), short_path(run.state["cwd"])
                self.front.write(status.printable(f"Another {run.name}, {key}, runs in {where}.") + "\n")

    def do_stop(self) -> None:
        args = self.args
        if args.daemons and any(map(is_glob, args.names)):
            raise UsageError("--daemons takes names, and no glob: a daemon may be serving other work.")
        for run in self._in_parallel(lambda run: run.stop(args.grace, daemons=bool(args.daemons))):
            self._report(run)
        self._mention_namesakes()

    def do_close(self) -> None:
        args, purge = self.args, bool(self.args.purge)
        earlier = {name: self.scope.purge_earlier(name) for name in args.names if purge and name}
        done = [name for name, purged in earlier.items() if purged]
        runs = self._in_parallel(lambda run: run.close(purge=purge), with_earlier=True, may_be_gone=done)
        for run in runs if purge and not any(map(is_glob, args.names)) else ():
            if {run.name, run.id, short_id(run.id), run.state["sessionId"]}.isdisjoint(
                args.names
            ):  # An action's other spelling.
                self.scope.purge_earlier(run.name)
        for name in dict.fromkeys([*(run.name for run in runs), *itertools.chain(*earlier.values())]):
            self.front.write(f"Closed {status.printable(name)}.\n")
        for run in runs:
            if run.exit and any(each["fate"] == "left-running" for each in run.exit.background):
                self.front.say(
                    status.printable(" ".join(status.about_leftovers(run.state, short_id(run.id))))
                )
        self._mention_namesakes()

    def _waited_for(self, waiter: Waiter) -> list[Run]:
        return self._each(waiter.wait_for_start)

    def do_wait(self) -> Session | list[Session]:
        args = self.args
        if args.text is not None and args.regex is not None:
            raise UsageError("Give --text or --regex, not both.")
        pattern = args.text if args.regex is None else _compile(args.regex)
        if args.screen and pattern is None:
            raise UsageError("--screen needs --text or --regex.")
        waiter = Waiter(self.front, pattern, args.timeout, on_screen=bool(args.screen))
        try:
            with waiter.in_time():
                runs = self._waited_for(waiter)
                waiter.wait(runs, self._report)
        except KeyboardInterrupt as interrupt:
            explain(interrupt, "Nothing was stopped.")
            raise
        return Session(runs[0]) if len(runs) == 1 else [Session(run) for run in runs]

    def do_logs(self) -> None:
        args = self.args
        runs = self.scope.find_each(args.names)
        runs = [self._before(run) for run in runs] if args.previous else runs
        pattern = None if args.grep is None else _compile(args.grep)
        lines = args.lines if args.lines is not None or self.max_log_lines is None else self.max_log_lines + 1
        options: Wire = {"lines": lines, "pattern": pattern, "follow": bool(args.follow)}
        if len(runs) > 1 or args.timestamps or has_members(runs[0]):
            show_merged(self.front, runs, self.write_log, **options, timestamps=bool(args.timestamps))
        else:
            show_log(self.front, runs[0], self.write_log, **options)

    def _before(self, run: Run) -> Run:
        if not (previous := run.details()["previousRunId"]):
            raise SessionNotFound(f'No earlier run of "{run.name}" is kept.')
        return self.scope.find(previous)

    def write_log(self, parts: Iterable[str]) -> None:
        for part in parts:
            self.front.write(part)

    def _show(self, table: tables.Table, data: object) -> None:
        if self.args.json:
            self.front.write(json.dumps(data, indent=2) + "\n")
        else:
            self.front.show_bundle(table.to_bundle())

    def do_list(self) -> None:
        every_name = "*" if self.args.failed else None  # A name also finds runs past the list's limit.
        runs, hidden = self.scope.listing(everywhere=bool(self.args.all), name=every_name, forFailures=1)
        sessions = [run.state for run in runs if not run.state["jobOf"]]
        where = "" if self.args.all else " in this project"
        hint = f"No sessions{where}. `{self.front.prefix} actions` lists what can be run."
        if self.args.failed:
            hint, latest = (
                f"No failures{where}.",
                {each["runId"] for each in tables.without_replaced(sessions)},
            )
            sessions = [each for each in sessions if each["runId"] in latest and status.has_failed(each)]
        self._show(
            tables.of_sessions(sessions, hint=hint, hidden=hidden, plain=bool(self.args.plain)),
            {"sessions": sessions, "hidden": hidden},
        )

    def do_runs(self) -> None:
        args = self.args
        limit = SHOWN_ROWS if args.limit is None and not args.json else args.limit
        failed, everywhere, most = bool(args.failed), bool(args.all), limit and limit + 1
        rows = self.scope.results(args.name, args.since, failed=failed, everywhere=everywhere, limit=most)
        self._show(of_runs(rows, limit or len(rows), "-n shows more."), {"rows": rows[:limit]})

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
                event
                for event in events
                if name in (event["name"], event["sessionId"], event["runId"], short_id(event["runId"]))
            ]
            if not events:
                raise SessionNotFound(f'Nothing is known of "{name}" here.{did_you_mean(name, known)}')
        self._show(tables.of_events(events[:limit]), {"events": events[:limit]})


def _compile(regex: str) -> re.Pattern[str]:
    try:
        return re.compile(regex)
    except (re.error, OverflowError, RecursionError) as error:
        raise UsageError(f'"{regex}" is not a valid regular expression: {error}.') from None
