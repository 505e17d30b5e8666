"""Sending a generated request. None may get a 500 or hang."""

import json
from urllib.parse import quote

from jupyter_sessions.host.http.routes import ROUTES

from .steps import refusal, try_create

EVERY_ROUTE = [route for route in ROUTES if route.path != "host/hand-over"]  # That one ends the host.


def name(route):
    return f"{route.method} {route.path}"


def send(api, route, key, body, query):
    """Whatever was generated, the only command that is ever run is `true`, in a folder of the test's own."""
    if isinstance(body, dict):
        if isinstance(body.get("command"), str):
            body["command"] = "true"
        if route.path in ("create", "actions/run"):
            body = {name: value for name, value in body.items() if name not in ("on", "runIn")}
            body = {**body, "cwd": api.cwd} if isinstance(body.get("cwd"), str) else body
            if isinstance(body.get("ready"), dict):
                body["ready"] = {name: value for name, value in body["ready"].items() if name != "url"}
    path = route.path.format(id=quote(key, safe="", errors="surrogatepass") or "x")
    query = {name: str(value).encode(errors="surrogatepass") for name, value in query.items()}
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    reply = api.request(route.method, path, content if route.method == "POST" else None, **query)
    assert reply.status == 200 or refusal(reply)[0] < 500, (name(route), body, query)


def ended_run(api):
    """A run on which no wait can be long."""
    run = try_create(api, "echo out").json["runId"]
    api.wait(run)
    return run
