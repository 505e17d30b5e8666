import contextlib
import json
import subprocess

import psutil
import pytest

import jupyter_sessions as js
from tests.support.waiting import eventually, is_running

from .steps import UNTIL_GO, lines, until_lines


def test_jobs_run_one_at_a_time_in_their_order_and_first_goes_first(here):
    js.submit(command=UNTIL_GO)
    jobs = [js.submit(command=f"echo {n} >> log; echo {n} >> log", first=n == 3) for n in (1, 2, 3)]
    assert [(job.phase, job.waiting_for) for job in jobs] == [("pending", "a slot in default")] * 3
    (here / "go").touch()
    js.wait_all(jobs, check=True)
    assert lines(here / "log") == list("331122")


def test_each_call_is_a_new_job_unless_a_live_one_has_its_name(here):
    here.joinpath("jupyter-sessions.toml").write_text(f'[actions]\ntrain = "{UNTIL_GO}"')
    assert [js.submit("train").name for _ in range(3)] == ["train", "train.2", "train.3"]
    first, second = js.submit("train", name="one"), js.submit("train", name="one")
    assert (second.run_id, second.adopted) == (first.run_id, True)
    with pytest.raises(js.ApiError, match="another command"):
        js.submit(command="true", name="one")


def test_each_slot_has_its_gpu_which_counts_for_nothing(here):
    assert js.queue("gpu", gpus=[4, 7]).slots == 2
    command = f"echo $JUPYTER_SESSION_SLOT $CUDA_VISIBLE_DEVICES >> log; {UNTIL_GO}"
    jobs = [js.submit(command=command, queue="gpu") for _ in range(3)]
    assert sorted(until_lines(here / "log", 2)) == ["0 4", "1 7"]
    assert (js.queue("gpu").running, js.queue("gpu").pending) == (2, 1)
    (here / "go").touch()
    js.wait_all(jobs, check=True)
    assert js.submit(command=command, queue="gpu", once=True).run_id in [job.run_id for job in jobs]
    with pytest.raises(js.ApiError, match="sets CUDA_VISIBLE_DEVICES"):
        js.submit(command="true", queue="gpu", env={"CUDA_VISIBLE_DEVICES": "0"})


def test_a_paused_queue_starts_nothing_and_a_stopped_job_never_starts(here):
    js.queue("held", slots=1, paused=True)
    stopped, job = (
        js.submit(command="touch ran", queue="held"),
        js.submit(command="read x; echo got $x", queue="held"),
    )
    assert job.waiting_for == "held to be resumed"
    stopped.stop()
    js.queue("held", paused=False)
    eventually(lambda: job.phase == "running")
    job.send("it")
    assert "got it" in job.wait(check=True).output()
    assert not (here / "ran").exists()


def test_retries_keep_each_log_and_what_comes_after_waits_for_the_last(here):
    js.queue("two", slots=2)
    command = f"{UNTIL_GO}; echo x >> tries; echo try $(wc -l < tries); [ $(wc -l < tries) = 3 ]"
    flaky = js.submit(
        command=command, name="flaky", retries=5, queue="two", on_exit="echo $JUPYTER_SESSION_RESULT >> hook"
    )
    after = js.submit(command="cat tries", after=flaky, queue="two")
    (here / "go").touch()
    assert flaky.wait().succeeded
    assert after.wait(check=True).output().split() == ["x"] * 3
    attempts = flaky.info()["attempts"]
    assert [each["result"] for each in attempts] == ["failed", "failed", "succeeded"]
    first = js.get(attempts[0]["run_id"])
    assert (first.exit_code, first.output().strip()) == (1, "try 1")
    assert js.get("flaky").run_id == flaky.run_id
    assert until_lines(here / "hook", 1) == ["succeeded"]


def test_a_stopped_job_is_not_retried(here):
    job = js.submit(command="echo x >> tries; exec sleep 600", retries=2)
    until_lines(here / "tries", 1)
    job.stop()
    js.submit(command="true").wait(check=True)
    assert (job.end_reason, lines(here / "tries")) == ("stopped", ["x"])


def test_a_job_never_starts_after_a_failure_and_retry_keeps_the_order(here):
    js.queue("two", slots=2)
    js.submit(command='sleep 0.1; echo a >> log; [ "$FIXED" ]', name="job-a", queue="two")
    second = js.submit(command="echo b >> log", name="job-b", after="job-a", queue="two")
    js.submit(command="echo c >> other", name="job-c").wait()
    with pytest.raises(js.SessionFailed, match='needs "job-a", which failed'):
        second.wait(check=True)
    again = js.wait_all(js.retry("job-*", env={"FIXED": 1}), check=True)
    assert [each.name for each in again] == ["job-a", "job-b"]
    assert (lines(here / "log"), lines(here / "other"), js.retry("job-*")) == (["a", "a", "b"], ["c"], [])


def test_bad_input_is_refused_before_anything_starts(here):
    js.submit(command=UNTIL_GO, name="a")
    js.submit(command="true", name="b", after="a")
    for options, cause in [
        ({"queue": "defalt"}, 'no queue "defalt". Did you mean "default"'),
        ({"after": "nobody"}, 'no run "nobody"'),
        ({"name": "c", "after": "c"}, "cycle"),
        ({"name": "a", "after": "b"}, "cycle"),
        ({"retries": 1, "input": "x"}, "input is not kept"),
    ]:
        with pytest.raises(js.ApiError, match=cause):
            js.submit(command="touch ran", **options)
    with pytest.raises(js.ApiError, match="no queue"):
        js.queue("typo", paused=True)
    assert [each.name for each in js.list_sessions()] == ["a", "b"]


def test_a_restart_of_a_job_takes_its_turn_again(here):
    job = js.submit(command="echo $JUPYTER_SESSION_SLOT").wait()
    js.submit(command=UNTIL_GO)
    assert job.restart().waiting_for == "a slot in default"
    (here / "go").touch()
    assert job.wait().output().strip() == "0"


def test_on_exit_runs_once_with_the_outcome(here):
    hook = 'echo "$JUPYTER_SESSION_NAME|$JUPYTER_SESSION_RESULT|$JUPYTER_SESSION_EXIT_CODE|$K" >> hook'
    js.run(command="exit 3", name="a $(b)", on_exit=hook, env={"K": "v"}, check=False)
    assert until_lines(here / "hook", 1) == ["a $(b)|failed|3|v"]


def test_info_says_what_produced_a_run(here, cli):
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@localhost"]
    (here / "a").write_text("1")
    for words in (["init", "-q"], ["add", "a"], ["commit", "-qm", "a"]):
        subprocess.run([*git, *words], check=True)
    command = "python -c 'x = b\"x\" * 80_000_000; sum(range(3_000_000))'"
    info = js.run(command=command, name="big", env={"TOKEN": "hunter2"}).info()
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    assert (info["command"], info["cwd"], info["commit"], info["dirty"]) == (command, str(here), head, False)
    assert (
        info["peak_memory_bytes"] > 80e6 and info["cpu_seconds"] > 0 and info["ended_at"] > info["started_at"]
    )
    (here / "a").write_text("2")
    assert js.run(command="true").info()["dirty"]
    assert json.loads(cli("info", "--json", "big").stdout) == info
    assert "TOKEN" in (shown := cli("info", "big").stdout) and "hunter2" not in shown + str(info)


def test_the_verbs(cli):
    assert json.loads(
        cli(
            "queue", "q", "--gpus", "all", "--slots", "4", "--json", env={"CUDA_VISIBLE_DEVICES": "3,5"}
        ).stdout
    ) == {
        "queues": [{"name": "q", "slots": 4, "gpus": ["3", "5"], "paused": False, "running": 0, "pending": 0}]
    }
    cli("submit", "--queue", "q", "--name", "bad", "--", "exit 4")
    cli("submit", "--queue", "q", "--name", "good", "--", "true")
    cli("wait", "good", "bad", code=4)
    assert [each["name"] for each in json.loads(cli("list", "--failed", "--json").stdout)["sessions"]] == [
        "bad"
    ]


def test_a_holder_that_is_killed_as_a_spare_delays_no_job(here):
    job = js.start(command=UNTIL_GO)
    holder = psutil.Process(job.pid).parent()
    (here / "go").touch()
    job.wait()
    with contextlib.suppress(psutil.NoSuchProcess):
        holder.kill()
    eventually(lambda: not is_running(holder.pid))
    js.submit(command="true").wait(10, check=True)
