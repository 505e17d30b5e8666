"""`{dir}` and `snapshot`."""

import os
from pathlib import Path

import pytest

import jupyter_sessions as js
from tests.queues.steps import UNTIL_GO

from .steps import commit, git, write


def test_each_job_has_a_new_folder_that_git_ignores(here):
    commit(here, {"runs/mine.txt": ""})
    batch = js.sweep(command='[ -z "$(ls -A {dir})" ] && echo {N} > {dir}/model.txt', over={"N": [1, 2]})
    assert [Path(row["dir"], "model.txt").read_text() for row in batch.rows()] == ["1\n", "2\n"]
    write(here, {"runs/new.txt": ""})
    assert git(here, "status", "--porcelain") == "?? runs/new.txt"


def test_a_folder_is_made_only_when_asked_for(here):
    assert js.run(command="dir=1; echo ${dir}").info()["dir"] is None and not (here / "runs").exists()


def test_a_retry_gets_the_same_folder_and_a_purge_leaves_it(here, cli):
    job = js.submit(command="echo >> {dir}/tries; [ $(wc -l < {dir}/tries) = 3 ]", name="j", retries=1).wait()
    assert not job.succeeded
    (job,) = js.wait_all(js.retry("j"), check=True)
    folder = job.info()["dir"]
    cli("close", "--purge", "j")
    assert os.listdir(folder) == ["tries"]


def test_a_folder_is_one_word_wherever_the_project_is(here, monkeypatch):
    (root := here / "it's $HOME").mkdir()
    monkeypatch.chdir(root)
    done = js.run(command='touch {dir}/a "{dir}/b" "$OUT/c"', env={"OUT": "{dir}"}, name="../x y")
    assert Path(done.info()["dir"]).parent == root / "runs"
    assert sorted(os.listdir(done.info()["dir"])) == ["a", "b", "c"]


def test_a_snapshot_is_the_project_at_submission_with_its_data_linked(here):
    fit = (
        "import lib, new\nprint(lib.X, new.X, open('notes').read(), open('data/x').read())\nopen('out', 'w')"
    )
    commit(here, {"fit.py": fit, "src/lib.py": "X = 1", "notes": "1", ".gitignore": "data\n"})
    write(here, {"new.py": "X = 1"})
    js.submit(command=UNTIL_GO)
    job = js.submit(command="python fit.py", snapshot=True, env={"PYTHONPATH": here / "src"})
    write(here, {"src/lib.py": "X = 2", "new.py": "X = 2", "notes": "2", "data/x": "late", "go": ""})
    assert job.wait(check=True).output().strip() == "1 1 1 late"
    copy = Path(job.info()["snapshot"])
    assert (copy / "out").exists() and (copy / "data").is_symlink() and not (here / "out").exists()


def test_a_sweep_with_a_snapshot_goes_on_through_an_edit(here):
    commit(
        here,
        {
            "jupyter-sessions.toml": '[actions.fit]\ncommand = "sh fit.sh"\nsnapshot = true',
            "fit.sh": "echo score 1",
        },
    )
    batch = js.sweep("fit", over={"N": [1, 2, 3]}, metrics=["score"], wait=False)
    write(here, {"fit.sh": "echo score 100"})
    assert [row["score"] for row in batch.wait().rows()] == [1, 1, 1]
    assert len(list(here.glob("runs/*/*"))) == 1


@pytest.mark.slow
def test_a_snapshot_past_the_limit_is_refused_with_the_largest_files(here):
    commit(here, {"small": "", "large": ""})
    os.truncate(here / "large", 300 * 1024**2)
    with pytest.raises(js.ApiError, match=r"256 MiB.*large \(300 MiB\)"):
        js.submit(command="true", snapshot=True)
    assert not (here / "runs").exists()


def test_a_snapshot_refuses_a_command_that_would_run_the_original(here):
    write(here, {"fit.py": ""})
    with pytest.raises(js.ApiError, match="relative path"):
        js.run(command=f"python {here}/fit.py", snapshot=True)
