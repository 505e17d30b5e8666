"""The verbs and their options. The magic and the command line are both made from these."""

from __future__ import annotations

import argparse
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from ...client.errors import UsageError
from ...wire import times
from ...wire.errors import did_you_mean


def _number(kind: Callable[[str], float], expected: str, *words: str) -> Callable[[str], object]:
    def convert(text: str) -> object:
        try:
            if text in words or 0 <= kind(text) < math.inf:
                return text if text in words else kind(text)
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f'"{text}" is not {expected}')

    return convert


def _time(text: str) -> float:
    try:
        return times.parse(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError("it takes NAME=VALUE")
    return name, value


Argument = tuple[tuple[str, ...], Mapping[str, Any]]


def _arg(names: str, help: str, **more: Any) -> Argument:
    return tuple(names.split()), {"help": help, **more}


def _flag(names: str, help: str) -> Argument:
    return _arg(names, help, action="store_true", default=None)


def _switch(name: str, help: str) -> Argument:
    return _arg(name, help, action=argparse.BooleanOptionalAction)


_TIME = {"type": _time, "metavar": "TIME"}
_COUNT = {"type": _number(int, "a whole number"), "metavar": "N"}
_GLOBS = {"action": "append", "metavar": "GLOB"}
_PORT = {"type": _number(int, 'a port or "auto"', "auto"), "metavar": "PORT|auto"}

NAME = _arg("name", "an action, a --name in this project, or a session id", metavar="NAME")
NAMES = _arg("names", "actions, names, ids or globs", metavar="NAME", nargs="+")
RUN_ID = _arg("name", "a run's name or id", metavar="RUN")
JSON = _flag("--json", "print JSON")
EXPAND = _flag("--expand", "replace {expr} with its Python value, shell-quoted")
PYTHON = _flag("--python", "run the cell's body as Python, with a copy of the names that it reads")
VARIABLES = [
    _arg("--in", "take its standard input from this Python variable", dest="input_variable", metavar="VAR"),
    _arg(
        "--out", "put its standard output as text, or a --python result, here", dest="stdout", metavar="VAR"
    ),
    _arg("--err", "the same for its standard error", dest="stderr", metavar="VAR"),
]
TAIL = _arg(
    "--tail",
    "how many last lines a cell keeps",
    type=_number(int, 'a number or "all"', "all"),
    metavar="N|all",
)
PLAIN = _switch("--plain", "no ids, timings or buttons, for published pages")
DISPLAY_OPTIONS = [
    TAIL,
    _switch("--quiet", "show no output unless it fails"),
    PLAIN,
]
CHECK = [
    _switch("--check", "fail unless it succeeds (the default)"),
    _arg("--expect-exit", "the exit code that counts as success", **_COUNT),
]
ENV = _arg("--env", "set a variable; may be repeated", type=_variable, action="append", metavar="K=V")
SHELL_OPTIONS = [
    _arg("--cwd", "the folder to run in", metavar="FOLDER"),
    ENV,
    _arg("--shell", "bash, zsh, fish, sh or dash"),
    _arg("--cols", "the terminal's width", **_COUNT),
    _arg("--rows", "the terminal's height", **_COUNT),
    _arg("--on", "a target of the project's to run on", metavar="TARGET"),
    _switch("--keep", "outlive an unattended kernel"),
]
RUN = [
    _arg("--name", "what to call it; makes a separate run of an action"),
    *SHELL_OPTIONS,
    _arg("--timeout", "stop it after this long", **_TIME),
    _arg("--grace", "the time between Ctrl-C and SIGTERM when it is stopped", **_TIME),
    *CHECK,
    _switch("--stdin", "keep standard input open (the default where somebody can type)"),
    _switch("--tty", "give it a terminal (the default, unless `run` has a pipe or a file), or pipes"),
    _flag("--capture", "give it pipes, and also keep each stream exactly"),
    _flag("--rc", "read your rc files first, so that `conda activate` and `module load` work"),
    _flag("--replace", "stop a running run that has other arguments"),
    _flag("--once", "show the last successful identical run, if there is one"),
    _arg("--sources", "as --once, while these files are unchanged; may be repeated", **_GLOBS),
    _arg("--generates", "as --once, while these files exist; may be repeated", **_GLOBS),
    _arg("--watch", "run it again when these files change, until it is stopped; may be repeated", **_GLOBS),
    _switch("--snapshot", "run in a copy of the project, so that you can go on editing"),
    _flag("--force", "run it even if an earlier run would do"),
    _arg(
        "--metric",
        "keep the last number after this word, or a regex's last match; may be repeated",
        dest="metrics",
        action="append",
        metavar="NAME[=REGEX]",
    ),
    _arg("--on-exit", "have the host run this when it ends", metavar="COMMAND"),
    _arg("--port", "export it as $PORT", **_PORT),
    _arg("--ready-text", "it is ready once it prints this", metavar="TEXT"),
    _arg("--ready-regex", "it is ready once its output matches this", metavar="REGEX"),
    _arg("--ready-port", "it is ready once it listens on this port", **_PORT),
    _arg("--ready-url", "it is ready once this URL answers", metavar="URL"),
    _arg("--ready-timeout", "how long it has to get ready (60)", **_TIME),
    *DISPLAY_OPTIONS,
    _arg(
        "words",
        "an action and its arguments, or -- and a command",
        nargs=argparse.REMAINDER,
        metavar="ACTION",
    ),
]
SUBMIT = [
    _arg("--queue", "the queue in which it takes its turn", metavar="Q"),
    _arg("--after", "start only once this has succeeded; may be repeated", action="append", metavar="NAME"),
    _arg("--retries", "how often a job that fails is run again", **_COUNT),
    _flag("--first", "put it at the front of the queue"),
    *RUN,
]
SWEEP = [
    _arg("--over", "a parameter and its values; may be repeated", action="append", metavar="K=V,V|A..B"),
    _arg("--jobs", "how many run at once, in place of --queue (1)", **_COUNT),
    _switch("--wait", "follow the jobs to their end (the default)"),
    _flag("--dry-run", "show the jobs, and start none"),
    *SUBMIT,
]
TAKE_A_COMMAND = ("run", "start", "submit", "sweep", "exec")


@dataclass(frozen=True)
class Verb:
    help: str
    arguments: Sequence[Argument] = ()
    usage: str | None = None


_RUN_USAGE = "[OPTION...] ACTION [ARG...] | [OPTION...] -- COMMAND"

VERBS = {
    "run": Verb("Run an action or a command, and follow it to its end.", RUN, _RUN_USAGE),
    "start": Verb(
        "Start an action or a command, and return once it has started or is ready.", RUN, _RUN_USAGE
    ),
    "submit": Verb("Put an action or a command in a queue, and return at once.", SUBMIT, _RUN_USAGE),
    "sweep": Verb("Run one job for each combination of parameters, in one table.", SWEEP, _RUN_USAGE),
    "retry": Verb("Run again those of a sweep or a glob that did not succeed.", [NAMES, ENV, PLAIN]),
    "queue": Verb(
        "Show the queues, or set one. A sweep too can be paused and resumed.",
        [
            _arg("name", 'with a setting, the default is "default"', nargs="?", metavar="NAME"),
            _arg("--slots", "how many jobs run at once", **_COUNT),
            _arg("--gpus", "the GPUs to share out among its slots", metavar="0,1|all"),
            _flag("--pause", "start no more jobs"),
            _flag("--resume", "go on; a held sweep takes the code as it is now"),
            JSON,
        ],
    ),
    "watch": Verb("A live view that cannot type.", [NAME, TAIL, PLAIN]),
    "attach": Verb(
        "A live view with a keyboard.",
        [NAME, TAIL, _flag("--widget", "as a widget, for notebooks outside JupyterLab")],
    ),
    "wait": Verb(
        "Wait until sessions succeed or print a text.",
        [
            NAMES,
            _arg("--text", "wait for this text instead"),
            _arg("--regex", "wait for a match of this instead"),
            _flag("--screen", "look for it on the visible screen, in place of the stream"),
            _arg("--timeout", "give up after this long", **_TIME),
        ],
    ),
    "send": Verb(
        "Type a line and Enter.",
        [
            _flag("--secret", "ask for the text, and keep it out of the notebook and the history"),
            _flag("--no-enter", "leave Enter out"),
            _arg("--timeout", "give up if it has not taken the input after this long", **_TIME),
            _arg(
                "--key",
                "press this key in place of Enter, such as down or ctrl-c; may be repeated",
                action="append",
            ),
            NAME,
            _arg("text", "what to type", nargs="*", metavar="TEXT"),
        ],
    ),
    "screen": Verb("Print the visible screen as text.", [NAME]),
    "logs": Verb(
        "Print the log as text. Those of several sessions are merged by time.",
        [
            NAMES,
            _flag("--timestamps", "begin each line with its time"),
            _arg("-n --lines", "only the last N lines", **_COUNT),
            _arg("--grep", "only the lines that match this regular expression", metavar="PATTERN"),
            _flag("--previous", "the run before this one"),
            _flag("-f --follow", "go on printing until it ends"),
        ],
    ),
    "stop": Verb(
        "End sessions' processes, and keep their output.",
        [
            NAMES,
            _arg("--grace", "the time between Ctrl-C and SIGTERM", **_TIME),
            _flag("--daemons", "also end what it left running"),
        ],
    ),
    "restart": Verb(
        "Stop an action and run it again, or put a new shell in place of one.", [NAME, *DISPLAY_OPTIONS]
    ),
    "close": Verb(
        "Stop sessions and take them off the list.",
        [NAMES, _flag("--purge", "erase their logs and results too")],
    ),
    "shell": Verb(
        "Open a persistent shell, or the one that has this name.",
        [
            _arg("name", 'default: "shell"', nargs="?", metavar="NAME"),
            _flag("--fresh", "start it anew; in an unattended kernel, a private one"),
            *SHELL_OPTIONS,
            *DISPLAY_OPTIONS,
        ],
    ),
    "exec": Verb(
        "Run a command in a persistent shell, with its exit code.",
        [
            _arg("name", 'a shell; default: "shell", started if need be', nargs="?", metavar="NAME"),
            _arg("--timeout", "interrupt it after this long", **_TIME),
            *CHECK,
            *DISPLAY_OPTIONS,
        ],
        "[NAME] [OPTION...] -- COMMAND",
    ),
    "open": Verb("Open a session in a JupyterLab terminal panel.", [NAME]),
    "list": Verb(
        "List this project's sessions.",
        [_flag("-a --all", "those of every project"), _flag("--failed", "only failures"), JSON, PLAIN],
    ),
    "runs": Verb(
        "List every run and job of this project, newest first, with its result and metrics.",
        [
            _arg("name", "only this name, sweep or glob", nargs="?", metavar="GLOB"),
            _arg("--since", "only those that started within this time, such as 7d", **_TIME),
            _flag("--failed", "only failures"),
            _flag("-a --all", "those of every project"),
            _arg("-n --limit", "how many (50, or all with --json)", **_COUNT),
            JSON,
        ],
    ),
    "info": Verb("Show what exactly produced a run, or a sweep's rows.", [NAME, JSON]),
    "diff": Verb(
        "Show how two runs differ in command, parameters, code and packages.",
        [RUN_ID, _arg("other", "default: the project as it is now", nargs="?", metavar="RUN")],
    ),
    "checkout": Verb(
        "Write the project as a run saw it into a new folder.",
        [RUN_ID, _arg("folder", "where to write it", metavar="FOLDER")],
    ),
    "actions": Verb("List this project's actions.", [JSON]),
    "history": Verb(
        "List what happened to this project's sessions, newest first.",
        [
            _arg("name", "only this one's", nargs="?", metavar="NAME"),
            _arg("-n --limit", "how many events (20)", default=20, **_COUNT),
            JSON,
        ],
    ),
    "dashboard": Verb("The project's actions and sessions, kept up to date."),
    "mcp": Verb(
        "Serve this project to a coding agent, by the Model Context Protocol on standard input and output.",
        [
            _arg("--project", "where the agent works, in place of the current folder", metavar="FOLDER"),
            _flag("--actions-only", "refuse free commands, arguments and variables"),
            _flag("--read-only", "offer no tool that starts, types or stops"),
        ],
    ),
    "doctor": Verb("Say which host is reached, what is installed, and what to fix."),
}


class HelpWanted(Exception):
    """Raised for --help. Its message is the help text."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        unknown = message.removeprefix("unrecognized arguments: ").split()[0].partition("=")[0]
        near = did_you_mean(unknown, self._option_string_actions) if unknown.startswith("--") else ""
        raise UsageError(f"{self.prog}: {message}.{near or f' See `{self.prog} --help`.'}")

    def print_help(self, file: object = None) -> NoReturn:
        raise HelpWanted(self.format_help())


def overview(prefix: str) -> str:
    lines = [f"  {name:<10} {verb.help}" for name, verb in VERBS.items()]
    return "\n".join(
        [f"usage: {prefix} VERB ...", "", *lines, "", f"`{prefix} VERB --help` has its options.", ""]
    )


def parse(prefix: str, words: Sequence[str], *, is_magic: bool = False) -> argparse.Namespace:
    """Parse a command line; an empty one means `list`. Raises UsageError or HelpWanted."""
    name, *rest = words or ["list"]
    if name in ("-h", "--help", "help"):
        raise HelpWanted(overview(prefix))
    if name not in VERBS:
        hint = (
            did_you_mean(name, VERBS)
            or f" To run an action, use `{prefix} run {name}`; or see `{prefix} --help`."
        )
        raise UsageError(f'{prefix} has no verb "{name}".{hint}')
    given = argparse.Namespace(verb=name, command=None, script=False, python=None)
    if name in ("send", "logs"):  # Intermixed parsing changes the parser, so do not use the cached one.
        return _parser.__wrapped__(prefix, name, is_magic).parse_intermixed_args(rest, given)
    return _parser(prefix, name, is_magic).parse_args(rest, given)


@functools.cache
def _parser(prefix: str, name: str, is_magic: bool) -> _Parser:
    verb = VERBS[name]
    parser = _Parser(
        f"{prefix} {name}",
        usage=verb.usage and f"%(prog)s {verb.usage}",
        description=verb.help,
        allow_abbrev=False,
    )
    of_magics = [EXPAND, *(VARIABLES if name in ("run", "start") else [])] if is_magic else []
    of_magics += [PYTHON] if is_magic and verb.usage == _RUN_USAGE else []
    for names, settings in [*of_magics, *verb.arguments]:
        parser.add_argument(*names, **settings)
    return parser
