"""What Jupyter saves is known to be an edit, whenever it comes."""

import json

import pytest

from tests.support.waiting import eventually


@pytest.mark.slow
def test_saves_that_each_follow_a_restart_at_once_are_not_taken_for_the_runs_own(sandbox, server):
    api, seen = server.api, sandbox.write("seen", "")
    sandbox.write("page", "0")
    command = "cat page > seen; while sleep 0.05; do echo busy; done"
    api.post("actions/run", cwd=api.cwd, command=command, watch=["page"], grace=0)
    for count in range(8):
        eventually(lambda count=count: seen.read_text() == str(count))
        model = {"type": "file", "format": "text", "content": str(count + 1)}
        assert api.request("PUT", "/api/contents/page", json.dumps(model).encode()).status == 200
    eventually(lambda: seen.read_text() == "8")
