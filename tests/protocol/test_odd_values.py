"""Values that a schema hardly ever generates, in each field of each route."""

import pytest

from jupyter_sessions.model.fields import fields_of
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
VALID = {"input": "x", "cols": 9, "rows": 9, "sessionIds": [], "timeout": 0}


@pytest.mark.parametrize("route", [route for route in EVERY_ROUTE if fields_of(route.request)], ids=name)
def test_no_odd_value_in_any_field_is_a_fault(api, route):
    ended = ended_run(api)
    starts = route.path in ("create", "actions/run")
    valid = {**VALID, "cwd": api.cwd, "command": "true", "mode": "command", "rcFiles": False}
    for field in fields_of(route.request):
        for value in ODD:
            fields = {**valid, field: value}
            send(api, route, ended, fields, {} if route.method == "POST" else fields)
        if starts:
            api.post("force-kill", cwd=api.cwd)
    assert try_create(api, IDLE).status == 200
