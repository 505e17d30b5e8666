"""What the host does as time passes. The clock is faked."""

import pytest

from jupyter_sessions.host.upkeep import housekeeping
from tests.support.steps import (
    IDLE,
    details,
    ending,
    events,
    holder_of,
    listed,
    prompted,
    started,
    try_create,
)
from tests.support.waiting import eventually

PASS = 10_000  # So that only a test brings a pass about.


@pytest.fixture
def start(threaded, monkeypatch):
    assert housekeeping.PASS_SECONDS == 2
    monkeypatch.setattr(housekeeping, "PASS_SECONDS", PASS)
    return threaded


def run_pass(host):
    host.shift_date(-PASS)
    host.skip(PASS)


def ended_shell(host, keys, age=10, **fields):
    host.shift_date(-age)
    key = prompted(host.api, **fields)
    host.shift_date(age)
    host.api.post(f"{key}/input", input=keys)
    host.api.wait(key)
    return key


def test_a_shell_that_the_user_ended_goes_on_the_second_pass(start):
    host = start()
    key = ended_shell(host, "exit\r")
    run_pass(host)
    assert listed(host.api) == [key]
    run_pass(host)
    assert listed(host.api) == []
    run_pass(host)
    assert events(host.api, key) == ["created", "exited", "closed"]
    assert "ended the shell" in host.api.get("history", limit=1)["events"][0]["reason"]


def test_every_other_ending_stays(start):
    host = start()
    api = host.api
    keys = [ended_shell(host, "exit 1\r"), ended_shell(host, "kill -KILL $$\r")]
    keys += [ended_shell(host, "kill -KILL $PPID; sleep 600\r"), ended_shell(host, "exit\r", age=-60)]
    assert ending(details(api, keys[2])) == (None, None, "lost")
    host.shift_date(-60)
    keys += [api.command("true"), prompted(api), prompted(api)]
    api.post(f"{keys[-1]}/exec", command="trap 'exit 0' HUP")
    assert ending(api.post(f"{keys[-1]}/stop")) == (0, None, "stopped")
    keys.append(ended_shell(host, "exit\r"))
    host.call(lambda: host.runtime.sessions.get(keys[-1]).update(on="cluster"))
    host.shift_date(86_400)
    for _ in range(3):
        run_pass(host)
    assert sorted(listed(api)) == sorted(keys)


def test_a_restart_between_two_passes_saves_the_shell(start, later):
    host = start()
    key = ended_shell(host, "exit\r")
    run_pass(host)
    host.spawns.slow = "before"
    restart = later(host.api.post, f"{key}/restart")
    host.spawns.wait_until_held()
    run_pass(host)
    host.spawns.release_all()
    assert restart.result()["status"] == "running"
    host.shift_date(60)
    host.api.post(f"{key}/restart")  # The ten seconds count from the last start.
    host.api.post(f"{key}/input", input="exit\r")
    host.api.wait(key)
    run_pass(host)
    run_pass(host)
    assert listed(host.api) == [key]


def test_a_create_in_flight_holds_housekeeping_off(start, later):
    host = start()
    key = ended_shell(host, "exit\r")
    host.spawns.slow = "before"
    create = later(try_create, host.api, sessionId=key)
    host.spawns.wait_until_held()
    run_pass(host)
    run_pass(host)
    host.spawns.release(fail=True)
    assert create.result().status == 400 and listed(host.api) == [key]


def test_idle_timeout_closes_only_what_had_no_input_output_or_touch(start):
    host = start(idle_timeout=600)
    api = host.api
    quiet, touched, typed = (started(api, "stty -echo; echo ready; cat > /dev/null") for _ in range(3))
    printing = started(api, "echo ready; until [ -e go ]; do sleep 0.02; done; echo more; cat")
    with api.socket() as socket:
        socket.attach(quiet)
        host.shift_date(400)
        api.post("touch", sessionIds=[touched])
        api.post(f"{typed}/input", input="x")
        api.wait(api.command("touch go", sessionId="ended"))
        api.wait(printing, "more")
        host.shift_date(400)
        run_pass(host)
        assert socket.until("error").items() >= {"code": "IDLE_TIMEOUT", "fatal": True}.items()
    assert listed(api) == [touched, typed, printing, "ended"]


@pytest.fixture
def patient(start, monkeypatch):
    assert housekeeping.UNWATCHED_SECONDS == 5
    monkeypatch.setattr(housekeeping, "UNWATCHED_SECONDS", 500)
    return start()


def test_an_attached_session_is_closed_once_it_has_had_no_view_for_a_while(patient):
    api = patient.api
    key, never_seen = (api.command(IDLE, lifetime="attached") for _ in range(2))
    for _ in range(2):  # A page that reloads comes back in time.
        with api.socket() as socket:
            socket.attach(key)
            patient.skip(600)
            eventually(lambda: never_seen not in listed(api))  # Another skip would time its stop out.
        eventually(lambda: details(api, key)["views"] == 0)
        patient.skip(400)
    assert details(api, key)["status"] == "running"
    patient.skip(101)
    eventually(lambda: not listed(api))


def test_an_attached_session_whose_stop_is_late_is_still_closed(patient):
    api = patient.api
    key = api.command(IDLE, lifetime="attached")
    session = patient.runtime.sessions.get(key)
    holder = holder_of(api, key)
    holder.suspend()
    patient.skip(501)
    eventually(lambda: session.closing)
    eventually(lambda: patient.skip(100) or not session.closing, "the stop to time out")
    holder.resume()
    api.wait(key)
    patient.skip(501)
    eventually(lambda: not listed(api))


def test_a_leased_session_is_stopped_once_its_lease_has_gone(patient):
    api = patient.api
    key = started(api, f"trap '' INT; echo ready; {IDLE}", lifetime="leased", grace=100_000)
    with api.socket() as watcher:
        watcher.attach(key)
        with api.socket() as lessee:
            lessee.attach(key, lease=True)
            patient.skip(600)
            assert events(api, key) == ["created"]
        eventually(lambda: details(api, key)["views"] == 1)
        patient.skip(501)
        patient.skip(501)
        api.post(f"{key}/stop", grace=0)
        assert watcher.until("exit")["endReason"] == "stopped"
    assert (listed(api), events(api, key)) == ([key], ["created", "abandoned", "exited"])


def finished_runs(host, count, command="echo out"):
    runs = []
    for _ in range(count):
        runs.append(try_create(host.api, command).json["runId"])
        host.api.wait(runs[-1])
    run_pass(host)
    return runs


def test_retention_lists_only_the_newest_ended_runs_and_keeps_the_logs_of_the_rest(start):
    host = start(retention_listed=2)
    running = try_create(host.api).json["runId"]
    runs = finished_runs(host, 4)
    assert [each["runId"] for each in host.api.get("sessions")["sessions"]] == [running, *runs[2:]]
    assert host.api.output(runs[0]) == "out\n"


def test_retention_takes_an_old_runs_log_and_keeps_its_result(start, inside):
    host = start()
    running, (old,) = host.api.command(IDLE), finished_runs(host, 1, "echo out; exit 3")

    def missing_after(days):
        host.shift_date(days * 86_400)
        for _ in range(housekeeping.RETENTION_PASSES):
            host.call(host.host.housekeeping.run_pass)
        return details(host.api, old)["missingBytes"]

    assert missing_after(29) == 0 and len(listed(host.api)) == 2
    missing_after(2)
    eventually(lambda: missing_after(0) == 5 and not (inside.sessions / "stores/0/logs" / old).exists())
    assert ending(details(host.api, old)) == (3, None, "exited") and listed(host.api) == [running]
    assert "dropped" in host.api.output(old)


def test_a_pass_that_fails_does_not_end_housekeeping(start, monkeypatch, caplog):
    host = start()
    key = ended_shell(host, "exit\r")
    with monkeypatch.context() as patch:
        patch.setattr(host.runtime.store, "retry", lambda: 1 / 0)
        run_pass(host)
    assert "ZeroDivisionError" in caplog.text
    caplog.clear()
    run_pass(host)
    assert key not in listed(host.api)


def test_the_default_limits(start):
    settings = start().runtime.settings
    assert (settings.backend, settings.on_shutdown, settings.idle_timeout) == ("holder", "keep", 0)
    assert (settings.max_sessions, settings.max_log_bytes) == (256, 256 * 2**20)
    assert (settings.retention_bytes, settings.retention_days, settings.retention_listed) == (2**30, 30, 200)


def test_without_an_emulator_a_view_gets_the_last_output_and_a_screen_is_refused(threaded, monkeypatch):
    for module in ("screens", "terminal.snapshots"):
        monkeypatch.setattr(f"jupyter_sessions.host.{module}.has_emulator", lambda: False)
    api = threaded().api
    api.wait(key := api.command("seq 200000"))
    with api.socket() as socket:
        snapshot = socket.attach(key)
    assert snapshot["truncated"] and snapshot["history"].endswith("\r\n200000\r\n")
    assert api.request("GET", f"{key}/visible").json["code"] == "NO_EMULATOR"


def test_a_checkpoint_is_made_while_nobody_looks_and_outlasts_the_cap(threaded):
    host = threaded(max_log_bytes=1_000_000)
    api, bar = host.api, "yes 'a frame' | head -c 700000 | tr '\\n' '\\r'"
    key = api.command(f"echo first; {bar}; echo ready; read; {bar}; echo second; read")
    api.wait(key, "ready")
    screens = host.runtime.sessions.get(key).screens
    eventually(lambda: (host.skip(2), screens._checkpoint)[1], "a checkpoint")
    api.post(f"{key}/input", input="\r")
    api.wait(key, "second")
    assert "first" not in api.output(key) and "first" in api.get(f"{key}/snapshot")["history"]
