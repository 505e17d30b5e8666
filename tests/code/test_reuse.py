"""Reuse has one rule, for `once`, `sources` and `generates`."""

import functools
import os

import pytest

import jupyter_sessions as js
from tests.queues.steps import UNTIL_GO, lines, until_lines
from tests.support.waiting import eventually

from .steps import commit, write

RUN_OR_SWEEP = pytest.mark.parametrize("call", [js.run, functools.partial(js.sweep, over={"n": [1]})])


@RUN_OR_SWEEP
@pytest.mark.parametrize("option", [{"once": True}, {"sources": "in"}, {"generates": "out"}], ids=str)
def test_an_edit_or_a_variable_that_the_code_reads_ends_reuse(here, monkeypatch, capsys, call, option):
    commit(
        here,
        {"go.sh": ". ./lib.sh; echo $V $DATA | tee out >> log", "lib.sh": "V=1", "in": "", "other.sh": ""},
    )
    for change, reason in [
        (lambda: monkeypatch.setenv("DATA", "small"), ""),
        (lambda: (write(here, {"other.sh": "x"}), monkeypatch.setenv("UNREAD", "1")), "in UNREAD"),
        (lambda: write(here, {"lib.sh": "V=2"}), "again, since lib.sh changed"),
        (lambda: monkeypatch.setenv("DATA", "full"), "again, since $DATA changed"),
    ]:
        change()
        call(command="sh go.sh", name="a", **option)
        assert reason in "".join(capsys.readouterr())
    assert lines(here / "log") == ["1 small", "2 small", "2 full"]


def test_an_edited_recipe_is_not_up_to_date(here):
    write(
        here, {"in": "", "jupyter-sessions.toml": '[actions.report]\nsources = ["in"]\ngenerates = ["out"]'}
    )
    for word in ("old", "new", "new"):
        write(here, {"Makefile": f"report:\n\t@echo {word} | tee out >> log\n"})
        js.run("report")
    assert lines(here / "log") == ["old", "new"]


@RUN_OR_SWEEP
def test_a_move_to_a_cell_or_a_chown_runs_nothing_again(here, call):
    write(here, {"large.json": b"0" * 2**21})
    call(command="echo large.json >> log", sources="large.json")
    os.chown(here / "large.json", os.getuid(), os.getgid())
    call(command="echo large.json >> log\n", script=True, sources="large.json", timeout=60)
    assert len(lines(here / "log")) == 1


def test_a_widened_sweep_marks_its_reused_rows_and_keeps_their_folders(here, capsys):
    options = {"command": "echo {n} > {dir}/m", "name": "s", "generates": "{dir}/m"}
    first = js.sweep(**options, over={"n": [1, 2]}).rows()
    os.unlink(f"{first[1]['dir']}/m")
    rows = js.sweep(**options, over={"n": [1, 2, 3]}).rows()
    assert [row["reused"] for row in rows] == [True, False, False] and rows[0]["dir"] == first[0]["dir"]
    assert "succeeded (reused)" in (shown := capsys.readouterr().out) and "/m is missing" in shown


def test_a_script_that_git_ignores_is_compared_by_its_time(here):
    commit(here, {".gitignore": "local.sh\n", "local.sh": "echo 1 >> log"})
    options = {"command": "sh local.sh", "once": True}
    assert [js.run(**options).adopted for _ in range(2)] == [False, True]
    write(here, {"local.sh": "echo 2 >> log"})
    js.run(**options)
    assert lines(here / "log") == ["1", "2"]


def test_code_that_was_edited_during_the_run_counts_though_it_is_put_back(here, capsys):
    write(here, {"a.sh": "echo 1"})
    options = {"command": f"sleep 0.1; echo >> log; {UNTIL_GO}; sh a.sh", "name": "e", "once": True}
    first = js.start(**options)
    until_lines(here / "log", 1)
    write(here, {"a.sh": "echo 2", "go": ""})
    eventually(lambda: first.wait().info()["edited_files"] == ["a.sh"])
    write(here, {"a.sh": "echo 1"})
    assert js.run(**options).output().strip() == "1" and "during the last run" in capsys.readouterr().err


def test_an_edit_that_brings_an_old_time_counts_and_a_chmod_does_not(here):
    write(here, {"a.sh": "echo 1", "b.sh": "echo 1", "new": "echo 2"})
    command = "sleep 0.1; chmod 600 b.sh; cp -p new a.sh; sh a.sh; sh b.sh"
    done = js.run(command=command, name="synced")
    assert eventually(lambda: done.info()["edited_files"]) == ["a.sh"]


def test_a_file_of_actions_that_sets_variables_is_compared_and_not_saved(here, cli, shared_sandbox):
    for value in ("hunter2", "hunter3"):
        write(here, {"jupyter-sessions.toml": f"[actions.a]\ncommand = 'true'\nenv.KEY = '{value}'"})
        js.run("a", name=value).info()
    assert cli("diff", "hunter2", "hunter3").stdout == "jupyter-sessions.toml may differ: it was not saved.\n"
    assert b"hunter" not in b"".join(
        path.read_bytes() for path in shared_sandbox.sessions.glob("stores/0/code/*")
    )


def test_it_says_why_even_if_there_is_nothing_to_compare(here, capsys):
    for command, reason in [
        ("false", ""),
        ("false", "did not succeed"),
        ("true", "command or settings differ"),
    ]:
        js.run(command=command, name="a", once=True, check=False)
        assert reason in capsys.readouterr().err


def test_a_purge_erases_the_code_that_no_other_run_has(here, cli, shared_sandbox):
    def saved():
        return {path.read_text() for path in (shared_sandbox.sessions / "stores/0/code").iterdir()}

    write(here, {"a.sh": ": of a", "b.sh": ": of b", "c.sh": ": of c"})
    js.run(command="sh a.sh b.sh", name="a")
    js.sweep(command="sh b.sh", over={"n": [1]}, name="b")
    js.run(command="sh c.sh", name="c").close()
    cli("close", "--purge", "a")
    assert saved() >= {": of b", ": of c"} and ": of a" not in saved()
    js.run(command="sh a.sh b.sh", name="a")
    assert ": of a" in saved()


@pytest.mark.parametrize(("script", "ignored"), [("local.sh", "local.sh"), ("local.env", "")])
def test_a_variable_that_only_an_unsaved_file_mentions_ends_reuse(here, monkeypatch, script, ignored):
    commit(here, {".gitignore": ignored, script: "#!/bin/sh\necho $DATA >> log"})
    for data in ("small", "small", "full"):
        monkeypatch.setenv("DATA", data)
        js.run(command=f". ./{script}", once=True)
    assert lines(here / "log") == ["small", "full"]


def test_a_variable_that_a_file_of_actions_with_env_mentions_ends_reuse(here, monkeypatch):
    tasks = '[tool.jupyter-sessions.actions.fit]\ncommand = "sh fit.sh"\nenv = {A = "1"}\n'
    commit(here, {"pyproject.toml": f'{tasks}[tool.fit]\ndata = "$DATA"', "fit.sh": "echo >> log"})
    for data in ("small", "small", "full"):
        monkeypatch.setenv("DATA", data)
        js.run("fit", once=True)
    assert len(lines(here / "log")) == 2


def test_a_small_edit_to_a_large_source_ends_reuse_though_it_keeps_the_size_and_time(here):
    """As after `cp -p` of another shard from the same archive."""
    for byte in (b"a", b"a", b"b"):
        write(here, {"large": b"0" * 99_999 + byte + b"0" * 2**21})
        os.utime(here / "large", (1e9, 1e9))
        js.run(command="tr -d 0 < large >> log", sources="large")
    assert lines(here / "log") == ["ab"]


def test_sources_that_are_too_large_to_read_are_still_not_taken_for_the_same(here):
    for byte in (b"a", None, b"b"):
        with open(here / "huge", "ab") as file:
            if byte:
                file.truncate(0)
                file.write(byte), file.flush(), file.truncate(2**33)
                os.utime(file.fileno(), (1e9, 1e9))
        js.run(command="head -c1 huge >> log", sources="huge")
    assert lines(here / "log") == ["ab"]


@RUN_OR_SWEEP
@pytest.mark.parametrize("name", ["local.sh", "local.json"])
@pytest.mark.parametrize("put", [os.rename, os.symlink])
def test_an_older_file_in_place_of_an_unsaved_one_ends_reuse(here, capsys, call, name, put):
    commit(here, {".gitignore": "local.*"})
    for each in ("local.a", "local.b"):
        write(here, {each: each[-1]})
        os.utime(here / each, (1e9, 1e9))
    for each in ("local.a", "local.b"):
        (here / name).unlink(missing_ok=True)
        put(here / each, here / name)
        for _ in range(2):
            call(command=f"cat {name} >> log", name="a", once=True)
    assert lines(here / "log") == ["ab"] and "changed" in "".join(capsys.readouterr())


def test_an_edit_to_one_jobs_unsaved_settings_runs_only_that_job_again(here):
    write(here, {"a.json": "1", "b.json": "2"})
    for _ in range(2):
        js.sweep(command="cat {file} >> log", over={"file": ["a.json", "b.json"]}, jobs=1, once=True)
        write(here, {"a.json": "3"})
    assert lines(here / "log") == ["123"]


def test_a_reused_run_does_not_say_that_it_ran_again(here, capsys):
    said = []
    for text, is_quiet in [("1", False), ("2", False), ("2", False), ("2", True)]:
        write(here, {"in": text})
        js.run(command="echo >> log", sources="in", quiet=is_quiet)
        said.append("Run again" in "".join(capsys.readouterr()))
    assert said == [False, True, False, False] and len(lines(here / "log")) == 2
