"""Substitute values into shell text, safely quoted. Used by `--expand` and by sweeps."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable, Container

from .grid import variable_of

_TOKEN = re.compile(r"""\{\{|\}\}|\$\{|\$\(|\$'|<<<|<<|\\.|(?<![^\s;])#|[{()'"`]""", re.DOTALL)
_VARIABLE = re.compile(r"\$\w+\Z")
_NAME = re.compile(r"([\w.]++)\}")
_BRACKETS = ("(", "$(", "((")


class BadTemplate(ValueError):
    """A template cannot be filled in. The message says what to write instead."""


def word(value: object) -> str:
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def expand(
    text: str,
    evaluate: Callable[[str], object],
    *,
    only: Container[str] | None = None,
    but: Container[str] = (),
) -> str:
    """Replace each `{expr}` in `text` with its quoted value.

    With `only`, just those names are replaced. Names in `but` are never replaced.
    """
    out: list[str] = []
    inside: list[str] = []  # The quotes and brackets that are open, innermost last.
    position, in_document = 0, False
    while found := _TOKEN.search(text, position):
        token, start = found[0], found.start()
        quote = inside[-1] if inside and inside[-1] not in _BRACKETS else ""
        out.append(text[position:start])
        position = found.end()
        if token in ("{{", "}}"):
            token = token[0] if only is None else token
        elif token == "${":
            position = closing(text, position) or position
            token = text[start:position]
            if only is None and token.startswith("${{") and token.endswith("}}"):
                token = f"${token[2:-1]}"
        elif token == "{" and _stays(text, position, only, but):
            pass
        elif token == "{":
            position = closing(text, position)
            if not position:
                raise BadTemplate("--expand found a { with no }. Write {{ for a brace.")
            source = text[start + 1 : position - 1]
            if in_document or "`" in inside or quote == "$'":
                raise BadTemplate(
                    f"{{{source}}} cannot be quoted safely after a here-document, or inside `...` or $'...'. "
                    + (
                        f"Pass it with --env NAME={{{source}}}, and use $NAME."
                        if only is None
                        else f"Use ${variable_of(source)}."
                    )
                )
            value = value_of(source, evaluate)
            if _in_arithmetic(inside):
                token = _operand(value, source)
            elif only is not None and quote == "'" and "'" not in word(value):
                token = word(value)  # An action's arguments are in such quotes already.
            else:
                # Unquoted, the value would extend the name in `$DIR{x}`, or be the fd in `{n}>file`.
                touches = _VARIABLE.search(out[-1][-256:]) or text.startswith(("<", ">"), position)
                has_comma = only is None and isinstance(value, str) and "," in value  # `--over` splits there.
                token = _quoted(value, quote, always=bool(touches or has_comma))
        elif quote == "'":  # Nothing is special here but the closing quote, even after a backslash or a $.
            if token.endswith("'"):
                inside.pop()
            elif token[0] == "\\":
                token, position = "\\", start + 1
        elif quote and token == quote[-1]:
            inside.pop()
        elif quote == "$'" or (quote == '"' and token not in ("$(", "`")):
            pass
        elif token == "#":
            position = end if (end := text.find("\n", start)) >= 0 else len(text)
            token = text[start:position]
        elif token == "<<":
            in_document = in_document or not _in_arithmetic(inside)
        elif token == ")":
            if inside and not quote:
                inside.pop()
        elif token in _BRACKETS and text.startswith("(", position):
            inside.append("((")  # The second bracket is a token of its own.
        elif token in ("$(", "(", "$'", "'", '"', "`"):
            inside.append(token)
        out.append(token)
    return "".join(out) + text[position:]


def _stays(text: str, position: int, only: Container[str] | None, but: Container[str]) -> bool:
    name = found[1] if (found := _NAME.match(text, position)) else ""
    return name in but or (only is not None and name not in only)


def _in_arithmetic(inside: list[str]) -> bool:
    """Whether the position is inside `$((...))`, and not in a `$(...)` nested in that."""
    return next((each == "((" for each in reversed(inside) if each in ("$(", "((")), False)


def closing(text: str, position: int) -> int:
    """The index just past the brace that closes the one before `position`, or 0 if none does."""
    depth = 1
    for brace in re.compile("[{}]").finditer(text, position):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.end()
    return 0


def value_of(source: str, evaluate: Callable[[str], object]) -> object:
    try:
        return evaluate(source.strip())
    except Exception as error:
        reason = f"{type(error).__name__}: {error}"
        raise BadTemplate(
            f"--expand could not work out {{{source}}} ({reason}). Write {{{{ for a brace."
        ) from None


def _operand(value: object, source: str) -> str:
    """Format a value for `((...))`. Quotes protect nothing there, so one that needs them is refused."""
    text = _quoted(value, "", always=False)
    if "'" in text:
        raise BadTemplate(f"{{{source}}} is inside ((...)), where it must be a number or a name.")
    return text


def _quoted(value: object, quote: str, *, always: bool) -> str:
    words = [word(each) for each in value] if isinstance(value, list | tuple | range) else [word(value)]
    if quote:  # Step out of the user's quotes, inside which ours would mean nothing.
        return f"{quote}{shlex.quote(' '.join(words))}{quote}"
    quoted = map(shlex.quote, words)
    return " ".join(f"'{each}'" if each == "--" or (always and each[0] != "'") else each for each in quoted)
