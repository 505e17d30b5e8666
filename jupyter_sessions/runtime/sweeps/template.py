"""Building each job's request from a sweep's template."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping
from dataclasses import replace

from ...backends import shells
from ...model.create import CreateRequest
from ...model.expand import BadTemplate, expand
from ...model.fields import invalid
from ...model.grid import Grid
from ...model.states import Purpose

_SHELL_VARIABLES = {
    "zsh": "aliases argv cdpath commands dirstack fpath functions history manpath modules options parameters "
    "path pipestatus prompt signals status watch",
    "fish": "argv history hostname pipestatus status umask version",
}


def of_job(template: CreateRequest, run: CreateRequest, values: Mapping[str, str]) -> CreateRequest:
    """Build one job's request. `run` is the sweep's own request, which has the environment."""

    def filled(text: str) -> str:
        return re.sub(r"(?<![${])\{(\w+)\}", lambda found: values.get(found[1], found[0]), text)

    def globs(patterns: tuple[str, ...] | None) -> tuple[str, ...] | None:
        return patterns and tuple(map(filled, patterns))

    # Our own variables may hold shell text, in which a value would be executed.
    env = {
        name: text if name.startswith("JUPYTER_SESSION") else text and filled(text)
        for name, text in (run.env or {}).items()
    }
    return replace(
        template,
        command=expand(template.command or "", values.__getitem__, only=values),
        env={**env, **values},
        on=run.on,
        base_env=run.base_env,
        python_folder=run.python_folder,
        sources=globs(template.sources),
        generates=globs(template.generates),
        purpose=Purpose(),
        restart="never",
        on_exit=None,
    )


def of_sweep(template: CreateRequest, digest: str) -> CreateRequest:
    """Build the request for a sweep's own run, without the settings that only suit a process."""
    plain = replace(template, expected_exit=0, port=None, restart="never", sources=None, generates=None)
    return replace(plain, sweep_digest=digest)


def check(template: CreateRequest, grid: Grid) -> None:
    """Refuse now what would fail for some job."""
    if template.is_service or template.watch or template.input_id:
        what = "share one input" if template.input_id else "be services, or watch files"
        raise invalid("Invalid sweep", f"The jobs of a sweep cannot {what}.")
    hardest = {
        key: next((each for each in values if shlex.quote(each) != each), values[0])
        for key, values in grid.columns()
    }
    try:
        expand(template.command or "", hardest.__getitem__, only=hardest)
    except BadTemplate as error:
        raise invalid("Invalid sweep", str(error)) from None
    shell = shells.for_request(template).id if template.rc and not template.on else template.shell
    for key, values in grid.columns():
        if key in _SHELL_VARIABLES.get(shell, "").split():
            raise invalid(
                "Invalid sweep", f"{shell} has a ${key} of its own. Give the parameter another name."
            )
        if shell == "fish" and any("\\" in each for each in values):
            raise invalid(
                "Invalid sweep", f'fish would misread the backslash in a value of "{key}". Use bash.'
            )
