"""A justfile's recipes, with those of its imports and modules."""

from __future__ import annotations

import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ..action import Definition
from ..files import Broken
from ..folder import Document, Folder
from ..values import one_line, only_for

_NAMES = ("justfile", "Justfile", "JUSTFILE", ".justfile", ".Justfile")
_SYSTEMS = {"linux", "macos", "unix", "windows", "android", "dragonfly", "freebsd", "netbsd", "openbsd"}
_THIS_SYSTEM = {"unix", "macos" if sys.platform == "darwin" else "linux"}
_NAME = re.compile(r"[A-Za-z_][\w-]*+")
# A comment, a blank line, or a recipe's line, which may be continued at the left margin.
_SKIPPED = re.compile(r"#(?:!.*+|(?P<comment>.*+))\n|\n|[ \t](?:.*+(?<=\\)\n)*.*+\n")
_TOKEN = re.compile(
    r"""
      (?P<skipped>[ \t]++|\\\n|\#[^\n]*+)
    | '{3}.*?(?:'{3}|\Z) | `{3}.*?(?:`{3}|\Z) | "{3}(?:\\.|.)*?(?:"{3}|\Z)
    | '[^']*+' | `[^`]*+` | "(?>(?:[^"\\]|\\.)*)"
    | [A-Za-z_][\w-]*+ | := | :: | .
    """,
    re.VERBOSE | re.DOTALL,
)


@dataclass(frozen=True)
class _Item:
    """Something at the top level, with the comment and the attributes above it."""

    line: int
    tokens: list[str]
    description: str
    attributes: set[str]


def read(folder: Folder) -> Iterator[Definition]:
    justfile = folder.open(*_NAMES)
    documents = [(justfile, "")] if justfile else []
    found: dict[str, Definition] = {}
    aliases: defaultdict[str, list[str]] = defaultdict(list)
    for document, module in documents:  # The list grows as imports and modules are found.
        with document.reporting():
            for item in _items(document.text.content):
                if document.is_full_of_problems:
                    break
                match item.tokens:
                    case ["alias", alias, ":=", *recipe]:
                        aliases[module + "".join(recipe)].append(module + alias)
                    case tokens if ":" in tokens and ":=" not in tokens:
                        action = _action(folder, document, module, item)
                        is_best = action.id not in found or not action.problem
                        if is_best and document.accepts_name(action.id, line=item.line):
                            found[action.id] = action
                    case ["import" | "mod" as kind, *rest] if rest := [word for word in rest if word != "?"]:
                        inner = f"{module}{rest[0]}::" if kind == "mod" else module
                        places = _places(document.path.parent, rest) if folder.may_include(document) else []
                        if included := folder.include(*places):
                            documents.append((included, inner))
                    case tokens if ":=" not in tokens and tokens[0] not in ("set", "unexport"):
                        document.report('It is not a recipe or a setting. Is a ":" missing?', item.line)
    for name, action in found.items():
        yield replace(action, aliases=tuple(aliases[name]))


def _action(folder: Folder, document: Document, module: str, item: _Item) -> Definition:
    name = item.tokens[item.tokens[0] == "@"]
    if not _NAME.fullmatch(name):
        raise Broken("A recipe's name starts with a letter or an underscore.", item.line)
    return folder.action(
        module + name,
        ["just", module + name],
        description=one_line(item.description),
        problem=only_for(sorted(item.attributes & _SYSTEMS), _THIS_SYSTEM) or document.unreadable_by("just"),
        hidden=name.startswith("_") or "private" in item.attributes,
    )


def _places(beside: Path, words: list[str]) -> list[Path]:
    """Where the file of `import PATH`, `mod NAME PATH` or `mod NAME` may be."""
    inside = ["mod.just", *_NAMES]
    if words[-1][0] not in "'\"":
        return [beside / f"{words[0]}.just", *(beside / words[0] / name for name in inside)]
    path = beside / os.path.expanduser(words[-1][1:-1])
    return [path / name for name in inside] if os.path.isdir(path) else [path]


def _items(content: str) -> Iterator[_Item]:
    description, attributes = "", set[str]()
    position, line = 0, 1
    content += "\n"
    while position < len(content):
        start = position
        if skipped := _SKIPPED.match(content, start):
            position = skipped.end()
            description = skipped["comment"] or ""
        else:
            tokens, position = _logical_line(content, start, line)
            if tokens[:1] == ["["]:
                attributes.update(tokens)
                if "doc" in tokens:
                    after = [token for token in tokens[tokens.index("doc") + 1 :] if token not in "(:"]
                    description = after[0].strip("'\"") if after and after[0][0] in "'\"" else ""
            elif tokens:
                yield _Item(line, tokens, description, attributes)
                description, attributes = "", set()
        line += content.count("\n", start, position)


def _logical_line(content: str, start: int, line: int) -> tuple[list[str], int]:
    """The tokens up to a line's end that is outside all strings and brackets, and the position after it."""
    tokens: list[str] = []
    depth = 0
    for match in _TOKEN.finditer(content, start):
        token = match[0]
        if token in ("'", '"', "`"):
            break
        if token == "\n" and depth <= 0:
            return tokens, match.end()
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if token != "\n" and not match["skipped"]:
            tokens.append(token)
    raise Broken("A quote or a bracket is never closed.", line)
