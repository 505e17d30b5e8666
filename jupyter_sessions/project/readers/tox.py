"""tox's environments: those of its list, and those that have a section."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator

from .. import values
from ..action import DOUBLE_DASH, Definition
from ..files import Broken
from ..folder import Document, Folder
from ..formats import Table, parse_ini, parse_toml

_ENTRY = re.compile(r"(?>(?:\{[^{}]*+\}|[^,\n])+)")
_RANGE = re.compile(r"(?<=[{,])\s*+(\d{1,3})-(\d{1,3})\s*+(?=[,}])")
_UNKNOWN = re.compile(r"[:\[]|\d-[,}]|[{,]-\d")  # A substitution, or a range whose end is tox's to choose.
# Tox drops what follows "--" unless the environment reads {posargs}, so the run asks it whether a word would
# arrive. Without "--", the words are tox's own options, and it refuses wrong ones.
_DASHES_IF_READ = (
    "$(tox config -e {} -k commands commands_pre commands_post set_env change_dir deps -- @ARG@"
    " | grep @ARG@ >/dev/null && echo --)"  # With -q, tox could die of a broken pipe.
)


def read(folder: Folder) -> Iterator[Definition]:
    document = _file(folder)
    if document is None:
        return
    with document.reporting():
        for name, settings in _environments(document).items():
            if not name.startswith(".") and document.accepts_name(name):  # ".pkg" builds the package.
                about = values.summary(settings, "description")
                yield folder.action(
                    name,
                    ["tox", "-e", name],
                    description=name.join(re.split(r"\{env_?name\}", about)),
                    problem=document.unreadable_by("tox"),
                    before_args=_DASHES_IF_READ.format(shlex.quote(name)),
                    unsafe_in_args=(DOUBLE_DASH,),
                )


def _file(folder: Folder) -> Document | None:
    if document := folder.open("tox.ini", parse=parse_ini):
        return document
    document = folder.open("setup.cfg", parse=lambda text: parse_ini(text) if "[tox:tox]" in text else {})
    if document and "tox:tox" in document.data:
        return document
    return folder.configuring("tox") or folder.open("tox.toml", parse=parse_toml)


def _environments(document: Document) -> Table:
    if document.path.suffix != ".toml":
        return _of_ini(document.data)
    config = values.table_at(document.data, *(() if document.path.name == "tox.toml" else ("tool", "tox")))
    if config.keys() != {"legacy_tox_ini"}:
        listed = values.items(config.get("env_list", config.get("envlist", [])), "env_list")
        names = (name for entry in listed for name in _of_toml_entry(entry))
        return dict.fromkeys(names) | values.table_at(config, "env")
    try:
        return _of_ini(parse_ini(values.text(config["legacy_tox_ini"], "legacy_tox_ini")))
    except Broken as broken:  # Its line is counted from the start of that text.
        raise Broken(broken.message, document.line_of("tool", "tox", "legacy_tox_ini")) from None


def _of_ini(sections: Table) -> Table:
    core = sections.get("tox:tox") or sections.get("tox", {})
    found: Table = dict.fromkeys(_names(core.get("env_list") or core.get("envlist", "")))
    if not found and "testenv" in sections:
        found["py"] = sections["testenv"]
    for section, settings in sections.items():
        if section.startswith("testenv:"):
            found |= dict.fromkeys(_names(section.removeprefix("testenv:")), settings)
    return found


def _names(text: str) -> Iterator[str]:
    """Expand a list such as `py3{10-12}-{a,b}, lint` into names."""
    text = _RANGE.sub(lambda span: ",".join(_numbers(int(span[1]), int(span[2]))), re.sub("#.*", "", text))
    for entry in _ENTRY.findall(text):
        if entry.strip() and not _UNKNOWN.search(entry):
            yield from values.alternatives(entry)


def _of_toml_entry(entry: object) -> list[str]:
    match entry:
        case str():
            return [entry]
        case {"prefix": str(prefix), "start": int(start), "stop": int(stop)} if abs(stop - start) < 1000:
            return [prefix + number for number in _numbers(start, stop)]
        case list():
            return list(values.texts(entry, "product"))
        case {"product": list(groups), **rest}:
            names = values.alternatives("-".join(f"{{{','.join(_of_toml_entry(each))}}}" for each in groups))
            excluded = values.items(rest.get("exclude", []), "exclude")
            return [name for name in names if all(name.split("-")) and name not in excluded]
    return []


def _numbers(first: int, last: int) -> list[str]:
    step = 1 if first <= last else -1
    return [str(number) for number in range(first, last + step, step)]
