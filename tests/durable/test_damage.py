"""Killed and suspended holders, a reboot, and records that do not open."""

import json
import shutil
import signal

import pytest

from tests.support.records import record_file, store, stored
from tests.support.steps import (
    IDLE,
    action,
    details,
    ending,
    holder_of,
    listed,
    prompted,
    started,
    try_create,
)
from tests.support.waiting import eventually, is_running

LOST = (None, None, "lost")


@pytest.mark.parametrize("rebooted", [False, True])
def test_a_run_whose_holder_has_gone_is_lost_with_its_log_kept(standalone, sandbox, rebooted):
    api = standalone.api
    key = started(api, f"trap '' HUP; echo ready; {IDLE}", purpose=action())
    found, holder = details(api, key), holder_of(api, key)
    standalone.stop()
    holder.kill()
    eventually(lambda: not is_running(holder.pid))
    if rebooted:  # So whatever has that pid now is a stranger.
        shutil.rmtree(sandbox.sessions / "run")
        record = stored(sandbox, found["runId"])
        record["handle"]["bootId"] = "an earlier boot"
        store(sandbox, found["runId"], record)
    standalone.start()
    assert (ending(details(api, key)), api.output(key)) == (LOST, "ready\n")
    assert is_running(found["pid"]) == rebooted
    assert not try_create(api, purpose=action()).json["adopted"]


def test_holders_outlive_their_nursery_and_another_is_started(standalone):
    api = standalone.api
    key = started(api, "echo ready; cat")
    nursery = holder_of(api, key).parent()
    nursery.kill()
    eventually(lambda: not is_running(nursery.pid))
    assert api.wait(api.command("true"))["exitCode"] == 0
    assert api.post(f"{key}/input", input="x")["delivered"]


def test_a_suspended_holder_fails_a_stop_and_holds_no_other_session_up(threaded, monkeypatch):
    api = threaded().api
    key, other = api.command(IDLE), api.command(IDLE)
    holder = holder_of(api, key)
    holder.send_signal(signal.SIGSTOP)
    try:
        assert api.post(f"{other}/stop")["status"] == "exited"
        monkeypatch.setattr("jupyter_sessions.host.backends.link.SILENCE_SECONDS", 0.05)
        reply = api.request("POST", f"{key}/stop", {"grace": 0}).json
        assert reply["code"] == "STOP_FAILED" and "suspended" in reply["message"]
    finally:
        holder.send_signal(signal.SIGCONT)
    assert api.wait(key)["endReason"] == "stopped"


def test_a_holder_that_is_suspended_as_a_host_starts_is_adopted_when_it_wakes(
    inside, standalone, threaded, monkeypatch
):
    key = prompted(standalone.api)
    holder = holder_of(standalone.api, key)
    standalone.kill()
    holder.send_signal(signal.SIGSTOP)
    try:
        monkeypatch.setattr("jupyter_sessions.host.runs.adoption.ADOPTION_SECONDS", 0.05)
        api = threaded().api
        assert [api.request("POST", f"{key}/{verb}").json["code"] for verb in ("stop", "restart")] == [
            "STOP_FAILED"
        ] * 2
    finally:
        holder.send_signal(signal.SIGCONT)
    eventually(lambda: details(api, key)["pid"])
    assert api.post(f"{key}/exec", command="echo awake")["output"] == "awake\n"


def test_a_damaged_record_is_set_aside_and_reported_and_the_rest_load(standalone, sandbox):
    api = standalone.api
    runs = [try_create(api, "echo out").json["runId"] for _ in range(4)]
    for run in runs:
        api.wait(run)
    standalone.stop()
    good, cut, empty, newer = (record_file(sandbox, run) for run in runs)
    cut.write_text(cut.read_text()[:50])
    empty.write_text("")
    newer.write_text('{"format": 99}')
    (good.parent / ".DS_Store").touch()
    with (sandbox.sessions / "stores/0/history.jsonl").open("ab") as history:
        history.write(b'\n[]\n\xff\n{"at": 1')
    standalone.start()
    assert [each["runId"] for each in api.get("sessions")["sessions"]] == runs[:1]
    problems = api.get("host")["problems"]
    assert len(problems) == 3 and all(run in str(problems) and run in standalone.log for run in runs[1:])
    assert [path.read_text() for path in sandbox.sessions.glob("stores/0/damaged/*/*.log")] == ["out\n"] * 2
    assert newer.read_text() == '{"format": 99}'
    assert len(api.get("history")["events"]) == 8


def spoiled(value):
    """Every copy of it that has one part missing, or of the wrong type."""
    yield from (None, 7, "x", [7], {"x": 7})
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        copy = value.copy()
        del copy[key]
        yield copy
        for part in spoiled(value[key]):
            copy = value.copy()
            copy[key] = part
            yield copy


@pytest.mark.parametrize("has_ended", [True, False])
@pytest.mark.slow
def test_no_spoiled_field_keeps_a_host_from_serving_or_leaves_a_run_that_cannot_be_closed(
    standalone, sandbox, has_ended
):
    api = standalone.api
    run = try_create(api, "echo out", purpose=action(), ready={"text": "up"}).json["runId"]
    api.wait(run)
    standalone.stop()
    original = stored(sandbox, run)
    original["marks"] *= has_ended
    for number, record in enumerate(spoiled(original)):
        name = f"copy{number}"
        shutil.copytree(sandbox.sessions / "stores/0/logs" / run, sandbox.sessions / "stores/0/logs" / name)
        text = json.dumps(record).replace(run, name).replace(original["sessionId"], name)
        record_file(sandbox, name).write_text(text.replace('"build"', f'"{name}"'))
    sandbox.configure(SessionsApp={"retention_listed": 9999, "retention_days": 99_999})
    standalone.start()
    for session in api.get("sessions")["sessions"]:
        assert session["status"] == "exited"
        assert (
            api.get(f"{session['runId']}/screen")["session"]["runId"]
            == details(api, session["runId"])["runId"]
        )
        api.delete(session["runId"])
    assert listed(api) == [] and "Traceback" not in standalone.log


def test_a_history_that_cannot_be_read_is_reported_and_stops_nothing(standalone, sandbox):
    standalone.stop()
    (sandbox.sessions / "stores/0/history.jsonl").mkdir()
    api = standalone.start().api
    assert api.wait(api.command("true"))["exitCode"] == 0
    assert "history.jsonl" in api.get("host")["problems"][0]
