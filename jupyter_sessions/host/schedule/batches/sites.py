"""The machine that reaches a target's Slurm: this one, or one at the end of ssh."""

from __future__ import annotations

import asyncio
from collections.abc import Hashable, Mapping
from typing import Any

from ....holder.channel import Message
from ....store.record import is_far
from ...backends.ssh.command import Command
from ...core import Runtime
from .cluster import calls


def site_of(target: Mapping[str, Any], project: str) -> Hashable:
    return Command.of(target, project) if is_far(target) else None


async def call(
    runtime: Runtime,
    target: Mapping[str, Any],
    project: str,
    env: Mapping[str, str | None] | None,
    order: Message,
) -> Message:
    """Make one of the cluster's `calls`, once. Raises ApiError."""
    if is_far(target):
        return await runtime.far.ask_once(target, project, env, order)
    return await asyncio.to_thread(calls.answer, runtime.store.paths, order)
