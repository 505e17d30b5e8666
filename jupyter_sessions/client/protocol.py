"""A client talks only to a host of its own protocol, since another would ignore options without a word."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from ..store.paths import StorePaths
from ..wire.errors import ApiError
from ..wire.replies import Wire
from ..wire.version import PROTOCOL, RELEASE
from . import blocking, hosts
from .errors import Interrupted


def agree(paths: StorePaths | None, call: Callable[..., Any]) -> None:
    """Replace an older standalone host, and raise for any other whose protocol differs."""
    host = call("GET", "host")
    deadline = time.monotonic() + hosts.START_SECONDS
    # A loop, since a host that leaves work behind may be followed by another of its own release.
    while host.get("protocol") != PROTOCOL:
        is_older = host.get("protocol", 0) < PROTOCOL
        if not (is_older and time.monotonic() < deadline and _hands_over(host, call)):
            raise _too_old(host) if is_older else _too_new(host)
        while paths and hosts.owner(paths) == host["pid"] and time.monotonic() < deadline:
            blocking.sleep(0.02)
        host = call("GET", "host")


def _hands_over(host: Wire, call: Callable[..., Any]) -> bool:
    """A server refuses, and so does a host whose sessions would end with it."""
    try:
        return host["kind"] == "standalone" and bool(call("POST", "host/hand-over", {}, repeatable=False))
    except ApiError as error:
        return error.code == "HOST_CLOSING"
    except Interrupted:  # Another client has asked first.
        return True


def _too_old(host: Wire) -> ApiError:
    if host["kind"] == "server":
        who, fix = "The Jupyter server", "Upgrade it there if need be, and restart it; sessions go on."
    else:
        who, fix = "The standalone host", f"Once its sessions may end, end it with `kill {host['pid']}`."
    message = f"{who} runs jupyter-sessions {host['version']}, from {host['python']}, and this is {RELEASE}."
    return ApiError(409, "Host is too old", "HOST_TOO_OLD", f"{message} {fix}")


def _too_new(host: Wire) -> ApiError:
    message = f"The host runs jupyter-sessions {host['version']}, and this is {RELEASE}."
    fix = "Upgrade it here if need be, and restart this kernel or program."
    return ApiError(409, "Host is too new", "HOST_TOO_NEW", f"{message} {fix}")
