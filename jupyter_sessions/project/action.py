"""An action and a target, as plain data: what every project file is read into."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from ..wire.errors import ApiError
from ..wire.service import Ready
from .arguments import with_arguments
from .env_file import read_env_file

OWN_SOURCE = "jupyter-sessions"
DOUBLE_DASH = " -- "  # For `unsafe_in_args`: that word alone, after which a tool may drop the rest.
_EXPORTS = "JUPYTER_SESSIONS_EXPORTS"


@dataclass(frozen=True)
class Definition:
    """A named command of a project."""

    id: str  # The listed name: "build", "make:test", "frontend/dev".
    command: str  # POSIX shell text. Empty for an action that only has needs.
    source: str
    cwd: Path
    description: str = ""
    tool: str | None = None  # The program that must be on the run's PATH.
    problem: str | None = None  # Why it cannot run, as a sentence.
    env: Mapping[str, str] = field(default_factory=dict, repr=False, hash=False)  # May hold secrets.
    # Shell words, for values that only the run's shell can work out. They too may hold secrets.
    late_env: Mapping[str, str] = field(default_factory=dict, repr=False, hash=False)
    env_file: Path | None = None
    expands_single_quotes: bool = True  # In `env_file`.
    setup: str | None = None  # Shell text that runs first, in the same shell.
    needs: tuple[str, ...] = ()
    needs_in_order: bool = False
    ready: Ready | None = None
    port: int | Literal["auto"] | None = None  # For $PORT. It defaults to the port in `ready`.
    background: bool = False  # A service with no readiness test: as a need, it counts once started.
    restart: Literal["never", "on-failure"] = "never"
    timeout: float | None = None
    grace: float | None = None
    on: str | None = None
    sources: tuple[str, ...] | None = None  # Globs, relative to `cwd`, as are the next two.
    generates: tuple[str, ...] | None = None
    watch: tuple[str, ...] | None = None
    snapshot: bool | None = None
    before_args: str = ""  # Shell text that the tool wants between its task and the arguments: npm's "--".
    why_no_args: str | None = None  # Why arguments would be lost, to follow the action's name.
    unsafe_in_args: tuple[str, ...] = ()  # What the tool would read as syntax, however we quote it.
    aliases: tuple[str, ...] = ()  # Other names that its own file gives it.
    script: str = ""  # What the tool's own file has it run, where the command does not show that.
    home: Path | None = None  # The subfolder whose own file defines it and its target, if any.
    hidden: bool = False  # A hook or a helper: not listed, but it runs when named.
    # Settles what depends on the run's variables, such as which program is on its PATH.
    adapt: Callable[[Definition, Mapping[str, str]], Definition] | None = field(default=None, compare=False)

    def command_line(self, args: Sequence[str]) -> str:
        """The shell text that runs this action with `args`, each as one literal word."""
        if not args:
            return self.command
        if not self.command:
            raise self._refusal("only runs other actions, so it takes no arguments.")
        if self.why_no_args:
            raise self._refusal(f"{self.why_no_args}, so it takes no arguments.")
        if unsafe := next((text for text in self.unsafe_in_args if text in f" {' '.join(args)} "), None):
            raise self._refusal(
                f"is run by {self.tool}, which would misread the {unsafe.strip()} in an argument."
            )
        line = with_arguments(self.command, f"{self.before_args} {shlex.join(args)}".lstrip())
        if line is None:
            raise self._refusal('has no place for arguments at its end. Write "$@" where they belong.')
        return line

    def environment(self, outer: Mapping[str, str] = os.environ) -> dict[str, str]:
        """The variables that this action adds: those of `env_file`, then `env` over them."""
        if self.env_file is None:
            return dict(self.env)
        filed = read_env_file(self.env_file, outer, expands_single_quotes=self.expands_single_quotes)
        return {**filed, **self.env}

    def adapted(self, env: Mapping[str, str]) -> Definition:
        """Adapt the action to a run's `env`, which has no PATH if that cannot be known beforehand."""
        return self.adapt(replace(self, adapt=None), env) if self.adapt else self

    def launch(
        self, args: Sequence[str], given: Mapping[str, str | None], callers: Mapping[str, str] | None = None
    ) -> tuple[str, dict[str, str | None]]:
        """The shell text and the variables of a run, with those `given` over the action's own."""
        outer = {**(os.environ if callers is None else callers), **given}
        own = self.environment({name: value for name, value in outer.items() if value is not None})
        line, env = self.command_line(args), {**own, **given}
        if late := [f"{name}={word}" for name, word in self.late_env.items() if name not in env]:
            # A command is stored and shown, so the values travel beside it.
            env[_EXPORTS] = f"export {' '.join(late)}"
            line = f'eval "${_EXPORTS}"; {line}'
        return line, env

    def _refusal(self, reason: str) -> ApiError:
        return ApiError(
            400, "Action cannot take these arguments", "ARGUMENTS_REFUSED", f'"{self.id}" {reason}'
        )


@dataclass(frozen=True)
class Target:
    """Another place to run: a machine over ssh or a container, a Slurm allocation, or both."""

    name: str
    ssh: str | None = None
    ssh_args: tuple[str, ...] = ()
    python: str | None = None
    cwd: str | None = None
    slurm: tuple[str, ...] | None = None
    setup: str | None = None
    via: tuple[str, ...] | None = None
    snapshot: bool | None = None
    fetch: bool | None = None
