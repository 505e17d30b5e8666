"""The services that a run needs: their latest runs, and the variables that say where they are."""

from __future__ import annotations

import re
from dataclasses import replace
from urllib.parse import urlsplit

from ..store.record import Record
from ..wire.states import Purpose
from .backends import environment
from .backends.addresses import from_here
from .registry import Registry
from .session import Session


def needed_by(sessions: Registry, record: Record) -> dict[str, list[Session]]:
    """The current runs of each needed service, oldest first, by name and in start order."""
    found = {}
    for name, cwd in (record.origin or {}).get("services", ()):
        request = replace(record.request, session_id=None, cwd=cwd, purpose=Purpose.of_action(name, ""))
        found[name] = sorted(sessions.rivals(request), key=lambda each: each.record.created_at)
    return found


def addresses(sessions: Registry, record: Record) -> dict[str, str]:
    """NAME_PORT and NAME_URL for each live service that the run needs, unless they are already set."""
    found = {}
    for name, runs in needed_by(sessions, record).items():
        service = next((each for each in reversed(runs) if each in sessions.active), None)
        if service and (place := _place(service, record)):
            prefix = re.sub(r"^(?=\d)|[^A-Z0-9]+", "_", name.upper())
            found.update({f"{prefix}_{key}": str(value) for key, value in place.items() if value})
    known = {
        *record.env_names,
        *([] if record.is_far or not found else environment.of_request(record.request)),
    }
    return {name: value for name, value in found.items() if name not in known}


def _place(service: Session, dependant: Record) -> dict[str, str | int | None] | None:
    record, ready = service.record, service.record.request.ready
    port = record.port or (ready.port if ready and isinstance(ready.port, int) else None)
    url: str | None = next((each for each in record.urls if port is None or _port_of(each) == port), None)
    url = url or (f"http://localhost:{port}/" if port else None)
    if url and record.request.on != dependant.request.on:  # Its own address would be another machine's.
        url = None if dependant.request.on else from_here(url, service.remote)
    if url is None:
        return None
    return {"PORT": _port_of(url), "URL": url.removesuffix("/") if urlsplit(url).path == "/" else url}


def _port_of(url: str) -> int | None:
    try:
        return urlsplit(url).port
    except ValueError:
        return None
