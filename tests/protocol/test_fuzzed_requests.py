"""Requests made from our own OpenAPI document, valid and not. None may get a 500, hang or log a traceback."""

import json
from urllib.parse import quote

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from jupyter_sessions.model.fields import fields_of
from jupyter_sessions.server.openapi import document
from jupyter_sessions.server.routes import ROUTES
from tests.support.steps import IDLE, refusal, try_create

ODD = [
    *(True, 0, -1, 1e308, 2**64, 0.5, [], [[]], {}, {"type": []}, {"\ud800": "\ud800"}, ["\ud800"]),
    *(
        "",
        " ",
        "x",
        "\ud800",
        "\udcff",
        "\0",
        "\n",
        "%s",
        "~",
        "~x",
        "/dev/null",
        "x" * 300,
        "x/" * 2040,
        "(",
        "auto",
    ),
]
VALID = {"input": "x", "cols": 9, "rows": 9, "sessionIds": [], "timeout": 0}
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
    content = json.dumps(body).encode() if route.method == "POST" else None
    reply = api.request(route.method, path, content, **query)
    assert reply.status == 200 or refusal(reply)[0] < 500, (name(route), body, query)


@pytest.fixture
def ended(api):
    """A run on which no wait can be long."""
    run = try_create(api, "echo out").json["runId"]
    api.wait(run)
    return run


@pytest.mark.parametrize("route", EVERY_ROUTE, ids=name)
def test_schemathesis_finds_no_fault(api, ended, route):
    operation = schemathesis.openapi.from_dict(document())[f"/api/terminal/{route.path}"][route.method]

    @settings(
        max_examples=12,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(operation.as_strategy(), st.sampled_from([ended, ended, None]))
    def check(case, key):
        body = case.body if isinstance(case.body, dict) else {}
        send(api, route, key or str((case.path_parameters or {}).get("id")), body, case.query or {})

    check()


@pytest.mark.parametrize("route", [route for route in EVERY_ROUTE if fields_of(route.request)], ids=name)
def test_no_odd_value_in_any_field_is_a_fault(api, ended, route):
    starts = route.path in ("create", "actions/run")
    valid = {**VALID, "cwd": api.cwd, "command": "true", "mode": "command", "rcFiles": False}
    for field in fields_of(route.request):
        for value in ODD:
            fields = {**valid, field: value}
            send(api, route, ended, fields, {} if route.method == "POST" else fields)
        if starts:
            api.post("force-kill", cwd=api.cwd)
    assert try_create(api, IDLE).status == 200
