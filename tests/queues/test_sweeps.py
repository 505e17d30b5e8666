import asyncio
import json
import math

import pytest

import jupyter_sessions as js
from jupyter_sessions import aio
from tests.support.kernels import Kernel
from tests.support.waiting import eventually

from .steps import UNTIL_GO, lines, until_lines


def column(sweep, name):
    return [row[name] for row in sweep.rows()]


def test_rows_have_parameters_and_metrics_as_numbers(here):
    command = 'echo loss 9; echo loss {lr}; [ $kind = b ] || echo "acc $seed"; [ {lr} != nan ]'
    over = {"lr": [0.5, math.nan], "seed": [1], "kind": ["a", "b"]}
    metrics = {"loss": r"loss (\S+)", "acc": r"acc (\d)", "never": "nothing"}
    with pytest.raises(js.SessionFailed, match="2 of 4 jobs did not succeed: lr-3, lr-4"):
        js.sweep(command=command, over=over, name="lr", jobs=2, metrics=metrics)
    frame = js.get_sweep("lr").to_pandas()
    assert frame.dtypes[["lr", "seed", "loss", "acc", "never", "duration"]].tolist() == [
        float,
        int,
        *[float] * 4,
    ]
    assert frame.iloc[0][:"notes"].drop(["duration", "never"]).to_dict() == {
        "name": "lr-1",
        "phase": "ended",
        "succeeded": True,
        "exit_code": 0,
        "lr": 0.5,
        "seed": 1,
        "kind": "a",
        "loss": 0.5,
        "acc": 1,
        "notes": '"never" is missing. Nothing in the output matches it.',
    }
    assert frame.loss.isna().tolist() == [False, False, True, True]
    assert js.get("lr-2").info()["params"] == {"lr": 0.5, "seed": 1, "kind": "b"}
    assert [each.name for each in js.list_sessions()] == ["lr"]


def test_a_value_is_one_word_in_a_command_an_argument_and_a_variable(here):
    values = ["a  b", "it's", '"$(touch ran)"', "*", ""]
    (here / "jupyter-sessions.toml").write_text('[actions]\nshow = "printf \'<%s>\' \\"$v\\" \\"$W\\""')
    sweep = js.sweep("show", "--v={v}", over={"v": values}, env={"W": "w{v}"})
    assert [each.output().strip() for each in sweep.sessions] == [f"<{v}><w{v}><--v={v}>" for v in values]
    assert not (here / "ran").exists()


def test_the_same_sweep_is_joined_and_another_is_refused(here):
    options = {"command": f"echo $n >> log; {UNTIL_GO}", "name": "s", "wait": False}
    first = js.sweep(over={"n": range(3)}, **options)
    assert js.sweep(over={"n": range(3)}, **options).run_id == first.run_id
    with pytest.raises(js.ApiError, match="--replace"):
        js.sweep(over={"n": range(4)}, **options)
    with pytest.raises(js.SessionTimeout):
        first.wait(0.05)
    (here / "go").touch()
    first.wait(check=True)
    assert lines(here / "log") == ["0", "1", "2"]


def test_a_job_is_an_ordinary_pending_run_and_a_sweep_takes_its_turn_whole(here):
    sweep = js.sweep(
        command=f"{UNTIL_GO}; echo $n >> log", over={"n": range(1, 6)}, name="s", queue="default", wait=False
    )
    later = js.submit(command="echo later >> log")
    eventually(lambda: js.get("s-4").waiting_for == "a slot in default")
    js.get("s-3").stop()
    (here / "go").touch()
    later.wait()
    assert lines(here / "log") == ["1", "2", "4", "5", "later"]
    assert column(sweep.wait(), "succeeded") == [True, True, False, True, True]
    assert not js.get("s").succeeded


def test_stop_starts_no_more_and_retry_runs_only_what_did_not_succeed(here):
    command = f"echo $n >> log; [ $n = 1 ] || {UNTIL_GO}"
    sweep = js.sweep(
        command=command,
        over={"n": range(1, 5)},
        name="s",
        wait=False,
        on_exit="echo $JUPYTER_SESSION_RESULT >> hook",
    )
    until_lines(here / "log", 2)
    assert column(sweep.stop(), "phase") == ["ended"] * 4
    assert js.get("s-4").end_reason == "stopped"
    until_lines(here / "hook", 1)
    (here / "go").touch()
    js.wait_all(js.retry("s-[34]"))
    until_lines(here / "hook", 2)
    assert column(sweep, "succeeded") == [True, False, True, True]
    sweep.retry().wait(check=True)
    assert lines(here / "log") == ["1", "2", "3", "4", "2"]
    assert until_lines(here / "hook", 3) == ["stopped", "failed", "succeeded"]


def test_a_job_that_was_called_off_has_made_no_attempt(here, cli):
    sweep = js.sweep(command=f"echo >> log; {UNTIL_GO}", over={"n": [1, 2]}, name="s", wait=False)
    until_lines(here / "log", 1)
    sweep.stop()
    (here / "go").touch()
    sweep.retry().wait(check=True)
    assert ["attempt 2" in line for line in cli("info", "s").stdout.splitlines() if "s-" in line[:2]] == [
        True,
        False,
    ]


def test_a_sweep_says_that_its_queue_is_paused_and_a_closed_one_gives_its_id(here, cli):
    js.queue("held", slots=1, paused=True)
    sweep = js.sweep(command="true", over={"n": [1]}, name="s", queue="held", wait=False)
    eventually(lambda: "Its queue is paused" in cli("info", "s").stdout)
    js.queue("held", paused=False)
    sweep.wait(check=True)
    assert "paused" not in cli("info", "s").stdout
    js.get("s").close()
    with pytest.raises(js.SessionNotFound, match=sweep.run_id[:8]):
        js.get_sweep("s")
    assert js.get_sweep(sweep.run_id).rows()[0]["succeeded"]


def test_a_retry_while_it_is_live_has_the_variables_that_it_is_given(here):
    command = f'echo "$n$FIXED" >> log; [ $n != 2 ] || {UNTIL_GO}; [ $n != 1 ] || [ "$FIXED" ]'
    sweep = js.sweep(command=command, over={"n": [1, 2, 3]}, wait=False)
    until_lines(here / "log", 2)
    js.retry(sweep.name, env={"FIXED": "+"})
    (here / "go").touch()
    sweep.wait(check=True)
    assert lines(here / "log") == ["1", "2", "1+", "3"]


def test_each_attempt_of_a_job_keeps_its_log(here):
    command = "echo x >> tries-$n; echo try $(wc -l < tries-$n); [ $(wc -l < tries-$n) = $n ]"
    sweep = js.sweep(
        command=command, over={"n": [1, 2, 3]}, name="s", retries=1, check=False, metrics={"t": r"try (\d)"}
    )
    assert (column(sweep, "succeeded"), column(sweep, "t")) == ([True, True, False], [1, 2, 2])
    assert [each["result"] for each in js.get("s-2").info()["attempts"]] == ["failed", "succeeded"]


def test_once_runs_only_what_has_not_succeeded_or_is_out_of_date(here):
    (here / "train").write_text("1")
    options = {
        "command": "echo $n >> log; echo v $n; touch out-{n}; [ $n != 2 ]",
        "name": "s",
        "check": False,
    }
    options.update(sources="train", generates="out-{n}", metrics={"v": r"v (\d)"})
    js.sweep(over={"n": [1, 2, 3]}, **options)
    (here / "out-3").unlink()
    earlier = js.get("s")
    sweep = js.sweep(over={"n": [0, 1, 2, 3]}, **options)
    earlier.close(purge=True)
    assert (lines(here / "log")[3:], column(sweep, "v")) == (["0", "2", "3"], [0, 1, 2, 3])
    assert js.get("s-2").output().strip() == "v 1"
    (here / "train").write_text("2")
    js.sweep(over={"n": [0, 1]}, **options)
    assert lines(here / "log")[6:] == ["0", "1"]


def test_a_sweep_waits_for_its_needs_and_a_job_for_the_whole_sweep(here):
    (here / "jupyter-sessions.toml").write_text(f"""
        [actions]
        data = "{UNTIL_GO}; echo data >> log"
        fit = {{ command = "echo $n >> log", needs = ["data"] }}
    """)
    js.sweep("fit", over={"n": [1, 2]}, wait=False)
    report = js.submit(command="echo report >> log", after="fit")
    (here / "go").touch()
    report.wait(check=True)
    assert lines(here / "log") == ["data", "1", "2", "report"]


def test_pause_lets_running_jobs_end_and_starts_no_more(here, api):
    sweep = js.sweep(
        command=f"echo $n >> log; {UNTIL_GO}", over={"n": [1, 2]}, name="s", queue="default", wait=False
    )
    until_lines(here / "log", 1)
    path = f"host/sweeps/{api.get(f'sessions/{sweep.run_id}')['sweep']['id']}"
    assert api.post(f"{path}/pause")["label"]["word"] == "paused"
    (here / "go").touch()
    js.submit(command="true").wait()
    assert (lines(here / "log"), js.get("s-2").waiting_for) == (["1"], "its sweep to go on")
    api.post(f"{path}/pause", paused=False)
    sweep.wait(check=True)
    rows = api.get(f"{path}/table", sort="n", descending=1)["rows"]
    assert [row["cells"][0] for row in rows] == ["s-2", "s-1"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"metrics": {"loss": "("}}, 'metric "loss": The regex is not valid'),
        ({"metrics": {"n": "x"}}, 'column "n"'),
        ({"queue": "nowhere"}, "no queue"),
        ({"queue": "default", "jobs": 2}, "not both"),
        ({"command": "cat <<END\n{n}\nEND"}, r"Use \$n"),
        ({"command": "echo $(( {n} ))"}, "must be a number"),
        ({"ready_text": "up"}, "services"),
        ({"name": "s", "after": "s"}, "cycle"),
    ],
)
def test_a_bad_sweep_is_refused_whole(here, shared_sandbox, options, cause):
    before = set(shared_sandbox.sessions.glob("stores/0/sweeps/*"))
    with pytest.raises(js.ApiError, match=cause):
        js.sweep(**{"command": "touch ran", "over": {"n": [1, "$(x)"]}, **options})
    assert js.list_sessions() == []
    eventually(lambda: set(shared_sandbox.sessions.glob("stores/0/sweeps/*")) <= before)


def test_a_slow_regex_is_said_and_gives_no_stale_value(here, capsys):
    sweep = js.sweep(command="echo ab; printf 'a%.0s' {1..60}", over={"n": [1]}, metrics={"m": "(a+)+b"})
    assert column(sweep, "m") == [None]
    assert "too slow" in capsys.readouterr().out


@pytest.mark.slow
def test_the_command_line(cli):
    options = ["--name", "s", "--over", "n=1..40", "--jobs", "4", "--metric", r"m=m (\d+)"]
    command = ["--", "echo m 0; echo m {n}; [ $n != 39 ]"]
    assert "echo m 2;" in cli("sweep", "--dry-run", *options, *command).stdout
    table = cli("sweep", *options, *command, code=1).stdout.splitlines()
    assert "40 of 40 · 39 succeeded · 1 failed" in table[0]
    assert table[2].split()[:3] == ["s-39", "39", "failed"] and "39 ▁█" in table[2]
    assert "… and 10 more. See `info s`." in table
    assert len(json.loads(cli("info", "--json", "s").stdout)["rows"]) == 40
    assert "s-40" in cli("info", "s").stdout
    assert "39 of 40 succeeded" in cli("list", "--failed").stdout
    assert "Retrying 1 job" in cli("retry", "s").stderr
    cli("wait", "s", code=1)
    cli("close", "s")
    assert "No session" in cli("logs", "s-1", code=1).stderr


@pytest.mark.slow
def test_a_cell_has_one_table_of_bounded_size_and_fails_at_the_end(shared_sandbox):
    kernel = Kernel(shared_sandbox)
    kernel.run("tag = '<b>$'")
    cell = kernel.execute(
        "%%session sweep --expand --name s --over n=1..60 --jobs 4\necho {tag} {n}\n[ {n} != 7 ]"
    )
    assert "1 of 60 jobs did not succeed: s-7" in cell.error
    assert len(cell.bundles("text/html")) == 1 and cell.saved_bytes < 32_000
    assert "&lt;b&gt;$ 7" in cell.html and "60 of 60" in cell.html


def test_with_asyncio(here):
    async def main():
        sweep = await aio.sweep(command="exit $n", over={"n": [0, 1]}, wait=False)
        report = await aio.submit(command="true", after=sweep)
        assert [each.exit_code for each in (await sweep.wait()).sessions] == [0, 1]
        assert [row["succeeded"] for row in await sweep.rows()] == [True, False]
        assert not (await report.wait()).succeeded

    asyncio.run(main())


def test_a_setup_does_not_overwrite_a_parameter_or_the_gpu(here):
    js.queue("one-gpu", gpus=[5])
    (here / "jupyter-sessions.toml").write_text("""
        [actions.fit]
        setup = "export CUDA_VISIBLE_DEVICES=0 seed=42"
        command = 'echo "$CUDA_VISIBLE_DEVICES $seed" >> log'
    """)
    js.sweep("fit", over={"seed": ["a 'b"]}, queue="one-gpu")
    assert lines(here / "log") == ["5 a 'b"]
    with pytest.raises(js.ApiError, match=r"zsh has a \$path"):
        js.sweep("fit", over={"path": [1]}, shell="zsh")


@pytest.mark.slow
def test_listing_the_jobs_keeps_none_and_a_vast_glob_is_refused(here, api):
    sweep = js.sweep(command=UNTIL_GO, over={"n": range(10_001)}, name="s", wait=False)
    eventually(lambda: js.get("s-1").phase == "running")
    assert len(api.get("sessions", name="s-1??")["sessions"]) == 100
    with api.socket() as socket:
        socket.send("subscribe")
        assert len([each for each in socket.until("sessions")["sessions"] if each["cwd"] == str(here)]) == 3
    with pytest.raises(js.ApiError, match="Name their sweep"):
        js.retry("s-*")
    sweep.stop()
