"""What an agent may do: read one project's runs, and change only those that an agent started."""

from __future__ import annotations

import os
from pathlib import Path

from ...client.errors import SessionNotFound, UsageError
from ...client.lookup import Scope
from ...client.options import RunOptions, folder_of
from ...client.run import Run
from ...store.paths import short_path
from ...wire.replies import Wire


def project_folder(given: str | None, started_in: str) -> str:
    """The folder to work in. Many clients start a server in `~` or `/`, whatever project is open."""
    if given == "":
        raise UsageError("--project is empty. Give the project's folder.")
    path = os.path.expanduser(given or ".")  # No shell reads a client's configuration.
    folder = os.path.realpath(os.path.join(started_in, path))
    if not os.path.isdir(folder):
        raise UsageError(f"--project {folder} is not a folder.")
    if _is_home_or_top(folder) and not os.path.isabs(path):
        raise UsageError(
            f"This would let the agent work in {folder}, which is probably not your project. "
            "Add --project and the project's full path to this server's arguments in your MCP client."
        )
    return folder


def _is_home_or_top(folder: str) -> bool:
    return folder in ("/", os.path.realpath(os.path.expanduser("~")))


class Access:
    def __init__(self, scope: Scope, *, actions_only: bool) -> None:
        self.scope, self._actions_only = scope, actions_only
        self._root: str | None = None
        self.given: set[str] = set()  # Run ids. An action may have been started from a folder above or below.

    @property
    def root(self) -> str:
        """The project's root, fixed at the first look-up."""
        self._root = self._root or os.path.realpath(self.scope.project()["root"])
        return self._root

    @property
    def boundary(self) -> str:
        """The folder that `cwd` stays in. A home kept in git is the root of any plain folder in it."""
        return self.scope.folder if _is_home_or_top(self.root) else self.root

    def describe(self) -> str:
        return f"The project is {self.boundary}. A command runs in {self.scope.folder} unless it has a cwd."

    def find(self, name: str) -> Run:
        """Find a run, but only in this project: an id alone would find any project's."""
        run = self.scope.find(name)
        if run.state["project"] not in (self.root, self.scope.folder) and run.id not in self.given:
            raise SessionNotFound(f'No session "{name}" in {short_path(self.root)}.')
        return run

    def find_own(self, name: str) -> Run:
        run = self.find(name)
        members = (
            self.scope.find(each["runId"]) for each in run.state["members"] or () if each["phase"] != "ended"
        )
        if other := next((each for each in [run, *members] if not is_an_agents(each)), None):
            raise UsageError(
                f'"{other.name}" was not started through this server, so it can only be read. Ask the user.'
            )
        return run

    def actions(self) -> Wire:
        """The project's actions, without those of a home that it merely lies in."""
        project = self.scope.project()
        return {**project, "actions": list(filter(self._is_ours, project["actions"]))}

    def _is_ours(self, action: Wire) -> bool:
        return self.boundary == self.root or Path(action["cwd"]).is_relative_to(self.boundary)

    def check(self, action: str | None, args: list[str], options: RunOptions) -> None:
        """Refuse a start that --actions-only forbids, or whose folder is outside the project."""
        if self._actions_only and (args or any(options.get(key) for key in ("command", "env", "cwd"))):
            raise UsageError(
                "This server has --actions-only: it takes no command, args, env or cwd. See list_actions."
            )
        folder = folder_of(self.scope, options)
        if folder and ("\0" in folder or not Path(os.path.realpath(folder)).is_relative_to(self.boundary)):
            raise UsageError(f"cwd must be a folder in the project, {short_path(self.boundary)}.")
        if action and self.boundary != self.root:
            (found,) = self.scope.home.get("actions", cwd=folder or self.scope.folder, name=action)["actions"]
            if not self._is_ours(found):
                raise UsageError(
                    f'"{action}" would run outside {short_path(self.boundary)}. See list_actions.'
                )


def is_an_agents(run: Run) -> bool:
    return bool(run.state["startedBy"])
