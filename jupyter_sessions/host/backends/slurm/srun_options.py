"""What a target's options for srun mean to us. They are read as srun's own getopt reads them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from ....wire.errors import spawn_failed

_FLAGS = "EHlOQsuvXZ"  # The short options that take no value, which another may follow in one word.
# An option, its letter, and the variables that srun reads in its place.
_REDIRECTIONS = (
    ("--output", "o", "SRUN_OUTPUT", "SLURM_STDOUTMODE"),
    ("--error", "e", "SRUN_ERROR", "SLURM_STDERRMODE"),
)
_COUNTS = (
    ("--ntasks", "n", "SLURM_NTASKS", "SLURM_NPROCS"),
    ("--nodes", "N", "SLURM_JOB_NUM_NODES", "SLURM_NNODES"),
    *(
        (f"--ntasks-per-{unit}", "", f"SLURM_NTASKS_PER_{unit.upper()}")
        for unit in ("node", "gpu", "socket", "core")
    ),
)


def value_of(options: Sequence[str], name: str, letter: str | None = None) -> str | None:
    """The last value that is given for an option, whose `name` may be cut short."""
    found = None
    for word, following in zip(options, [*options[1:], ""], strict=False):
        given, equals, value = word.partition("=")
        # --ntasks is an option of its own, and not the start of --ntasks-per-node.
        if given == name or (len(given) > 3 and given != "--ntasks" and name.startswith(given)):
            found = value if equals else following
        elif letter and (short := re.fullmatch(f"-[{_FLAGS}]*{letter}(.*)", word, re.DOTALL)):
            found = short[1] or following
    return found


def cluster(options: Sequence[str], env: Mapping[str, str]) -> str | None:
    """The cluster that srun is sent to, or None for the default."""
    return value_of(options, "--clusters", "M") or env.get("SLURM_CLUSTERS")


def is_several(clusters: str | None) -> bool:
    return clusters is not None and ("," in clusters or clusters.lower() == "all")


def has_flag(options: Sequence[str], name: str) -> bool:
    return value_of(options, name) is not None


def redirection(options: Sequence[str], env: Mapping[str, str]) -> str | None:
    """The option or the variable that sends the tasks' output or errors to a file."""
    for name, letter, *variables in _REDIRECTIONS:
        if value_of(options, name, letter):
            return name
        for variable in filter(env.get, variables):
            return variable
    return None


def has_several_tasks(options: Sequence[str], env: Mapping[str, str]) -> bool:
    """Whether the request asks for several tasks. A site's defaults or --jobid may still add more."""
    for name, letter, *variables in _COUNTS:
        given = value_of(options, name, letter) or next(filter(None, map(env.get, variables)), None)
        if given and name == "--ntasks":
            return given != "1" or ":" in options
        if given and given not in ("1", "1-1"):
            return True
    return ":" in options  # ":" separates the components of a heterogeneous job.


def needs_srun(options: Sequence[str]) -> bool:
    """Whether the options ask for what a batch job of ours cannot be."""
    is_step = has_flag(options, "--jobid")
    return is_step or ":" in options or is_several(cluster(options, {})) or bool(redirection(options, {}))


def refuse_hidden_start(options: Sequence[str], env: Mapping[str, str]) -> None:
    """Refuse redirected output, which would hide the start mark that a timeout counts from."""
    if name := redirection(options, env):
        raise spawn_failed(
            f"with srun's {name}, the session cannot see the task start, so its timeout would never come. "
            "Redirect in the command, or use Slurm's --time"
        )
