"""The HTTP routes. Each parses, calls the runtime and replies."""

from . import actions, data, host, output, sessions, targets
from .table import Route

ROUTES: list[Route] = [*host.routes, *actions.routes, *sessions.routes, *output.routes, *data.routes]
ROUTES += targets.routes
