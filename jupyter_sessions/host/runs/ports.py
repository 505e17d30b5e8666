"""The port that a run gets as `$PORT`."""

from __future__ import annotations

import random
from collections.abc import Iterable
from pathlib import Path

from ...store.record import Record
from ...wire.create import CreateRequest
from ...wire.errors import spawn_failed
from ..backends import sockets

# A service may build or queue for long before it binds, and meanwhile an ephemeral port could go to any
# program. So these lie below the ephemeral range, and below our ssh forwards.
AUTO_PORTS = range(13000, 20000)
SYSTEM_PORTS_FILE = Path("/proc/sys/net/ipv4/ip_local_port_range")


def port_for(request: CreateRequest, others: Iterable[Record], last: int | None = None) -> int | None:
    """Choose a run's port, avoiding those of `others`, the active runs, which may not have bound yet.

    The `last` run's port is reused if it is free, so that a browser's tab keeps working.
    """
    port = request.port or ("auto" if request.ready and request.ready.port == "auto" else None)
    if not isinstance(port, str):
        return port and int(port)
    spare = list(set(AUTO_PORTS) - {record.port for record in others})
    if last and last in spare and sockets.is_free(last, reuse=True):
        return last
    random.shuffle(spare)
    if number := first_free(sorted(spare, key=_system_ports().__contains__)):
        return number
    raise spawn_failed(f'no port from {AUTO_PORTS[0]} to {AUTO_PORTS[-1]} is free for "auto"')


def first_free(ports: Iterable[int]) -> int | None:
    return next(filter(sockets.is_free, ports), None)


def _system_ports() -> range:
    """The system's ephemeral ports. On some machines they overlap AUTO_PORTS."""
    try:
        first, last = map(int, SYSTEM_PORTS_FILE.read_text().split())
    except (OSError, ValueError):
        return range(0)
    return range(first, last + 1)
