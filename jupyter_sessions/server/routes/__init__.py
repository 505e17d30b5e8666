"""The HTTP routes. Each parses, calls the runtime and replies."""

from . import actions, host, output, sessions
from .table import Route

ROUTES: list[Route] = [*host.routes, *actions.routes, *sessions.routes, *output.routes]
