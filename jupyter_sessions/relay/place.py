"""The store of a `via` target.

A container may share the home folder, /tmp and the machine's name with the outside, as Apptainer's does.
The default store would then lead to a host out there, which would run the job outside the container.
"""

from __future__ import annotations

import os
import time

from ..client import hosts
from ..client.transport import Endpoint
from ..store.paths import StorePaths, default_paths
from ..wire.errors import SessionError

HAND_OVER_SECONDS = 15


def own_store(place: str) -> StorePaths:
    """The store for this `via` target, after making any host in another container hand it over."""
    default, name = default_paths(), f"via-{place}"
    default.prepare()
    paths = StorePaths(default.data.with_name(name) / "0", default.local.with_name(name) / "0")
    host = hosts.owner(paths)
    if host is not None and _mounts(host) != _mounts(os.getpid()):
        # `via` made a new container, perhaps of a new image. The jobs of the last one go on.
        Endpoint(paths).post("host/hand-over", repeatable=False)
        deadline = time.monotonic() + HAND_OVER_SECONDS
        while hosts.is_owned(paths):
            if time.monotonic() > deadline:
                raise SessionError(f"The host of an earlier container, pid {host}, does not end.")
            time.sleep(0.02)
    return paths


def _mounts(pid: int) -> str | None:
    try:
        return os.readlink(f"/proc/{pid}/ns/mnt")
    except OSError:
        return None
