"""Building each job's request from a sweep's template."""

from __future__ import annotations

import difflib
import re
import shlex
from collections.abc import Mapping
from dataclasses import replace

from ....globs import wanted
from ....wire import shell_names
from ....wire.create import CreateRequest
from ....wire.expand import BadTemplate, expand
from ....wire.fields import invalid
from ....wire.grid import Grid, is_a_shells, is_reserved, variable_of
from ....wire.states import Purpose
from ...backends import environment, shells

# A name in braces, perhaps with Python's conversion or format, or a sum.
_PLACEHOLDER = re.compile(
    r"""
    (?<![${\\]) \{ (?P<name>[A-Za-z_][\w.-]{0,80}?)
    (?: = | ![rsa] | [-+*/]\d{1,9}
      | :(?:.?[<>^])?[-+]?\d{0,9}[,_]?(?:\.\d{1,9})?[bdefgEGosx%] | :(?:0|\.|.?[<>^])\d{1,9} )? \}
    """,
    re.VERBOSE,
)


def of_job(template: CreateRequest, run: CreateRequest, values: Mapping[str, str]) -> CreateRequest:
    """Build one job's request. `run` is the sweep's own request, which has the environment."""

    def filled(text: str) -> str:
        return re.sub(r"(?<![${])\{([\w.]++)\}", lambda found: values.get(found[1], found[0]), text)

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
        env={**env, **{variable_of(key): text for key, text in values.items()}},
        on=run.on,
        base_env=run.base_env,
        env_is_gone=run.env_is_gone,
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
    if not template.call_id:  # The braces in a Python job's source are its own.
        _refuse_misspelt(template, grid.keys)
    _refuse_shared_output(template, grid)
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
        if is_a_shells(key, shell):
            raise invalid(
                "Invalid sweep", f"{shell} has a ${key} of its own. Give the parameter another name."
            )
        if shell == "fish" and any("\\" in each for each in values):
            raise invalid(
                "Invalid sweep", f'fish would misread the backslash in a value of "{key}". Use bash.'
            )


def _refuse_shared_output(template: CreateRequest, grid: Grid) -> None:
    owners: dict[str, int] = {}
    for number in range(1, grid.size + 1) if template.generates else ():
        for pattern in wanted(of_job(template, template, grid.texts(number)).generates):
            if "{dir}" not in pattern and (first := owners.setdefault(pattern, number)) != number:
                raise invalid(
                    "Invalid sweep",
                    f"Jobs {first} and {number} would both write {pattern}, so one would be lost. Have "
                    "each write into {dir}, a folder of its own, as in `--generates {dir}/model.pt`.",
                )


def _refuse_misspelt(template: CreateRequest, keys: list[str]) -> None:
    """Refuse what was meant for a parameter, and would be the same text in every job."""

    def plain(name: str) -> str:
        return re.sub(r"[._-]", "", name).casefold()

    command, meant = template.command or "", {plain(key): key for key in keys}
    env = [text for name, text in (template.env or {}).items() if not name.startswith("JUPYTER_SESSION")]
    texts = filter(None, [command, *env, *(template.sources or ()), *(template.generates or ())])
    for whole, found in {each[0]: each for text in texts for each in _PLACEHOLDER.finditer(text)}.items():
        near = difflib.get_close_matches(plain(found["name"]), meant, n=1, cutoff=0.75)
        if near and whole[1:-1] not in (*keys, "dir"):
            raise invalid(
                "Invalid sweep",
                f"{whole} would reach every job as those characters. Write {{{meant[near[0]]}}}, which is "
                f"the value as you gave it. If the braces are the program's own, write {{ {whole[1:]}.",
            )
    uses, runs_more = shell_names.unset(command)
    if not (runs_more or template.rc or template.setup or template.on):
        known = {*environment.of_request(template), *map(variable_of, keys)}
        for name in (use.name for use in uses if use.name not in known and not is_reserved(use.name)):
            if key := meant.get(plain(name)):
                raise invalid("Invalid sweep", f"${name} would be empty in every job. Write {{{key}}}.")
