"""What needs no host: slots, grids and templates."""

import subprocess

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jupyter_sessions import ApiError, SessionError
from jupyter_sessions.client import axes
from jupyter_sessions.host.schedule import devices
from jupyter_sessions.host.schedule.scheduler import free_slot
from jupyter_sessions.store.record import Job
from jupyter_sessions.wire.expand import expand
from jupyter_sessions.wire.grid import Grid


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


def test_fewer_slots_than_gpus_get_several_each():
    assert filled(2, list("0123")) == [(0, "0,1"), (1, "2,3")]
    assert filled(2, list("01234")) == [(0, "0,1"), (1, "2,3")]
    assert filled(2, list("0123"), running=[(3, "1")]) == [(1, "2,3")]
    assert filled(4, list("0123"), running=[(0, "0,1")]) == [(2, "2"), (3, "3")]


@pytest.fixture
def two_gpus(tmp_path):
    """An environment with a stand-in for nvidia-smi."""
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho '0, GPU-aa-11'; echo '1, GPU-bb-22'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    return {"PATH": str(tmp_path)}


def test_all_gpus_are_the_visible_ones_or_those_that_nvidia_smi_lists(two_gpus):
    assert devices.chosen("all", {"CUDA_VISIBLE_DEVICES": "2, GPU-ab-12,-1,3"}) == ["2", "GPU-ab-12"]
    with pytest.raises(ApiError, match="CUDA_VISIBLE_DEVICES names no GPU"):
        devices.chosen("all", {"CUDA_VISIBLE_DEVICES": ""})
    with pytest.raises(ApiError, match="nvidia-smi did not list"):
        devices.chosen("all", {"PATH": "/nowhere"})
    assert devices.chosen("all", two_gpus) == ["0", "1"]


@pytest.mark.parametrize("gpu", ["-1", "cuda0", "01", "gpu-aa"])
def test_what_is_no_gpu_is_refused(gpu):
    with pytest.raises(ApiError, match=f'"{gpu}" is no GPU'):
        devices.chosen(["0", gpu], {})


@pytest.mark.parametrize(
    ("visible", "allowed", "refused"),
    [
        (None, "0 1 GPU-bb MIG-cc", "2 GPU-cc"),
        ("1", "1 GPU-bb-22", "0 GPU-aa-11 MIG-cc"),
        ("GPU-bb", "1 GPU-bb-22", "0"),
        ("0,-1,1", "0", "1"),
        ("", "", "0"),
    ],
)
def test_a_caller_may_use_only_the_gpus_that_it_has_under_either_name(two_gpus, visible, allowed, refused):
    env = {**two_gpus, "CUDA_VISIBLE_DEVICES": visible}
    devices.check(allowed.split(), env)
    for gpu in refused.split():
        with pytest.raises(ApiError, match=f"GPU {gpu}"):
            devices.check([gpu], env)


def test_a_queue_may_have_gpus_that_only_a_target_has(two_gpus):
    assert devices.chosen(["6", "7"], two_gpus) == ["6", "7"]


def values(found):
    grid = Grid(found)
    return [grid.values(number) for number in range(1, grid.size + 1)]


def test_the_last_axis_changes_fastest_and_numbers_are_numbers():
    found = axes.from_options(["lr=.1,1e-3", "seed=1..2"])
    assert [tuple(each.values()) for each in values(found)] == [(0.1, 1), (0.1, 2), (0.001, 1), (0.001, 2)]
    assert Grid(found).texts(1) == {"lr": ".1", "seed": "1"}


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
