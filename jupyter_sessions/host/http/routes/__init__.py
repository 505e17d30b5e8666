"""The HTTP routes. Each parses, calls the runtime and replies."""

from . import actions, code, data, host, output, queues, sessions, sweeps, targets
from .table import Route

ROUTES: list[Route] = [
    route
    for part in (host, actions, sessions, output, data, queues, sweeps, code, targets)
    for route in part.routes
]
