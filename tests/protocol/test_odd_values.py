"""Values that a schema hardly ever generates, in each field of each route."""

import pytest

from jupyter_sessions.wire.fields import fields_of, schema_of
from tests.support.fuzzing import EVERY_ROUTE, ended_run, name, send
from tests.support.steps import IDLE, try_create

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
VALID = {"input": "x", "keys": ["x"], "cols": 9, "rows": 9, "sessionIds": [], "timeout": 0}
VALID |= {"command": "true", "mode": "command", "rcFiles": False}
VALID |= {"over": [{"keys": ["n"], "rows": [["1"]]}], "runs": ["x"], "name": "stdout", "on": "x"}
JUST_PAST = {
    "minimum": lambda limit: limit - 1,
    "maximum": lambda limit: limit + 1,
    "maxLength": lambda limit: ":" * (limit + 1),
    "maxItems": lambda limit: ["x"] * (limit + 1),
    "maxProperties": lambda limit: {f"V{number}": "" for number in range(limit + 1)},
}
WITH_FIELDS = [route for route in EVERY_ROUTE if fields_of(route.request)]


@pytest.mark.parametrize("route", WITH_FIELDS, ids=name)
@pytest.mark.slow
def test_no_odd_value_in_any_field_is_a_fault(api, route):
    ended = ended_run(api)
    starts = route.path in ("create", "actions/run")
    for field in fields_of(route.request):
        for value in ODD:
            fields = {**VALID, "cwd": api.cwd, field: value}
            send(api, route, ended, fields, {} if route.method == "POST" else fields)
        if starts:
            api.post("force-kill", cwd=api.cwd)
    assert try_create(api, IDLE).status == 200


@pytest.mark.slow
@pytest.mark.parametrize("route", WITH_FIELDS, ids=name)
def test_a_value_just_past_a_stated_limit_is_refused_with_the_fields_name(api, route):
    path = route.path.format(id=ended_run(api))
    for field, schema in schema_of(route.request)["properties"].items():
        for limit in JUST_PAST.keys() & schema.keys():
            fields = {**VALID, "cwd": api.cwd, field: JUST_PAST[limit](schema[limit])}
            body, query = (fields, {}) if route.method == "POST" else (None, fields)
            reply = api.request(route.method, path, body, **query)
            assert reply.status == 400 and field in reply.json["message"], (field, limit)
