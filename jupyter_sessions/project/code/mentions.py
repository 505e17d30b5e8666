"""What a command, a recipe or a Python file mentions. Pure functions of text."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterator

import tomli
import yaml

# The files in which a program finds its tasks, and those that define the actions of a source.
TASK_FILES = {
    "make": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile", "Justfile", "JUSTFILE", ".justfile", ".Justfile"),
    **dict.fromkeys(("npm", "pnpm", "yarn", "jlpm", "bun"), ("package.json",)),
    **{tool: (f"{tool}.toml", "pyproject.toml") for tool in ("pixi", "hatch", "pdm", "taskipy")},
    "poe": ("poe_tasks.toml", "poe_tasks.yaml", "poe_tasks.json", "pyproject.toml"),
    "tox": ("tox.ini", "tox.toml", "setup.cfg", "pyproject.toml"),
    "nox": ("noxfile.py",),
    "mise": ("mise.toml", ".mise.toml", ".config/mise.toml", ".config/mise/config.toml"),
    "task": ("Taskfile.yml", "taskfile.yml", "Taskfile.yaml", "taskfile.yaml", "pyproject.toml"),
}
ACTION_FILES = {
    "jupyter-sessions": ("jupyter-sessions.toml", "pyproject.toml"),
    "procfile": ("Procfile",),
    "vscode": (".vscode/tasks.json",),
    "openchamber": (".openchamber/project.json",),
}

_NOT_READ = re.compile(r"""(?m)^\s*#.*|(?<![=-])>[>|]?[ \t]*(?:"[^"\n]*"|'[^'\n]*'|[^\s;|&]*)""")
_WORD = re.compile(r"""[^\s'"`=;|&()<>,:\[\]{}@\\]+""")
_QUOTED = re.compile(r"""'([^'\n]+)'|"([^"\n]+)"|(?<![\w./-])((?:[\w./-]*+\\ )+[\w./-]++)""")
_FOLDER = re.compile(r"""\b(?:cd|pushd|make -C)\s+(?:'([^'\n]+)'|"([^"\n]+)"|([^\s;&|)]+))""")
_ENDING = re.compile(r"""(?:\$\w+|[)}`])(?<![{$]dir)(?<!{dir})"?((?:/[\w.-]+)+)""")
_ADDED = re.compile(r"\bsys\.path\.(?:insert|append)\((?:\s*+\d+,)?\s*+(.*)")
_ENTRY = re.compile(r"(?m)^(?:export |@)?([^\s#:=][^\n:=]*)[:=].*(?:\n(?:[ \t].*)?$)*")


def words(text: str) -> list[str]:
    """Whatever in shell text may be a path, apart from comments and where output is sent."""
    text = _NOT_READ.sub(" ", text)
    quoted = ("".join(each).replace("\\ ", " ") for each in _QUOTED.findall(text))
    return list(dict.fromkeys([*_WORD.findall(text), *quoted]))


def folders(text: str) -> list[str]:
    """The folders that shell text changes into."""
    return list(map("".join, _FOLDER.findall(text)))


def endings(text: str) -> list[str]:
    """How the paths end that start with something computed: `/a.py`, of `$(dirname $0)/a.py`."""
    return _ENDING.findall(_NOT_READ.sub(" ", text))


def added_folders(source: str) -> list[str]:
    """The part that is written out of each folder that Python text adds to `sys.path`."""
    calls = (_QUOTED.findall(call) for call in _ADDED.findall(source))
    return ["/".join(map("".join, parts)) for parts in calls]


def includes(text: str) -> list[str]:
    """The files that a Makefile or a justfile includes."""
    return words(" ".join(re.findall(r"(?m)^(?:[-s]?include|import\??)[ \t]+(.*)", text)))


def recipe(name: str, text: str, asked: list[str]) -> str:
    """The entries of a task file that the `asked` words name, and those that these name, and so on."""
    if name.endswith((".py", ".ini", ".cfg")):
        return text
    entries = defaultdict[str, list[str]](list)
    for key, entry in _entries(name, text):
        entries[key].append(entry)
    found, waiting = [], [*asked, *(f"{when}{word}" for word in asked for when in ("pre", "post"))]
    if entries.keys().isdisjoint(asked):  # The default task.
        waiting += ["default", *[key for key in entries if key.islower() and key[0] != "."][:1]]
    while waiting:
        for entry in entries.pop(waiting.pop(), ()):
            found.append(entry)
            waiting += [*words(entry), *entry.split()]
    return "\n".join(found)


def _entries(name: str, text: str) -> Iterator[tuple[str, str]]:
    if not name.endswith((".json", ".toml", ".yml", ".yaml")):
        for entry in _ENTRY.finditer(text):
            pattern = ["%"] * ("%" in entry[1])  # A pattern rule may make any file.
            keys = pattern or entry[1].split()[: 1 if "just" in name.lower() else None]
            yield from ((key, re.sub(r"\s#[# ].*", "", entry[0])) for key in keys)
        return
    parse = (
        json.loads if name.endswith(".json") else tomli.loads if name.endswith(".toml") else yaml.safe_load
    )
    try:
        tables = _inside(parse(text))
    except (ValueError, yaml.YAMLError, RecursionError):
        return
    for table in tables:
        for key, value in table.items() if isinstance(table, dict) else ():
            yield str(key), "\n".join(each for each in _inside(value) if isinstance(each, str))


def _inside(data: object) -> list[object]:
    """`data` and all that is in it, each once: YAML's aliases may form a loop."""
    found, seen = [data], set[int]()
    for each in found:
        if isinstance(each, dict | list) and id(each) not in seen:
            seen.add(id(each))
            found += each.values() if isinstance(each, dict) else each
    return found
