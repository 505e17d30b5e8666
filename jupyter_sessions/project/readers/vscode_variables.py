"""VS Code's `${...}` variables. What they stand for stays text, wherever in a shell command they are."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from ..files import Broken
from ..values import one_line

_VARIABLE = re.compile(r"(\$\{[^${}]*+\})")
_FROM_ENVIRONMENT = re.compile(r"\$\{env:([A-Za-z_][A-Za-z0-9_]*+)\}")
_FROM_EDITOR = re.compile(
    r"\$\{(?:\w++:(?![-=+?\d ]).*|(?:file|relativeFile)(?:[A-Z]\w*)?"
    r"|lineNumber|columnNumber|selectedText|execPath|defaultBuildTask)\}"
)
# Shell code, up to a quote that is left open.
_CLOSED = re.compile(r"""(?>(?:[^'"\\]|\\.?|'[^']*+'|"(?>(?:[^"\\]|\\.)*)")*)""", re.DOTALL)


class Variables:
    def __init__(self, workspace: Path) -> None:
        self._known = {
            **dict.fromkeys(("workspaceFolder", "workspaceRoot", "cwd"), str(workspace)),
            **dict.fromkeys(("workspaceFolderBasename", "workspaceRootFolderName"), workspace.name),
            **dict.fromkeys(("pathSeparator", "/"), "/"),
            f"workspaceFolder:{workspace.name}": str(workspace),
            "userHome": os.path.expanduser("~"),
            "command:python.interpreterPath": "python",  # The caller's own is first on PATH.
        }

    def plain(self, text: str, env: Mapping[str, str] = os.environ) -> str:
        """Expand `text` for use outside a shell."""
        return "".join(
            env.get(name[1], "") if (name := _FROM_ENVIRONMENT.fullmatch(part)) else self._value(part)
            for part in _VARIABLE.split(text)
        )

    def word(self, text: str) -> str:
        """`text` as exactly one shell word."""
        if not reads_environment(text):
            return shlex.quote(self.plain(text))
        return "".join(self._quoted(part) for part in _VARIABLE.split(text) if part)

    def script(self, text: str, *, splits: bool = False) -> str:
        """`text` as shell code. A quote that is open at a variable is closed around its value.

        With `splits`, a `${env:NAME}` outside quotes may be several words or none, as in VS Code.
        """
        parts, quote = [], ""
        for part in _VARIABLE.split(text):
            name = _FROM_ENVIRONMENT.fullmatch(part)
            if name and splits and not quote:
                parts.append(f"${{{name[1]}}}")
            elif name or self._value(part) != part:
                parts.append(f"{quote}{self._quoted(part)}{quote}")
            else:
                parts.append(part)
                quote = _CLOSED.sub("", quote + part, count=1)[:1]
        return "".join(parts)

    def _quoted(self, part: str) -> str:
        name = _FROM_ENVIRONMENT.fullmatch(part)
        return f'"${{{name[1]}}}"' if name else shlex.quote(self._value(part))

    def _value(self, part: str) -> str:
        if _VARIABLE.fullmatch(part) and part[2:-1] in self._known:
            return self._known[part[2:-1]]
        if _FROM_EDITOR.fullmatch(part):
            raise Broken(f"It uses {one_line(part)}, which only VS Code can fill in.")
        return part  # VS Code leaves `${HOME}` to the shell too.


def reads_environment(text: str) -> bool:
    return bool(_FROM_ENVIRONMENT.search(text))
