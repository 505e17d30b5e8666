"""Which variables a shell command reads without setting them."""

from __future__ import annotations

import re
from dataclasses import dataclass

_TOKEN = re.compile(
    r"""
      \\. | \$\$ | \$\( | <<< | [()'"`\n] | \$' | (?<![^\s;])\#
    | <<-?[ \t]*(?P<quote>['"\\]?)(?P<end>[A-Za-z_][\w.-]*+)['"]?
    | \$(?P<bare>[A-Za-z_]\w*+)
    | \$\{\#?(?P<braced>[A-Za-z_]\w*+)(?P<default>:?[-=?+])?
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_LITERAL_ENDS = {"'": r"[^']*+'?", "$'": r"(?>(?:[^'\\]|\\.)*)'?", "#": r"[^\n]*+"}
_KEYWORD = re.compile("if|then|elif|else|do|while|until|!|time|command|builtin|and|or")
_DECLARING = re.compile("read|local|declare|typeset|export|readonly|let|getopts|mapfile|readarray|set")
_SET_BY_BASH = ("HOSTNAME", "HOSTTYPE", "OSTYPE", "REPLY", "OPTARG", "PIPESTATUS", "FUNCNAME", "EPOCHSECONDS")
_ASSIGNMENT = re.compile(r"(?:\+\+|--)?(\w+)(?:\[.*?\])?(?:\+?=|\+\+|--)")
_DOCUMENT = "<<"


@dataclass(frozen=True)
class Use:
    name: str
    start: int
    end: int
    is_plain: bool  # `$name` or `${name}`, and not `${name%.txt}`.


def unset(command: str) -> tuple[list[Use], bool]:
    """Each expansion of a name that the command does not set, and whether it runs other text that might."""
    uses, code = list[Use](), list[str]()
    _scan(command, 0, len(command), [], uses, code)
    names, runs_more = set(_SET_BY_BASH), False
    for step in re.split(r"[;&|\n(){}`]", re.sub(r"(?<=\w) += +", "=", "".join(code))):
        words = [word for word in step.split() if not _KEYWORD.fullmatch(word)]
        assigned = next((at for at, word in enumerate(words) if not _ASSIGNMENT.match(word)), len(words))
        program, *rest = words[assigned:] or [""]
        runs_more = runs_more or program in (".", "source", "eval")
        if _DECLARING.fullmatch(program):
            declared = rest
        else:
            declared = rest[:1] if program in ("for", "select") else rest[1:2] if rest[:1] == ["-v"] else []
        for word in [*words[:assigned], *declared]:
            name = found[1] if (found := _ASSIGNMENT.match(word)) else word
            if f"${name}?" not in word:  # `lr=$lr` gives it no value.
                names.add(name)
    return [use for use in uses if use.name not in names], runs_more


def _scan(text: str, position: int, stop: int, inside: list[str], uses: list[Use], code: list[str]) -> None:
    """Add the expansions to `uses`, and what is outside quotes and comments to `code`."""
    documents: list[re.Match[str]] = []
    while found := _TOKEN.search(text, position, stop):
        token, quote = found[0], inside[-1] if inside[-1:] in (['"'], [_DOCUMENT]) else ""
        code.append("" if quote else text[position : found.start()])
        position = found.end()
        if name := found["bare"] or found["braced"]:
            is_closed = not found["bare"] and text.startswith("}", position)
            position += is_closed
            code.append(f";{name}=;" if found["default"] in ("=", ":=") else f"${name}?")
            if not found["default"]:
                uses.append(
                    Use(name, found.start(), position, token in (f"${name}", "${" * is_closed + name))
                )
        elif inside[-1:] == [token] and token in '"`':
            inside.pop()
        elif token in ("$(", "`") or (not quote and token in '("'):
            inside.append(token)
            code.append("" if token == '"' else "(")
        elif quote:
            pass
        elif token in _LITERAL_ENDS:
            literal = re.compile(_LITERAL_ENDS[token], re.DOTALL).match(text, position, stop)
            position = literal.end() if literal else stop
        elif token == ")":
            del inside[-1:]
            code.append(token)
        elif found["end"] and inside[-2:] not in (["$(", "("], ["(", "("]):  # In arithmetic it is a shift.
            documents.append(found)
        elif token == "\n":
            code.append(token)
            for each in documents:
                last = re.compile(rf"^\t*{re.escape(each['end'])}$|\Z", re.MULTILINE).search(
                    text, position, stop
                )
                assert last is not None
                if not each["quote"] and _DOCUMENT not in inside:
                    _scan(text, position, last.start(), [_DOCUMENT], uses, [])
                position = last.end()
            documents.clear()
    code.append("" if inside[-1:] == ['"'] else text[position:stop])
