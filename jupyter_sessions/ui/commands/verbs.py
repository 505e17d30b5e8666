"""The verbs and their help. The magic and the command line are both made from these."""

from __future__ import annotations

import argparse
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

from ...client import option_table as table
from ...client.errors import UsageError
from ...client.option_table import COUNT, TIME, Argument, Groups, arg, flag, many, pick
from ...wire.errors import did_you_mean
from ...wire.version import RELEASE

NAME = arg("name", "the name or id of a run, or the name of an action", metavar="NAME")
NAMES = arg("names", "names or ids of runs, or globs such as 'lr-*'", metavar="NAME", nargs="+")
RUN_ID = arg("name", "the name or id of a run", metavar="RUN")
SHELL = arg("name", 'the name of the shell (default: "shell")', nargs="?", metavar="NAME")
WORDS = arg("words", argparse.SUPPRESS, nargs=argparse.REMAINDER)  # An action and its arguments.
JSON = flag("--json", "print JSON")
ALL, FAILED = flag("-a --all", "include every project"), flag("--failed", "show only failures")
EXPAND = flag("--expand", "replace each {expr} with its Python value, quoted for the shell")
PYTHON = flag("--python", "run the cell's body as Python, with a copy of the variables that it reads")
VARIABLES = [
    arg("--in", "use this variable as its standard input", dest="input_variable", metavar="VAR"),
    arg("--out", "put its standard output, or a --python result, in VAR", dest="stdout", metavar="VAR"),
    arg("--err", "put its standard error in VAR", dest="stderr", metavar="VAR"),
]
DISPLAY = pick("--quiet --plain --tail")
TAKE_A_COMMAND = ("run", "start", "submit", "sweep", "exec")


@dataclass(frozen=True)
class Verb:
    help: str
    example: str  # The words after the verb.
    arguments: Sequence[Argument] = ()  # Those of a verb that starts a run are in `option_table`.


VERBS = {
    "run": Verb("Run an action or a command, and show its output until it ends.", "-- python train.py"),
    "start": Verb(
        "Start an action or a command in the background. For a server, wait until it is ready.",
        "--name web --ready-port 8000 -- python -m http.server -b 127.0.0.1 8000",
    ),
    "submit": Verb("Put an action or a command in a queue, as a job.", "--name fit -- python train.py"),
    "sweep": Verb(
        "Run a job for each combination of parameters, and show them in one table.",
        "--name lr --over RATE=0.01,0.1 --metric loss -- python train.py --rate {RATE}",
    ),
    "retry": Verb("Retry the jobs or runs that did not succeed.", "lr", [NAMES, *pick("--env --plain")]),
    "queue": Verb(
        "List the queues, create or change one, or pause a queue or a sweep.",
        "cpu --slots 4",
        [
            arg("name", 'a queue or a sweep (default: "default")', nargs="?", metavar="QUEUE"),
            arg("--slots", "how many of its jobs run at once", **COUNT),
            arg("--gpus", "the GPUs to share among its jobs", metavar="0,1|all"),
            flag("--pause", "start no more jobs; those that are running go on"),
            flag("--resume", "start jobs again; a sweep that an edit held uses the new code"),
            JSON,
        ],
    ),
    "watch": Verb("Show a run's output live, without typing into it.", "fit", [NAME, *DISPLAY[1:]]),
    "attach": Verb(
        "Show a run's output live, and type into it.",
        "web",
        [NAME, *pick("--tail"), flag("--widget", "use a widget, for notebooks outside JupyterLab")],
    ),
    "wait": Verb(
        "Wait until runs end or print a text. Fail if one of them fails.",
        "fit --timeout 10m",
        [
            NAMES,
            arg("--text", "wait until it prints this text"),
            arg("--regex", "wait until its output matches this"),
            flag("--screen", "look for --text or --regex on its screen, for a full-screen program"),
            arg("--timeout", "give up after this long, and leave it running", **TIME),
        ],
    ),
    "send": Verb(
        "Type a line into a run, and press Enter.",
        "shell echo hello",
        [
            NAME,
            arg("text", "what to type", nargs="*", metavar="TEXT"),
            many("--key", "press this key in place of Enter, such as down or ctrl-c", "KEY"),
            flag("--no-enter", "do not press Enter"),
            flag("--secret", "ask for the text, and keep it out of the notebook and the history"),
            arg("--timeout", "give up if the run has not taken the input after this long", **TIME),
        ],
    ),
    "screen": Verb("Print what a run's terminal shows now.", "web", [NAME]),
    "logs": Verb(
        "Print a run's output. With several runs, merge their lines by time.",
        "fit -n 20",
        [
            NAMES,
            arg("-n --lines", "print only the last N lines", **COUNT),
            flag("-f --follow", "go on printing until the run ends"),
            arg("--grep", "print only the lines that match this", metavar="REGEX"),
            flag("--timestamps", "begin each line with its time"),
            flag("--previous", "show the run before the latest one"),
        ],
    ),
    "stop": Verb(
        "Stop runs, with all their processes. Their output is kept.",
        "web",
        [
            NAMES,
            arg("--grace", "how long a run has to exit after Ctrl-C, before SIGTERM", **TIME),
            flag("--daemons", "also stop the daemons that it has left running"),
        ],
    ),
    "restart": Verb("Stop a run or a shell, and start it again.", "web", [NAME, *DISPLAY]),
    "close": Verb(
        "Stop runs, and take them off the list.",
        "'lr*'",
        [NAMES, flag("--purge", "also erase their logs and results")],
    ),
    "shell": Verb(
        "Open a shell that stays open between commands, or return to it.",
        "--env DEBUG=1",
        [
            SHELL,
            flag("--fresh", "start a new shell, even if one of this name is open"),
            *pick("--cwd --env --on --shell --cols --rows --keep"),
            *DISPLAY,
        ],
    ),
    "exec": Verb(
        "Run a command in a shell that keeps its folder and variables between commands.",
        "-- export DEBUG=1",
        [
            SHELL,
            arg("--timeout", "interrupt the command after this long", **TIME),
            *pick("--check --expect-exit"),
            *DISPLAY,
        ],
    ),
    "open": Verb("Open a run in a JupyterLab terminal panel.", "web", [NAME]),
    "list": Verb("List this project's current runs and shells.", "", [ALL, FAILED, JSON, *pick("--plain")]),
    "runs": Verb(
        "List this project's past and current runs, newest first, with their results and metrics.",
        "lr --since 7d",
        [
            arg("name", "show only this name, sweep or glob", nargs="?", metavar="NAME"),
            arg("--since", "show only runs that started within this time, such as 7d", **TIME),
            arg("-n --limit", "how many to show (default: 50, or all with --json)", **COUNT),
            FAILED,
            ALL,
            JSON,
        ],
    ),
    "info": Verb("Show a run's command, code and packages, or all of a sweep's rows.", "fit", [NAME, JSON]),
    "diff": Verb(
        "Show how two runs differ in command, parameters, code and packages.",
        "lr-1 lr-2",
        [RUN_ID, arg("other", "a second run (default: the project as it is now)", nargs="?", metavar="RUN")],
    ),
    "checkout": Verb(
        "Write the code that a run used into a new folder.",
        "lr-2 runs/best",
        [RUN_ID, arg("folder", "the folder to create", metavar="FOLDER")],
    ),
    "actions": Verb("List the commands that this project's files define, such as make targets.", "", [JSON]),
    "history": Verb(
        "List when runs started, ended or were closed, newest first.",
        "web",
        [
            arg("name", "show only the events of this name or id", nargs="?", metavar="NAME"),
            arg("-n --limit", "how many to show (default: 20)", default=20, **COUNT),
            JSON,
        ],
    ),
    "dashboard": Verb("Show the project's actions and runs, and keep them up to date.", ""),
    "mcp": Verb(
        "Let a coding agent run this project's commands, as an MCP server on stdin and stdout.",
        "--actions-only",
        [
            arg("--project", "the project's folder (default: the current one)", metavar="FOLDER"),
            flag("--actions-only", "allow only the project's actions, with no arguments or variables"),
            flag("--read-only", "let the agent look, but not start, type or stop"),
        ],
    ),
    "doctor": Verb("Check the installation, and say what to fix.", ""),
}
TOPICS = {
    "Run something": "run start submit sweep shell exec actions",
    "Look at runs": "list logs watch screen wait open dashboard",
    "Control runs": "stop restart retry close send attach queue",
    "Look back": "runs info diff checkout history",
    "Other": "mcp doctor",
}


def groups_of(name: str, *, is_magic: bool) -> Groups:
    """All that a verb parses, by heading."""
    starts_a_run, arguments = name in TAKE_A_COMMAND[:-1], VERBS[name].arguments
    named = [each for each in arguments if each[0][0][0] != "-"]
    groups = {"Arguments": named, "Options": [each for each in arguments if each not in named]}
    if starts_a_run:
        groups = {**table.groups_of(name), "": [WORDS]}
    if is_magic:
        groups["Python values"] = [EXPAND, *VARIABLES * (name in ("run", "start")), *[PYTHON] * starts_a_run]
    return groups


def shown_groups(name: str, *, is_magic: bool) -> Groups:
    """What help and Tab offer: only the options that make sense for the verb, where it is typed."""
    of_cells = "" if is_magic else "--keep --widget" + " --tail" * (name != "sweep")
    unused = "--expand" * (not VERBS[name].example)
    hidden = f"words {table.LEFT_OUT.get(name, '')} {of_cells} {unused}"
    return table.without(groups_of(name, is_magic=is_magic), hidden)


def _forms(name: str) -> list[str]:
    """What may follow a verb, for its usage."""
    if name == "exec":
        return ["[NAME] [OPTION...] -- COMMAND"]
    if name in TAKE_A_COMMAND:
        return ["[OPTION...] ACTION [ARG...]", "[OPTION...] -- COMMAND"]
    shapes = {None: "{}", "?": "[{}]", "+": "{}...", "*": "[{}...]"}
    named = (more for names, more in VERBS[name].arguments if names[0][0] != "-")
    return [" ".join(["[OPTION...]", *(shapes[each.get("nargs")].format(each["metavar"]) for each in named)])]


class HelpWanted(Exception):
    """Raised for --help and --version. Its message is the text to print."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        unknown = message.removeprefix("unrecognized arguments: ").split()[0].partition("=")[0]
        near = did_you_mean(unknown, self._option_string_actions) if unknown.startswith("--") else ""
        raise UsageError(f"{self.prog}: {message}.{near or f' See `{self.prog} --help`.'}")

    def print_help(self, file: object = None) -> NoReturn:
        raise HelpWanted(self.format_help())


def overview(prefix: str) -> str:
    lines = [f"usage: {prefix} VERB ...", "", "Example:", f"  {prefix} run {VERBS['run'].example}"]
    for heading, names in TOPICS.items():
        lines += ["", f"{heading}:", *(f"  {name:<10} {VERBS[name].help}" for name in names.split())]
    return "\n".join([*lines, "", f"`{prefix} VERB --help` shows an example, and the verb's options.", ""])


def parse(prefix: str, words: Sequence[str], *, is_magic: bool = False) -> argparse.Namespace:
    """Parse a command line; an empty one means `list`. Raises UsageError or HelpWanted."""
    name, *rest = words or ["list"]
    if name in ("-h", "--help", "help"):
        raise HelpWanted(overview(prefix))
    if name == "--version":
        raise HelpWanted(f"{RELEASE}\n")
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
    verb, forms = VERBS[name], (f"%(prog)s {form}" for form in _forms(name))
    parser = _Parser(
        f"{prefix} {name}",
        usage="\n       ".join(forms),
        description=f"{verb.help}\n\nExample:\n  {prefix} {name} {verb.example}".rstrip(),
        formatter_class=functools.partial(argparse.RawDescriptionHelpFormatter, max_help_position=28),
        allow_abbrev=False,
        add_help=False,
    )
    parser.add_argument("-h", "--help", action="help", help=argparse.SUPPRESS)
    shown = shown_groups(name, is_magic=is_magic)
    for heading, arguments in groups_of(name, is_magic=is_magic).items():
        group = parser.add_argument_group(heading)
        for names, settings in arguments:
            hidden = {} if (names, settings) in shown.get(heading, ()) else {"help": argparse.SUPPRESS}
            group.add_argument(*names, **{**settings, **hidden})
    return parser
