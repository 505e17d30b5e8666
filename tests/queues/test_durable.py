"""Each job runs once, in its order, whatever is killed."""

import json
import random
import time

import psutil
import pytest

import jupyter_sessions as js
from jupyter_sessions.client.hosts import owner
from jupyter_sessions.store.paths import default_paths
from tests.support.hosts import ForkedStandalone, Server
from tests.support.kernels import Kernel
from tests.support.waiting import eventually

from .steps import UNTIL_GO, lines, until_lines

# A slot that had two jobs would fail one.
ALONE = "mkdir slot-$JUPYTER_SESSION_SLOT || exit 9; echo $n >> log; rmdir slot-$JUPYTER_SESSION_SLOT"


def kill_for_good(host):
    (host.sandbox.sessions / "run/0/takeover.json").unlink(missing_ok=True)
    host.kill()


@pytest.mark.slow
def test_a_sweep_goes_on_through_a_kernels_restart_and_its_servers_death(inside):
    server, log = Server(inside).start(), inside.project / "log"
    kernel = Kernel(inside)
    command = f"[ $n -lt 50 ] || {UNTIL_GO}; {ALONE}; [ -e fixed -o $((n % 40)) != 0 ]"
    kernel.begin(f"%session sweep --name s --over n=1..200 --jobs 2 -- {command}")
    until_lines(log, 49)
    kernel.restart()
    server.kill()
    (inside.project / "go").touch()
    assert sorted(map(int, until_lines(log, 200))) == list(range(1, 201))  # No client has asked for a host.
    assert sum(row["succeeded"] for row in js.get_sweep("s").wait().rows()) == 195
    (inside.project / "fixed").touch()
    kernel.run("%session retry s")
    js.get_sweep("s").wait(check=True)
    assert sorted(map(int, lines(log)[200:])) == [40, 80, 120, 160, 200]


@pytest.mark.slow
def test_the_order_holds_through_many_kills_of_the_host(inside):
    host, log, chance = ForkedStandalone(inside).start(), inside.project / "log", random.Random(1)
    js.queue("default", paused=True)
    options = {"queue": "default", "on_exit": "echo x >> hook", "retries": 1}
    js.submit(command=f"n=first; {ALONE}", **options)
    command = f"{ALONE}; [ $n != 7 ] || ! mkdir once"
    sweep = js.sweep(command=command, over={"n": range(1, 41)}, wait=False, **options)
    eventually(lambda: js.get(sweep.name).phase == "running")
    last = js.submit(command=f"n=last; {ALONE}", **options)
    js.queue("default", paused=False)
    for _ in range(8):
        time.sleep(chance.uniform(0, 0.04))
        kill_for_good(host)
        host.start()
    sweep.wait(check=True)
    last.wait(check=True)
    ran = lines(log)
    assert list(dict.fromkeys(ran)) == ["first", *map(str, range(1, 41)), "last"]
    assert (len(ran), ran.count("7")) == (43, 2)
    assert len(until_lines(inside.project / "hook", 3)) == 3


@pytest.mark.slow
def test_the_standalone_host_takes_over_from_a_server_that_shuts_down(inside):
    server = Server(inside).start()
    js.submit(command=UNTIL_GO)
    js.submit(command="echo ran > log")
    server.stop()
    (inside.project / "go").touch()
    until_lines(inside.project / "log", 1)
    assert server.start().api.get("host")["kind"] == "server"
    assert not (inside.sessions / "run/0/takeover.json").exists()


def test_a_holder_starts_a_host_if_the_nursery_has_died_too(inside, standalone):
    nursery = psutil.Process(js.start(command=UNTIL_GO, on_exit="echo ran > log").pid).parent().parent()
    eventually((inside.sessions / "run/0/takeover.json").exists)
    nursery.kill()
    standalone.kill()
    (inside.project / "go").touch()
    assert until_lines(inside.project / "log", 1) == ["ran"]


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{"on_shutdown": "stop"}, {"backend": "terminado"}])
def test_nothing_takes_over_where_nothing_is_to_outlive_the_host(inside, settings):
    inside.configure(SessionsApp=settings)
    host = ForkedStandalone(inside).start()
    sweep = js.sweep(command=f"echo $n >> log; {UNTIL_GO}", over={"n": range(500)}, wait=False)
    until_lines(inside.project / "log", 1)
    assert not (inside.sessions / "run/0/takeover.json").exists()
    host.stop()
    assert owner(default_paths()) is None
    host.start()
    assert js.get(sweep.name).end_reason == "stopped"
    assert lines(inside.project / "log") == ["0"]


def test_after_a_reboot_a_sweep_is_lost_and_can_be_retried(inside, standalone):
    js.queue("gpu", gpus="0,1", paused=True)
    sweep = js.sweep(
        command="echo $n$K >> log", over={"n": [1, 2]}, env={"K": "secret"}, name="s", queue="gpu", wait=False
    )
    eventually(lambda: js.get("s").phase == "running")
    kill_for_good(standalone)
    assert not [
        path
        for path in inside.sessions.glob("stores/**/*")
        if path.is_file() and b"secret" in path.read_bytes()
    ]
    (env,) = inside.sessions.glob("run/0/*.env")
    env.unlink()
    standalone.start()
    with pytest.raises(js.SessionFailed, match="restart of the machine"):
        sweep.wait(check=True)
    assert js.queue("gpu", paused=False).gpus == ["0", "1"]
    with pytest.raises(js.ApiError, match="the same --env"):
        sweep.retry()
    js.wait_all(js.retry("s", env={"K": "!"}), check=True)
    assert sorted(lines(inside.project / "log")) == ["1!", "2!"]


def test_retention_keeps_the_rows_of_a_sweep_whose_logs_must_go(inside):
    inside.configure(SessionsApp={"retention_bytes": 0})
    host = ForkedStandalone(inside).start()
    sweep = js.sweep(command="echo m $n", over={"n": [1, 2]}, metrics={"m": r"m (\d)"}, quiet=True)
    eventually(lambda: not list(inside.sessions.glob("stores/0/sweeps/*/*_*/*.log")), "retention")
    host.stop()
    host.start()
    assert [row["m"] for row in sweep.rows()] == [1, 2]
    assert [(each.succeeded, each.missing_bytes) for each in sweep.sessions] == [(True, 5)] * 2
    js.get(sweep.name).close(purge=True)
    eventually(lambda: not list(inside.sessions.glob("stores/0/sweeps/*")), "the purge")


def test_a_sweep_is_reused_after_its_logs_have_gone(inside, capsys):
    inside.configure(SessionsApp={"retention_bytes": 0})
    ForkedStandalone(inside).start()
    inside.write("source", "")
    options = {"command": "echo $n | tee -a log", "over": {"n": [1, 2]}, "sources": "source"}
    for metrics in (None, None, {"m": "(.)"}):
        js.sweep(**options, metrics=metrics)
        eventually(lambda: not list(inside.sessions.glob("stores/0/sweeps/*/*_*/*.log")), "retention")
    assert lines(inside.project / "log") == ["1", "2"]
    assert "so they have no metrics" in capsys.readouterr().out


def test_a_cut_journal_costs_no_result_and_runs_nothing_twice(inside, standalone):
    command = f"echo $n >> log; [ $n != 3 ] || {UNTIL_GO}"
    sweep = js.sweep(command=command, over={"n": [1, 2, 3, 4]}, wait=False)
    until_lines(inside.project / "log", 3)
    kill_for_good(standalone)
    (journal,) = inside.sessions.glob("stores/0/sweeps/*/journal")
    journal.write_bytes(journal.read_bytes()[:30])
    assert json.loads(journal.with_name("sweep.json").read_text())["format"] == 2
    standalone.start()
    (inside.project / "go").touch()
    sweep.wait(check=True)
    assert lines(inside.project / "log") == ["1", "2", "3", "4"]
