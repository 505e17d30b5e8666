"""`sources` and `generates`."""

import functools
import os
import time

import pytest

import jupyter_sessions as js
from tests.support.waiting import eventually

from .steps import UNTIL_GO, lines, until_lines

BUILD = {"command": "echo x >> log; cat src/* > out", "sources": "src", "generates": ["out"]}
RUN_OR_SWEEP = pytest.mark.parametrize("call", [js.run, functools.partial(js.sweep, over={"n": [1]})])


@pytest.fixture
def source(here):
    (here / "src").mkdir()
    (here / "src" / "a [1].py").write_text("1")
    return here / "src" / "a [1].py"


def test_a_run_is_reused_until_something_changes_and_then_says_what(here, source, capsys):
    first = js.run(**BUILD)
    os.utime(source)
    again = js.run(**BUILD)
    assert (again.run_id, again.adopted) == (first.run_id, True)
    for change, words in [
        (lambda: source.write_text("2"), "src/a [1].py changed"),
        (lambda: (here / "src" / "b.py").touch(), "src/b.py changed"),
        ((here / "src" / "b.py").unlink, "src/b.py changed"),
        ((here / "out").unlink, "out is missing"),
    ]:
        change()
        capsys.readouterr()
        assert not js.run(**BUILD).adopted
        assert words in capsys.readouterr().err
    js.run(**BUILD)
    js.run(**BUILD, force=True)
    assert len(lines(here / "log")) == 6


def test_an_edit_during_the_run_counts(here, source):
    options = {"command": "echo x >> log; echo x >> src/*", "sources": "src/*.py"}
    assert [js.run(**options).adopted for _ in range(2)] == [False, False]


def test_what_another_run_has_written_over_is_made_again(here, source):
    runs = [js.run(command=f"echo {n} > out", generates="out") for n in (1, 2, 1)]
    assert (runs[-1].adopted, lines(here / "out")) == (False, ["1"])


def test_a_pattern_that_matches_nothing_is_said_and_never_reused(here, capsys):
    assert [js.run(command="true", sources="scr/*").adopted for _ in range(2)] == [False, False]
    assert "no file can be read at scr/*" in capsys.readouterr().err


def test_needs_are_skipped_too_and_a_goal_sees_what_its_need_has_just_made(here, source, capsys):
    (here / "jupyter-sessions.toml").write_text("""
        [actions]
        data = { command = "echo data >> log; cat src/* > data", sources = ["src/**"], generates = ["data"] }
        fit = { command = "echo fit >> log", needs = ["data"], sources = ["data"] }
    """)
    js.run("fit")
    assert js.run("fit").adopted
    assert '"data" is up to date' in capsys.readouterr().err
    source.write_text("2")
    js.run("fit")
    js.run("fit", force=True)
    assert lines(here / "log") == ["data", "fit", "data", "fit", "fit"]


def test_a_submitted_job_that_is_up_to_date_stands_for_the_earlier_run(here, source):
    first = js.submit(**BUILD).wait(check=True)
    assert js.submit(**BUILD).wait(check=True).run_id == first.run_id
    assert lines(here / "log") == ["x"]


@RUN_OR_SWEEP
def test_a_goal_is_not_reused_after_its_need_has_run_again(here, source, call):
    (here / "jupyter-sessions.toml").write_text("""
        [actions]
        data = { command = "cat src/* > data", sources = ["src"], generates = ["data"] }
        fit = { command = "cat data >> model", needs = ["data"], generates = ["model"] }
    """)
    for text in "1122":
        source.write_text(text)
        call("fit")
    assert lines(here / "model") == ["12"]


def test_a_sweep_makes_again_what_another_has_written_over(here):
    for n in (1, 2, 1):
        js.sweep(command="echo $n > model", over={"n": [n]}, name="s", generates="model")
    assert lines(here / "model") == ["1"]


def test_a_running_job_is_not_joined_after_an_edit(here, source):
    options = {"command": f"cat src/* >> log; echo >> log; {UNTIL_GO}", "name": "job", "sources": "src"}
    first = js.start(**options)
    until_lines(here / "log", 1)
    assert js.start(**options).adopted
    source.write_text("2")
    with pytest.raises(js.ApiError, match=r"changed after its start.*--replace"):
        js.start(**options)
    js.start(**options, replace=True)
    assert (until_lines(here / "log", 2), first.end_reason) == (["1", "2"], "stopped")


def test_a_sweep_names_the_rows_from_before_an_edit(here, source, capsys):
    js.sweep(command="[ $n = 2 ] || echo x >> src/a*", over={"n": [1, 2]}, name="s", sources="src")
    assert "Out of date, since src/a [1].py changed: s-1." in capsys.readouterr().out


def test_a_row_that_a_retry_made_with_other_variables_is_not_reused(here):
    options = {
        "command": "echo $SIZE >> log; [ $SIZE = small ]",
        "over": {"n": [1]},
        "name": "s",
        "check": False,
    }
    js.sweep(**options, env={"SIZE": "big"})
    js.wait_all(js.retry("s", env={"SIZE": "small"}), check=True)
    assert not js.sweep(**options, env={"SIZE": "big"}, once=True).rows()[0]["succeeded"]


@RUN_OR_SWEEP
@pytest.mark.parametrize("pattern", ["o", "o/*.csv"])
def test_an_output_that_is_deleted_or_changed_is_made_again(here, call, pattern):
    options = {"command": "echo x >> log; mkdir -p o; echo whole | tee o/1.csv o/2.csv", "name": "g"}
    changes = [
        (lambda: None, 1),
        ((here / "o/2.csv").unlink, 2),
        (lambda: (here / "o/1.csv").write_text("part"), 3),
        ((here / "o/other.csv").touch, 3),
    ]
    for change, runs in changes:
        change()
        call(**options, generates=pattern)
        assert len(lines(here / "log")) == runs


def test_a_sweep_whose_jobs_declare_one_output_is_refused(here):
    with pytest.raises(js.ApiError, match=r"Jobs 1 and 2 would both write out-1.*\{dir\}"):
        js.sweep(command="echo $m > out-$n", over={"n": [1, 2], "m": [1, 2]}, generates="out-{n}")


def test_an_edit_during_the_run_counts_though_it_is_undone(here, source, capsys):
    options = {"command": f"echo >> log; {UNTIL_GO}; cat src/*", "name": "e", "sources": "src"}
    first = js.start(**options)
    until_lines(here / "log", 1)
    now = time.time_ns()
    eventually(
        lambda: source.write_text("2") and source.stat().st_ctime_ns > now
    )  # A file's clock is coarse.
    (here / "go").touch()
    first.wait()
    source.write_text("1")
    assert js.run(**options).output().strip() == "1"
    assert "changed during the last run" in capsys.readouterr().err


@pytest.mark.parametrize("pattern", ["src", "src/**"])
def test_a_linked_folder_is_a_source_and_a_loop_is_harmless(here, source, pattern):
    (here / "real").mkdir()
    (here / "src/raw").symlink_to("../real")
    (here / "src/loop").symlink_to(".")
    for text in "112":
        (here / "real/x").write_text(text)
        js.run(command="cat src/raw/x >> log", sources=pattern)
    assert lines(here / "log") == ["12"]


@RUN_OR_SWEEP
def test_once_does_not_hide_that_a_need_has_run_again(here, source, call):
    (here / "jupyter-sessions.toml").write_text("""
        [actions]
        data = { command = "cat src/* > data", sources = ["src"] }
        fit = { command = "cat data >> model", needs = ["data"] }
    """)
    for text in "1122":
        source.write_text(text)
        call("fit", once=True)
    assert lines(here / "model") == ["12"]


def test_a_reused_sweep_names_the_variables_that_differ(here, monkeypatch, capsys):
    for value in ("old", "new"):
        monkeypatch.setenv("DATA", value)
        js.sweep(command="true", over={"n": [1]}, name="s", once=True)
    assert "environment differs from yours in DATA." in capsys.readouterr().out


def test_once_runs_no_need_while_those_with_sources_are_up_to_date(here, source):
    (here / "jupyter-sessions.toml").write_text("""
        [actions]
        data = { command = "true", sources = ["src"] }
        fit = { command = "echo fit >> log", needs = ["data"] }
        report = { command = "echo report >> log", needs = ["fit"] }
    """)
    assert [js.run("report", once=True).adopted for _ in range(2)] == [False, True]
    assert lines(here / "log") == ["fit", "report"]


def test_what_a_run_generates_is_not_its_source(here, source):
    options = {"command": "chmod +x src/a*; date +%N > src/made", "sources": "src", "generates": "src/made"}
    assert [js.run(**options).adopted for _ in range(2)] == [False, True]


def test_a_new_source_among_the_outputs_is_seen(here, source):
    options = {"command": "touch src/made", "sources": "src/*.py", "generates": "src"}
    assert [js.run(**options).adopted for _ in range(2)] == [False, True]
    (here / "src/new.py").touch()
    assert not js.run(**options).adopted


def test_a_link_that_is_pointed_elsewhere_is_a_change(here):
    for year in ("2024", "2025"):
        (here / "data" / year).mkdir(parents=True)
        (here / "data" / year / "x").write_text(year)
    for year in ("2024", "2025"):
        (here / "data/latest").unlink(missing_ok=True)
        (here / "data/latest").symlink_to(year)
        assert js.run(command="cat data/latest/x", sources="data").output().strip() == year


def test_a_retry_does_not_vouch_for_outputs_that_it_did_not_make(here):
    options = {"command": "echo $n | tee -a log > out-$n; [ $n = 1 -o -e go ]", "over": {"n": [1, 2]}}
    options.update(name="s", generates="out-{n}", check=False)
    sweep = js.sweep(**options)
    (here / "out-1").write_text("junk")
    (here / "go").touch()
    sweep.retry().wait(check=True)
    js.sweep(**options)
    assert lines(here / "log") == ["1", "2", "2", "1"]


def test_a_run_that_made_nothing_vouches_for_nothing(here):
    js.run(command="true", generates="out")
    (here / "out").touch()
    assert not js.run(command="true", generates="out").adopted


def test_a_new_file_that_looks_like_an_output_is_a_new_source(here, source):
    (here / "src/README").touch()
    options = {"command": "touch src/*.py", "sources": "src", "generates": "src/*.py"}
    assert [js.run(**options).adopted for _ in range(2)] == [False, True]
    (here / "src/b.py").touch()
    assert not js.run(**options).adopted
