"""A project: its root, its actions and its targets."""

from __future__ import annotations

from pathlib import Path

from jupyter_sessions.actions.action import Action, Target
from jupyter_sessions.actions.files import Problem


class Project:
    root: Path
    actions: list[Action]
    problems: list[Problem]
    targets: dict[str, Target]

    def resolve(self, name: str) -> Action:
        raise NotImplementedError

    def target(self, name: str) -> Target:
        raise NotImplementedError

    def order(self, action: Action) -> list[Action]:
        raise NotImplementedError


def find_root(folder: Path) -> Path:
    raise NotImplementedError


def load_project(folder: Path) -> Project:
    raise NotImplementedError
