"""What is purged is gone."""

import asyncio
import shutil
import threading

import pytest

import jupyter_sessions as js
from jupyter_sessions.host.registry import Registry
from jupyter_sessions.host.upkeep.retiring import Retiring
from jupyter_sessions.store.results import Results
from tests.support.cli import Cli
from tests.support.records import record_file
from tests.support.waiting import DEADLINE, eventually

TELL = "echo hunter$((1 + 1))"


def with_the_secret(sandbox):
    return [
        path for path in sandbox.sessions.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "was_closed"), [("job", False), ("job", True), ("j*", True)])
def test_a_names_earlier_logs_go_with_it(inside, standalone, name, was_closed):
    cli, other = Cli(inside), js.run(command="echo kept", name="other")
    for _ in range(3):
        last = js.run(command=TELL, name="job")
    if was_closed:
        last.close()
    assert cli("close", "--purge", name).stdout == "Closed job.\n"
    assert with_the_secret(inside) == [] and other.output() == "kept\n"
    assert "No session" in cli("close", "--purge", "job", code=1).stderr


def test_a_purge_spares_another_projects_name_and_by_id_the_names_other_runs(inside, standalone, monkeypatch):
    first, second = (js.run(command="echo kept", name="job") for _ in range(2))
    Cli(inside)("close", "--purge", second.run_id)
    (elsewhere := inside.root / "elsewhere").mkdir()
    monkeypatch.setattr(inside, "project", elsewhere)
    Cli(inside)("run", "--name", "job", "--", "true")
    Cli(inside)("close", "--purge", "job")
    assert standalone.api.output(first.run_id) == "kept\n"


def test_a_log_that_was_set_aside_goes_too(inside, standalone):
    js.run(command=TELL, name="job")
    standalone.stop()
    next(inside.sessions.glob("stores/0/live/*")).write_text("")
    standalone.start()
    Cli(inside)("close", "--purge", "job")
    assert with_the_secret(inside) == []


def test_the_runs_of_its_exit_hook_go_too(inside, standalone):
    for count in (1, 2):
        js.run(command="true", name="job", on_exit=TELL)
        eventually(lambda count=count: len(js.runs("job-on-exit").rows()) == count)
        js.get("job-on-exit").wait()
    Cli(inside)("close", "--purge", "job")
    assert with_the_secret(inside) == [] and js.runs().rows() == []


def test_earlier_sweeps_and_rounds_go_with_their_name(inside, standalone):
    for _ in range(2):
        js.sweep(command=f"{TELL}; false", over={"n": [1]}, name="s", wait=False).wait().retry().wait().rows()
    Cli(inside)("close", "--purge", "s")
    assert [*inside.sessions.glob("stores/0/runs/*"), *with_the_secret(inside)] == []


@pytest.mark.slow
@pytest.mark.parametrize("by_name", [True, False])
def test_a_job_of_a_sweep_leaves_no_line_in_its_row(inside, standalone, by_name):
    command = f"[ $n = 2 ] && echo kept || {{ {TELL}; false; }}"
    sweep = js.sweep(command=command, over={"n": [1, 2]}, name="s", wait=False).wait()
    assert "hunter2" in Cli(inside)("info", "s").stdout
    if by_name:
        sweep.retry().wait().rows()
        Cli(inside)("close", "--purge", "s-1")
    else:
        js.get("s-1").close(purge=True)
    assert with_the_secret(inside) == []
    table = Cli(inside)("info", "s").stdout
    assert "kept" in table and "hunter2" not in table
    assert [row["exit_code"] for row in sweep.rows()] == [1, 0]


def test_a_slow_purge_holds_up_no_start_and_answers_when_all_is_gone(inside, threaded, later, monkeypatch):
    api, slow, remove = threaded().api, threading.Event(), shutil.rmtree
    js.sweep(command=TELL, over={"n": [1]}, name="s")
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "rmtree", lambda *args, **kw: (slow.wait(DEADLINE), remove(*args, **kw)))
        purge = later(api.delete, js.get("s").run_id, purge=1)
        eventually(lambda: not list(inside.sessions.glob("stores/0/sweeps/*")))
        assert js.submit(command="true").wait().succeeded and not purge.done()
        slow.set()
        purge.result()
    assert with_the_secret(inside) == []


def test_the_next_host_finishes_a_purge_that_a_crash_cut_short(inside, standalone):
    standalone.stop()
    (left := inside.sessions / "stores/0/trash/a").mkdir(parents=True)
    (left / "0.log").write_text("hunter2")
    standalone.start()
    eventually(lambda: not left.exists())


def test_a_run_that_is_purged_as_it_is_shelved_leaves_no_line(inside, threaded, later, monkeypatch):
    host, began, go_on = threaded(retention_listed=0), threading.Event(), threading.Event()
    results, add = host.runtime.store.results, host.runtime.store.results.add
    monkeypatch.setattr(results, "add", lambda lines: (began.set(), go_on.wait(DEADLINE), add(lines)))
    key = js.run(command="echo hunter2").run_id
    assert began.wait(DEADLINE)
    purge = later(host.api.delete, key, purge=1)
    eventually(lambda: not list(inside.sessions.glob("stores/0/logs/*")))
    go_on.set()
    purge.result()
    assert with_the_secret(inside) == [] and js.runs().rows() == []


def test_the_draft_that_a_crash_left_of_a_record_goes_too(inside, standalone):
    job = js.run(command="echo hunter2")
    shutil.copy(file := record_file(inside, job.run_id), file.with_suffix(".new"))
    job.close(purge=True)
    assert with_the_secret(inside) == []


def test_a_run_that_is_shelved_while_a_purge_looks_for_it_is_purged(threaded, monkeypatch):
    matching, select = Registry.matching, Results.select

    async def shelving_midway(sessions, pattern):
        loop, runs = asyncio.get_running_loop(), list(sessions.runs.values())

        def select_then_shelve(*args, **options):
            rows = select(*args, **options)
            asyncio.run_coroutine_threadsafe(sessions.shelve(runs), loop).result(DEADLINE)
            return rows

        monkeypatch.setattr(Results, "select", select_then_shelve)
        return await matching(sessions, pattern)

    monkeypatch.setattr(Retiring, "run_pass", lambda self: None)
    api = threaded().api
    key = api.post("actions/run", cwd=api.cwd, command="echo hunter2", name="job")["runId"]
    api.wait(key)
    api.request("DELETE", key)
    monkeypatch.setattr(Registry, "matching", shelving_midway)
    assert api.post("host/purge", name="job", within=api.cwd)["names"] == ["job"]
    assert api.request("GET", f"sessions/{key}").status == 404
