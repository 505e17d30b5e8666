"""The port that a run gets as `$PORT`."""

from __future__ import annotations

import random
from collections.abc import Iterable
from pathlib import Path

from ..backends import sockets
from ..model.create import CreateRequest
from ..model.errors import spawn_failed
from ..model.record import Record

# A service may build or queue for long before it binds. A port of the system's own choosing could
# meanwhile go to any program that listens or connects, so these lie below the usual ones, and our forwards.
AUTO_PORTS = range(13000, 20000)
SYSTEM_PORTS_FILE = Path("/proc/sys/net/ipv4/ip_local_port_range")


def port_for(request: CreateRequest, others: Iterable[Record], last: int | None = None) -> int | None:
    """`others` are the runs that are starting or live, which may have yet to bind theirs.

    The port of its `last` run is kept if it is free, so that a browser's tab goes on working.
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
    """Those that it picks from. On some machines they reach down into ours."""
    try:
        first, last = map(int, SYSTEM_PORTS_FILE.read_text().split())
    except (OSError, ValueError):
        return range(0)
    return range(first, last + 1)
