"""TOML and JSON: text in, a table out, or `Broken` with the line."""

from __future__ import annotations

import json
import re
import tomllib
from collections.abc import Callable
from typing import Any

from .files import Broken

Table = dict[str, Any]

MAX_KEY_PARTS = 32  # tomllib takes quadratic time on `a.a.a...`.

_KEY_PART = r"""[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'"""
_KEY = rf"(?:{_KEY_PART})(?:[ \t]*+\.[ \t]*+(?:{_KEY_PART}))*+"
_LONG_KEY = re.compile(rf"(?:\.[ \t]*+(?:{_KEY_PART})[ \t]*+){{{MAX_KEY_PARTS}}}")
_TOML_LINE = re.compile(rf"[ \t]*+(?:\[\[?[ \t]*+(?P<header>{_KEY})|(?P<key>{_KEY})[ \t]*+=)")
_TOML_PLACE = re.compile(r" \(at (?:line (\d+), column \d+|end of document)\)$")
_JSON_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_JSON_COMMENT = re.compile(rf"({_JSON_STRING})|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)")
_JSON_LAST_COMMA = re.compile(rf"({_JSON_STRING})|,(?=\s*+[\]}}])")
_LOOKALIKES = {"\u00a0": "a no-break space"} | dict.fromkeys("\u2018\u2019\u201c\u201d", "a curly quote")


def parse_toml(text: str) -> Table:
    if long_key := _LONG_KEY.search(text):
        raise Broken(f"A key has more than {MAX_KEY_PARTS} parts.", text.count("\n", 0, long_key.start()) + 1)
    return _parse(tomllib.loads, text, "TOML")


def parse_json(text: str) -> Table:
    return _parse(json.loads, text, "JSON")


def parse_jsonc(text: str) -> Table:
    """JSON with comments and trailing commas. They become spaces, so that every line keeps its number."""
    for pattern in (_JSON_COMMENT, _JSON_LAST_COMMA):
        text = pattern.sub(lambda match: match[1] or re.sub(".", " ", match[0]), text)
    return parse_json(text) if text.strip() else {}


def toml_lines(text: str) -> dict[tuple[str, ...], int]:
    """The line on which each table and key first appears. Keys inside an inline table are left out."""
    lines: dict[tuple[str, ...], int] = {}
    table: tuple[str, ...] = ()
    for number, line in enumerate(text.split("\n"), 1):
        if match := _TOML_LINE.match(line):
            key = tuple(part.strip("\"'") for part in re.findall(_KEY_PART, match["header"] or match["key"]))
            if match["header"]:
                table, key = key, ()
            path = table + key
            for length in range(1, len(path) + 1):
                lines.setdefault(path[:length], number)
    return lines


def json_lines(text: str) -> dict[tuple[str, ...], int]:
    """The line on which each string first appears."""
    lines: dict[tuple[str, ...], int] = {}
    for number, line in enumerate(text.split("\n"), 1):
        for string in re.findall(_JSON_STRING, line):
            lines.setdefault((string[1:-1],), number)
    return lines


def _parse(loads: Callable[[str], object], text: str, language: str) -> Table:
    try:
        data = loads(text)
    except json.JSONDecodeError as error:
        raise _invalid(text, language, error.msg.removesuffix(" at"), error.lineno) from None
    except tomllib.TOMLDecodeError as error:
        place = _TOML_PLACE.search(str(error))
        line = int(place[1]) if place and place[1] else text.rstrip().count("\n") + 1
        raise _invalid(text, language, _TOML_PLACE.sub("", str(error)), line) from None
    except RecursionError:
        raise Broken("It is nested too deeply.") from None
    except ValueError:
        raise Broken("It holds a number with too many digits.") from None
    if not isinstance(data, dict):
        raise Broken("It must hold one JSON object, in braces.", 1)
    return data


def _invalid(text: str, language: str, cause: str, line: int) -> Broken:
    lines = text.split("\n")
    hint = _hint(lines[line - 1].strip(" \t"), "\n".join(lines[max(line - 2, 0) : line]), language)
    cause = f"{cause[0].lower()}{cause[1:200]}" if text.strip() else "it is empty"
    return Broken(f"It is not valid {language}: {cause}.{hint}", line)


def _hint(line: str, with_line_above: str, language: str) -> str:
    """The slips that a parser's own message does not name."""
    if line.startswith("```"):
        return " Remove the Markdown fence."
    if language == "JSON" and line.startswith(("//", "/*")):
        return " This file may not have comments."
    if language == "JSON" and re.search(r",\s*+[\]}]", with_line_above):
        return " Remove the comma after the last item."
    return next((f" The line holds {name}." for char, name in _LOOKALIKES.items() if char in line), "")
