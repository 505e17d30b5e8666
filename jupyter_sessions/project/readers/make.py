"""A Makefile's targets and patterns, from its text. Asking make would run `$(shell ...)`, even under `-n`."""

from __future__ import annotations

import glob
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ..action import Definition
from ..folder import Document, Folder, Pattern
from ..values import is_name, one_line

_LINE = re.compile(r"(?>(?:[^\\\n]|\\.)*)\n", re.DOTALL)  # With the lines that continue it.
_COMMENT = re.compile(r"(?<!\\)#")
_DEFINE = re.compile(r"(?>(?:(?:override|export|private)\s++)*)define\s++(?![:+?!]*=|:)")
_DIRECTIVE = re.compile(
    r"(ifn?eq|ifn?def|else|endif|[-s]?include|export|unexport|override|private|undefine|vpath|-?load)"
    r"(?:\s++(?![:+?!]*=|:)|(?=\()|$)"
)
_RECIPE_PREFIX = re.compile(r"\.RECIPEPREFIX\s*+[:+]*=\s*+(\S?)")
_RULE = re.compile(r"((?>(?:[^:=;\\]|\\.)+)):++(?!=)([^;]*)")
_SPECIAL = re.compile(r"\.[A-Z_]++[\s:]")  # .PHONY and its kind.
_WORD = re.compile(r"(?>(?:[^\s\\]|\\.)+)")
_INTERMEDIATE = (".o", ".obj", ".lo", ".d", ".i", ".s", "/fast")  # CMake writes these by the hundred.


def read(folder: Folder) -> Iterator[Definition]:
    makefile = folder.open("GNUmakefile", "makefile", "Makefile")
    documents = [makefile] if makefile else []
    found: dict[str, Definition] = {}
    for document in documents:  # The list grows as includes are found.
        problem = document.unreadable_by("make")
        above = ""
        for number, code, comment, is_conditional in _statements(document):
            directive = _DIRECTIVE.match(code)
            rule = _RULE.match(_without_references(code))
            if directive:
                if directive[1].endswith("include"):
                    documents += _included(folder, document, code[directive.end() :])
            elif rule:
                is_setting = "=" in rule[2]  # As in `test: DEBUG = 1`, which is not yet a rule.
                if not is_setting:
                    action_for = partial(_action, folder, problem=problem)
                    folder.patterns += [Pattern("make", regex, action_for) for regex in _patterns(rule[1])]
                if is_setting or _SPECIAL.match(code):
                    above = comment or above
                    continue
                for name in filter(document.accepts_name, _targets(rule[1])):
                    action = found.get(name) or _action(folder, name, problem)
                    description = one_line((comment or above).removeprefix(f"{name}:"))
                    found[name] = replace(action, description=action.description or description)
            elif code and not is_conditional and not re.search("[=$]", code):
                document.report("It is not a rule or a variable. A recipe's lines start with a tab.", number)
            above = "" if code else comment and (above or comment)
    yield from found.values()
    # Sphinx's Makefile leaves every builder to its catch-all. This is the one that people look for.
    is_sphinx = makefile and "$(SPHINXBUILD) -M $@" in makefile.text.content
    if is_sphinx and "html" not in found:
        yield replace(_action(folder, "html", problem), description="Build the HTML docs")


def _action(folder: Folder, name: str, problem: str | None) -> Definition:
    is_hidden = name.startswith(("_", ".")) or name.endswith(_INTERMEDIATE) or name == "FORCE"
    return folder.action(name, ["make", name], problem=problem, hidden=is_hidden)


def _statements(document: Document) -> Iterator[tuple[int, str, str, bool]]:
    """Yield (number, code, `##` comment, is conditional) for each line outside recipes and `define`."""
    recipe_prefix, defines, conditions = "\t", 0, 0
    for number, line in _joined_lines(document.text.content):
        if line.startswith(recipe_prefix):
            continue
        code, *rest = _COMMENT.split(line, maxsplit=1)
        code = code.strip()
        if _DEFINE.match(code):
            defines += 1
        elif defines:
            defines -= code == "endef"
        else:
            if setting := _RECIPE_PREFIX.match(code):
                recipe_prefix = setting[1] or "\t"
            if directive := _DIRECTIVE.match(code):
                conditions += directive[1].startswith("if") - (directive[1] == "endif")
            is_help = rest and rest[0].startswith("#") and not rest[0].startswith(("#@", "##"))
            yield number, code, one_line(rest[0].strip("# \t")) if is_help else "", conditions > 0


def _joined_lines(content: str) -> Iterator[tuple[int, str]]:
    number = 1
    for line in _LINE.findall(f"{content}\n\n"):
        yield number, line[:-1].replace("\\\n", " ")
        number += line.count("\n")


def _without_references(code: str) -> str:
    """`code` with each `$(...)` cut down to `$`, since what is inside may hold `:`, `=` and spaces."""
    kept, depth = [], 0
    for piece in re.split(r"(\$?[({]|[)}])", code):
        if piece in ("$(", "${") or (depth and piece in ("(", "{")):
            kept.append("$")
            depth += 1
        elif depth:
            depth -= piece in (")", "}")
        else:
            kept.append(piece)
    return "".join(kept)


def _targets(text: str) -> Iterator[str]:
    for word in _WORD.findall(text.removesuffix("&")):
        name = re.sub(r"\\([ :#])", r"\1", word)
        if is_name(name) and not re.search(r"[%$*?\[(=]", name):
            yield name


def _patterns(text: str) -> Iterator[str]:
    """A regular expression for each target with a `%`. One with no "/" applies in any folder."""
    for word in _WORD.findall(text.removesuffix("&")):
        before, percent, after = re.sub(r"\\([ :#])", r"\1", word).partition("%")
        if word in ("%", ".DEFAULT"):
            yield ".+"
        elif percent and "$" not in word:
            yield f"{'' if '/' in word else '(.*/)?'}{re.escape(before)}.+{re.escape(after)}"


def _included(folder: Folder, includer: Document, names: str) -> Iterator[Document]:
    names = re.sub(r"\$\(wildcard ([^$()]*+)\)", r"\1", names)
    for name in _without_references(names).split():
        if "$" in name or not folder.may_include(includer):
            continue
        path = folder.path / name
        for index, match in enumerate(sorted(glob.glob(path.name, root_dir=path.parent))):
            if index and not folder.may_include(includer):
                return
            if document := folder.include(path.parent / match):
                yield document
