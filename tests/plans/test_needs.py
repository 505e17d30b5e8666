import json
import os

from tests.support.waiting import eventually

GATE = "until [ -e go ]; do sleep 0.02; done"


def states(plan):
    return {step["actionId"]: step["state"] for step in plan["steps"]}


def test_needs_run_in_order_in_parallel_and_once(project):
    # Each of left and right ends only once the other has begun.
    project.define("""
        base = "echo base >> order"
        left.command = "touch l; until [ -e r ]; do sleep 0.02; done; echo side >> order"
        left.needs = ["base"]
        right.command = "touch r; until [ -e l ]; do sleep 0.02; done; echo side >> order"
        right.needs = ["base"]
        top = { command = "cat order", needs = ["left", "right"] }
    """)
    plan = project.until(project.run("top"))
    project.api.wait(plan["runId"])
    assert project.api.output(plan["runId"]).split() == ["base", "side", "side"]


def define_tasks(project, *tasks):
    (project.folder / ".vscode").mkdir()
    (project.folder / ".vscode/tasks.json").write_text(json.dumps({"type": "shell", "tasks": tasks}))


def test_a_sequence_holds_back_the_needs_of_its_later_members(project):
    define_tasks(
        project,
        {"label": "clean", "command": GATE, "dependsOn": "fetch"},
        {"label": "package", "command": "true", "dependsOn": ["compile", "fetch"]},
        {"label": "all", "dependsOn": ["clean", "fetch", "package"], "dependsOrder": "sequence"},
        *({"label": name, "command": "true"} for name in ("compile", "fetch")),
    )
    plan = project.until(project.run("all"), lambda plan: states(plan)["clean"] == "running")
    assert states(plan)["compile"] == "pending"
    (project.folder / "go").touch()
    project.until(plan)
    assert [event["name"] for event in project.events("created")] == [
        "fetch",
        "clean",
        "compile",
        "package",
        "all",
    ]


def test_a_variable_that_is_made_from_another_is_not_stored_and_can_be_overridden(project, host):
    options = {"env": {"URL": "me:hunter2@${env:SERVER}"}}
    define_tasks(project, {"label": "show", "command": "echo $URL | tr a-z A-Z", "options": options})
    for env, output in [({"SERVER": "db"}, "ME:HUNTER2@DB\n"), ({"URL": "mine"}, "MINE\n")]:
        key = project.run("show", env=env)["runId"]
        project.api.wait(key)
        assert project.api.output(key) == output
        assert "hunter2" not in (host.sandbox.sessions / f"stores/0/live/{key}.jsonl").read_text()
    assert "hunter2" not in project.api.request("GET", "actions", cwd=project.folder).text


def test_plans_share_a_need_and_a_second_request_joins_the_plan(project):
    project.define(f"""
        slow = "{GATE}"
        a = {{ command = "true", needs = ["slow"] }}
        b = {{ command = "true", needs = ["slow"] }}
    """)
    a, b = (project.until(project.run(name), lambda plan: plan["steps"][0]["runId"]) for name in "ab")
    again = project.run("a")
    assert (again["planId"], again["adopted"]) == (a["planId"], True)
    assert project.request("a", args=["x"], ifExists="same").json["code"] == "RUN_DIFFERS"

    assert project.api.delete(f"plans/{a['planId']}")["state"] == "cancelled"
    (project.folder / "go").touch()
    assert project.until(b)["state"] == "started"
    assert [event["name"] for event in project.events("created")] == ["slow", "b"]


def test_host_carries_the_plan_on_with_nobody_following(project):
    project.define(f'slow = "{GATE}"\ntop = {{ command = "touch ran", needs = ["slow"] }}')
    assert project.run("top")["state"] == "waiting"
    (project.folder / "go").touch()
    assert eventually((project.folder / "ran").exists)


def test_failed_need_stops_the_plan_and_is_named(project):
    project.define('bad = "exit 4"\nmid = { needs = ["bad"] }\ntop = { command = "true", needs = ["mid"] }')
    plan = project.until(project.run("top"))
    assert states(plan) == {"bad": "failed", "mid": "pending", "top": "pending"}
    assert plan["failure"]["message"] == '"top" did not start: it needs "bad", which failed with exit code 4.'


def test_service_as_a_need_must_be_ready_and_running_action_needs_nothing(project):
    project.define("""
        db = { command = "sleep 0.2; touch up; echo listening; sleep 300", ready = { text = "listening" } }
        app = { command = "ls up && sleep 300", needs = ["db"] }
    """)
    app = project.until(project.run("app"))
    assert project.api.wait(app["runId"], regex="^up$")
    project.api.post(f"{app['steps'][0]['runId']}/stop")
    assert states(project.run("app")) == {"app": "running"}


def test_what_cannot_run_is_refused_before_anything_starts(project):
    project.define("""
        a = { command = "true", needs = ["b"] }
        b = { command = "true", needs = ["a"] }
        ok = "true"
        lost = { command = "true", cwd = "gone", needs = ["ok"] }
    """)
    (project.folder / "package.json").write_text('{"scripts": {"js": "true"}}')
    assert "a → b → a" in project.request("a").json["message"]
    assert 'needs "ok", so give' in project.request("lost", name="ok").json["message"]
    assert "no `ready`" in project.request("ok", readyTimeout=1).json["message"]
    assert project.request("lost").json["code"] == "TERMINAL_CWD_MISSING"
    assert "npm is not installed" in project.request("js", env={"PATH": "/nowhere"}).json["message"]
    assert project.events("created") == []


def test_retry_after_a_hosts_restart_repeats_no_step(project, host):
    project.define(f"""
        quick = "true"
        slow = {{ command = "{GATE}", needs = ["quick"] }}
        top = {{ command = "true", needs = ["slow"] }}
    """)
    project.until(project.run("top", executionId="e"), lambda plan: states(plan)["slow"] == "running")
    host.stop()
    (project.folder / "go").touch()
    host.start()
    top = project.until(project.run("top", executionId="e"))
    project.api.wait(top["runId"])
    assert project.run("top", executionId="e")["runId"] == top["runId"]
    assert [event["name"] for event in project.events("created")] == ["quick", "slow", "top"]


def test_an_env_file_expands_the_callers_variables_for_a_need_too(project):
    project.define("""
        first = { command = "echo $OUT > first", env_file = ".env" }
        show = { command = "cat first; echo $OUT", env_file = ".env", needs = ["first"] }
    """)
    (project.folder / ".env").write_text("OUT=${DATA}/${PART:-all}\n")
    callers = {"PATH": os.environ["PATH"], "DATA": "/data"}
    run = project.until(project.run("show", baseEnv=callers, env={"PART": "one"}))["goal"]
    project.api.wait(run["runId"])
    assert project.api.output(run["runId"]).split()[-2:] == ["/data/one", "/data/one"]


def test_rerun_after_a_hosts_restart_has_the_actions_variables_but_not_the_users(project, host):
    project.define('show = { command = "echo $A $B", env = { A = "own" }, env_file = ".env" }')
    (project.folder / ".env").write_text("A=under\nB=filed\n")
    plain, given = project.run("show"), project.run("show", name="given", env={"B": "user"})
    for run, output in [(plain, "own filed\n"), (given, "own user\n")]:
        project.api.wait(run["runId"])
        assert project.api.output(run["runId"]) == output
    host.stop()
    host.sandbox.forget_variables()
    host.start()
    again = project.api.post(f"{plain['runId']}/rerun")
    project.api.wait(again["runId"])
    assert project.api.output(again["runId"]) == "own filed\n"
    assert "was given B" in project.api.request("POST", f"{given['runId']}/rerun").json["message"]


def test_commands_name_does_not_show_its_arguments(project):
    run = project.run(None, command="echo --token=hunter2")
    assert run["name"].startswith("echo-")
    assert (
        "hunter2"
        not in project.api.request("GET", "sessions").text + project.api.request("GET", "history").text
    )
