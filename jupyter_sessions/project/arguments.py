"""Where arguments go in a shell command. They always arrive as words, never as a command of their own."""

from __future__ import annotations

import re
from collections.abc import Iterator

NO_ROOM = "has a script that ends in a line break, a comment or other shell syntax"
_TOKEN = re.compile(
    r"""
      (?P<skipped>[ \t]+|\\\n|\#[^\n]*)
    | (?P<operator><<<|<<|[<>]&|&>|[;&|()<>\n])
    | (?P<word>(?>(?:[^ \t\n;&|()<>'"\\]|\\.|'[^']*+'|"(?>(?:[^"\\]|\\.)*)")+))
    | (?P<unclosed>.)
    """,
    re.VERBOSE | re.DOTALL,
)
_PARAMETER = re.compile(r"\$\{?[@*1-9]")
_LITERAL = re.compile(r"""\\.|'[^']*+'|("(?>(?:[^"\\]|\\.)*)")""", re.DOTALL)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_CLOSERS = {"done", "fi", "esac", "}"}


def with_arguments(command: str, quoted: str) -> str | None:
    """Add the `quoted` words to `command`: as `"$@"` if it reads that, else at its end.

    None if neither fits.
    """
    tokens = [token for token in _TOKEN.finditer(command.rstrip()) if token.lastgroup != "skipped"]
    if any(map(_reads_parameters, _outside_functions([token[0] for token in tokens]))):
        return f"set -- {quoted}; {command}"
    while tokens and tokens[-1][0] in ("\n", ";"):
        tokens.pop()
    if not tokens or not _ends_in_a_program(tokens):
        return None
    return f"{command[: tokens[-1].end()]} {quoted}"


def why_no_room(script: object) -> str | None:
    """Why words that a tool pastes after `script` would be lost, or would run as a command of their own."""
    if not isinstance(script, str):
        return None
    tokens = [token for token in _TOKEN.finditer(script) if token.lastgroup != "skipped"]
    if tokens and _ends_in_a_program(tokens) and not script[tokens[-1].end() :].strip(" \t"):
        return None
    return NO_ROOM


def _outside_functions(words: list[str]) -> Iterator[str]:
    """Yield the words outside function bodies, in which `$1` is the function's own."""
    depth = 0
    words = [word for word in words if word != "\n"]
    for index, word in enumerate(words):
        before = words[max(0, index - 2) : index]
        if word == "{" and (depth or before == ["(", ")"] or before[:1] == ["function"]):
            depth += 1
        elif depth:
            depth -= word == "}"
        else:
            yield word


def _reads_parameters(word: str) -> bool:
    expanded = _LITERAL.sub(lambda part: re.sub(r"\\.", " ", part[1] or " "), word)
    return bool(_PARAMETER.search(expanded))


def _ends_in_a_program(tokens: list[re.Match[str]]) -> bool:
    """Whether the last command names a program, to which more words would be arguments."""
    program: str | None = None
    enclosing: list[str | None] = []
    previous = ""
    for token in tokens:
        text = token[0]
        if text == "<<" or token.lastgroup == "unclosed":
            return False
        if text == "(":
            # After `$(...)` the command around it goes on; after a subshell nothing may follow.
            enclosing.append(program if previous.endswith(("$", "<", ">")) else ")")
            program = None
        elif text == ")":
            program = enclosing.pop() if enclosing else None
        elif text in (";", "&", "|", "\n"):
            program = None
        elif program is None and token.lastgroup == "word":
            is_redirection = previous in ("<", ">", ">&", "<&", "&>", "<<<") or text.isdigit()
            program = None if is_redirection or _ASSIGNMENT.match(text) else text
        previous = text
    if enclosing or (tokens[-1].lastgroup == "operator" and previous != ")"):
        return False
    return program is not None and program != ")" and program not in _CLOSERS
