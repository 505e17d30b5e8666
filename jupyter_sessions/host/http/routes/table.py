"""How a route is declared. Both tornado applications and the API reference are made from these."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from ....wire.requests import NoFields
from ...session import Session
from ..host import Host

R = TypeVar("R")


@dataclass(frozen=True)
class Call(Generic[R]):
    host: Host
    request: R
    id: str  # From the path.
    body: bytes = b""  # The raw body of a PUT.

    def session(self, *, unlisted: bool = False) -> Session:
        return self.host.runtime.sessions.get(self.id, unlisted=unlisted)


@dataclass(frozen=True)
class Download:
    """A reply that is streamed. `chunks` may block."""

    chunks: Iterator[bytes]
    headers: Mapping[str, str]


Respond = Callable[[Call[Any]], Awaitable[object]]


@dataclass(frozen=True)
class Route:
    method: str
    path: str  # Under api/terminal/. "{id}" is one segment.
    request: type  # Parsed from the body of a POST, and otherwise from the query.
    respond: Respond  # Its docstring is the route's description, and its return type the reply's.
    right: str  # What the authorizer must allow on "terminals".
    cancellable: bool  # The route only waits, so it is cancelled when the caller goes away.


class Routes(list[Route]):
    def add(
        self, route: str, request: type = NoFields, *, right: str = "execute", cancellable: bool = False
    ) -> Callable[[Respond], Respond]:
        def declare(respond: Respond) -> Respond:
            method, path = route.split()
            self.append(Route(method, path, request, respond, right, cancellable))
            return respond

        return declare
