"""How long a Python job's arguments and result last, and when a result is reused."""

import importlib
import json
import os
import stat
import sys
import types

import numpy
import pytest

import jupyter_sessions as js
from tests.python.steps import calls_kept
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("here")


@pytest.fixture
def new_calls(shared_sandbox):
    before = calls_kept(shared_sandbox)
    return lambda: calls_kept(shared_sandbox) - before


def test_arguments_last_until_no_retry_can_need_them(here, new_calls):
    job = js.submit(lambda path: path.read_text(), here / "late", name="read").wait()
    (kept,) = new_calls()
    assert stat.S_IMODE(kept.stat().st_mode) == 0o600
    (here / "late").write_text("now")
    assert js.retry("read")[0].result() == "now"
    eventually(lambda: not new_calls())
    with pytest.raises(js.ApiError, match="was not kept"):
        js.get("read").restart()
    with pytest.raises(FileNotFoundError):
        js.get(job.run_id).result()


def test_a_sweep_keeps_its_arguments_once_for_its_failed_jobs(here, new_calls):
    (here / "1").write_text("5")
    batch = js.sweep(lambda n: int((here / str(n)).read_text()), over={"n": [1, 2]}, check=False)
    assert len(new_calls()) == 1 and [row["value"] for row in batch.rows()] == [5, None]
    (here / "2").write_text("6")
    assert [each.result() for each in batch.retry().wait().sessions] == [5, 6]
    eventually(lambda: not new_calls())


def test_a_result_is_private_outlasts_a_close_and_goes_with_a_purge(shared_sandbox, new_calls):
    good, bad = js.run(abs, -2), js.run(int, "x", check=False)
    (file,) = shared_sandbox.sessions.glob(f"stores/0/logs/{good.run_id}/*.value")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    good.close()
    assert js.get(good.run_id).result() == 2
    for each in (good, bad):
        each.close(purge=True)
    assert not file.exists() and not new_calls()
    with pytest.raises(js.SessionError):
        good.result()


def test_an_array_of_several_blocks_comes_back_whole():
    array = numpy.arange(1_200_000.0).reshape(1000, -1).T
    assert numpy.array_equal(js.run(numpy.negative, array).result(), -array)


def test_a_command_has_no_result():
    with pytest.raises(js.SessionError, match="not a Python job"):
        js.run(command="true").result()


def test_a_result_is_reused_only_for_the_same_arguments(new_calls):
    def draw(size):
        return __import__("os").urandom(size)

    first = js.run(draw, 8, once=True).result()
    assert js.run(draw, 8, once=True).result() == first
    assert len(js.run(draw, 9, once=True).result()) == 9
    eventually(lambda: not new_calls())


def test_the_projects_modules_are_imported_and_are_the_jobs_code(here, shared_sandbox, monkeypatch, api):
    shared_sandbox.write("lib/scaling.py", "def scale(x):\n    return 2 * x\n")
    monkeypatch.syspath_prepend(here / "lib")
    scale = importlib.import_module("scaling").scale
    monkeypatch.setitem(sys.modules, "scaling", sys.modules.pop("scaling"))  # So that the test removes it.

    def once():
        return js.run(lambda: scale(4), name="job", once=True)

    first, reused = once(), once()
    shared_sandbox.write("lib/scaling.py", "def scale(x):\n    return 30 * x\n")
    assert once().result() == 120
    second = js.run(lambda: scale(4) + 1, name="job")
    assert (first.result(), reused.run_id, second.result()) == (8, first.run_id, 121)
    text = api.post(f"{first.run_id}/diff", other=second.run_id)["text"]
    assert "+    return 30 * x" in text and "\n+#     second = js.run(lambda: scale(4) + 1" in text


def test_an_edit_of_a_module_outside_the_project_ends_reuse(here, tmp_path, monkeypatch):
    (tmp_path / "outer.py").write_text("from inner import SIZE")
    monkeypatch.syspath_prepend(tmp_path)

    def size():
        import outer

        return outer.SIZE

    for text in ("1", "20"):
        (tmp_path / "inner.py").write_text(f"SIZE = {text}")
        first, second = js.run(size, once=True), js.run(size, once=True)
        assert (first.result(), first.adopted, second.adopted) == (int(text), False, True)


def in_brackets(n=None):
    from package import (
        first,  # A comment.
        second,
    )

    return first.SIZE * second.SIZE


def after_an_alias(n=None):
    from package import first as one, second as two  # isort: skip

    return one.SIZE * two.SIZE * int(os.environ.get("SCALE", "1"))


@pytest.mark.parametrize("function", [in_brackets, after_an_alias])
@pytest.mark.parametrize("is_a_value", [False, True])
def test_every_form_of_import_is_a_jobs_code(here, shared_sandbox, monkeypatch, function, is_a_value):
    function = types.FunctionType(function.__code__, {"os": os}, argdefs=(None,))  # As a notebook's is sent.
    shared_sandbox.write("package/first.py", "SIZE = 1")
    monkeypatch.syspath_prepend(here)

    def result():
        if is_a_value:
            return js.sweep(lambda fn: fn(), over={"fn": [function]}, once=True).rows()[0]["value"]
        return js.run(function, once=True).result()

    for size in (2, 30):
        shared_sandbox.write("package/second.py", f"SIZE = {size}")
        assert result() == size
    monkeypatch.setenv("SCALE", "2")
    assert result() == (60 if function.__name__ == "after_an_alias" else 30)


def test_an_f_string_does_not_ask_for_a_folder(here):
    assert js.run(lambda dir: f"{dir}/a", "b").result() == "b/a"
    assert not (here / "runs").exists()


def target(sandbox, python):
    env = ["env", f"JUPYTER_SESSIONS_DIR={sandbox.root / 'far'}"]
    lines = ["[targets.far]", f"via = {json.dumps(env)}", f"python = {json.dumps(python)}"]
    sandbox.write("jupyter-sessions.toml", "\n".join(lines))


@pytest.mark.slow
def test_a_target_gets_the_call_and_keeps_the_result(shared_sandbox):
    target(shared_sandbox, sys.executable)
    data = bytes(range(256)) * 5000
    batch = js.sweep(lambda n: {"data": data * n, "n2": n * n}, over={"n": [1, 2]}, jobs=2, on="far")
    assert [row["n2"] for row in batch.rows()] == [1, 4] and batch.sessions[1].result()["data"] == data * 2
    with pytest.raises(ZeroDivisionError):
        js.submit(lambda: 1 / 0, on="far").result()
    eventually(lambda: not list(shared_sandbox.root.glob("far/**/calls/*")))


def test_a_target_with_another_python_is_refused(shared_sandbox, monkeypatch):
    target(shared_sandbox, sys.executable)
    monkeypatch.setattr("jupyter_sessions.runner.PYTHON", "3.99")
    with pytest.raises(js.SessionError, match=r"needs Python 3\.99, like its caller"):
        js.run(abs, 1, on="far")
    assert js.runs().rows() == []
