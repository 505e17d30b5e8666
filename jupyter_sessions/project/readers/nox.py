"""The sessions of a noxfile.py, from its syntax tree. Asking nox would run the file."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from .. import values
from ..action import DOUBLE_DASH, Definition
from ..files import Broken
from ..folder import Folder, Pattern
from .calls import reaching

_LENIENCE = ".error_on_missing_interpreters"
# Only nox's report tells a run that skipped every session from one that succeeded.
_UNLESS_SKIPPED = (
    '{ report=$(%s --report /dev/fd/4 "$@" 4>&1 >&3); } 3>&1'
    """ && case $report in *'"result": "success"'*) ;; *) false ;; esac"""
)


def read(folder: Folder) -> Iterator[Definition]:
    document = folder.open("noxfile.py")
    if document is None:
        return
    with document.reporting():
        module = _parsed(document.text.content)
        used, functions = _mentions(module), list(_functions(module.body))
        sessions = {name: each for each in functions for name in _session_names(each)}
        named = {each.name: each for each in functions} | {f"-s {name}": sessions[name] for name in sessions}
        reading = reaching([".posargs"], ((name, each) for name in named for each in _mentions(named[name])))
        # Outside CI, nox skips a session whose Python is missing, and exits with 0.
        options = [] if _LENIENCE in used else ["--error-on-missing-interpreters"]

        def session(name: str, reads_args: bool, description: str = "") -> Definition:
            action = folder.action(name, ["nox", *options, "-s", name], description=description)
            return replace(
                action,
                command=_UNLESS_SKIPPED % action.command if used & {".skip", _LENIENCE} else action.command,
                problem=document.unreadable_by("nox"),
                before_args="--" if reads_args else "",  # Otherwise nox refuses all but its own options.
                unsafe_in_args=() if reads_args else (DOUBLE_DASH,),
            )

        for name, function in sessions.items():
            if document.accepts_name(name, line=function.lineno):
                variant = partial(session, reads_args=f"-s {name}" in reading)
                about = (ast.get_docstring(function) or "").partition("\n\n")[0]
                yield variant(name, description=values.one_line(about))
                # One Python or one parameter of it, as "tests-3.12" or "tests(numpy)".
                folder.patterns.append(Pattern("nox", re.escape(name) + r"(-(\d|py)|\().*", variant))


def _parsed(text: str) -> ast.Module:
    try:
        return ast.parse(text, "noxfile.py")
    except SyntaxError as error:
        raise Broken(f"It is not valid Python: {values.one_line(error.msg)}.", error.lineno) from None
    except (RecursionError, MemoryError):
        raise Broken("It is nested too deeply.") from None


def _functions(body: list[ast.stmt]) -> Iterator[ast.FunctionDef]:
    waiting = body[::-1]
    while waiting:
        match waiting.pop():
            case ast.FunctionDef() as function:
                yield function
            case ast.If() | ast.Try() as block:
                waiting += [*block.body, *block.orelse][::-1]


def _mentions(code: ast.AST) -> set[str]:
    """The names that `code` uses, its attributes as ".name", and the sessions it notifies as "-s name"."""
    found = set()
    for node in ast.walk(code):
        match node:
            case ast.Name(id=name):
                found.add(name)
            case ast.Attribute(attr=name):
                found.add(f".{name}")
            case ast.Call(
                func=ast.Attribute(attr="notify"), args=[ast.Constant(value=str(name))], keywords=[]
            ):
                found.add(f"-s {name}")
    return found


def _session_names(function: ast.FunctionDef) -> Iterator[str]:
    """The name that each `@nox.session`, or a plugin's `@session`, gives it, if that is written out."""
    for decorator in function.decorator_list:
        call = decorator if isinstance(decorator, ast.Call) else ast.Call(decorator, [], [])
        match call.func, {each.arg: each.value for each in call.keywords}.get("name", ast.Constant(None)):
            case ast.Attribute(attr="session") | ast.Name(id="session" | "nox_session"), ast.Constant(given):
                yield str(given or function.name)
