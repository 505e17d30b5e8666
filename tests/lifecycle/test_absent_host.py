"""A host that is killed or suspended, and a machine that restarts."""

import contextlib
import http.client
import os
import select
import signal

import psutil
import pytest

import jupyter_sessions as js
from jupyter_sessions.ui.cli import main
from tests.lifecycle.steps import GATE, ledger
from tests.support.records import store, stored
from tests.support.steps import holder_of
from tests.support.waiting import DEADLINE, eventually, is_running


@pytest.fixture(params=["before it acts", "before its reply is read"])
def kill_at(request, inside, standalone, monkeypatch):
    """Kills the host at the first request for a route. The client then starts the next host."""
    send, routes = http.client.HTTPConnection.request, []

    def send_and_kill(connection, method, url, *rest):
        if not (routes and url.partition("?")[0].endswith(routes[0])):
            return send(connection, method, url, *rest)
        routes.clear()
        if request.param != "before it acts":
            send(connection, method, url, *rest)
            select.select([connection.sock], [], [], DEADLINE)
        standalone.kill()
        raise ConnectionResetError

    monkeypatch.setattr(http.client.HTTPConnection, "request", send_and_kill)
    yield routes.append
    assert not routes, "The route was never asked for"


@contextlib.contextmanager
def suspended(host):
    process = psutil.Process(host.process.pid)
    process.suspend()
    try:
        yield
    finally:
        process.resume()


def test_a_failed_run_keeps_its_exit_status(kill_at):
    kill_at("/output")
    assert main._execute(["run", "--no-stdin", "--no-tty", "--", "echo oh; exit 7"]) == 7


def test_output_is_whole(kill_at):
    job = js.run(command="echo all")
    kill_at("/output")
    assert job.output() == "all\n"


def test_restart_starts_one_new_run(inside, kill_at):
    job = js.start(command="echo ran >> ledger; echo up; sleep 600")
    job.wait_for("up")
    first = job.run_id
    kill_at("/rerun")
    job.restart().wait_for("up")
    assert job.run_id != first and ledger(inside) == ["ran", "ran"]


def test_a_shell_is_restarted_once(inside, kill_at):
    shell = js.shell()
    kill_at("/restart")
    shell.restart()
    record = stored(inside, shell.run_id)
    assert shell.exec("true").succeeded and [mark["exit"] for mark in record["marks"]] == [None]


def test_stop_stops(kill_at):
    job = js.start(command="sleep 600")
    pid = job.pid
    kill_at("/stop")
    assert job.stop().end_reason == "stopped" and not is_running(pid)


def test_a_stop_that_a_shutdown_cuts_off_goes_on_with_the_next_host(inside, standalone, later):
    job = js.start(command=f"trap '{GATE}; exit' INT; echo up; sleep 600", grace=600)
    job.wait_for("up")
    stopping = later(job.stop)
    eventually(lambda: job.phase == "stopping")
    standalone.stop()
    inside.write("go", "")
    assert stopping.result(DEADLINE).end_reason == "stopped"


def test_a_download_that_is_cut_off_goes_on_where_it_was(standalone, cli):
    standalone.api.wait(standalone.api.command("seq 1000000", name="long", tty=False))
    logs = cli.begin("logs", "long")
    assert logs.stdout.readline() == "1\n"
    standalone.kill()
    assert logs.stdout.read().split() == [str(number) for number in range(2, 1000001)] and logs.wait() == 0


def test_a_turn_that_is_cut_off_says_that_its_command_goes_on(inside, standalone, later):
    turn = later(js.shell().exec, f"echo began >> ledger; {GATE}; echo ended >> ledger")
    eventually(lambda: ledger(inside))
    standalone.kill()
    with pytest.raises(js.HostUnreachable, match='The command goes on in "shell"'):
        turn.result(DEADLINE)
    inside.write("go", "")
    eventually(lambda: ledger(inside) == ["began", "ended"])


def test_a_suspended_host_is_named_and_a_timeout_holds(inside, standalone, cli):
    job = js.start(command="sleep 600", name="job")
    fix = f"kill -CONT {standalone.process.pid}"
    with suspended(standalone):
        calls = [cli.begin("list"), cli.begin("doctor"), cli.begin("wait", "--timeout", "1", "job")]
        with pytest.raises(js.SessionTimeout, match=fix):
            job.wait(0.1)
        for call, code in zip(calls, [1, 1, 124], strict=True):
            result = cli.finish(call, code)
            assert fix in result.stdout + result.stderr


def test_a_followed_run_outlasts_a_suspension(inside, standalone, cli):
    run = cli.begin("run", "--", f"echo up; {GATE}; echo down")
    assert run.stdout.readline() == "up\n"
    with suspended(standalone):
        cli("list", code=1)  # By now, the run has had as long to give up.
        inside.write("go", "")
    assert cli.finish(run).stdout == "down\n"


def test_a_run_whose_holder_was_killed_says_so(inside, standalone, cli):
    job = js.start(command="sleep 600", name="job")
    holder_of(standalone.api, job.run_id).kill()
    with pytest.raises(js.SessionFailed, match=r"process that held it was killed.*Run it again"):
        job.wait(check=True)
    assert "job: The process that held it was killed" in cli("list").stdout


def test_a_reboot_is_the_cause_and_its_downtime_does_not_count(inside, standalone):
    job = js.start(command="echo up; exec sleep 600")
    job.wait_for("up")
    pid, holder = job.pid, holder_of(standalone.api, job.run_id)
    standalone.kill()
    holder.kill()
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)
    folder = inside.sessions / "stores/0/runs" / job.run_id
    record = stored(inside, job.run_id)
    record["handle"]["bootId"] = "an earlier boot"
    record["startedAt"] -= 86_400_000
    store(inside, job.run_id, record)
    for file in folder.iterdir():
        os.utime(file, (record["startedAt"] / 1000 + 60,) * 2)
    with pytest.raises(js.SessionFailed, match="The machine restarted while it ran"):
        job.wait(check=True)
    assert round(job.duration) == 60


def test_a_failed_start_that_a_host_died_erasing_is_erased_by_the_next(inside, standalone):
    folder = inside.sessions / "stores/0/runs" / js.run(command="true").run_id
    standalone.stop()
    store(inside, folder.name, {**stored(inside, folder.name), "hasStarted": False, "listed": False})
    standalone.start()
    eventually(lambda: not folder.exists())
