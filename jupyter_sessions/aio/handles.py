"""How an awaitable class is made from a blocking one: a line for each method and property."""

from __future__ import annotations

import functools
from collections.abc import Callable, Coroutine, Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Concatenate, Generic, ParamSpec, TypeVar, overload

from ..client import session as blocking
from ..client import sweep
from ..client.errors import HostUnreachable
from . import bridge

if TYPE_CHECKING:
    from . import Session, Sweep

P = ParamSpec("P")
T = TypeVar("T")
Awaited = Coroutine[Any, Any, T]


class Handle(Generic[T]):
    """Wraps an object of the blocking client."""

    _kinds: ClassVar[dict[type, type[Handle[Any]]]] = {}
    _inner: T

    def __init_subclass__(cls, *, of: type) -> None:
        cls._kinds[of] = cls

    def _renew(self, *, is_listed: bool = False) -> None:
        """Fetch the values of the properties. This runs inside a call, so it may use the blocking client."""

    async def _call(self, function: Callable[[], Any], *others: Handle[Any]) -> Any:
        """Await a blocking call, then renew this handle and the `others` that it concerns."""
        known = {id(each._inner): each for each in (self, *others)}

        def call() -> Any:
            try:
                result = function()
            except blocking.SessionFailed as failure:
                if not isinstance(failure.__context__, HostUnreachable):
                    # Each renewal would wait for the absent host in turn.
                    _renew_all(known.values())
                failure.session = _with_handles(failure.session, known)
                raise
            _renew_all(known.values())
            return _with_handles(result, known)

        return await bridge.call(call)


def _renew_all(handles: Iterable[Handle[Any]]) -> None:
    for handle in handles:
        handle._renew()


def _with_handles(result: Any, known: Mapping[int, Handle[Any]], *, is_listed: bool = False) -> Any:
    """Wrap each of the blocking client's objects in `result` in a handle."""
    if isinstance(result, list):
        return [_with_handles(each, known, is_listed=True) for each in result]
    kind = next((ours for theirs, ours in Handle._kinds.items() if isinstance(result, theirs)), None)
    if id(result) in known or kind is None:
        return known.get(id(result), result)
    handle = object.__new__(kind)
    handle._inner = result
    handle._renew(is_listed=is_listed)
    return handle


@overload
def method(
    function: Callable[Concatenate[Any, P], blocking.Session],
) -> Callable[Concatenate[Any, P], Awaited[Session]]: ...
@overload
def method(
    function: Callable[Concatenate[Any, P], list[blocking.Session]],
) -> Callable[Concatenate[Any, P], Awaited[list[Session]]]: ...
@overload
def method(
    function: Callable[Concatenate[Any, P], sweep.Sweep],
) -> Callable[Concatenate[Any, P], Awaited[Sweep]]: ...
@overload
def method(function: Callable[Concatenate[Any, P], T]) -> Callable[Concatenate[Any, P], Awaited[T]]: ...
def method(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make an awaitable method from a blocking class's method."""

    @functools.wraps(function)
    async def awaitable(self: Handle[Any], /, *args: Any, **options: Any) -> Any:
        return await self._call(lambda: function(self._inner, *args, **options))

    return awaitable
