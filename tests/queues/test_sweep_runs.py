"""A sweep's jobs are runs, each stored once, and its own run only stands for them."""

import subprocess

import pytest

import jupyter_sessions as js
from tests.support.waiting import eventually

from .steps import UNTIL_GO, lines, until_lines
from .test_durable import kill_for_good


def test_a_retried_sweeps_time_is_that_of_all_its_runs_without_the_gaps(here, api):
    sweep = js.sweep(command="[ -e fixed ] || ! sleep 0.3", over={"n": [1]}, name="s", wait=False).wait()
    runs = [sweep.run_id, sweep.retry().wait().run_id]
    (here / "fixed").touch()
    runs.append(sweep.retry().wait(check=True).run_id)
    times = [each["endedAt"] - each["startedAt"] for each in (api.get(f"sessions/{key}") for key in runs)]
    assert js.get("s").duration == pytest.approx(sum(times) / 1000) and sum(times) >= 600


def test_a_retry_runs_the_jobs_that_came_after_the_sweep_or_one_of_its_jobs(here):
    sweep = js.sweep(command="[ $n = 1 -o -e fixed ]", over={"n": [1, 2]}, name="s", wait=False)
    for need in ("s", "s-2"):
        js.submit(command=f"echo {need} >> log", name=f"after-{need}", after=need).wait()
    (here / "fixed").touch()
    sweep.wait().retry().wait(check=True)
    assert sorted(until_lines(here / "log", 2)) == ["s", "s-2"]


def test_a_sweep_takes_no_input_and_a_kill_cuts_its_jobs_grace_short(here, api):
    command = f"trap '' INT TERM HUP; echo $n >> log; {UNTIL_GO}"
    sweep = js.sweep(command=command, over={"n": [1, 2]}, name="s", grace=600, wait=False)
    until_lines(here / "log", 1)
    with pytest.raises(js.ApiError, match="Name one of its jobs"):
        js.get("s").send("x")
    api.post("force-kill", sessionId=sweep.run_id)
    assert [each.end_reason for each in sweep.wait().sessions] == ["stopped"] * 2
    assert lines(here / "log") == ["1"]


def test_a_jobs_result_is_one_line_from_which_a_new_host_has_all_of_it(inside, standalone):
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org"]
    for step in (["init", "-q"], ["commit", "-qm", "a", "--allow-empty"]):
        subprocess.run([*git, *step], cwd=inside.project, check=True)
    js.sweep(command="echo {n}; exit {n}", over={"n": [0, 3]}, name="s", retries=1, wait=False).wait()
    before = js.get("s-2").info()
    standalone.stop()
    for record in inside.sessions.glob("stores/0/sweeps/*/*/record.json"):
        assert "exitCode" not in record.read_text()
        record.unlink()
    standalone.start()
    assert js.get("s-2").info() == before
    assert (before["command"], before["dirty"], len(before["attempts"])) == ("echo 3; exit 3", False, 2)


def test_a_sweep_that_is_stopping_as_its_host_dies_starts_no_more(inside, standalone):
    command = f"trap '' INT TERM HUP; echo $n >> log; {UNTIL_GO}"
    sweep = js.sweep(command=command, over={"n": [1, 2]}, name="s", grace=600, wait=False)
    until_lines(inside.project / "log", 1)
    with standalone.api.connect() as connection:
        connection.sendall(
            f"POST /api/terminal/{sweep.run_id}/stop HTTP/1.0\r\nHost: localhost\r\n\r\n".encode()
        )
        eventually(lambda: js.get("s").phase == "stopping")
        standalone.api.post("host/queues/default", slots=1)  # Its reply waits for the store.
        kill_for_good(standalone)
    standalone.start()
    inside.write("go", "")
    assert (sweep.wait().sessions[1].end_reason, js.get("s").end_reason) == ("stopped", "stopped")
    assert lines(inside.project / "log") == ["1"]


def test_a_job_that_comes_after_a_waiting_job_of_a_sweep_outlasts_its_host(inside, standalone):
    js.sweep(command=f"{UNTIL_GO}; echo $n >> log", over={"n": [1, 2, 3]}, name="s", wait=False)
    report = js.submit(command="echo report >> log", after="s-3")
    kill_for_good(standalone)
    standalone.start()
    inside.write("go", "")
    report.wait(check=True)
    assert lines(inside.project / "log") == ["1", "2", "3", "report"]


def test_a_damaged_sweep_is_lost_and_holds_up_nothing_else(inside, standalone, capsys):
    js.queue("default", paused=True)
    js.sweep(command="true", over={"n": [1, 2]}, name="s", queue="default", wait=False)
    eventually(lambda: js.get("s").phase == "running")
    report, other = js.submit(command="true", after="s-2"), js.submit(command="true")
    kill_for_good(standalone)
    next(inside.sessions.glob("stores/0/sweeps/*/sweep.json")).write_text("")
    standalone.start()
    js.queue("default", paused=False)
    assert (other.wait().succeeded, report.wait().succeeded) == (True, False)
    with pytest.raises(js.SessionFailed, match="cannot be read"):
        js.get("s").wait(check=True)
    capsys.readouterr()
    assert len(js.runs()) == 1 and 'The jobs of "s" are left out' in capsys.readouterr().err


def test_an_unnamed_sweep_and_an_unnamed_run_of_one_command_run_side_by_side(here):
    command = f"echo >> log; {UNTIL_GO}"
    run = js.start(command=command)
    batch, again = (js.sweep(command=command, over={"n": [1, 2]}, wait=False) for _ in range(2))
    until_lines(here / "log", 2)
    (here / "go").touch()
    assert batch.name != run.name and again.run_id == batch.run_id
    assert [row["succeeded"] for row in batch.wait().rows()] == [True, True] and run.wait().succeeded


def test_no_time_left_is_given_once_the_last_job_is_overdue(here, api):
    batch = js.sweep(command=f"[ $n = 1 ] || {{ {UNTIL_GO}; }}", over={"n": [1, 2]}, wait=False)
    eventually(lambda: batch.rows()[0]["succeeded"] and js.get(f"{batch.name}-2").phase == "running")

    def seconds_left():
        batch.pause()  # Any change has the estimate made again.
        return api.get(f"sessions/{batch.run_id}")["sweep"]["secondsLeft"]

    eventually(lambda: not seconds_left())
    assert seconds_left() is None
    (here / "go").touch()
