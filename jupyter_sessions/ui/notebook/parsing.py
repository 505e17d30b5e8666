"""A magic's line. Options are split as a shell would; a command, or text to send, is kept as typed."""

from __future__ import annotations

import re
import shlex
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator

from ...client.errors import UsageError
from ...wire.expand import BadTemplate, closing, expand, value_of
from ..commands import verbs

PREFIX = "%session"

_WORD = re.compile(r"""\s*+((?>(?:[^\s'"\\]++|\\.|'[^']*+'|"(?>(?:[^"\\]++|\\.)*)")+))(?!\S)""", re.DOTALL)
_OVER = re.compile(r"""\s--over[\s=]+(?P<quote>["']?)(?P<key>[\w.]+)=""")
_PART = re.compile(r"""\\.|'[^']*+'|"(?>(?:[^"\\]|\\.)*)"|,|[^\\'",]++""", re.DOTALL)
_SEND_OPTIONS = ("--secret", "--no-enter", "--expand", "--help", "-h")
_SEND_VALUES = {"--key", "--timeout"}  # Options with a value, which come before the name.


def parse(line: str, cell: str | None, evaluate: Callable[[str], object]) -> Namespace:
    if "--expand" in line.partition(" -- ")[0].split() and _may_be_an_option(line, cell):
        keys = {*_keys(line), *["dir"] * (evaluate("dir") is dir)}  # A Python variable of that name wins.
        try:
            rest, lists = _without_lists(line, evaluate)
            args = _parse(expand(rest, evaluate, but=keys), cell, quoted=True)
            if lists and getattr(args, "over", None):
                args.over = [lists.get(each, each) for each in args.over]
            if args.expand:  # Otherwise "--expand" was an action's argument.
                args.command = (
                    args.command if cell is None or args.python else expand(cell, evaluate, but=keys)
                )
                return args
        except BadTemplate as error:
            raise UsageError(str(error)) from None
    return _parse(line, cell, quoted=False)


def _keys(line: str) -> list[str]:
    """The names of a sweep's parameters, which --expand must leave for each job to fill in."""
    return [found["key"] for found in _OVER.finditer(line.partition(" -- ")[0])]


def _without_lists(line: str, evaluate: Callable[[str], object]) -> tuple[str, dict[str, object]]:
    """Work out each `--over K={expr}`. A list is set aside, so that its values are never split or parsed."""
    head, dashes, command = line.partition(" -- ")
    parts, position, lists = [], 0, dict[str, object]()
    while line.split()[0] == "sweep" and (found := _OVER.search(head, position)):
        start, text = found.end(), ""
        end = closing(head, start + 1) if re.compile(r"\{[^{]").match(head, start) else 0
        if end and re.compile(rf"{found['quote']}(?!\S)").match(head, end):
            value = value_of(head[start + 1 : end - 1], evaluate)
            if isinstance(value, str) or not isinstance(value, Iterable):
                text = str(value) or "''"
            else:
                lists[f"{found['key']}=\0"], text = {found["key"]: value}, "\0"
            text = f"{found['quote']}{shlex.quote(text)}{found['quote']}".replace("{", "{{").replace(
                "}", "}}"
            )
        parts.append(head[position:start] + text)
        position = end if text else start
    return "".join([*parts, head[position:], dashes, command]), lists


def _may_be_an_option(line: str, cell: str | None) -> bool:
    """Whether "--expand" may be our option, rather than text or an argument. Evaluates nothing."""
    try:
        lines = expand(line, lambda _: 1), expand(line, lambda _: [])
        return any(_parse(each, cell, quoted=True).expand for each in lines)
    except (UsageError, BadTemplate):
        return True


def _words(line: str) -> Iterator[tuple[str, int]]:
    """Lazily yield each word as typed and where it ends, so that the text after `--` is never parsed."""
    position = 0
    while re.compile(r"\s*[^\s#]").match(line, position):
        found = _WORD.match(line, position)
        if found is None:
            raise UsageError(f"{PREFIX}: a quote is not closed in: {line[position:].strip()[:80]}")
        position = found.end()
        yield found[1], position


def _unquoted(word: str) -> str:
    return "".join(shlex.split(word))


def _unquoted_values(word: str) -> str:
    """Unquote `--over`'s word, but keep what the quotes say of its values: `''`, `\\,` and `'a,b',c`."""
    parts, out = _PART.findall(word), []
    for before, part, after in zip(["", *parts], parts, [*parts[1:], ","], strict=False):
        if part in ("''", '""') and before.endswith((",", "=")) and after == ",":
            out.append(part)
        elif part == "\\," or (part[0] in "'\"" and "," in parts):
            out.append(re.sub(r"(?<!\\),", r"\\,", _unquoted(part)))
        else:
            out.append(_unquoted(part))
    return "".join(out)


def _parse(line: str, cell: str | None, *, quoted: bool) -> Namespace:
    if line.split(None, 1)[:1] == ["send"] and cell is None:
        return _parse_send(line, quoted=quoted)
    words, rest = list[str](), None
    for word, end in _words(line):
        if word == "--":
            rest = line[end:].lstrip()
            break
        is_over = words[:1] == ["sweep"] and (words[-1] == "--over" or word.startswith("--over="))
        words.append(_unquoted_values(word) if is_over else _unquoted(word))
    takes_command = bool(words) and words[0] in verbs.TAKE_A_COMMAND
    if rest is not None and not takes_command:
        words, rest = [*words, "--", *(_unquoted(word) for word, _ in _words(rest))], None
    args = verbs.parse(PREFIX, words, is_magic=True)
    action = getattr(args, "words", None)
    if args.python and cell is None:
        raise UsageError(f"--python runs a cell's body, so use %{PREFIX}.")
    if cell is not None:
        if not takes_command:
            raise UsageError(
                f"%{PREFIX} takes run, start, submit, sweep or exec. For {args.verb}, use one %."
            )
        if action or rest:
            raise UsageError(f"%{PREFIX} {args.verb} runs the cell's body, so it takes no action or command.")
        args.command, args.script = cell, args.verb != "exec"
    elif action and rest is not None:
        args.words += [*["--"] * (len(action) > 1), *(_unquoted(word) for word, _ in _words(rest))]
    else:
        args.command = rest
    return args


def _parse_send(line: str, *, quoted: bool) -> Namespace:
    """Parse `send`, whose text is the rest of the line. Only quotes around all of it are removed."""
    words: list[str] = []
    position, has_name = 0, False
    while found := _WORD.match(line, position):
        has_value = not has_name and not _SEND_VALUES.isdisjoint([found[1].partition("=")[0], *words[-1:]])
        is_option = has_value or found[1] in _SEND_OPTIONS
        if has_name and not is_option:
            break
        has_name = has_name or (bool(words) and not is_option)
        words.append(_unquoted(found[1]))
        position = found.end()
    args = verbs.parse(PREFIX, words, is_magic=True)
    text = line[position:].strip().removeprefix("-- ")
    whole = _WORD.fullmatch(text)
    is_one_string = whole and text[0] in "'\"" and text[-1] in "'\"" and (quoted or text.count(text[0]) == 2)
    args.text = [_unquoted(text) if is_one_string else text]
    return args
