import re
import stat

import pytest

import jupyter_sessions as js
from tests.lifecycle.steps import GATE, define, in_phase, ledger
from tests.support.hosts import ForkedStandalone
from tests.support.waiting import eventually

ACTIONS = f"""
build = "echo build >> ledger; {GATE}; [ ! -e broken ]"
deploy = {{ command = "echo deploy-$WHERE >> ledger", needs = ["build"] }}
"""


@pytest.fixture
def waiting(sandbox, standalone):
    """The plan of a deploy that waits for its build, with nobody following it."""
    define(sandbox, ACTIONS)
    env = {**sandbox.env, "WHERE": "prod"}
    plan = standalone.api.post("actions/run", cwd=standalone.api.cwd, actionId="deploy", baseEnv=env)
    in_phase(standalone.api, "build", "running")
    return plan


def env_files(sandbox):
    return list(sandbox.sessions.glob("run/0/*.env"))


@pytest.mark.slow
@pytest.mark.parametrize("how", ["stop", "kill"])
def test_an_action_that_waits_outlives_its_host_and_runs_once(sandbox, standalone, waiting, cli, how):
    assert {stat.S_IMODE(file.stat().st_mode) for file in env_files(sandbox)} == {0o600}
    getattr(standalone, how)()
    sandbox.write("go", "")
    standalone.start()
    cli("wait", "deploy")
    assert ledger(sandbox) == ["build", "deploy-prod"]
    cli("close", "build", "deploy")
    eventually(lambda: not env_files(sandbox), "the environment to be deleted")


def test_a_followed_action_goes_on_with_the_next_host(sandbox, standalone, cli):
    define(sandbox, ACTIONS)
    run = cli.begin("run", "deploy")
    in_phase(standalone.api, "build", "running")
    standalone.kill()
    sandbox.write("go", "")
    cli.finish(run)
    assert ledger(sandbox) == ["build", "deploy-"]


def test_a_pending_run_is_listed_and_says_what_it_waits_for(inside, standalone, waiting):
    listed = standalone.api.get("sessions")["sessions"]
    assert {each["name"]: each["hasStarted"] for each in listed} == {"build": True, "deploy": False}
    assert waiting["steps"][-1]["runId"] is None and "runId" not in waiting
    deploy = js.get("deploy")
    assert (deploy.phase, deploy.status, deploy.waiting_for, deploy.pid) == (
        "pending",
        "running",
        "build",
        None,
    )
    with pytest.raises(js.SessionTimeout, match="still waiting for build"):
        deploy.wait(0)


def test_a_run_whose_environment_is_gone_is_lost_and_says_why(sandbox, standalone, waiting, cli):
    standalone.kill()
    for file in env_files(sandbox):
        file.unlink()
    sandbox.write("go", "")
    standalone.start()
    assert in_phase(standalone.api, "deploy", "ended")["endReason"] == "lost"
    assert "environment that it was to start with is gone" in cli("wait", "deploy", code=1).stderr
    assert ledger(sandbox) == ["build"]


@pytest.mark.slow
def test_an_earlier_success_does_not_stand_for_a_run_whose_need_failed(sandbox, standalone, cli):
    define(sandbox, ACTIONS)
    sandbox.write("go", "")
    cli("run", "deploy")
    sandbox.write("broken", "")
    cli("run", "deploy", code=1)
    for verb in ("wait", "logs"):
        assert 'it needs "build", which failed' in cli(verb, "deploy", code=1).stderr
    assert re.search(r"deploy +not started", cli("list").stdout)
    cli("close", "deploy")
    assert "deploy" not in cli("list").stdout


@pytest.mark.slow
def test_a_service_in_its_back_off_is_pending_and_can_be_stopped(inside, cli):
    (inside.config / "jupyter_server_config.py").write_text(
        "from jupyter_sessions.host.schedule import after_exit as s\ns.FIRST_BACK_OFF = 600"
    )
    api = ForkedStandalone(inside).start().api
    define(inside, 'web = { command = "exit 7", restart = "on-failure" }')
    cli("run", "web", code=7)
    assert in_phase(api, "web", "pending")["startsAt"]
    assert re.search(r"\nweb +pending \(restarts in \d+ min \d+ s\)[^\n]*\n$", cli("list").stdout)
    assert js.get("web").wait().exit_code == 7
    cli("wait", "web", code=7)
    assert cli("stop", "web").stdout.startswith("web will not start.\n")
    assert [each.phase for each in js.list_sessions()] == ["ended"]
    cli("close", "web")
    eventually(lambda: not env_files(inside), "the environment to be deleted")


def test_a_reader_of_the_last_run_is_told_of_the_one_that_waits(sandbox, standalone, cli):
    define(sandbox, ACTIONS)
    go = sandbox.write("go", "")
    cli("run", "deploy")
    go.unlink()
    standalone.api.post("actions/run", cwd=standalone.api.cwd, actionId="deploy")
    assert 'A newer run of "deploy" is waiting for build' in cli("logs", "deploy").stderr
