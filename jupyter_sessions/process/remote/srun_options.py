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


def refuse_several_clusters(options: Sequence[str], env: Mapping[str, str]) -> None:
    """Each has its own job ids, so scancel would end a job in every one."""
    if is_several(cluster(options, env)):
        raise spawn_failed(
            "--clusters or SLURM_CLUSTERS names several clusters, and a job id is good in only one. "
            'Put "--clusters=NAME" in the target\'s "slurm"'
        )


def refuse_redirection(options: Sequence[str]) -> None:
    """The task announces its start in its output. Without that, it would have no timeout and no grace."""
    for name, letter in (("--output", "o"), ("--error", "e")):
        if value_of(options, name, letter) is not None:
            raise spawn_failed(
                f"srun's {name} (-{letter}) would take the output away from the session. "
                'Remove it from the target\'s "slurm", and redirect in the command if you need a file'
            )
