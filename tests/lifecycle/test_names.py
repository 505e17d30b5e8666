import json

import pytest

from tests.support.hosts import ForkedStandalone
from tests.support.waiting import eventually


@pytest.fixture
def crowded(sandbox):
    """Six runs on a list with room for three, of which the first failed; and one in another project."""
    sandbox.configure(SessionsApp={"retention_listed": 3})
    api = ForkedStandalone(sandbox).start().api
    api.wait(api.command("true", name="elsewhere", cwd=str(sandbox.home)))
    for number in range(6):
        api.wait(api.command(f"echo seed {number}; exit {3 if number == 0 else 0}", name=f"seed-{number}"))
    eventually(lambda: api.get("sessions")["hidden"] == 3)
    return api


@pytest.mark.slow
def test_a_name_and_a_glob_reach_past_the_list(crowded, cli):
    assert '"seed-0" failed with exit code 3' in cli("wait", "seed-*", code=3).stderr
    assert [each["name"] for each in json.loads(cli("list", "--failed", "--json").stdout)["sessions"]] == [
        "seed-0"
    ]
    assert cli("logs", "seed-0").stdout == "seed 0\n"
    assert cli("close", "--purge", "seed-*").stdout.count("Closed") == 6


def test_a_purge_by_glob_leaves_no_log(crowded, cli, sandbox):
    cli("close", "--purge", "seed-*")
    assert len(list(sandbox.sessions.glob("stores/0/runs/*"))) == 1


def test_the_list_is_cut_by_project_and_says_what_it_hides(crowded, cli):
    assert "3 older runs are not shown" in cli("list").stdout
    listing = json.loads(cli("list", "--all", "--json").stdout)
    assert [each["name"] for each in listing["sessions"]] == ["elsewhere", "seed-3", "seed-4", "seed-5"]
