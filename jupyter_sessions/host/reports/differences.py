"""How two runs differ, apart from their files."""

from __future__ import annotations

import difflib
from collections.abc import Iterator

from ...wire.job_replies import Info


def between(old: Info, new: Info) -> Iterator[str]:
    before, after = _facts(old), _facts(new)
    for name in before | after:
        texts = [str(each.get(name)).split("\n") for each in (before, after)]
        if name == "Command" and max(map(len, texts)) > 1:
            yield from difflib.unified_diff(texts[0], texts[1], "Command", "Command", lineterm="")
        elif before.get(name) != after.get(name):
            yield f"{name}: {before.get(name, 'none')} → {after.get(name, 'none')}"


def _facts(info: Info) -> dict[str, object]:
    facts = {
        "Command": info["command"] and info["command"].strip(),
        "Folder": info["cwd"],
        "On": info["on"],
        **{f"Parameter {name}": value for name, value in info["params"].items()},
        "Variables given": ", ".join(name for name in info["envNames"] if name not in info["params"]) or None,
        "Commit": info["commit"] and info["commit"][:12],
        "Python": info["python"] and f"{info['pythonVersion']}, {info['python']}",
        **{f"Package {name}": version for name, version in info["packages"].items()},
    }
    return {name: value for name, value in facts.items() if value is not None}
