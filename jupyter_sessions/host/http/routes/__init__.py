"""The HTTP routes. Each parses, calls the runtime and replies."""

from . import actions, code, curves, data, host, output, queues, runs, sessions, sweeps, targets
from .table import Route

ROUTES: list[Route] = [
    route
    for part in (host, actions, sessions, output, data, queues, sweeps, curves, runs, code, targets)
    for route in part.routes
]
