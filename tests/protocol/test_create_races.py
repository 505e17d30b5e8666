import threading

import pytest

from jupyter_sessions.wire.errors import ApiError
from tests.support.steps import IDLE, action, details, events, listed, prompted, refusal, started, try_create
from tests.support.waiting import DEADLINE, eventually

CREATING = "Terminal session is already being created with a different"
CLOSED_MEANWHILE = (400, "Terminal session was closed during creation")
STUBBORN = f"trap '' INT; echo ready; {IDLE}"


@pytest.fixture
def host(threaded):
    return threaded(max_sessions=2)


@pytest.fixture
def begin(host, later):
    """Send a request, and return its future once the host has taken it as far as it can."""

    def begin(call, *args, **fields):
        admitted = host.host.admitted
        future = later(call, *args, **fields)
        eventually(lambda: host.host.admitted > admitted)
        host.skip(0)
        return future

    return begin


def test_a_create_in_flight_is_joined_by_its_id_and_by_its_action(host, begin):
    host.spawns.slow = "before"
    calls = [begin(try_create, host.api, sessionId=key, purpose=action()) for key in ("one", "one", "two")]
    host.spawns.wait_until_held()
    host.spawns.release()
    replies = [call.result().json for call in calls]
    assert [(each["sessionId"], each["adopted"]) for each in replies] == [
        ("one", False),
        *[("one", True)] * 2,
    ]
    assert host.spawns.count == 1


def test_a_create_in_flight_refuses_another_request_for_its_id(host, begin):
    host.spawns.slow = "before"
    first = begin(try_create, host.api, sessionId="one")
    for differs, fields in {
        "working directory": {"cwd": "/"},
        "purpose": {"purpose": action()},
        "mode": {"command": None},
        "command": {"command": "true"},
    }.items():
        assert refusal(try_create(host.api, sessionId="one", **fields)) == (400, f"{CREATING} {differs}")
    host.spawns.wait_until_held()
    host.spawns.release()
    assert first.result().status == 200


def test_a_failed_start_fails_those_who_joined_it_and_frees_the_id(host, begin):
    host.spawns.slow = "before"
    calls = [begin(try_create, host.api, sessionId="one") for _ in range(2)]
    host.spawns.wait_until_held()
    host.spawns.slow = None
    host.spawns.release(fail=True)
    assert [refusal(call.result()) for call in calls] == [(400, "Failed to spawn terminal")] * 2
    assert try_create(host.api, "true", sessionId="one").status == 200


def test_capacity_counts_running_and_starting_sessions_but_not_ended_or_adopted_ones(host, begin):
    api = host.api
    api.wait(api.command("true"))
    api.command(IDLE, sessionId="one")
    host.spawns.slow = "before"
    second = begin(try_create, api)
    assert refusal(try_create(api)) == (429, "Maximum terminal sessions reached")
    assert try_create(api, sessionId="one").json["adopted"]
    host.spawns.wait_until_held()
    host.spawns.release_all()
    api.post(f"{second.result().json['runId']}/stop")
    assert try_create(api).status == 200


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("route", [("DELETE", "one"), ("POST", "force-kill", {"sessionId": "one"})])
def test_a_delete_overtakes_a_create(host, begin, inside, when, route):
    host.spawns.slow = when
    create = begin(try_create, host.api, sessionId="one")
    host.spawns.wait_until_held()
    assert host.api.request(*route).json["success"]
    assert refusal(try_create(host.api, sessionId="one")) == (400, "Session is being closed")
    host.spawns.release_all()
    assert refusal(create.result()) == CLOSED_MEANWHILE
    assert (listed(host.api), inside.processes()) == ([], [])
    assert try_create(host.api, sessionId="one").status == 200


def test_a_delete_overtakes_a_create_whose_regex_is_still_being_checked(host, begin, monkeypatch):
    async def check_slowly(regex):
        await host.spawns.hold()

    monkeypatch.setattr(host.runtime.searches, "check", check_slowly)
    create = begin(try_create, host.api, sessionId="one", ready={"regex": "up"})
    host.spawns.wait_until_held()
    assert host.api.delete("one")["success"]
    host.spawns.release()
    assert refusal(create.result()) == CLOSED_MEANWHILE


@pytest.mark.parametrize("route", [("DELETE", "one"), ("POST", "force-kill", {"sessionId": "one"})])
def test_a_delete_overtakes_a_create_whose_target_is_still_being_read(host, begin, monkeypatch, route):
    disk = threading.Event()
    monkeypatch.setattr(
        "jupyter_sessions.host.schedule.creation.target_of", lambda _: disk.wait(DEADLINE) and None
    )
    create = begin(try_create, host.api, sessionId="one", on="slow")
    delete = begin(host.api.request, *route)
    disk.set()
    assert (delete.result().status, refusal(create.result())) == (200, CLOSED_MEANWHILE)


def test_a_closing_session_refuses_to_start_restart_or_take_a_turn(host, begin):
    api = host.api
    prompted(api, sessionId="one", grace=600)
    api.post("one/exec", command="trap '' HUP")
    close = begin(api.delete, "one")
    turn = api.request("POST", "one/exec", {"command": "true"})
    for reply in (try_create(api, None, sessionId="one"), api.request("POST", "one/restart"), turn):
        assert refusal(reply) == (400, "Session is being closed")
    assert turn.json["fatal"] is True
    api.post("force-kill", sessionId="one")
    assert close.result() == {"success": True}


def test_an_action_whose_run_is_closing_starts_once_that_has_gone(host, begin):
    api = host.api
    started(api, STUBBORN, sessionId="one", purpose=action(), grace=600)
    close = begin(api.delete, "one")
    create = begin(try_create, api, sessionId="two", purpose=action())
    assert host.spawns.count == 1
    api.post("one/stop", grace=0)
    assert close.result()["success"] and not create.result().json["adopted"]
    assert listed(api) == ["two"]


def test_a_session_whose_close_failed_is_usable_again(host, monkeypatch):
    async def fail(grace):
        raise ApiError(409, "Failed to stop terminal", "STOP_FAILED", "It outlasted SIGKILL.")

    api, key = host.api, prompted(host.api)
    with monkeypatch.context() as patch:
        patch.setattr(host.runtime.sessions.get(key).process, "stop", fail)
        assert refusal(api.request("DELETE", key)) == (409, "Failed to stop terminal")
    assert api.post(f"{key}/exec", command="echo here")["output"] == "here\n"
    assert api.post(f"{key}/restart")["status"] == "running"
    assert api.delete(key)["success"]


@pytest.mark.parametrize("fails", [False, True])
def test_a_create_during_the_restart_of_an_ended_shell_answers_with_a_running_one(host, begin, fails):
    api = host.api
    api.post(f"{prompted(api, sessionId='one')}/stop")
    host.spawns.slow = "before"
    restart = begin(api.request, "POST", "one/restart")
    host.spawns.wait_until_held()
    host.spawns.slow = None
    create = begin(try_create, api, None, sessionId="one")
    host.spawns.release(fail=fails)
    assert restart.result().status == (400 if fails else 200)
    assert (create.result().json["status"], create.result().json["adopted"]) == ("running", not fails)


def test_restarts_queue_and_refuse_turns_meanwhile(host, begin, inside):
    api, key = host.api, prompted(host.api)
    host.spawns.slow = "before"
    restarts = [begin(api.post, f"{key}/restart", cols=cols) for cols in (90, 100)]
    host.spawns.wait_until_held()
    turn = api.request("POST", f"{key}/exec", {"command": "true"}).json
    assert (turn["code"], turn["fatal"], len(host.spawns.held)) == ("RESTARTING", True, 1)
    host.spawns.release_all()
    assert [restart.result()["cols"] for restart in restarts] == [90, 100]
    assert events(api, key) == ["created", "restarted", "restarted"]
    assert [process.pid for process in inside.processes()] == [details(api, key)["pid"]]


def test_a_resize_during_a_restart_is_kept(host, begin):
    api, key = host.api, prompted(host.api)
    host.spawns.slow = "after"
    restart = begin(api.post, f"{key}/restart")
    host.spawns.wait_until_held()
    api.post(f"{key}/resize", cols=111, rows=33)
    host.spawns.release_all()
    assert restart.result()["cols"] == 111
    assert api.post(f"{key}/exec", command="stty size")["output"] == "33 111\n"


@pytest.mark.parametrize("route", [("DELETE", "one"), ("POST", "force-kill", {"sessionId": "one"})])
def test_a_close_during_a_restart_leaves_neither_shell(host, begin, inside, route):
    prompted(host.api, sessionId="one")
    host.spawns.slow = "after"
    restart = begin(host.api.request, "POST", "one/restart")
    host.spawns.wait_until_held()
    close = begin(host.api.request, *route)
    host.spawns.release_all()
    assert close.result().json["success"] and restart.result().status < 500
    assert (listed(host.api), inside.processes()) == ([], [])


def test_an_ended_shell_is_not_restarted_over_a_new_run_or_past_capacity(host, begin):
    api = host.api
    api.post(f"{prompted(api, sessionId='one', purpose=action())}/stop")
    host.spawns.slow = "before"
    create = begin(try_create, api, sessionId="two", purpose=action())
    assert api.request("POST", "one/restart").json["code"] == "SUPERSEDED"
    host.spawns.wait_until_held()
    host.spawns.slow = None
    host.spawns.release(fail=True)
    assert create.result().status == 400
    api.command(IDLE)
    api.command(IDLE)
    assert api.request("POST", "one/restart").status == 429
