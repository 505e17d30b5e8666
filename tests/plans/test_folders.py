import pytest

from tests.support.cli import Cli
from tests.support.hosts import ForkedStandalone
from tests.support.waiting import eventually


def test_an_action_in_a_folder_is_one_action_from_there_and_from_above(sandbox, standalone):
    sandbox.write("shop/Procfile", "dev: echo mode=$MODE; sleep 600")
    sandbox.write(
        "shop/jupyter-sessions.toml", "[actions]\nprep = 'true'\ndev = {env.MODE = 'own', needs = ['prep']}"
    )
    api, cli = standalone.api, Cli(sandbox)
    plan = api.post("actions/run", cwd=f"{api.cwd}/shop", actionId="dev")
    while plan["state"] == "waiting":
        plan = api.get(f"plans/{plan['planId']}", after=plan["version"], wait=20)
    assert "Joined" in cli("start", "shop/dev").stderr
    assert "stopped" in cli("stop", "shop/dev").stdout
    cli("start", "shop/dev")
    cli("wait", "--text", "mode=own", "shop/dev")
    assert api.post("actions/run", cwd=f"{api.cwd}/shop", actionId="dev")["adopted"]


def test_an_action_of_the_root_that_runs_in_a_folder_is_another_action(sandbox, standalone):
    sandbox.write("jupyter-sessions.toml", "[actions]\ndev = {command = 'sleep 500', cwd = 'shop'}")
    sandbox.write("shop/jupyter-sessions.toml", "[actions]\ndev = 'sleep 400'")
    api = standalone.api
    plans = [api.post("actions/run", cwd=api.cwd, actionId=name) for name in ("dev", "shop/dev")]
    assert [plan["adopted"] for plan in plans] == [False, False]


@pytest.mark.parametrize("text", ["[actions\n", "[actions]\ndev = {command = 'true', neds = 1}"])
def test_a_folders_broken_file_is_named_from_above(sandbox, standalone, text):
    sandbox.write("shop/jupyter-sessions.toml", text)
    error = Cli(sandbox)("run", "shop/dev", code=1).stderr
    assert "shop/" in error and "jupyter-sessions.toml, line" in error


def test_an_action_started_in_a_folder_is_found_from_above_when_the_list_has_no_room(sandbox):
    sandbox.configure(SessionsApp={"retention_listed": 0})
    sandbox.write("shop/jupyter-sessions.toml", "[actions]\nbuild = 'echo built'")
    api = ForkedStandalone(sandbox).start().api
    api.post("actions/run", cwd=f"{api.cwd}/shop", actionId="build")
    eventually(lambda: api.get("sessions")["hidden"] == 1)
    assert Cli(sandbox)("logs", "shop/build").stdout == "built\n"
