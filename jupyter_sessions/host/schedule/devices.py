"""Which GPUs a caller may name. They are numbered as by nvidia-smi. What takes an environment may block."""

from __future__ import annotations

import itertools
import os
import re
import subprocess
from collections.abc import Mapping, Sequence

from ...wire.fields import invalid

NVIDIA_SECONDS = 30
_DEVICE = re.compile(r"0|[1-9]\d*|(GPU|MIG)-[\w/-]+", re.ASCII)

Env = Mapping[str, str | None]


def listed(text: str | None) -> list[str]:
    """The devices in a value of CUDA_VISIBLE_DEVICES. CUDA ignores all from an entry such as -1 on."""
    return list(itertools.takewhile(_DEVICE.fullmatch, map(str.strip, (text or "").split(","))))


def chosen(asked: Sequence[str] | str, env: Env | None) -> list[str]:
    """The GPUs for a queue. They need not be on this machine, since its jobs may go to a target."""
    env = os.environ if env is None else env
    visible = env.get("CUDA_VISIBLE_DEVICES")
    if asked == "all":
        if gpus := list(_installed(env)) if visible is None else listed(visible):
            return gpus
        source = "nvidia-smi did not list a" if visible is None else "CUDA_VISIBLE_DEVICES names no"
        raise invalid("Invalid gpus", f"{source} GPU. Give their numbers instead, as in --gpus 0,1.")
    if wrong := next(itertools.filterfalse(_DEVICE.fullmatch, asked), None):
        raise invalid("Invalid gpus", f'"{wrong}" is no GPU. Give a number or UUID from `nvidia-smi -L`.')
    if visible is not None:
        check(asked, env)
    return list(asked)


def check(gpus: Sequence[str], env: Env | None) -> None:
    """Refuse a GPU that the caller was not given, or that nvidia-smi does not know."""
    env = os.environ if env is None else env
    visible = env.get("CUDA_VISIBLE_DEVICES")
    others = [gpu for gpu in gpus if gpu not in listed(visible)]
    uuids = _installed(env) if others else {}

    def number(gpu: str) -> str:  # CUDA takes the start of a UUID too.
        return next((key for key, uuid in uuids.items() if uuid.startswith(gpu)), gpu)

    for gpu in others:
        if visible is not None and number(gpu) not in map(number, listed(visible)):
            message = f"GPU {gpu} is not in your CUDA_VISIBLE_DEVICES. `--gpus all` takes those that are."
            raise invalid("Invalid gpus", message)
        if uuids and number(gpu) not in uuids and not gpu.startswith("MIG-"):
            message = f"nvidia-smi lists no GPU {gpu}, only {', '.join(uuids)}. Change the queue's --gpus."
            raise invalid("Invalid gpus", message)


def _installed(env: Env) -> dict[str, str]:
    """The UUID of each GPU, by its number. Empty if nvidia-smi cannot say."""
    try:
        text = subprocess.check_output(
            ["nvidia-smi", "--query-gpu=index,uuid", "--format=csv,noheader"],
            env={name: value for name, value in env.items() if value is not None},
            stdin=subprocess.DEVNULL,
            text=True,
            timeout=NVIDIA_SECONDS,
        )
    except (OSError, subprocess.SubprocessError):
        return {}
    return dict(re.findall(r"(?m)^(\d+)(?:, *(\S+))?$", text))
