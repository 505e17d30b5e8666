"""A host is stopped or killed, and another takes its store."""

import asyncio
import os
import threading

import psutil
import pytest

from jupyter_sessions.host.http.standalone import _until_unused
from tests.support.records import stored
from tests.support.steps import (
    IDLE,
    action,
    busy_shell,
    details,
    ending,
    events,
    holder_of,
    listed,
    printed_pids,
    prompted,
    started,
    try_create,
)
from tests.support.waiting import DEADLINE, eventually, is_running

GATE = "until [ -e go ]; do sleep 0.02; done"


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_a_job_goes_on_and_a_client_resumes_with_nothing_lost_or_repeated(standalone, sandbox, how):
    api = standalone.api
    command = f"stty -echo; echo ready; read x; echo $x; {GATE}; seq 9000; touch printed; cat"
    key = started(api, command, purpose=action(), env={"A": "kept"})
    before = details(api, key)
    with api.socket() as first:
        first.attach(key)
        first.send("write", s=key, d="once\r", clientId="c", seq=1)
        first.read_until("once\r\n")
    getattr(standalone, how)()
    sandbox.write("go", "")
    eventually((sandbox.project / "printed").exists)
    standalone.start()
    same = ("runId", "pid", "createdAt", "command", "purpose", "terminalName", "status", "shell")
    assert {name: details(api, key)[name] for name in same} == {name: before[name] for name in same}
    with api.socket() as second:
        assert second.attach(key, q=max(frame.get("q", 0) for frame in first.frames))["t"] == "resumed"
        for seq, text in enumerate(["once\r", "after\r"], 1):
            second.send("write", s=key, d=text, clientId="c", seq=seq)
            assert second.until("ack")["duplicate"] == (seq == 1)
        second.read_until("after\r\n")
    assert (first.text() + second.text()).split() == ["ready", "once", *map(str, range(1, 9001)), "after"]
    assert try_create(api, purpose=action()).json["runId"] == before["runId"]
    assert events(api, key) == ["created", "recovered", "adopted"]
    rerun = api.post(f"{key}/rerun")["runId"]
    assert psutil.Process(details(api, rerun)["pid"]).environ()["A"] == "kept"


def test_what_ended_meanwhile_has_its_true_status_and_no_holder_lingers(standalone, sandbox):
    api = standalone.api
    ended = api.command("echo before; exit 1")
    q = api.wait(ended)["q"]
    keys = [api.command(f"{GATE}; echo last; {end}") for end in ("exit 42", "kill -TERM $$")]
    holders = [holder_of(api, key) for key in keys]
    nursery = holders[0].parent()
    standalone.kill()
    sandbox.write("go", "")
    eventually(lambda: not any(is_running(each.pid) for each in [*holders, nursery]), "the holders to end")
    assert not list(sandbox.sessions.glob("run/0/*.holder"))
    standalone.start()
    assert [ending(details(api, key)) for key in keys] == [(42, None, "exited"), (None, 15, "exited")]
    assert [api.output(key) for key in keys] == ["last\n"] * 2
    assert (details(api, ended)["q"], listed(api)) == (q, [ended, *keys])


def test_a_timeout_and_a_stop_go_on_with_no_host(standalone, sandbox):
    api = standalone.api
    timed = api.command(IDLE, timeout=0.5, grace=0)
    stopped = started(api, f"trap 'echo stopping; {GATE}; exit 5' INT; echo ready; read x", grace=600)
    with api.connect() as connection:
        connection.sendall(f"POST /api/terminal/{stopped}/stop HTTP/1.0\r\nHost: localhost\r\n\r\n".encode())
        api.wait(stopped, "stopping")
        standalone.kill()
    sandbox.write("go", "")
    eventually(lambda: not sandbox.processes(), "both to end")
    standalone.start()
    assert (api.wait(timed)["endReason"], ending(api.wait(stopped))) == ("timeout", (5, None, "stopped"))


def test_q_goes_on_rising_over_a_shells_restarts_and_its_hosts(standalone):
    api = standalone.api
    key = prompted(api)
    api.post(f"{key}/restart")
    q = api.post(f"{key}/exec", command="KEPT=yes")["q"]
    standalone.kill()
    standalone.start()
    reply = api.post(f"{key}/exec", command="echo $KEPT")
    assert reply["output"] == "yes\n" and reply["q"] > q
    with api.socket() as socket:
        socket.attach(key, q=0)
        assert socket.until("restarted")["q"] < q


def test_on_shutdown_keeps_jobs_closes_idle_shells_and_says_so(standalone):
    api = standalone.api
    keys = [api.command(IDLE, name="training"), busy_shell(api, name="building"), prompted(api, name="idle")]
    pids = [details(api, key)["pid"] for key in keys]
    with api.socket() as socket:
        socket.attach(keys[0])
        standalone.stop()
        with pytest.raises(ConnectionError):  # With no fatal error, so that the client comes back.
            socket.until("error")
    assert list(map(is_running, pids)) == [True, True, False]
    assert [f'"{name}" running' in standalone.log for name in ("training", "building", "idle")] == [
        True,
        True,
        False,
    ]
    assert standalone.process.returncode == 0 and "Traceback" not in standalone.log
    assert listed(standalone.start().api) == keys[:2]


@pytest.mark.parametrize(("on_shutdown", "is_spared"), [("keep", True), ("stop", False)])
def test_what_an_idle_shell_has_detached_outlives_the_host(sandbox, request, on_shutdown, is_spared):
    sandbox.configure(SessionsApp={"on_shutdown": on_shutdown})
    host = request.getfixturevalue("standalone")
    key = prompted(host.api)
    host.api.post(f"{key}/exec", command="(trap '' HUP; sleep 600 & echo pid=$!.)")
    pids = [details(host.api, key)["pid"], *printed_pids(host.api, key, 1)]
    host.stop()
    assert list(map(is_running, pids)) == [False, is_spared]
    assert listed(host.start().api) == []


def test_a_shell_that_became_its_job_is_kept_and_one_that_became_another_shell_is_not(standalone):
    api = standalone.api
    keys = [prompted(api), prompted(api)]
    pids = [details(api, key)["pid"] for key in keys]
    for key, pid, line in zip(keys, pids, ["sleep 300", "sh"], strict=True):
        api.post(f"{key}/input", input=f"exec {line}\r")
        eventually(lambda pid=pid, line=line: psutil.Process(pid).cmdline() == line.split())
    standalone.stop()
    assert list(map(is_running, pids)) == [True, False]


def test_a_job_that_a_silent_shell_starts_late_is_work_and_is_kept(threaded, inside):
    host = threaded()
    api, key = host.api, prompted(host.api)
    os.mkfifo(gate := inside.project / "gate")
    api.post(f"{key}/input", input="echo wait$((1+1)); read < gate; sleep 300\r")
    api.wait(key, "wait2")
    host.skip(60)
    assert not host.call(host.host.housekeeping.has_work)
    gate.write_text("\n")
    eventually(lambda: details(api, key)["busy"])
    host.skip(11)
    assert host.call(host.host.housekeeping.has_work)
    pid = details(api, key)["pid"]
    eventually(host.call(lambda: asyncio.create_task(host.host.shut_down())).done)
    assert is_running(pid)


def test_an_ended_shell_does_not_restart_without_the_variables_that_it_was_given(standalone):
    api = standalone.api
    key = api.shell(env={"TOKEN": "gone"})
    api.post(f"{key}/stop")
    standalone.stop()
    standalone.sandbox.forget_variables()
    refusal = standalone.start().api.request("POST", f"{key}/restart").json
    assert (refusal["code"], "TOKEN" in refusal["message"]) == ("ENV_UNKNOWN", True)


@pytest.mark.parametrize("settings", [{"on_shutdown": "stop"}, {"backend": "terminado"}])
def test_nothing_outlives_a_host_that_is_told_to_keep_nothing(sandbox, request, settings):
    sandbox.configure(SessionsApp=settings)
    host = request.getfixturevalue("standalone")
    keys = [started(host.api, f"echo ready; {IDLE}"), busy_shell(host.api)]
    host.stop()
    assert sandbox.processes() == [] and "Traceback" not in host.log
    host.start()
    assert [details(host.api, key)["endReason"] for key in keys] == ["stopped"] * 2
    assert host.api.output(keys[0]) == "ready\n"


def test_nothing_outlives_a_killed_host_with_the_terminado_backend(sandbox, request):
    sandbox.configure(SessionsApp={"backend": "terminado"})
    host = request.getfixturevalue("standalone")
    key = started(host.api, f"trap '' HUP; (echo ready; {IDLE}) & wait")
    host.kill()
    eventually(lambda: not sandbox.processes(), "the tree to end")
    ended = details(host.start().api, key)
    assert ending(ended) == (None, None, "lost") and "Its server ended" in ended["cause"]


def test_the_new_hosts_limits_apply_to_what_it_adopts(standalone, sandbox):
    api = standalone.api
    key = started(api, "echo ready; read x; seq 100000; echo end; cat")
    standalone.kill()
    sandbox.configure(SessionsApp={"max_log_bytes": 65536, "max_sessions": 1})
    standalone.start()
    api.post(f"{key}/input", input="\r")
    api.wait(key, "end")
    assert sum(path.stat().st_size for path in sandbox.sessions.glob("stores/0/runs/*/*.log")) <= 65536
    assert try_create(api).status == 429


def test_a_standalone_host_ends_after_its_last_job(standalone, sandbox):
    standalone.api.command(GATE)
    standalone.kill()
    sandbox.configure(SessionsApp={"standalone_idle_seconds": 0})
    standalone.start()
    sandbox.write("go", "")
    assert standalone.process.wait(DEADLINE) == 0
    assert not (sandbox.sessions / "run/0/host.sock").exists()


@pytest.mark.parametrize("seconds", [0, 600])
def test_a_standalone_host_stays_while_it_has_a_job_or_a_client(threaded, seconds):
    host = threaded(standalone_idle_seconds=seconds)
    key = host.api.command(IDLE)
    watching = host.call(lambda: host.runtime.tasks.start(_until_unused(host.host, host.socket)))

    def ends_within(seconds):
        host.skip(1)
        host.skip(seconds)
        return watching.done()

    assert not ends_within(1000)
    with host.api.socket():
        host.api.post(f"{key}/stop")
        assert not ends_within(1000)
    eventually(lambda: not host.host.clients)
    assert ends_within(300) == (seconds == 0)
    assert ends_within(301)


def test_a_host_whose_jobs_would_end_with_it_keeps_its_store(threaded):
    host = threaded(backend="terminado")
    host.host.hand_over = lambda: None
    key = host.api.command(IDLE)
    assert host.api.request("POST", "host/hand-over").json["code"] == "STORE_IN_USE"
    host.api.post(f"{key}/stop")
    assert host.api.post("host/hand-over")["success"]


def test_a_shutdown_waits_for_a_start_in_flight_and_refuses_new_ones(threaded, later, inside):
    host = threaded()
    host.spawns.slow = "before"
    create = later(try_create, host.api)
    host.spawns.wait_until_held()
    shutdown = host.call(lambda: asyncio.create_task(host.host.shut_down()))
    eventually(lambda: host.runtime.is_shutting_down)
    assert try_create(host.api).json["code"] == "HOST_CLOSING"
    host.spawns.release()
    eventually(shutdown.done)
    assert is_running(stored(inside, create.result().json["runId"])["handle"]["pid"])


def test_no_view_hears_of_a_restart_that_the_next_host_would_not_know(threaded, later):
    host = threaded()
    key, disk = prompted(host.api), threading.Event()
    pid = details(host.api, key)["pid"]
    with host.api.socket() as socket:
        socket.attach(key)
        host.runtime.store.later(lambda: disk.wait(DEADLINE))
        restart = later(host.api.post, f"{key}/restart")
        eventually(lambda: not is_running(pid) and host.runtime.sessions.get(key).retiring is None)
        socket.send("ping")
        socket.until("pong")
        disk.set()
        assert "restarted" not in [frame["t"] for frame in socket.frames]
        assert socket.until("restarted") and restart.result()["status"] == "running"
