"""What is noted of a run's code, and what is done with that."""

import os
import sys
from importlib.metadata import version

import jupyter_sessions as js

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
