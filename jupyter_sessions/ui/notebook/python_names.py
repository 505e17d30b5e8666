"""`$name` in a command, where `name` is Python's. `!` would fill it in, and a shell would leave it empty."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Container
from typing import Any, cast

from ...client.errors import UsageError
from ...client.lookup import Scope
from ...client.shells import DEFAULT_NAME
from ...wire import shell_names
from ...wire.grid import is_a_shells, is_reserved, variable_of


def check(args: Namespace, line: str, python: Container[str], scope: Scope) -> None:
    """Check the options of a magic's line, and the shell text in `args`, which this may change."""
    for use in shell_names.unset(line.partition(" -- ")[0] if args.command else line)[0]:
        if use.name in python and not is_reserved(use.name):
            raise UsageError(
                f"{use.name} is a Python variable, and here ${use.name} would stay those characters. For its "
                f"value, write {{{use.name}}} and use --expand. If they are meant, put them in single quotes."
            )
    for key in ("command", "on_exit"):
        if isinstance(command := getattr(args, key, None), str):
            setattr(args, key, _checked(command, args, python, scope))


def _checked(command: str, args: Namespace, python: Container[str], scope: Scope) -> str:
    """The command, unless it would expand a Python variable's name that nothing sets.

    Where only the shell can know, as after `source`, the command is changed so that the shell refuses.
    """
    uses, runs_more = shell_names.unset(command)
    if not (uses := [use for use in uses if use.name in python]):
        return command
    keys = (
        each.partition("=")[0] if isinstance(each, str) else next(iter(each)) for each in _all(args, "over")
    )
    given = {*dict(_all(args, "env")), *map(variable_of, keys), *(os.environ if scope.home.paths else ())}
    if not (uses := [use for use in uses if use.name not in given]):
        return command
    shell = _shell(args, scope)
    has_more = args.verb == "exec" or args.on or getattr(args, "rc", None) or not scope.home.paths
    for use in uses:
        if not (runs_more or has_more or is_reserved(use.name) or is_a_shells(use.name, shell)):
            raise UsageError(
                f"{use.name} is a Python variable, and the shell would make ${use.name} empty. For Python's "
                f"value, write {{{use.name}}} and use --expand. If empty is meant, write ${{{use.name}-}}."
            )
    for use in reversed(uses):
        if use.is_plain and shell != "fish":  # fish has no such form.
            guard = f"${{{use.name}?is set only in Python. Pass it with --expand}}"
            command = command[: use.start] + guard + command[use.end :]
    return command


def _all(args: Namespace, option: str) -> list[Any]:
    return getattr(args, option, None) or []


def _shell(args: Namespace, scope: Scope) -> str | None:
    if args.verb != "exec":
        return cast(str | None, args.shell)
    live = [run for run in scope.named(args.name or DEFAULT_NAME) if not run.exit]
    own = os.path.basename(os.environ.get("SHELL", ""))
    return live[-1].details()["shell"] if live else own if args.shell in (None, "auto") else args.shell
