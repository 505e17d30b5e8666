"""What a target's options for srun mean to us. They are read as srun's own getopt reads them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from ...model.errors import spawn_failed

_FLAGS = "EHlOQsuvXZ"  # The short options that take no value, which another may follow in one word.


def value_of(options: Sequence[str], name: str, letter: str | None = None) -> str | None:
    """The last value that is given for an option, whose `name` may be cut short."""
    found = None
    for word, following in zip(options, [*options[1:], ""], strict=False):
        given, equals, value = word.partition("=")
        if len(given) > 3 and name.startswith(given):
            found = value if equals else following
        elif letter and (short := re.fullmatch(f"-[{_FLAGS}]*{letter}(.*)", word, re.DOTALL)):
            found = short[1] or following
    return found


def cluster(options: Sequence[str], env: Mapping[str, str]) -> str | None:
    """The one that srun is sent to, if it is not the default."""
    return value_of(options, "--clusters", "M") or env.get("SLURM_CLUSTERS")


def is_several(clusters: str | None) -> bool:
    return clusters is not None and ("," in clusters or clusters.lower() == "all")


def refuse_hidden_start(options: Sequence[str], env: Mapping[str, str], *, tty: bool) -> None:
    """A timeout counts from the mark that the task prints, which must not go to a file."""
    given = {"--output": value_of(options, "--output", "o") or env.get("SLURM_STDOUTMODE")}
    if not tty:
        given["--error"] = value_of(options, "--error", "e") or env.get("SLURM_STDERRMODE")
    for name in filter(given.get, given):
        raise spawn_failed(
            f"with srun's {name}, the session cannot see the task start, so its timeout would never come. "
            "Redirect in the command, or use Slurm's --time"
        )
