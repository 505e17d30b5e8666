"""MkDocs hooks. A line such as `::: verbs` becomes that part of the reference, in the code's own words."""

from __future__ import annotations

import argparse
import ast
import dataclasses
import inspect
import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import http_reference
from markdown_tables import table

import jupyter_sessions
from jupyter_sessions.client import option_table
from jupyter_sessions.host.settings import Settings
from jupyter_sessions.ui.commands import verbs
from jupyter_sessions.ui.mcp.tools import Tools
from jupyter_sessions.ui.notebook.magics import SessionMagics

ROOT = Path(__file__).parents[1]


def on_page_markdown(markdown: str, **_: object) -> str:
    # GitHub needs the backslash of a pipe in a table's code, and Python-Markdown would show it.
    markdown = re.sub(r"^\|.*", lambda row: row[0].replace("\\|", "|"), markdown, flags=re.MULTILINE)
    return re.sub(r"^::: (.+)$", lambda line: "\n\n".join(PARTS[line[1]]()), markdown, flags=re.MULTILINE)


def _spelling(argument: option_table.Argument) -> str:
    names, settings = argument
    action = settings.get("action")
    if not names[0].startswith("-"):
        return str(settings["metavar"])
    if action is argparse.BooleanOptionalAction:
        return f"--[no-]{names[0][2:]}"
    value = "" if action == "store_true" else settings.get("metavar", names[-1][2:].upper())
    return f"{', '.join(names)} {value}".rstrip()


def _options(arguments: Iterable[option_table.Argument]) -> str:
    return table(["Argument", "Meaning"], ([f"`{_spelling(each)}`", each[1]["help"]] for each in arguments))


def _verbs() -> Iterator[str]:
    for topic, names in verbs.TOPICS.items():
        yield f"### {topic}"
        for name in names.split():
            yield from _verb(name)


def _verb(name: str) -> Iterator[str]:
    """A group that is the same as in `run` is only linked to."""
    verb, groups = verbs.VERBS[name], verbs.shown_groups(name, is_magic=True)
    example = f"{'jupyter sessions' if name == 'mcp' else '%session'} {name} {verb.example}".rstrip()
    yield f"#### {name}\n\n{verb.help}\n\n```text\n{example}\n```"
    if verb.arguments:
        yield _options(verb.arguments)
    elif name in verbs.TAKE_A_COMMAND:
        of_run = {} if name == "run" else verbs.shown_groups("run", is_magic=True)
        same = [heading for heading, group in groups.items() if group == of_run.get(heading)]
        for heading, group in groups.items():
            if heading not in same:
                yield f"**{heading}**\n\n{_options(group)}"
        if same:
            yield f"It also takes these groups of [`run`](#run): {'; '.join(same)}."


def _traits(owner: Any) -> Iterator[str]:
    traits = owner.class_own_traits(config=True).items()
    rows = ([f"`{name}`", f"`{trait.default()!r}`", trait.help] for name, trait in traits)
    yield table(["Setting", "Default", "Meaning"], rows)


def _lab_settings() -> Iterator[str]:
    settings = json.loads((ROOT / "frontend/schema/plugin.json").read_text())["properties"]
    rows = (
        [f"`{name}`", f"`{json.dumps(each['default'])}`", each.get("description", each["title"])]
        for name, each in settings.items()
    )
    yield table(["Setting", "Default", "Meaning"], rows)


def _call(name: str, function: Callable[..., object]) -> str:
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return f"`{name}{inspect.Signature(bare)}`"


def _members(members: Iterable[tuple[str, Any]]) -> str:
    rows = (
        [
            _call(name, each) if callable(each) else f"`{name}`",
            (each.__doc__ or "").partition("\nExample:")[0],
        ]
        for name, each in members
        if not name.startswith("_")
    )
    return table(["Name", "Meaning"], rows)


def _python() -> Iterator[str]:
    public = {name: getattr(jupyter_sessions, name) for name in jupyter_sessions.__all__}
    classes = {name: each for name, each in public.items() if inspect.isclass(each)}
    errors = {name: each for name, each in classes.items() if issubclass(each, Exception)}
    yield "## Calls"
    yield _members((name, each) for name, each in public.items() if name not in classes)
    yield "## Options\n\n`run`, `start`, `submit` and `sweep` take these keywords."
    yield from _keywords()
    for name in ("Session", "Sweep", "Runs", "Executor"):
        yield f"## {name}\n\n{inspect.getdoc(classes[name])}"
        yield _members(vars(classes[name]).items())
    yield f"## Client\n\n{_call('Client', classes['Client'])} has the same calls."
    yield inspect.getdoc(classes["Client"]) or ""
    yield "## Results"
    results = (
        [f"`{n}`", _attributes(c), c.__doc__ or ""] for n, c in classes.items() if dataclasses.is_dataclass(c)
    )
    yield table(["Class", "Has", "Meaning"], results)
    yield "## Exceptions"
    rows = ([f"`{n}`", _names(b.__name__ for b in c.__bases__), c.__doc__ or ""] for n, c in errors.items())
    yield table(["Exception", "Is a", "Meaning"], rows)


def _keywords() -> Iterator[str]:
    calls = {name: option_table.keywords_of(name) for name in ("run", "start", "submit", "sweep")}
    taken = {
        name: {k: v for each in groups.values() for k, v in each.items()} for name, groups in calls.items()
    }
    groups = {"Sweeps": option_table.groups_of("sweep")[option_table.COMMON], **option_table.GROUPS}
    groups["Sweeps"] = [
        each for each in groups["Sweeps"] if all(each not in g for g in option_table.GROUPS.values())
    ]
    for heading, group in {**groups, "Only in Python": option_table.PYTHON_ONLY}.items():
        rows = []
        for written, help in map(option_table.as_keyword, group):
            names = [name for name in calls if taken[name].get(written) == help]
            rows.append([f"`{written}`", help, "all" if len(names) == len(calls) else _names(names)])
        yield f"**{heading}**\n\n{table(['Keyword', 'Meaning', 'In'], rows)}"


def _attributes(kind: Any) -> str:
    properties = [name for name, each in vars(kind).items() if isinstance(each, property)]
    return _names([*(field.name for field in dataclasses.fields(kind)), *properties])


def _names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _packages() -> Iterator[str]:
    files = sorted(ROOT.glob("jupyter_sessions/*/__init__.py"))
    texts = {file.parent.name: ast.get_docstring(ast.parse(file.read_text())) or "" for file in files}
    yield table(
        ["Package", "Job"], ([f"`{name}`", text.partition("\n\n")[0]] for name, text in texts.items())
    )


PARTS: dict[str, Callable[[], Iterable[str]]] = {
    "verbs": _verbs,
    "defaults": lambda: _traits(SessionMagics),
    "settings": lambda: _traits(Settings),
    "lab-settings": _lab_settings,
    "python": _python,
    "tools": lambda: [_members(vars(Tools).items())],
    "routes": http_reference.routes,
    "objects": http_reference.objects,
    "packages": _packages,
}
