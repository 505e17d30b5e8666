"""Where a run on a target is: its folder there, and how its ports are reached from here."""

from __future__ import annotations

import asyncio
import contextlib
import posixpath
from collections.abc import Iterable, Mapping
from pathlib import PurePath
from typing import Any
from urllib.parse import urlsplit, urlunsplit

from ...output.urls import LOCAL_NAMES
from ...wire.create import CreateRequest
from .base import Launch

CONNECT_SECONDS = 2


def folder_on_target(launch: Launch, folder: str) -> str:
    return on_target(launch.target, launch.request, folder)


def on_target(target: Mapping[str, Any] | None, request: CreateRequest, folder: str) -> str:
    """Map a local folder to the target, whose `cwd` is the project's root there.

    A folder outside the project keeps its path.
    """
    there, project = (target or {}).get("cwd"), request.project or request.cwd
    if there is None or not PurePath(folder).is_relative_to(project):
        return folder
    return posixpath.normpath(posixpath.join(there, PurePath(folder).relative_to(project)))


def own_port(url: str) -> int | None:
    """The URL's port, if it names the machine on which it was printed."""
    try:
        parts = urlsplit(url)
        port = parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        return None
    return port if parts.hostname in LOCAL_NAMES else None


def declared_ports(launch: Launch) -> set[int]:
    """The ports that a service's settings name."""
    ready = launch.request.ready
    ports = [launch.port, *((ready.port, own_port(ready.url or "")) if ready else ())]
    return {port for port in ports if isinstance(port, int)}


def from_here(url: str, remote: Mapping[str, Any] | None) -> str | None:
    """Translate a remote run's URL into one that works from this machine. None if there is none."""
    port = own_port(url)
    if remote is None or port is None:
        return url
    if "forwards" in remote:
        place = (local := remote["forwards"].get(str(port))) and f"127.0.0.1:{local}"
    else:
        place = (node := remote.get("address")) and (f"[{node}]:{port}" if ":" in node else f"{node}:{port}")
    return urlunsplit(urlsplit(url)._replace(netloc=place)) if place else None


async def accepting(address: str, ports: Iterable[int]) -> set[int]:
    """Find which ports accept a connection, on a machine whose processes we cannot see."""
    found = set()
    for port in ports:
        with contextlib.suppress(OSError):
            async with asyncio.timeout(CONNECT_SECONDS):
                _, writer = await asyncio.open_connection(address, port)
            writer.close()
            found.add(port)
    return found
