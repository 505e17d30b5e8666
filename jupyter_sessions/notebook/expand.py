"""`--expand`: Python values in shell text, quoted so that each stays text wherever it stands."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable

from ..client.errors import UsageError
from ..client.options import word

_TOKEN = re.compile(r"""\{\{|\}\}|\$\{|\$\(|\$'|<<<|<<|\\.|(?<![^\s;])#|[{()'"`]""", re.DOTALL)


def expand(text: str, evaluate: Callable[[str], object]) -> str:
    out: list[str] = []
    inside: list[str] = []  # The quotes and brackets that are open, innermost last.
    position, in_document = 0, False
    while found := _TOKEN.search(text, position):
        token, start = found[0], found.start()
        quote = inside[-1] if inside and inside[-1] != "(" else ""
        out.append(text[position:start])
        position = found.end()
        if token in ("{{", "}}"):
            token = token[0]
        elif token == "${":
            position = _closing(text, position) or position
            token = text[start:position]
        elif token == "{":
            position = _closing(text, position)
            if not position:
                raise UsageError("--expand found a { with no }. Write {{ for a brace.")
            source = text[start + 1 : position - 1]
            if in_document or "`" in inside or quote == "$'":
                raise UsageError(
                    f"{{{source}}} cannot be quoted safely after a here-document, or inside `...` or $'...'. "
                    f"Pass it with --env NAME={{{source}}}, and use $NAME."
                )
            token = _quoted(_value(source, evaluate), quote)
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
            in_document = True
        elif token == ")":
            del inside[len(inside) - (inside[-1:] == ["("]) :]
        elif token in ("$(", "(", "$'", "'", '"', "`"):
            inside.append("(" if token == "$(" else token)
        out.append(token)
    return "".join(out) + text[position:]


def _closing(text: str, position: int) -> int:
    """Just past the brace that closes the one before `position`, or 0."""
    depth = 1
    for brace in re.compile("[{}]").finditer(text, position):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.end()
    return 0


def _value(source: str, evaluate: Callable[[str], object]) -> object:
    try:
        return evaluate(source.strip())
    except Exception as error:
        reason = f"{type(error).__name__}: {error}"
        raise UsageError(
            f"--expand could not work out {{{source}}} ({reason}). Write {{{{ for a brace."
        ) from None


def _quoted(value: object, quote: str) -> str:
    words = [word(each) for each in value] if isinstance(value, list | tuple | range) else [word(value)]
    if quote:  # Step out of the user's quotes, inside which ours would mean nothing.
        return f"{quote}{shlex.quote(' '.join(words))}{quote}"
    return " ".join("'--'" if each == "--" else shlex.quote(each) for each in words)
