"""`Sweep.curves`: every value that the jobs printed, for as long as their results last."""

import asyncio
import math

import pytest

import jupyter_sessions as js
from jupyter_sessions import aio
from tests.support.hosts import ForkedStandalone
from tests.support.waiting import eventually

from .steps import UNTIL_GO

COUNT = "for i in 1 2 3; do echo loss $n.$i val_loss 7; done"


def values(sweep, metric="loss"):
    """Each job's values, with a note in place of one that is missing."""
    frame = sweep.curves(metric)
    return {
        name: [note or value for value, note in zip(job[metric], job["notes"], strict=True)]
        for name, job in frame.groupby("name")
    }


def test_a_curve_has_each_value_with_its_job_step_and_parameters(here):
    sweep = js.sweep(command=COUNT, name="c", over={"n": [1, 2], "v": ["3.10"]}, metrics=["loss"], quiet=True)
    frame = sweep.curves("loss")
    assert list(frame.columns) == ["name", "step", "loss", "n", "v", "notes"]
    assert list(frame.itertuples(name=None)) == [
        (3 * (n - 1) + step, f"c-{n}", step, float(f"{n}.{step + 1}"), n, "3.10", "")
        for n in (1, 2)
        for step in range(3)
    ]
    with pytest.raises(js.SessionError, match=r'"c" has no metric "los"\. Did you mean "loss"'):
        sweep.curves("los")

    async def with_asyncio():
        return await (await aio.get_sweep("c")).curves("loss")

    assert asyncio.run(with_asyncio()).equals(frame)


def test_a_printed_nan_has_no_note_and_a_missing_value_has_one(here):
    command = '[ -z "$L" ] || printf "loss %s\\n" 1 $L'
    over = {"L": ["nan", "", "-inf", "2k"]}
    found = values(js.sweep(command=command, name="c", over=over, metrics=["loss"], quiet=True))
    assert math.isnan(found["c-1"][1]) and found["c-3"] == [1, -math.inf]
    assert found["c-2"] == ["Nothing in the output matches it."]
    assert found["c-4"] == [1, "It is not a plain number that a float can hold."]


def test_a_parameter_or_metric_keeps_its_name(here):
    sweep = js.sweep(command="echo notes 5", over={"step": [0.5]}, metrics=["notes"], quiet=True)
    (row,) = sweep.curves("notes").to_dict("records")
    assert (row["step"], row["step_"], row["notes"], row["notes_"]) == (0.5, 0, 5, "")


def test_curves_are_live_and_a_retry_shows_its_own_attempt_alone(here, api):
    first = f"echo loss 1; echo loss 2; {UNTIL_GO}; echo loss 3; false"
    command = f"if [ -e again ]; then echo loss 5; else {first}; fi"
    sweep = js.sweep(command=command, name="c", over={"n": [1, 2]}, metrics=["loss"], wait=False, quiet=True)
    path = f"host/sweeps/{api.get(f'sessions/{sweep.run_id}')['sweep']['id']}/chart"

    def chart():
        return [line["points"] for line in api.get(path, metric="loss")["lines"]]

    eventually(lambda: values(sweep) == {"c-1": [1, 2]})
    assert chart() == [[[0, 1], [1, 2]]]
    (here / "go").touch()
    assert values(sweep.wait()) == {"c-1": [1, 2, 3], "c-2": [1, 2, 3]}
    assert chart() == [[[0, 1], [1, 2], [2, 3]]] * 2
    (here / "again").touch()
    assert values(sweep.retry().wait()) == {"c-1": [5], "c-2": [5]}
    assert chart() == [[[0, 5]]] * 2

    js.get("c-1").close(purge=True)
    assert "were lost" in values(sweep)["c-1"][0] and values(sweep)["c-2"] == [5]
    assert chart() == [[[0, None]], [[0, 5]]]


def test_jobs_that_wait_have_no_rows_and_those_that_never_start_say_so(here):
    js.queue("held-curves", slots=1, paused=True)
    options = {"queue": "held-curves", "metrics": ["loss"], "wait": False, "quiet": True}
    sweep = js.sweep(command=COUNT, name="c", over={"n": [1, 2]}, **options)
    assert sweep.curves("loss").empty and {"name", "step", "loss"} <= set(sweep.curves("loss"))
    assert values(sweep.stop()) == {name: ["The job did not start."] for name in ("c-1", "c-2")}


def test_curves_outlast_the_logs_and_the_host_and_follow_a_reused_job(inside):
    inside.configure(SessionsApp={"retention_bytes": 0})
    host = ForkedStandalone(inside).start()
    options = {"command": f"{COUNT}; echo $n >> ran", "name": "c", "metrics": ["loss"], "once": True}
    js.sweep(**options, over={"n": [2]})
    eventually(lambda: not list(inside.sessions.rglob("*_*/*.log")), "retention")
    host.stop()
    host.start()
    assert values(js.get_sweep("c")) == {"c-1": [2.1, 2.2, 2.3]}
    assert values(js.sweep(**options, over={"n": [1, 2]})) == {"c-1": [1.1, 1.2, 1.3], "c-2": [2.1, 2.2, 2.3]}
    assert (inside.project / "ran").read_text().split() == ["2", "1"]


@pytest.mark.slow
def test_a_million_values_are_all_kept_and_charted_in_outline(here, api):
    command = "seq 1000000 | sed 's/^/loss /'"
    sweep = js.sweep(command=command, name="c", over={"n": [1]}, metrics=["loss"], quiet=True)
    frame = sweep.curves("loss")
    assert len(frame) == 1_000_000 and (frame["loss"] == frame["step"] + 1).all()
    path = f"host/sweeps/{api.get(f'sessions/{sweep.run_id}')['sweep']['id']}/chart"
    (line,) = api.get(path, metric="loss")["lines"]
    assert len(line["points"]) <= 800 and line["points"][-1] == [999_999, 1_000_000]
