"""The sessions of a noxfile.py, from its syntax tree. Asking nox would run the file."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator

from .. import values
from ..action import Definition
from ..files import Broken
from ..folder import Folder, Pattern


def read(folder: Folder) -> Iterator[Definition]:
    document = folder.open("noxfile.py")
    if document is None:
        return
    text = document.text.content
    # Outside CI, nox skips a session whose Python is missing, and exits with 0.
    strictly = [] if "error_on_missing_interpreters" in text else ["--error-on-missing-interpreters"]

    def session(name: str, description: str = "") -> Definition:
        return folder.action(
            "nox",
            name,
            ["nox", *strictly, "-s", name],
            description=description,
            problem=document.unreadable_by("nox"),
            before_args=("--",) if "posargs" in text else (),
        )

    with document.reporting():
        for name, function in _sessions(_parsed(text).body):
            if document.accepts_name(name, line=function.lineno):
                yield session(name, values.one_line((ast.get_docstring(function) or "").partition("\n\n")[0]))
                # One Python or one parameter of it, as "tests-3.12" or "tests(numpy)".
                folder.patterns.append(Pattern("nox", re.escape(name) + r"(-(\d|py)|\().*", session))


def _parsed(text: str) -> ast.Module:
    try:
        return ast.parse(text, "noxfile.py")
    except SyntaxError as error:
        raise Broken(f"It is not valid Python: {values.one_line(error.msg)}.", error.lineno) from None
    except (RecursionError, MemoryError):
        raise Broken("It is nested too deeply.") from None


def _sessions(statements: Iterable[ast.stmt]) -> Iterator[tuple[str, ast.FunctionDef]]:
    waiting = list(statements)[::-1]
    while waiting:
        match waiting.pop():
            case ast.FunctionDef() as function:
                names = (_name(decorator, function.name) for decorator in function.decorator_list)
                yield from ((name, function) for name in names if name)
            case ast.If() | ast.Try() as block:
                waiting += [*block.body, *block.orelse][::-1]


def _name(decorator: ast.expr, default: str) -> str | None:
    """The session's name, if this is `@nox.session` or a plugin's `@session`, and it is written out."""
    call = decorator if isinstance(decorator, ast.Call) else ast.Call(decorator, [], [])
    match call.func, {each.arg: each.value for each in call.keywords}.get("name"):
        case ast.Attribute(attr="session") | ast.Name(id="session" | "nox_session"), given:
            if given is None:
                return default
            if isinstance(given, ast.Constant):
                return str(given.value or default)
    return None
