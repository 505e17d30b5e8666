"""`sources` and `generates`."""

import os

import pytest

import jupyter_sessions as js

from .steps import lines

BUILD = {"command": "echo x >> log; cat src/* > out", "sources": "src", "generates": ["out"]}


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
    runs = [js.run(command=f"echo {n} > out", name="make", generates="out") for n in (1, 2, 1)]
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
