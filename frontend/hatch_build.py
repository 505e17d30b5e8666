"""Builds the JupyterLab extension with npm, and puts it in the wheel and the sdist.

Everything else works without the extension, so a build that cannot make it warns and goes on. A release or
CI sets JUPYTER_SESSIONS_REQUIRE_FRONTEND=1 to make that an error.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

INSTALLED = "share/jupyter/labextensions/jupyter-sessions"
SOURCES = ("src/**/*", "style/**/*", "schema/*", "*.json", "*.mjs")


class FrontendHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        frontend = Path(self.root, "frontend")
        bundle = frontend / "labextension"
        if not is_current(bundle, frontend) and (problem := build(frontend)):
            message = f"The JupyterLab extension was not built: {problem}."
            if os.environ.get("JUPYTER_SESSIONS_REQUIRE_FRONTEND") == "1":
                raise RuntimeError(message)
            outcome = "An older build is used." if is_built(bundle) else "Everything else works without it."
            self.app.display_warning(f"{message} {outcome}")
        if not is_built(bundle):
            return
        if self.target_name == "sdist":  # So that a wheel is made from it without Node.
            build_data["force_include"][str(bundle)] = "frontend/labextension"
        else:
            build_data["shared_data"][str(bundle)] = INSTALLED
            build_data["shared_data"][str(frontend / "install.json")] = f"{INSTALLED}/install.json"


def is_built(bundle: Path) -> bool:
    """The builder writes this entry last, so a build that broke off does not have it."""
    try:
        return "_build" in json.loads((bundle / "package.json").read_bytes())["jupyterlab"]
    except (OSError, ValueError):
        return False


def is_current(bundle: Path, frontend: Path) -> bool:
    if not is_built(bundle):
        return False
    if (frontend.parent / "PKG-INFO").exists():  # An sdist, whose times say only how it was unpacked.
        return True
    sources = (path for pattern in SOURCES for path in frontend.glob(pattern))
    return not any(is_newer(source, bundle / "package.json") for source in sources)


def is_newer(path: Path, than: Path) -> bool:
    return not than.exists() or path.stat().st_mtime > than.stat().st_mtime


def build(frontend: Path) -> str | None:
    """What went wrong, if anything did."""
    npm = shutil.which("npm")
    if npm is None or shutil.which("node") is None:
        return "it needs Node.js 20.19 or later, with npm"
    steps = [["run", "build"]]
    if is_newer(frontend / "package-lock.json", frontend / "node_modules" / ".package-lock.json"):
        steps.insert(0, ["ci", "--include=dev", "--ignore-scripts"])
    for step in steps:
        if status := subprocess.run([npm, *step], cwd=frontend, stdin=subprocess.DEVNULL).returncode:
            shutil.rmtree(frontend / "labextension", ignore_errors=True)
            return f"`npm {' '.join(step)}` failed with exit code {status}"
    return None
