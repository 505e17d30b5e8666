import time

import psutil
import pytest

from jupyter_sessions.host.http.routes import ROUTES
from tests.support.steps import (
    IDLE,
    action,
    details,
    ending,
    listed,
    prompted,
    python,
    refusal,
    started,
    try_create,
)
from tests.support.waiting import eventually, is_running

BODY = {"input": "x", "keys": ["x"], "command": "true", "cols": 9, "rows": 9, "folder": "/nowhere"}
BY_ID = [route for route in ROUTES if "{id}" in route.path and not route.path.startswith(("plans", "host/"))]


@pytest.mark.parametrize("route", BY_ID, ids=lambda route: f"{route.method} {route.path}")
def test_an_unknown_id_is_not_found(api, route):
    reply = api.request(
        route.method, route.path.format(id="nobody"), BODY if route.method == "POST" else None
    )
    assert refusal(reply) == (404, "Terminal session not found")


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("GET", "a/b/c", 404),
        ("GET", "create", 405),
        ("PUT", "a", 405),
        ("DELETE", "%ff", 400),
        ("GET", "ws", 400),
    ],
)
def test_every_refusal_has_the_same_shape(api, method, path, status):
    assert refusal(api.request(method, path))[0] == status


def test_the_list_is_oldest_first_and_has_no_command_or_environment(api, folder):
    before = time.time() * 1000
    api.wait(api.command("exit 3 # hunter2", sessionId="z", env={"A": "hunter2"}))
    api.command(IDLE, sessionId="a", purpose=action(), cwd=str(folder.parent))
    reply = api.request("GET", "sessions")
    first, second = reply.json["sessions"]
    assert "hunter2" not in reply.text
    assert (first["sessionId"], first["status"], ending(first)) == ("z", "exited", (3, None, "exited"))
    assert (second["status"], ending(second), second["purpose"]) == ("running", (None,) * 3, action())
    assert before - 1 <= first["createdAt"] <= second["createdAt"] <= time.time() * 1000
    assert listed(api, cwd=f"{folder}/../{folder.name}") == ["z"]
    assert listed(api, cwd="/no/such/folder") == []


def test_details_measure_the_whole_tree(api):
    child = (
        "import time\nb = b'x' * 40_000_000\nwhile time.process_time() < .1: pass\nprint('ready'); input()"
    )
    command = f"echo http://0.0.0.0:8123/ ; ({python(child)}); true"
    key = started(api, command)
    with api.socket() as socket:
        socket.attach(key)
        found = details(api, key)
    assert (found["command"], found["views"], found["busy"]) == (command, 1, True)
    assert found["memoryBytes"] > 40_000_000 > psutil.Process(found["pid"]).memory_info().rss
    assert found["cpuSeconds"] >= 0.05 and found["uptimeMs"] > 0
    assert found["urls"] == ["http://localhost:8123/"] and found["terminalName"].isidentifier()
    api.post(f"{key}/stop")
    assert details(api, key).items() >= {"pid": None, "busy": False, "status": "exited"}.items()


def test_a_run_id_serves_details_and_output_until_it_is_purged(api, shared_host):
    run = try_create(api, f"echo ready; {IDLE}", sessionId="one").json["runId"]
    api.wait(run, "ready")
    pid = details(api, run)["pid"]
    assert api.delete("one") == {"success": True}
    assert not is_running(pid) and listed(api) == []
    assert api.request("GET", "sessions/one").status == api.request("DELETE", run).status == 404
    assert (details(api, run)["listed"], api.output(run)) == (False, "ready\n")
    api.delete(run, purge=1)
    assert api.request("GET", f"{run}/output").status == 404
    assert not list(shared_host.sandbox.sessions.rglob(run))


def test_force_kill_takes_one_session_or_a_folder(api, folder):
    stubborn = f"trap '' INT TERM; echo ready; {IDLE}"
    runs = [details(api, started(api, stubborn, sessionId=key, grace=600))["runId"] for key in "abc"]
    api.command(IDLE, sessionId="elsewhere", cwd=str(folder.parent))
    assert api.post("force-kill", sessionId=runs[0])["killedSessionIds"] == ["a"]
    expected = {"success": True, "killedCount": 2, "killedSessionIds": ["b", "c"]}
    assert api.post("force-kill", cwd=api.cwd) == expected
    assert [ending(details(api, run)) for run in runs] == [(None, 9, "stopped")] * 3
    assert api.post("force-kill", cwd=api.cwd)["killedCount"] == 0
    assert api.request("POST", "force-kill", b"").status == 400
    assert api.request("POST", "force-kill", {"sessionId": "nobody"}).status == 404
    assert listed(api) == ["elsewhere"]


def test_touch_counts_the_sessions_that_it_found(api):
    key = api.command(IDLE)
    assert api.post("touch", sessionIds=[key, key, "nobody"]) == {"touched": 1}
    assert api.request("POST", "touch").status == 400


def test_resize_reaches_the_program(api):
    key = started(api, "trap 'stty size' WINCH; echo ready; while :; do sleep 0.02; done")
    api.post(f"{key}/resize", cols=100, rows=30)
    api.wait(key, "30 100")
    for size in ({"cols": 0, "rows": 9, "folder": "/nowhere"}, {"cols": 9}):
        assert refusal(api.request("POST", f"{key}/resize", size)) == (400, "Invalid terminal dimensions")


def test_a_command_is_not_restarted_but_run_again(api):
    first = try_create(api, f"echo $A ready; {IDLE}", env={"A": "kept"}, purpose=action()).json
    reply = api.request("POST", f"{first['runId']}/restart")
    assert refusal(reply) == (400, "Command-mode terminal sessions cannot be restarted")
    second = api.post(f"{first['runId']}/rerun")
    api.wait(second["runId"], "kept ready")
    assert details(api, first["runId"]).items() >= {"endReason": "stopped", "listed": False}.items()
    assert api.request("POST", f"{prompted(api)}/rerun").json["code"] == "NOT_A_COMMAND"


def test_the_history_is_newest_first_and_can_be_narrowed(api, folder):
    api.wait(api.command("exit 2 # hidden", sessionId="h1", purpose=action("h-build")))
    api.command(IDLE, sessionId="h2")
    api.command(IDLE, sessionId="h2")
    api.command(IDLE, sessionId="h3", cwd=str(folder.parent))
    api.delete("h2")

    def history(**query):
        return [(each["sessionId"], each["event"]) for each in api.get("history", **query)["events"]]

    assert history(actionId="h-build") == [("h1", "exited"), ("h1", "created")]
    assert history(sessionId="h2") == [("h2", event) for event in ("closed", "exited", "adopted", "created")]
    assert history(cwd=api.cwd) == history(sessionId="h2") + history(sessionId="h1")
    assert history(limit=1) == [("h2", "closed")]
    reply = api.request("GET", "history", cwd=api.cwd)
    assert all(each["reason"] for each in reply.json["events"]) and "hidden" not in reply.text
    assert reply.json["events"][-2]["reason"] == "failed with exit code 2"
    assert api.request("GET", "history", limit="many").status == 400


def test_actions_are_listed_without_running_and_run_after_their_needs(api, folder):
    (folder / "jupyter-sessions.toml").write_text(
        '[actions]\nfirst = "read x; touch made"\nlast = {command = "ls made", needs = ["first"]}\n'
    )
    found = api.get("actions", cwd=api.cwd)
    assert (found["root"], found["problems"], listed(api)) == (api.cwd, [], [])
    assert {each["id"]: each["command"] for each in found["actions"]}["last"] == "ls made"
    plan = api.post("actions/run", cwd=api.cwd, actionId="last")
    assert plan["state"] == "waiting"
    first = eventually(lambda: api.get(f"plans/{plan['planId']}")["steps"][0]["runId"])
    api.post(f"{first}/input", input="\r")
    run = eventually(lambda: api.get(f"plans/{plan['planId']}").get("runId"))
    assert api.wait(run)["exitCode"] == 0
