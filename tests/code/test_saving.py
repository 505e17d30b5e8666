"""What is noted of a run's code, and what is done with that."""

import os
import sys
from importlib.metadata import version

import jupyter_sessions as js
from tests.support.waiting import eventually

from .steps import commit, git, write


def test_a_script_that_the_commit_lacks_is_never_clean(here, cli):
    head = commit(here, {"old.py": "", ".gitignore": "ignored.py\n"})
    write(here, {"new.py": "import old", "ignored.py": ""})
    found = [js.run(command=f"python {name}.py", name=name).info() for name in ("old", "new", "ignored")]
    assert [(each["commit"], each["dirty"]) for each in found] == [(head, False), (head, True), (head, True)]
    assert [each["code_files"] for each in found] == [["old.py"], ["new.py", "old.py"], []]
    assert os.path.samefile(found[0]["python"], sys.executable)
    shown = cli("info", "new").stdout
    assert "clean" not in shown and "new.py, old.py" in shown and f"pytest {version('pytest')}" in shown


def test_a_row_says_that_an_ignored_script_changed_while_it_ran(here):
    commit(here, {".gitignore": "local.sh\n", "local.sh": "V=1"})
    batch = js.sweep(command=". ./local.sh; sleep 0.1; echo V=2 | tee local.sh", over={"n": [1]})
    eventually(lambda: "local.sh changed while it ran" in batch.rows()[0]["notes"])


def test_a_run_names_the_commit_that_was_just_made(here):
    for text in "123":
        head = commit(here, {"a.txt": text})
        assert js.run(command="true").info()["commit"] == head
    git(here, "reset", "--soft", "HEAD~")
    info = js.run(command="true").info()
    assert (info["commit"], info["changed_files"]) == (git(here, "rev-parse", "HEAD"), ["a.txt"])


def test_a_version_is_saved_once_and_nothing_that_git_ignores(here, shared_sandbox):
    commit(here, {"fit.py": "import keys", ".gitignore": "keys.*\n", "notes.txt": "a"})
    write(here, {"keys.py": "KEY = 'hunter2'", "keys.yaml": "key: hunter2", "notes.txt": "changed notes"})
    folder = shared_sandbox.sessions / "stores/0/code"
    js.run(command="python fit.py keys.yaml").info()
    saved = {path: path.read_bytes() for path in folder.iterdir()}
    js.run(command="python fit.py keys.yaml again").info()
    assert set(folder.iterdir()) == set(saved)
    assert b"changed notes" in saved.values() and b"hunter2" not in b"".join(saved.values())


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_checkout_is_the_project_as_the_run_saw_it(here, cli, tmp_path):
    commit(
        here, {"a/kept.bin": b"\0", "notes.txt": "a", "gone.txt": "", "b.bin": b"\0", ".gitignore": "data\n"}
    )
    write(here, {"go": "#!/bin/sh\necho first", "notes.txt": "b\r\n", "b.bin": b"\0\0", "data": "1"})
    (here / "gone.txt").unlink()
    (here / "go").chmod(0o755)
    first = js.run(command="./go", name="draft")
    first.info()  # This waits for git, which a start does only for a second.
    commit(here, {"go": "#!/bin/sh\necho second", "notes.txt": "c"})
    js.run(command="./go", name="draft")
    assert "b.bin" in cli("checkout", first.run_id, str(tmp_path)).stdout
    assert files_in(tmp_path) == {
        "a/kept.bin": b"\0",
        "notes.txt": b"b\r\n",
        "b.bin": b"\0",
        ".gitignore": b"data\n",
        "go": b"#!/bin/sh\necho first",
    }
    assert os.access(tmp_path / "go", os.X_OK) and not git(here, "status", "--porcelain")
    assert "not empty" in cli("checkout", "draft", ".", code=1).stderr


def test_a_project_inside_a_repository_is_checked_out_alone(here, cli, monkeypatch, tmp_path):
    commit(here, {"other.txt": "", "inner/jupyter-sessions.toml": "", "inner/a.txt": "1"})
    write(here, {"other.txt": "2", "inner/a.txt": "2"})
    monkeypatch.chdir(here / "inner")
    cli("checkout", js.run(command="true").run_id, str(tmp_path))
    assert files_in(tmp_path) == {"jupyter-sessions.toml": b"", "a.txt": b"2"}


def test_diff_shows_the_command_and_the_code(here, cli):
    commit(here, {"fit.py": "import scale\n", "scale.py": "SCALE = 1\n", "notes.txt": "a\n"})
    js.run(command="python fit.py", name="old")
    assert cli("diff", "old").stdout.startswith("Nothing differs")
    write(here, {"scale.py": "SCALE = 2\n", "notes.txt": "b\n"})
    js.run(command="python fit.py 2", name="new")
    patch = "--- a/notes.txt\n+++ b/notes.txt\n@@ -1 +1 @@\n-a\n+b\n"
    patch += "--- a/scale.py\n+++ b/scale.py\n@@ -1 +1 @@\n-SCALE = 1\n+SCALE = 2\n"
    assert cli("diff", "old").stdout == patch
    assert cli("diff", "old", "new").stdout == f"Command: python fit.py → python fit.py 2\n{patch}"


def test_git_ignores_a_checkout_under_runs_and_no_other_file_there(here, cli):
    commit(here, {"a.txt": ""})
    key = js.run(command="true").run_id
    for folder in ("runs/best", "runs/a/[b]*"):
        cli("checkout", key, folder)
    write(here, {"runs/mine.txt": ""})
    assert git(here, "status", "--porcelain", "-uall") == "?? runs/mine.txt"


def test_diff_names_a_setting_that_it_cannot_compare(here, cli):
    commit(here, {})
    write(here, {"config.json": "1"})
    js.run(command="cat config.json", name="fit")
    write(here, {"config.json": "2"})
    assert cli("diff", "fit").stdout == "config.json may differ: it was not saved.\n"
