"""Requests that schemathesis makes from our own OpenAPI document."""

import json

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from jupyter_sessions.server.openapi import document
from tests.support.fuzzing import EVERY_ROUTE, ended_run, name, send


@pytest.fixture(scope="module")
def schema():
    import schemathesis  # Here, or every worker would spend a second on it.

    def without_long_limit(part):
        """No generated text comes near it, and schemathesis spends seconds on compiling it into a pattern."""
        return {key: value for key, value in part.items() if key != "maxLength" or value <= 4096}

    return schemathesis.openapi.from_dict(json.loads(json.dumps(document()), object_hook=without_long_limit))


@pytest.mark.parametrize("route", EVERY_ROUTE, ids=name)
def test_schemathesis_finds_no_fault(api, schema, route):
    ended = ended_run(api)
    operation = schema[f"/api/terminal/{route.path}"][route.method]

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
