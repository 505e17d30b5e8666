"""Requests that schemathesis makes from our own OpenAPI document, both to it and against it."""

import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from tests.support.fuzzing import EVERY_ROUTE, ended_run, name, send


@pytest.fixture(scope="module")
def schema():
    import schemathesis  # Here, or every worker would spend a second on it.

    def without_long_limit(part):
        """schemathesis spends seconds on each. test_odd_values.py goes past them."""
        most = {"maxLength": 4096, "maxItems": 256, "maxProperties": 256}
        return {key: value for key, value in part.items() if key not in most or value <= most[key]}

    text = (Path(__file__).parents[2] / "docs/openapi.json").read_text()
    return schemathesis.openapi.from_dict(json.loads(text, object_hook=without_long_limit))


@pytest.mark.parametrize("mode", ["positive", "negative"])
@pytest.mark.parametrize("route", EVERY_ROUTE, ids=name)
@pytest.mark.slow
def test_schemathesis_finds_no_fault(api, schema, route, mode):
    from schemathesis import GenerationMode
    from schemathesis.core import NotSet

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
    @given(operation.as_strategy(GenerationMode(mode)), st.sampled_from([ended, ended, None]))
    def check(case, key):
        body = {} if isinstance(case.body, NotSet) else case.body
        send(api, route, key or str((case.path_parameters or {}).get("id")), body, case.query or {})

    check()
