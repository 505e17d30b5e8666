import re
import socket

import pytest

from jupyter_sessions.host.schedule import after_exit
from tests.support.hosts import ForkedStandalone, free_port
from tests.support.waiting import eventually

SERVE = "python -m http.server -b 127.0.0.1 $PORT >/dev/null"


@pytest.mark.parametrize(
    "service",
    [
        """command = "printf 'rea\\\\033[1m'; sleep 0.1; echo dy; sleep 300", ready = { text = "ready" }""",
        """command = "echo took 12 ms; sleep 300", ready = { regex = '^took \\d+' }""",
        f"""command = "{SERVE}", ready = {{ port = "auto" }}""",
        f"""command = "{SERVE}", port = "auto", ready = {{ url = "http://127.0.0.1:$PORT/" }}""",
    ],
    ids=["text", "regex", "port", "url"],
)
def test_service_gets_ready_by(project, service):
    project.define(f"web = {{ {service} }}")
    state = project.settled(project.run("web"))
    assert (state["readiness"], state["status"]) == ("ready", "running")
    assert [f":{state['port']}/" in url for url in state["urls"]] == [True] * bool(state["port"])
    assert not project.api.get(f"sessions/{state['runId']}")["busy"]


def test_a_port_that_is_asked_for_is_the_one_that_is_tested_and_compared(project):
    project.define(f'web = {{ command = "{SERVE}", ready = {{ port = 1 }} }}')
    first = project.settled(project.run("web", port=free_port()))
    assert first["readiness"] == "ready"
    for port in ("auto", first["port"]):
        assert project.run("web", port=port, ifExists="same")["runId"] == first["runId"]
    other = free_port()
    assert project.request("web", port=other, ifExists="same").json["code"] == "RUN_DIFFERS"
    assert project.until(project.run("web", port=other, replace=True))["port"] == other


def test_port_that_another_program_holds_does_not_count(project):
    with socket.create_server(("127.0.0.1", 0)) as other:
        ready = {"port": other.getsockname()[1], "timeout": 0.3}
        state = project.settled(project.run(None, command="sleep 300", ready=ready))
    assert (state["readiness"], state["status"]) == ("late", "running")


def test_late_service_can_still_get_ready(project):
    run = project.run(None, command="read; echo up; sleep 300", ready={"text": "up", "timeout": 0})
    assert project.settled(run)["readiness"] == "late"
    project.api.post(f"{run['runId']}/input", input="\r")
    assert eventually(lambda: project.settled(run)["readiness"] == "ready")


def test_service_that_exits_fails_its_plan_at_once(project):
    project.define(
        'db = { command = "exit 2", ready = { port = "auto", timeout = 3600 } }\napp.needs = ["db"]'
    )
    assert "exit code 2 before it was ready" in project.until(project.run("app"))["failure"]["message"]


def test_bad_regex_is_refused_before_the_start(project):
    assert "not valid" in project.request(None, command="true", ready={"regex": "("}).json["message"]


def test_url_with_a_bold_port_is_picked_out_once(project):
    command = (
        r"printf 'Local: \033[36mhttp://localhost:\033[1m5174\033[22m/\033[39m\nhttp://localhost:5174/a\n'"
    )
    run = project.run(None, command=command)
    project.api.wait(run["runId"])
    assert project.settled(run)["urls"] == ["http://localhost:5174/"]


def test_failure_restarts_with_back_off_until_it_succeeds(project):
    project.define('flaky = { command = "echo >> n; [ $(wc -l < n) = 3 ]", restart = "on-failure" }')
    project.run("flaky")
    eventually(lambda: len(project.events("exited")) == 3)
    starts, ends = project.events("created"), project.events("exited")
    assert [event["exitCode"] for event in ends] == [1, 1, 0]
    assert starts[1]["at"] - ends[0]["at"] >= 990
    assert starts[2]["at"] - ends[1]["at"] >= 1990


def test_stop_is_never_followed_by_a_restart(threaded, inside, monkeypatch):
    monkeypatch.setattr(after_exit, "FIRST_BACK_OFF", 600)
    actions = """[actions]
        stopped = { command = "trap 'exit 1' INT; echo up; sleep 300", restart = "on-failure" }
        backing-off = { command = "false", restart = "on-failure" }
    """
    inside.write("jupyter-sessions.toml", actions)
    api = (host := threaded()).api
    for name, text in [("stopped", "up"), ("backing-off", None)]:
        key = api.post("actions/run", cwd=api.cwd, actionId=name)["runId"]
        api.wait(key, text)
        assert bool(host.runtime.sessions.pending) == (name == "backing-off")
        api.post(f"{key}/stop")
        assert not (host.runtime.sessions.pending or host.runtime.sessions.active)


def test_a_stop_that_meets_the_start_of_the_next_run_stops_that(threaded, inside):
    inside.write("jupyter-sessions.toml", '[actions.web]\ncommand = "read; false"\nrestart = "on-failure"')
    host = threaded()
    key = host.api.post("actions/run", cwd=host.api.cwd, actionId="web")["runId"]
    host.spawns.slow = "before"
    host.api.post(f"{key}/input", input="\r")
    host.spawns.wait_until_held()
    host.api.post(f"{key}/stop")
    host.spawns.release()
    eventually(lambda: host.api.get("sessions")["sessions"][0]["endReason"] == "stopped")


def test_a_stop_calls_off_a_rerun_that_waits_for_the_last_run(project, later):
    command = "trap 'echo saving' INT; echo up; while :; do read; done"
    key = project.run(None, command=command, grace=600)["runId"]
    project.api.wait(key, "up")
    rerun = later(project.api.request, "POST", f"{key}/rerun")
    project.api.wait(key, "saving")
    project.api.post(f"{key}/stop", grace=0)
    assert rerun.result().json["code"] == "STOPPED"
    assert len(project.events("created")) == 1


def test_the_next_host_makes_a_restart_that_was_due_unless_it_was_stopped(sandbox):
    (sandbox.config / "jupyter_server_config.py").write_text(
        "from jupyter_sessions.host.schedule import after_exit as s\ns.FIRST_BACK_OFF = 600"
    )
    host = ForkedStandalone(sandbox).start()
    api, flaky = host.api, "[ -e again ] && cat"
    stopped, due = (api.command(flaky, name=name, restart="on-failure") for name in ("stopped", "due"))
    for key in (stopped, due):
        api.wait(key)
    api.post(f"{stopped}/stop")
    host.stop()
    for record in sandbox.sessions.glob("stores/0/live/*"):  # The ten minutes pass.
        record.write_text(re.sub(r'"notBefore":\d+', '"notBefore": 1', record.read_text()))
    sandbox.write("again", "")
    host.start()
    eventually(lambda: api.get(f"sessions/{due}")["status"] == "running")
    assert api.get(f"sessions/{stopped}")["failures"] == 0


def test_restarts_give_up_at_the_limit(sandbox):
    (sandbox.config / "jupyter_server_config.py").write_text(
        "from jupyter_sessions.host.schedule import after_exit as s\ns.FIRST_BACK_OFF = 0.001"
    )
    sandbox.write("jupyter-sessions.toml", '[actions.bad]\ncommand = "false"\nrestart = "on-failure"')
    api = ForkedStandalone(sandbox).start().api
    api.post("actions/run", cwd=api.cwd, actionId="bad")
    eventually(lambda: api.get("history")["events"][0]["event"] == "gave-up")
    assert [event["event"] for event in api.get("history")["events"]].count("created") == 5


def test_token_in_a_url_is_kept_off_the_list(project):
    run = project.run(None, command="echo http://localhost:8888/lab?token=hunter2")
    project.api.wait(run["runId"])
    assert project.settled(run)["links"] == ["http://localhost:8888/lab?token=hunter2"]
    assert "hunter2" not in project.api.request("GET", "sessions").text
