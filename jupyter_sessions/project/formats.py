"""Each format's library behind one shape: text in, a table out, or `Broken` with the line."""

from __future__ import annotations

import configparser
import json
import re
from collections.abc import Callable
from typing import Any

import rapidjson
import tomli  # Unlike the tomllib of Python 3.11, it reads TOML 1.1, as mise, pixi and uv do.
import yaml

from .files import Broken

Table = dict[str, Any]

MAX_YAML_DEPTH = 200  # PyYAML's C loader has no limit, and would overflow the host's stack.

_YAML_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_KEY_PART = r"""[\w-]++|"(?>(?:[^"\\\n]|\\.)*)"|'[^'\n]*+'"""
_KEY = rf"(?:{_KEY_PART})(?>(?:[ \t]*+\.[ \t]*+(?:{_KEY_PART}))*)"
_TOML_LINE = re.compile(rf"[ \t]*+(?:\[\[?[ \t]*+(?P<header>{_KEY})|(?P<key>{_KEY})[ \t]*+=)")
_JSON_STRING = r'"(?>(?:[^"\\\n]|\\.)*)"?'
_LOOKALIKES = {"\u00a0": "a no-break space"} | dict.fromkeys("\u2018\u2019\u201c\u201d", "a curly quote")


def parse_toml(text: str) -> Table:
    return _parse(tomli.loads, text, "TOML")


def parse_json(text: str) -> Table:
    return _parse(json.loads, text, "JSON")


def parse_jsonc(text: str) -> Table:
    """JSON with comments and trailing commas."""
    return _parse(_load_jsonc, text, "JSON with comments")


def parse_yaml(text: str) -> Table:
    """Every scalar stays text, so a task may be called `on` or `3.10`."""
    return _parse(_load_yaml, text, "YAML")


def parse_ini(text: str) -> Table:
    return _parse(_load_ini, text, "INI")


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


def _load_jsonc(text: str) -> object:
    try:
        return rapidjson.loads(text, parse_mode=rapidjson.PM_COMMENTS | rapidjson.PM_TRAILING_COMMAS)
    except rapidjson.JSONDecodeError as error:
        place, _, cause = str(error).partition(": ")
        offset, data = int(place.split()[-1]), text.encode()
        if offset == len(data) and "is empty" in cause:  # It may be all comments.
            return {}
        raise json.JSONDecodeError(cause, text, len(data[:offset].decode(errors="ignore"))) from None


def _load_yaml(text: str) -> object:
    depth = 0
    for event in yaml.parse(text, _YAML_LOADER):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_YAML_DEPTH:
            raise RecursionError
    return yaml.load(text, _YAML_LOADER) or {}


def _load_ini(text: str) -> object:
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(text)
    return {name: dict(parser.items(name)) for name in parser.sections()}


def _parse(loads: Callable[[str], object], text: str, language: str) -> Table:
    try:
        data = loads(text)
    except (json.JSONDecodeError, tomli.TOMLDecodeError) as error:
        line = min(error.lineno, text.rstrip().count("\n") + 1)
        raise _invalid(text, language, error.msg.removesuffix(" at"), line) from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise _invalid(text, language, error.problem or "it cannot be parsed", line) from None
    except yaml.YAMLError:
        raise Broken("It is not valid YAML: it holds a control character.") from None
    except (configparser.DuplicateSectionError, configparser.DuplicateOptionError) as error:
        raise _invalid(text, language, "a section or a key is repeated", error.lineno or 1) from None
    except configparser.ParsingError as error:
        line = getattr(error, "lineno", None) or error.errors[0][0]
        raise _invalid(text, language, 'expected "[section]", or "key = value" under one', line) from None
    except RecursionError:
        raise Broken("It is nested too deeply.") from None
    except ValueError:
        raise Broken("It holds a number with too many digits.") from None
    if not isinstance(data, dict):
        shape = "keys and values" if language == "YAML" else "one JSON object, in braces"
        raise Broken(f"It must hold {shape}.", 1)
    return data


def _invalid(text: str, language: str, cause: str, line: int) -> Broken:
    lines = text.split("\n")[max(line - 2, 0) : line] or [""]
    hint = _hint(lines[-1].strip(" \t"), "\n".join(lines), language)
    cause = f"{cause[0].lower()}{cause[1:200].rstrip('.')}" if text.strip() else "it is empty"
    return Broken(f"It is not valid {language}: {cause}.{hint}", line)


def _hint(line: str, with_line_above: str, language: str) -> str:
    """A hint for common slips that the parser's own message does not name."""
    if line.startswith("```"):
        return " Remove the Markdown fence."
    if language == "JSON" and line.startswith(("//", "/*")):
        return " This file may not have comments."
    if language == "JSON" and re.search(r",\s*+[\]}]", with_line_above):
        return " Remove the comma after the last item."
    if language == "YAML" and re.search(r"^ *\t", with_line_above, re.MULTILINE):
        return " Indent with spaces, not tabs."
    if language == "YAML" and "\u00a0" in with_line_above and "\u00a0" not in line:
        return " The line above holds a no-break space."
    return next((f" The line holds {name}." for char, name in _LOOKALIKES.items() if char in line), "")
