"""A number in a table is the number that the job printed, or it is missing with a reason."""

import asyncio
import json
import math
import sys

import psutil
import pytest

import jupyter_sessions as js
from jupyter_sessions import aio
from tests.support.hosts import ForkedStandalone
from tests.support.kernels import Kernel
from tests.support.waiting import eventually

from .steps import UNTIL_GO

TRAIN = """
import sys
from tqdm import tqdm
for _ in (bar := tqdm(range(3), desc="Epoch 12 of a long and deep model", ncols=int(sys.argv[2]) or None)):
    bar.set_postfix(accuracy=0.9876, learning_rate=1e-4, loss=0.125, val_loss=float(sys.argv[1]))
"""
FLOOD = "yes chatter | head -n 300000"


def column(sweep, name):
    return [row[name] for row in sweep.rows()]


def test_best_is_of_the_jobs_that_succeeded_and_never_nan(here):
    command = 'echo "loss=$L, val_loss=0.01"; [ $L != 0 ]'
    over = {"L": ["nan", "0.5", "2.5e-1", "0", "none"]}
    batch = js.sweep(command=command, over=over, metrics=["loss", "acc"], check=False)
    assert math.isnan(batch.rows()[0]["loss"])
    assert (batch.best("loss")["loss"], batch.best("loss", highest=True)["loss"]) == (0.25, 0.5)
    with pytest.raises(js.SessionError, match=r'No job .* "acc".*Nothing in the output matches'):
        batch.best("acc")
    with pytest.raises(js.SessionError, match='Did you mean "loss"'):
        batch.best("los")


def test_percentages_and_numbers_with_commas_sort_as_numbers(here, api, cli):
    metrics = ["--metric", r"acc=accuracy (\S+)", "--metric", r"loss=loss (\S+)", "--metric", "tokens"]
    command = 'echo "accuracy $P% loss $P, tokens ${P%.*},234"'
    cli("sweep", "--name", "s", "--over", "P=62.25,9.5,100.0", *metrics, "--", command)
    batch = js.get_sweep("s")
    assert column(batch, "acc") == column(batch, "loss") == [62.25, 9.5, 100]
    assert column(batch, "tokens") == [62234, 9234, 100234]
    path = f"host/sweeps/{api.get(f'sessions/{batch.run_id}')['sweep']['id']}/table"
    for name, shown in [("acc", "9.5%"), ("loss", "9.5"), ("tokens", "9,234")]:
        table = api.get(path, sort=name)
        assert [row["cells"][0] for row in table["rows"]] == ["s-2", "s-1", "s-3"]
        assert table["rows"][0]["cells"][table["headings"].index(name)] == shown


def test_a_table_shows_every_digit(here, capsys):
    js.sweep(command="echo acc 0.99999$n; echo acc 0.9999999$n", over={"n": [1]}, metrics="acc")
    assert "0.99999991 " in capsys.readouterr().out.split("acc 0.9")[0]


def test_a_metric_that_matches_nothing_keeps_its_column_and_says_why(shared_sandbox, here):
    options = r"--name fit --over SEED=1,2 --metric 'val_error=error=(\S+)'"
    cell = Kernel(shared_sandbox).execute(f'%session sweep {options} -- echo "error: 0.$SEED"')
    assert ">val_error</th>" in cell.html and "fit-1, fit-2: &quot;val_error&quot; is missing." in cell.html
    row = js.get_sweep("fit").rows()[0]
    assert (row["val_error"], row["notes"]) == (
        None,
        '"val_error" is missing. Nothing in the output matches it.',
    )


def test_real_tqdm_gives_the_whole_number_or_none(here):
    (here / "train.py").write_text(TRAIN)
    options = {"command": f"{sys.executable} train.py $V $W", "metrics": ["val_loss", "loss"]}
    batch = js.sweep(over={"V": [0.002, 3.45e-5], "W": [0]}, **options)
    assert (column(batch, "val_loss"), column(batch, "loss")) == ([0.002, 3.45e-5], [0.125, 0.125])
    narrow = js.sweep(over={"V": [3.45e-5], "W": [0]}, cols=100, **options).rows()[0]
    assert narrow["val_loss"] is None and '"val_loss" is missing' in narrow["notes"]


def test_a_run_with_metrics_stays_wide_in_a_narrow_view(here, api):
    (here / "bar.py").write_text(
        "import os\nprint(('#' * 86 + ' val_loss=3.45e-5')[:os.get_terminal_size().columns])"
    )
    job = js.start(command=f"{UNTIL_GO}; {sys.executable} bar.py", metrics={"v": r"val_loss=(\S+)"})
    api.post(f"{job.run_id}/resize", cols=100, rows=24)
    (here / "go").touch()
    assert job.wait(check=True).metrics == {"v": 3.45e-5}


def test_one_jobs_slow_regex_leaves_the_others_alone(here):
    command = "echo ab; [ $n != 2 ] || printf 'a%.0s' {1..60}"
    batch = js.sweep(command=command, over={"n": [1, 2, 3]}, metrics={"m": "(a+)+b"})
    assert column(batch, "m") == ["a", None, "a"]
    assert ["too slow" in each for each in column(batch, "notes")] == [False, True, False]


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["holder", "terminado"])
def test_the_logs_cap_loses_no_value(inside, backend):
    inside.configure(SessionsApp={"max_log_bytes": 65536, "backend": backend})
    ForkedStandalone(inside).start()
    command = f"echo loss 9 acc 1; {UNTIL_GO}; {FLOOD}; echo loss 2; {FLOOD}"
    batch = js.sweep(command=command, over={"n": [1]}, metrics=["loss", "acc"], wait=False, quiet=True)
    eventually(lambda: column(batch, "loss") == [9])
    (inside.project / "go").touch()
    assert (column(batch.wait(check=True), "loss"), column(batch, "acc")) == ([2], [1])
    assert js.run(command=command, metrics=["loss", "acc"], quiet=True).metrics == {"loss": 2, "acc": 1}
    assert not list(inside.sessions.rglob("*.unread"))


def test_values_outlast_the_cap_while_no_host_runs(inside):
    inside.configure(SessionsApp={"max_log_bytes": 65536})
    host = ForkedStandalone(inside).start()
    job = js.start(command=f"{UNTIL_GO}; echo loss 2; {FLOOD}; touch done", metrics=["loss"], quiet=True)
    host.kill()
    (inside.project / "go").touch()
    eventually((inside.project / "done").exists)
    host.start()
    assert job.wait(check=True).metrics == {"loss": 2}


def test_a_value_from_before_a_full_disk_is_not_the_last(inside):
    ForkedStandalone(inside).start()
    command = f"echo loss 9; {UNTIL_GO}; seq 1000; echo loss 1"
    batch = js.sweep(command=command, over={"n": [1]}, metrics=["loss"], wait=False, quiet=True)
    eventually(lambda: column(batch, "loss") == [9])
    holder = psutil.Process(batch.sessions[0].pid).parent()
    holder.rlimit(psutil.RLIMIT_FSIZE, (1000, psutil.RLIM_INFINITY))
    (inside.project / "go").touch()
    (row,) = batch.wait(check=True).rows()
    assert row["loss"] is None and "gone from the log" in row["notes"] and "disk full" in row["notes"]


def test_run_start_and_submit_have_metrics(here, cli):
    assert "loss=0.5" in cli("run", "--name", "a", "--metric", "loss", "--", "echo loss=0.5").stderr
    cli("start", "--name", "b", "--metric", "loss", "--metric", "acc", "--", f"echo loss nan; {UNTIL_GO}")
    cli("submit", "--name", "c", "--metric", "train/loss", "--", "echo train/loss: 3")
    assert js.get("a").metrics == {"loss": 0.5} and js.get("c").wait().metrics == {"train/loss": 3}
    eventually(lambda: js.get("b").metrics["loss"])
    assert math.isnan(js.get("b").metrics["loss"]) and js.get("b").metrics["acc"] is None
    assert json.loads(cli("info", "--json", "b").stdout)["metrics"] == {"loss": "nan", "acc": None}
    assert '"acc" is missing' in cli("info", "b").stdout
    assert js.run(command="echo loss 1").metrics == {}


def test_a_sweeps_job_and_a_rerun_have_metrics(here):
    batch = js.sweep(command="echo loss $n", over={"n": [4]}, metrics=["loss"])
    assert (batch.sessions[0].metrics, js.get(batch.name).metrics) == ({"loss": 4}, {})
    job = js.run(command="echo >> count; echo loss $(wc -l < count)", metrics=["loss"])
    assert job.restart().wait().metrics == {"loss": 2}


def test_a_run_without_the_metric_is_not_joined(here):
    js.start(command=UNTIL_GO, name="a")
    with pytest.raises(js.ApiError, match="--replace"):
        js.start(command=UNTIL_GO, name="a", metrics=["loss"])


@pytest.mark.parametrize(
    ("metrics", "cause"),
    [({"loss": "("}, "not valid"), ([r"loss (\S+)"], "NAME=REGEX"), (["a", "a"], "one name"), ([3], "name")],
)
@pytest.mark.parametrize("call", [js.run, js.submit])
def test_a_bad_metric_is_refused(here, call, metrics, cause):
    with pytest.raises(js.SessionError, match=cause):
        call(command="touch ran", metrics=metrics)
    assert js.list_sessions() == []


def test_with_asyncio(here):
    async def main():
        assert (await aio.run(command="echo loss 3", metrics=["loss"])).metrics == {"loss": 3}
        batch = await aio.sweep(command="echo loss $n", over={"n": [2, 1]}, metrics=["loss"])
        assert (await batch.best("loss"))["n"] == 1
        assert (await batch.sessions[0].refresh()).metrics == {"loss": 2}

    asyncio.run(main())
