"""The variables that the host itself gives a run. No I/O."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from dataclasses import replace

from ..store.record import Record
from ..wire.create import CreateRequest
from .code.folders import as_launched


def with_variables(record: Record, addresses: Mapping[str, str]) -> CreateRequest:
    """Add the slot, GPU and service variables. Adding them last keeps them out of joining and `once`."""
    ours, request, target = dict(addresses), as_launched(record), record.target or {}
    names = [*job.keys] if (job := record.job) else []
    if job and job.slot is not None:
        ours["JUPYTER_SESSION_SLOT"] = str(job.slot)
        names.append("JUPYTER_SESSION_SLOT")
        if job.gpu:  # CUDA would count the fastest first, where nvidia-smi counts by bus.
            ours.update(CUDA_VISIBLE_DEVICES=job.gpu, CUDA_DEVICE_ORDER="PCI_BUS_ID")
            names += ["CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"] * (target.get("slurm") is None)
    if not (ours or names):
        return request
    env, setup = {**(request.env or {}), **ours}, request.setup
    if names and (request.rc or setup or target.get("setup")):  # Those may set the same names.
        setup = (*(setup or ()), shlex.join(["export", *(f"{name}={env.get(name) or ''}" for name in names)]))
    return replace(request, env=env, setup=setup)
