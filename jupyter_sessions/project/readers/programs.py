"""Which program stands for a tool, where that depends on the run's PATH. Each is a `Definition.adapt`."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ..action import Definition
from ..files import Broken, read_text

_SCRIPT_BYTES = 4096  # A console script of pip's is far smaller.


def with_yarn_or_jlpm(action: Definition, env: Mapping[str, str]) -> Definition:
    """Fall back to jlpm, JupyterLab's copy of yarn, if yarn is missing."""
    if "PATH" not in env:
        choice = '"$(command -v yarn || command -v jlpm || echo yarn)"'
        return replace(action, command=choice + action.command.removeprefix("yarn"), tool=None)
    return _run_by(action, "jlpm") if not _on_path("yarn", env) and _on_path("jlpm", env) else action


def with_taskipy(action: Definition, env: Mapping[str, str]) -> Definition:
    """Pick taskipy's `task`, since Task installs a program of the same name that may come first."""
    programs = _on_path("task", env)
    ours = next(filter(_is_taskipy, programs), None)
    return _run_by(action, ours) if ours and ours != programs[0] else action


def with_go_task(action: Definition, env: Mapping[str, str]) -> Definition:
    if _on_path("go-task", env):  # Its name where `task` is Taskwarrior, as on Fedora and Arch.
        return _run_by(action, "go-task")
    programs = _on_path("task", env)
    if not programs or not _is_taskipy(programs[0]):
        return action
    if ours := next((each for each in programs if not _is_taskipy(each)), None):
        return _run_by(action, ours)
    return replace(action, problem="The `task` on PATH is taskipy's. Install go-task, which reads Taskfiles.")


def _run_by(action: Definition, program: str) -> Definition:
    return replace(action, command=f"{shlex.quote(program)} {action.command.partition(' ')[2]}", tool=program)


def _on_path(name: str, env: Mapping[str, str]) -> list[str]:
    folders = filter(os.path.isabs, env.get("PATH", "").split(os.pathsep))
    return list(filter(None, (shutil.which(name, path=folder) for folder in folders)))


def _is_taskipy(program: str) -> bool:
    try:
        return "taskipy" in read_text(Path(program), _SCRIPT_BYTES).content
    except Broken:
        return False
