"""The HTTP routes. Each parses, calls the runtime and replies."""

from . import actions, data, host, output, sessions
from .table import Route

ROUTES: list[Route] = [*host.routes, *actions.routes, *sessions.routes, *output.routes, *data.routes]
