"""A sweep of a function."""

import math
import os
from pathlib import Path

import numpy
import pytest

import jupyter_sessions as js

pytestmark = pytest.mark.usefixtures("here")


@pytest.mark.slow
def test_each_value_keeps_its_type():
    long, other = numpy.zeros(2000), numpy.zeros(2000)
    other[1000] = 1  # It prints as the first does.
    values = [1, "1", None, [2, 3], Path("a b"), numpy.float32(0.5), long, other, "two\nlines", math.sqrt]
    batch = js.sweep(lambda x: [x], over={"x": values}, jobs=2)
    for sent, job in zip(values, batch.sessions, strict=True):
        (got,) = job.result()
        assert type(got) is type(sent) and numpy.array_equal(got, sent)
    assert len({row["x"] for row in batch.rows()}) == len(values)


def test_returned_numbers_and_texts_are_columns(api):
    def fit(scale, rate):
        print(f"loss {rate:.2f}", "Returned {}", end="")
        assert rate < 1
        given = {"rate": rate, "duration": 7, "model": [1], "id": "007", "nan": math.nan}
        return {"size": numpy.float64(scale * rate), **given}

    batch = js.sweep(fit, 10, over={"rate": [2, 0.5, 0.25]}, metrics=["loss"], check=False)
    frame = batch.to_pandas()
    assert frame["size"].tolist()[1:] == [5, 2.5] and frame["loss"].tolist() == [2, 0.5, 0.25]
    best = batch.best("size")
    assert (best["name"], best["id"], best["returned_duration"]) == ("fit-3", "007", 7)
    assert math.isnan(best["nan"]) and not {"model", "returned_rate"} & best.keys()
    assert js.runs("fit-2").rows()[0]["size"] == 5
    table = api.get(f"host/sweeps/{batch._run.state['sweep']['id']}/table", sort="size")
    text = table["data"]["text/plain"]
    assert "size" in text and text.index("fit-3") < text.index("fit-2") and table["metrics"] == ["loss"]


def test_a_lone_number_is_the_column_value():
    assert [row["value"] for row in js.sweep(lambda n: n / 2, over=[{"n": 1}, {"n": 4}]).rows()] == [0.5, 2]


@pytest.mark.slow
def test_a_rows_code_follows_the_functions_source():
    def scale(by, n):
        return by * n

    def shift(by, n):
        return by + n

    calls = [(scale, 2), (scale, 3), (shift, 2)]
    for function, by in calls:
        js.sweep(function, by, over={"n": [5]}, name="f")
    rows = js.runs().rows()[::-1]
    assert [row["value"] for row in rows] == [10, 15, 7]
    assert rows[0]["code"] == rows[1]["code"] != rows[2]["code"]


@pytest.mark.slow
def test_a_widened_sweep_reuses_only_the_same_values():
    def draw(x):
        return {"token": os.urandom(8).hex()}

    def tokens(values):
        batch = js.sweep(draw, over={"x": values}, once=True)
        found = [job.result()["token"] for job in batch.sessions]
        assert found == [row["token"] for row in batch.rows()]
        return found

    one, two = tokens([1, 2])
    assert tokens([None, 2, 1])[1:] == [two, one]
    assert one not in tokens(["1"])


@pytest.mark.slow
def test_a_job_that_was_purged_says_so_and_is_not_reused():
    options = {"over": {"n": [2, 3]}, "name": "squares", "once": True}

    def square(n):
        return n * n

    first = js.sweep(square, **options)
    first.sessions[1].close(purge=True)
    assert [row["notes"] for row in first.rows()] == ["", "Its output and result were purged."]
    second = js.sweep(square, **options)
    assert [(row["reused"], row["value"]) for row in second.rows()] == [(True, 4), (False, 9)]


@pytest.mark.slow
def test_a_retry_says_that_it_has_the_function_as_it_was():
    batch = js.sweep(lambda n: 1 / n, over={"n": [0]}, check=False).retry().wait()
    (notice,) = batch._latest().state["notices"]
    assert "as that was first sent" in notice
