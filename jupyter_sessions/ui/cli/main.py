"""`jupyter sessions VERB`."""

from __future__ import annotations

import contextlib
import io
import os
import re
import shlex
import signal
import sys
import time
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace

from ...client.errors import UsageError, WaitTimeout
from ...client.interrupts import explain
from ...client.options import display_options
from ...client.results import TurnResult
from ...client.run import Run
from ...client.session import Session, SessionFailed, SessionTimeout, check_exit
from ...display import status, tables
from ...wire.errors import SessionError
from ..commands import verbs
from ..commands.job_commands import JobCommands
from ..commands.waiting import Waiter
from ..terminal import pipes
from ..terminal.console import TerminalFrontEnd
from ..terminal.filter import FilterFrontEnd
from ..terminal.pipes import Piped
from ..terminal.viewer import MAIN_SCREEN, OTHER_SCREEN, is_terminal

PREFIX = "jupyter sessions"
FAILED, MISUSED, TIMED_OUT, INTERRUPTED = 1, 2, 124, 130  # The codes that the shell and timeout(1) use.
INCOMPLETE = 125  # The job succeeded, but some of its output is missing.
MAX_STORED_BYTES = 1024**3  # Of a pipe that `start` or `submit` reads, since it may never end.


class ShellCommands(JobCommands):
    def _waited_for(self, waiter: Waiter) -> list[Run]:
        runs = super()._waited_for(waiter)
        if self.args.text is not None or self.args.regex is not None:
            for run in runs:
                run.recall_send()
        return runs

    def do_run(self) -> Session:
        """Run, and follow a watch from run to run. The exit status is that of the last."""
        try:
            session = super().do_run()
        except SessionFailed as failure:
            if not failure.session._run.state["watched"]:
                raise
            session = failure.session
        if session.adopted and self.front.pipes_input and pipes.piped_input() is Piped.DATA:
            raise SessionError(f'"{session.name}" ran without the input that has since come. Run it again.')
        if session.adopted and self.front.has_idle_input:
            self.front.say("No input had come, so that run was shared. It gets none from this pipe.")
        if session.adopted and isinstance(self.front, FilterFrontEnd) and self.front.has_missed_output:
            self.front.say("For all of its output, run it again with --force.")
        if session._run.state["watched"]:
            session = Session(last := self._follow_watch(session._run))
            if self.args.check is not False and last.state["endReason"] != "stopped":
                check_exit(last, session)
        return session

    def _follow_watch(self, run: Run) -> Run:
        display = replace(display_options(self._options()), from_start=not run.adopted)
        try:
            self.front.say("Ctrl-C leaves it watching." if run.adopted else "Ctrl-C stops it.")
            while following := run.next_in_watch(30):
                if following is not run:
                    self.front.follow(run := following, display)
        except KeyboardInterrupt as interrupt:
            if display.from_start:
                self.front.stop(run)
            explain(interrupt, f'"{run.name}" {"was stopped" if display.from_start else "goes on watching"}.')
            raise
        return run

    def do_exec(self) -> int:
        check, self.args.check = self.args.check is not False, False
        result: TurnResult = super().do_exec()
        if not check or (result.exit_code == (self.args.expect_exit or 0) and not result.timed_out):
            return 0
        if result.timed_out:
            print(f"The command timed out after {self.args.timeout:g} s.", file=sys.stderr)
            return TIMED_OUT
        if self.args.expect_exit:
            print(
                f"Its exit code was {result.exit_code}, where {self.args.expect_exit} was expected.",
                file=sys.stderr,
            )
        return result.exit_code or FAILED

    def do_open(self) -> None:
        panel = f"terminals/{self.scope.find(self.args.name).state['terminalName']}"
        self.front.write(f"In JupyterLab, open {panel} from the Running list, or use the Sessions sidebar.\n")

    def do_dashboard(self) -> None:
        if not sys.stdout.isatty():
            raise UsageError(f"dashboard needs a terminal. Use `{PREFIX} list`.")
        self.front.write(OTHER_SCREEN)
        try:
            with contextlib.suppress(KeyboardInterrupt):
                while True:
                    # The window may not hold them all, so the running come first, and then the newest.
                    states = [run.state for run in reversed(self.scope.runs())]
                    states.sort(key=lambda state: state["status"] != "running")
                    parts = [
                        tables.of_sessions(states, hint="No sessions."),
                        tables.of_actions(self.scope.project()),
                    ]
                    text = "\n\n".join(["Ctrl-C leaves.", *(table.to_text() for table in parts)])
                    cols, rows = self.front.size()
                    if len(lines := text.split("\n")) > rows:
                        lines[rows - 1 :] = [f"… and {len(lines) - rows + 1} more lines"]
                    page = "\n".join(f"{line[: cols - 1]}\x1b[K" for line in lines)
                    self.front.write(f"\x1b[H{page}\x1b[J")
                    time.sleep(1)
        finally:
            self.front.write(MAIN_SCREEN)

    def do_mcp(self) -> None:
        from ..mcp import serve

        limits = {"actions_only": bool(self.args.actions_only), "read_only": bool(self.args.read_only)}
        serve(self.scope, self.args.project, **limits)

    def do_doctor(self) -> int:
        from .doctor import examine

        findings = list(examine(self.scope))
        for level, sentence in findings:
            self.front.write(f"{level:<5}{status.printable(sentence)}\n")
        return FAILED if any(level == "fix" for level, _ in findings) else 0


def parse(argv: Sequence[str]) -> Namespace:
    words, rest = list(argv), None
    if "--" in words and words[0] in verbs.TAKE_A_COMMAND:
        words, rest = words[: words.index("--")], words[words.index("--") + 1 :]
    args = verbs.parse(PREFIX, words)
    if rest is not None and getattr(args, "words", None):
        args.words += rest if len(args.words) == 1 else ["--", *rest]
    elif rest is not None:  # One word is text for the shell, as with `sh -c`. More are an argv, quotes kept.
        args.command = rest[0] if len(rest) == 1 else shlex.join(rest)
    return args


def _exit_status(session: Session) -> int:
    if session.end_reason == "timeout":
        return TIMED_OUT
    return 128 + session.signal if session.signal else session.exit_code or FAILED


def _front_end(args: Namespace) -> TerminalFrontEnd:
    takes_input = args.verb in verbs.TAKE_A_COMMAND and getattr(args, "stdin", None) is not False
    piped = pipes.piped_input() if takes_input else Piped.NO
    if args.verb != "run":
        front = TerminalFrontEnd(PREFIX)
        if args.verb in ("start", "submit"):
            _store_input(front, args, piped)
        elif piped is Piped.DATA:
            front.say(f"`{args.verb}` ignores piped input. `run` passes it on.")
        return front
    has_pipes = not is_terminal(sys.stdout) or pipes.is_redirected(0) or pipes.is_redirected(2)
    if args.capture:
        args.quiet = False  # Its streams were asked for.
    elif args.tty or not has_pipes:
        return TerminalFrontEnd(PREFIX, piped)
    may_join, args.capture = not args.capture and bool(args.name or args.words), True
    return FilterFrontEnd(PREFIX, piped, may_join=may_join)


def _store_input(front: TerminalFrontEnd, args: Namespace, piped: Piped) -> None:
    """Make piped data the whole input of a run that outlives this command."""
    if piped is Piped.DATA and not pipes.is_file():
        front.say("Reading the pipe to its end, as the command's input. --no-stdin leaves it alone.")
        piped = pipes.wait_for_input()
    if piped is Piped.DATA and args.tty:
        raise UsageError("Piped input needs pipes. Leave out --tty, or add --no-stdin.")
    if piped is Piped.DATA:
        args.input = io.BufferedReader(pipes.StandardInput(MAX_STORED_BYTES))
    elif args.stdin is None:
        is_open = piped is not Piped.EMPTY and not args.capture  # `send` and `attach` can type later.
        args.stdin = None if is_open and args.verb == "submit" else is_open  # Its target decides.
        if piped is Piped.IDLE:
            front.say("Its input pipe is idle, so the command gets nothing from it.")


def _execute(argv: Sequence[str]) -> int:
    args = parse(argv)
    front = _front_end(args)
    if getattr(args, "tail", None) is not None and args.verb != "sweep":
        front.say("Outside a notebook, --tail only sets a sweep's rows. `logs -n N` prints the last lines.")
    if getattr(args, "keep", None) is False and args.verb not in ("submit", "sweep"):
        front.say("--no-keep has no effect outside a notebook.")
    front.puts_python_first = False  # The user's shell has already said which Python is meant.
    try:
        result = ShellCommands(front, args).execute()
    except SessionFailed as failure:
        if isinstance(front, FilterFrontEnd) and front.exited_by_itself and not args.expect_exit:
            return _exit_status(failure.session)
        was_shown = args.verb in ("run", "start", "restart", "sweep") and not args.quiet
        print(failure.message if was_shown else failure, file=sys.stderr)
        return TIMED_OUT if isinstance(failure, SessionTimeout) else _exit_status(failure.session)
    if front.has_missed_output and (
        args.verb == "run" or (args.verb == "exec" and not result) or (args.verb == "logs" and args.follow)
    ):
        return INCOMPLETE
    if isinstance(front, FilterFrontEnd) and front.was_cut_off:
        return 128 + signal.SIGPIPE
    return result if isinstance(result, int) else 0


def _complete(line: str) -> int:
    """Answer bash's `complete -C`. It replaces only what follows the last space, colon or equals sign."""
    from ..commands.completion import complete

    if start := re.match(r"\s*\S*jupyter(-|\s+)sessions\s", line):
        for word in complete(line[start.end() :], re.split(r"[\s:=]", line)[-1], is_magic=False):
            print(word)
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    if "COMP_LINE" in os.environ and "COMP_POINT" in os.environ:
        return _complete(os.environ.pop("COMP_LINE")[: int(os.environ.pop("COMP_POINT"))])
    # Exit cleanly on these, to restore the terminal. The session goes on. Windows has no SIGHUP.
    for number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    with contextlib.suppress(AttributeError):
        sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        return _execute(sys.argv[1:] if argv is None else argv)
    except verbs.HelpWanted as help:
        print(help, end="")
        return 0
    except SessionError as error:
        print(error, file=sys.stderr)
        return {UsageError: MISUSED, WaitTimeout: TIMED_OUT}.get(type(error), FAILED)
    except KeyboardInterrupt as interrupt:
        print(interrupt, file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:  # As in `logs | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 128 + signal.SIGPIPE
