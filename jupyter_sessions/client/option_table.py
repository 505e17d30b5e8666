"""The options of `run`, `start`, `submit` and `sweep`, in the groups that help shows them in.

The command line, the magic, the Python calls' docstrings and the manual are all made from this table.
"""

from __future__ import annotations

import argparse
import inspect
import math
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from ..wire import times

Argument = tuple[tuple[str, ...], Mapping[str, Any]]  # Its names, and its settings for argparse.
Groups = dict[str, list[Argument]]  # By heading.
Function = TypeVar("Function", bound=Callable[..., Any])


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


def arg(names: str, help: str, **more: Any) -> Argument:
    return tuple(names.split()), {"help": help, **more}


def flag(names: str, help: str) -> Argument:
    return arg(names, help, action="store_true", default=None)


def switch(name: str, help: str) -> Argument:
    return arg(name, help, action=argparse.BooleanOptionalAction)


def many(name: str, help: str, metavar: str, **more: Any) -> Argument:
    return arg(name, f"{help} (repeatable)", action="append", metavar=metavar, **more)


TIME = {"type": _time, "metavar": "TIME"}
COUNT = {"type": _number(int, "a whole number"), "metavar": "N"}
_PORT = {"type": _number(int, 'a port or "auto"', "auto"), "metavar": "PORT|auto"}
_LINES = {"type": _number(int, 'a number or "all"', "all"), "metavar": "N|all"}

COMMON, QUEUE = "Common options", "Waiting in a queue"
GROUPS: Groups = {
    QUEUE: [
        arg("--queue", "the queue to wait in", metavar="QUEUE"),
        many("--after", "start only after this run has succeeded", "NAME"),
        arg("--retries", "run a failed job again, up to N times", **COUNT),
        flag("--first", "go to the front of the queue"),
    ],
    "Where it runs": [
        arg("--cwd", "the folder to run in", metavar="FOLDER"),
        many("--env", "set an environment variable", "K=V", type=_variable),
        arg("--on", "run on this target, such as a cluster", metavar="TARGET"),
        many("--slurm", "one more option for Slurm, as in --slurm=--gres=gpu:2", "OPTION"),
        switch("--snapshot", "run in a copy of the project, so that you can go on editing"),
        arg("--shell", "bash (the default), zsh, fish, sh or dash"),
        flag("--rc", "read your shell's rc files first, for `conda activate` or `module load`"),
    ],
    "Skipping work that is done": [
        flag("--once", "skip it if the same command and code have succeeded before"),
        many("--sources", "like --once, but run again if these files have changed", "GLOB"),
        many("--generates", "like --once, but run again if these outputs are missing or changed", "GLOB"),
        flag("--force", "run it even if --once would skip it, or if the code on its target is not yours"),
    ],
    "Its name and result": [
        arg("--name", "a name for the run, to use with other verbs"),
        many("--metric", "record the last number printed after NAME", "NAME[=REGEX]", dest="metrics"),
        switch("--check", "fail if the command fails while this call waits for it (default: yes)"),
        arg("--expect-exit", "the exit code that counts as success (default: 0)", **COUNT),
        arg("--on-exit", "run this command when it ends, even if you have left", metavar="COMMAND"),
    ],
    "When it stops": [
        arg("--timeout", "stop it after this long, such as 90s or 2h", **TIME),
        arg("--grace", "when it is stopped, how long it has to exit after Ctrl-C (default: 5s)", **TIME),
        flag("--replace", "if it is already running with other settings, stop that run first"),
        many("--watch", "run it again whenever these files change", "GLOB"),
        switch("--keep", "let it outlive a kernel that nobody attends, as under papermill"),
    ],
    "Ports and readiness": [
        arg("--port", "set $PORT for the command; auto picks a free port", **_PORT),
        arg("--ready-port", "it is ready when it listens on this port", **_PORT),
        arg("--ready-text", "it is ready when it prints this text", metavar="TEXT"),
        arg("--ready-regex", "it is ready when its output matches this", metavar="REGEX"),
        arg("--ready-url", "it is ready when this URL answers", metavar="URL"),
        arg("--ready-timeout", "how long it has to get ready (default: 60s)", **TIME),
    ],
    "Input and output": [
        switch("--quiet", "show no output unless it fails"),
        switch("--plain", "leave out ids, timings and buttons, for a published page"),
        arg("--tail", "how many of the last lines the cell keeps (default: 50)", **_LINES),
        flag("--capture", "keep stdout and stderr apart, byte for byte; it gets no terminal"),
        switch("--tty", "give it a terminal (default: yes, unless it is captured or piped)"),
        switch("--stdin", "keep its standard input open (default: if somebody can type)"),
        arg("--cols", "the width of its terminal", **COUNT),
        arg("--rows", "the height of its terminal", **COUNT),
    ],
}


def pick(names: str) -> list[Argument]:
    known = {each[0][0]: each for group in GROUPS.values() for each in group}
    return [known[name] for name in names.split()]


TABLE_ROWS = arg("--tail", "how many rows a sweep's table shows (default: 30)", **_LINES)
_COMMON = {
    "run": pick("--name --cwd --env --on --timeout --once --quiet"),
    "start": pick("--name --cwd --env --on --ready-port --ready-text --watch"),
    "submit": pick("--name --queue --after --retries --first --env --on --snapshot"),
    "sweep": [
        many("--over", "a parameter and its values; {K} in the command is the value", "K=V,V|A..B"),
        arg("--jobs", "how many jobs run at once, if there is no --queue (default: 1)", **COUNT),
        *pick("--name --metric --env --on --snapshot"),
        arg("--timeout", "stop a job once it has run this long, such as 90s or 2h", **TIME),
        flag("--dry-run", "show the jobs, and start none"),
        switch("--wait", "wait until every job has ended (default: yes)"),
        TABLE_ROWS,
    ],
}
# What makes no sense for a verb. It is still parsed, so that a refusal or a notice can say why.
LEFT_OUT = {
    "start": "--out --err",
    "submit": "--keep",
    "sweep": "--keep --watch --ready-port --ready-text --ready-regex --ready-url --ready-timeout input",
}


def groups_of(verb: str) -> Groups:
    """A verb's options, with the common ones first. Each is in one group."""
    common = [names for names, _ in _COMMON[verb]]
    rest = (heading for heading in GROUPS if heading != QUEUE or verb in ("submit", "sweep"))
    return {COMMON: _COMMON[verb], **{at: [a for a in GROUPS[at] if a[0] not in common] for at in rest}}


def without(groups: Groups, names: str) -> Groups:
    kept = {at: [each for each in group if each[0][0] not in names.split()] for at, group in groups.items()}
    return {heading: group for heading, group in kept.items() if group}


PYTHON_ONLY = [
    arg("command", "shell text or an argv, in place of an action", metavar="TEXT|[WORD]"),
    flag("script", "stop at the command's first failed step"),
    arg("input", "its standard input: text, bytes, a path or a file", metavar="DATA"),
]
_PYTHON_VALUES = {"env": "{K: V}", "over": "{K: [V]}", "metrics": "[NAME]"}


def as_keyword(argument: Argument) -> tuple[str, str]:
    """How an option is written in Python, and what it means."""
    (first, *_), settings = argument
    name, action = settings.get("dest", first.lstrip("-").replace("-", "_")), settings.get("action")
    value = settings.get("metavar", "True|False" if action else "TEXT")
    value = _PYTHON_VALUES.get(name, f"[{value}]" if action == "append" else value)
    help = re.sub(r"--(\w+)=(\S+)", r'`\1=["\2"]`', settings["help"].removesuffix(" (repeatable)"))
    return f"{name}={value}", re.sub(r"(?<= )--(\w+)", r"`\1`", help)


def keywords_of(verb: str) -> dict[str, dict[str, str]]:
    groups = without({**groups_of(verb), "Only in Python": PYTHON_ONLY}, LEFT_OUT.get(verb, ""))
    return {heading: dict(map(as_keyword, group)) for heading, group in groups.items()}


def lists_options(call: Function) -> Function:
    """Add a call's options to its docstring, for `js.sweep?`."""
    lines = [inspect.getdoc(call) or ""]
    for heading, group in keywords_of(call.__name__).items():
        lines += [f"\n{heading}:", *(f"    {written:<22} {help}" for written, help in group.items())]
    call.__doc__ = "\n".join(lines)
    return call
