"""The modules that some text imports."""

from __future__ import annotations

import ast
import re

_IMPORT = re.compile(
    r"(?:\bfrom\s+([\w.]+)\s+import\b|\bimport\b|(?<!\S)-[A-Zbqsuv]*m)[\s(]*([\w.]*(?: *, *[\w.]+)*)"
)


def in_text(text: str) -> list[str]:
    """The modules after `-m` or `import`, in text that is not Python that we can parse."""
    found = [(package, name.strip()) for package, names in _IMPORT.findall(text) for name in names.split(",")]
    return [_joined(package, name) for package, name in found if package or name]


def in_python(source: bytes) -> list[str]:
    """The dotted names that a Python file imports. A relative one keeps its leading dots."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # It may be for a newer Python.
        return in_text(source.decode(errors="replace"))
    return [
        _joined("." * getattr(node, "level", 0) + (getattr(node, "module", None) or ""), alias.name)
        for node in ast.walk(tree)
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    ]


def _joined(package: str, name: str) -> str:
    return f"{package}.{name}" if package.strip(".") else package + name
