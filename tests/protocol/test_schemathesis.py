"""Requests that schemathesis makes from our own OpenAPI document."""

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from jupyter_sessions.server.openapi import document
from tests.support.fuzzing import EVERY_ROUTE, ended_run, name, send


@pytest.mark.parametrize("route", EVERY_ROUTE, ids=name)
def test_schemathesis_finds_no_fault(api, route):
    ended = ended_run(api)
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
