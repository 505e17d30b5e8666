"""What needs no host: slots, grids, templates and reading metrics."""

import re
import signal
import subprocess

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jupyter_sessions import ApiError, SessionError
from jupyter_sessions.client import axes
from jupyter_sessions.display.sweeps import sparkline
from jupyter_sessions.holder import metrics
from jupyter_sessions.model.expand import expand
from jupyter_sessions.model.grid import Grid
from jupyter_sessions.model.record import Job
from jupyter_sessions.output.log import LogReader, LogWriter
from jupyter_sessions.output.notices import unwritten_notice
from jupyter_sessions.runtime.queues import all_gpus
from jupyter_sessions.runtime.rules import Ended, Fate, past_retention
from jupyter_sessions.runtime.scheduler import free_slot


def filled(slots, gpus, running=()):
    jobs = [Job(0, slot=slot, gpu=gpu) for slot, gpu in running]
    while free := free_slot(slots, gpus, jobs):
        jobs.append(Job(0, slot=free[0], gpu=free[1]))
    return [(job.slot, job.gpu) for job in jobs[len(running) :]]


def test_slots_are_shared_out_among_the_gpus():
    assert filled(2, []) == [(0, None), (1, None)]
    assert filled(3, ["4", "7"]) == [(0, "4"), (1, "7"), (2, "4")]


def test_new_settings_never_put_a_job_beside_one_that_has_the_gpu_or_the_slot():
    assert filled(2, ["1", "2"], running=[(1, "1")]) == []
    assert filled(1, [], running=[(3, None)]) == []


def test_all_gpus_are_the_visible_ones_or_those_that_nvidia_smi_lists(tmp_path):
    assert all_gpus({"CUDA_VISIBLE_DEVICES": "2, GPU-ab-12,-1,3"}) == ["2", "GPU-ab-12"]
    with pytest.raises(ApiError, match="CUDA_VISIBLE_DEVICES names no GPU"):
        all_gpus({"CUDA_VISIBLE_DEVICES": ""})
    with pytest.raises(ApiError, match="nvidia-smi did not list"):
        all_gpus({"PATH": str(tmp_path)})
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 0; echo 1\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    assert all_gpus({"PATH": str(tmp_path)}) == ["0", "1"]


def values(found):
    grid = Grid(found)
    return [grid.values(number) for number in range(1, grid.size + 1)]


def test_the_last_axis_changes_fastest_and_numbers_are_numbers():
    found = axes.from_options(["lr=0.10,1e-3", "seed=1..2"])
    assert [tuple(each.values()) for each in values(found)] == [(0.1, 1), (0.1, 2), (0.001, 1), (0.001, 2)]
    assert Grid(found).texts(1) == {"lr": "0.10", "seed": "1"}


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("08..10", ["08", "09", "10"]),
        ("-1..0,5", [-1, 0, 5]),
        (r"a\,b,../c", ["a,b", "../c"]),
        ("1,x", [1, "x"]),
        ("1, 2", [1, 2]),
    ],
)
def test_values_on_the_command_line(text, wanted):
    assert [each["k"] for each in values(axes.from_options([f"k={text}"]))] == wanted


def test_python_values_keep_their_types():
    rows = [{"n": 1, "rate": 0.5, "id": "007", "on": True}, {"n": 2, "rate": 1.0, "id": "12", "on": None}]
    assert values(axes.from_python(rows)) == rows
    assert repr(values(axes.from_python(pd.DataFrame(rows)))) == repr(rows)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["k"], "K=V,V"),
        (["k="], "no values"),
        (["k=1,,2"], "empty value"),
        (["k=3..1"], "no values"),
        (["k=0.1..0.5"], "two whole numbers"),
        (["k=1..99999999999"], "100,000"),
        (["a=1..1000", "b=1..1000"], "1,000,000 jobs"),
        (["k=1", "k=2"], 'column "k"'),
        (["duration=1"], 'column "duration"'),
        (["PATH=1"], r"\$PATH is in use"),
        (["a-b=1"], "cannot name"),
        ([], "something to go over"),
    ],
)
def test_a_bad_grid_is_refused(options, cause):
    with pytest.raises(SessionError, match=cause):
        Grid(axes.from_options(options)).check([], {})


@pytest.mark.parametrize("over", [{"k": "abc"}, {"k": 3}, [{"a": 1}, {"b": 1}], [], [1], None])
def test_a_bad_over_is_refused(over):
    with pytest.raises(SessionError, match="over"):
        axes.from_python(over)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.text("'\"\\$()`{};#* \n!a", max_size=10))
def test_a_value_stays_one_word_and_other_braces_stay(value):
    text = """k=x; printf '%s\\0' {k} "<{k}>" '{"a":{k}}' ${k} '{{k}}' {other} {1..2} """
    text += "$(echo | awk '{print 7}')"
    script = expand(text, lambda _: value, only={"k"})
    printed = subprocess.run(["bash", "-c", script], capture_output=True, text=True, cwd="/").stdout
    wanted = [value, f"<{value}>", f'{{"a":{value}}}', "x", "{{k}}", "{other}", "1", "2", "7"]
    assert printed.split("\0")[:-1] == wanted


def test_a_value_in_single_quotes_gets_no_more_of_them():
    assert expand("train '{k}' '--to={k}.pt'", lambda _: "a b", only={"k"}) == "train 'a b' '--to=a b.pt'"


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Append to a log, and read on."""
    monkeypatch.setattr(signal, "alarm", lambda seconds: 0)
    log, reading = LogWriter(str(tmp_path), 1 << 30), {"offset": 0, "metrics": {}, "tooSlow": []}

    def read(data, *, is_final=False):
        log.append(data)
        reading.update(end=log.end, isFinal=is_final)
        return metrics.read_on(LogReader(str(tmp_path)), reading, {"loss": re.compile(r"loss (\S+)")})

    yield read
    log.close()


def test_half_of_a_number_is_never_a_metric(read):
    assert read(b"loss \x1b[1m3\x1b[0m\rloss 0.2")["metrics"]["loss"]["last"] == "3"
    reading = read(b"5", is_final=True)
    assert (reading["metrics"]["loss"]["points"], reading["lines"][-1]) == ([3, 0.25], "loss 0.25")


def test_a_long_series_keeps_its_shape_in_bounded_room(read):
    series = read(b"".join(b"loss %d\r\n" % n for n in range(50_000)))["metrics"]["loss"]
    assert (series["last"], series["count"]) == ("49999", 50_000)
    assert len(series["points"]) <= metrics.POINTS
    assert sparkline(series["last"], series["points"]) == "▁▂▃▃▄▅▆▇██"


def test_retention_takes_a_sweeps_logs_and_keeps_its_rows():
    runs = [Ended("sweep", 1, 100, True, is_sweep=True), Ended("run", 2, 100, True)]
    fates = past_retention(runs, 3, max_bytes=50, max_days=1, max_listed=9)
    assert fates == [("run", Fate.ERASE), ("sweep", Fate.DROP_LOG)]


def test_a_metric_is_never_cut_by_a_long_line(read):
    line = b"x" * (metrics.BLOCK_BYTES - 8) + b" loss 123456\n"
    assert read(line, is_final=True)["metrics"]["loss"]["last"] == "123456"


def test_a_metric_is_forgotten_if_the_cap_took_what_followed_it(tmp_path, read):
    assert read(b"loss 9\n")["metrics"]
    (segment,) = tmp_path.glob("*.log")
    (tmp_path / f"{100:016x}.log").write_bytes(b"done\n")
    reading = {**read(b""), "end": 105, "isFinal": True}
    segment.unlink()
    assert (
        metrics.read_on(LogReader(str(tmp_path)), reading, {"loss": re.compile(r"loss (\S+)")})["metrics"]
        == {}
    )


def test_a_metric_is_forgotten_at_a_gap_that_a_notice_marks(read):
    assert read(b"loss 9\n")["metrics"]
    assert read(f"loss 8\n{unwritten_notice(5000)}\ndone\n".encode())["metrics"] == {}
    assert read(b"loss 1\n")["metrics"]["loss"]["points"] == [1]
