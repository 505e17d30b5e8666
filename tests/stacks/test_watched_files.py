"""What a watch covers, and what counts as a change."""

import json
import os
import subprocess

import pytest

from jupyter_sessions.host.runs.watched_files import WatchedFiles


@pytest.fixture
def project(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (tmp_path / ".gitignore").write_text("*.log\nbuild/\n.env\n")
    return tmp_path


def write(folder, names):
    for name in names.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("0")


def files(folder, *watch, generates=()):
    return WatchedFiles(str(folder), watch, generates, folder / "store")


def covered(folder, *watch, **options):
    return " ".join(sorted(files(folder, *watch, **options).scan().keys() - {".gitignore"}))


@pytest.mark.parametrize("pattern", [".", "**", "**/*", "{*,.config}"])
def test_only_outputs_ignored_files_and_temporary_ones_are_passed_over(project, pattern):
    write(project, ".config/a.toml movie.swf out/by-hand src/:odd")
    write(project, "out/made a.log build/a src/a~ src/.a.swp src/.~a src/.ipynb_checkpoints/a store/a")
    write(project, "cache/CACHEDIR.TAG node_modules/a src/__pycache__/a.pyc")
    found = covered(project, pattern, generates=("out", "!out/by-hand"))
    assert found == ".config/a.toml movie.swf out/by-hand src/:odd"


def test_what_git_ignores_is_watched_if_it_is_tracked_or_asked_for(project):
    write(project, ".env a.py build/deep/a logs/a.log kept.log")
    subprocess.run(["git", "add", "-f", "kept.log"], cwd=project, check=True)
    assert covered(project, ".") == "a.py kept.log"
    assert covered(project, "{.env,a.py}", "build", "logs/*.log") == ".env a.py build/deep/a logs/a.log"


def test_a_folder_whose_contents_git_ignores_is_watched_if_it_is_asked_for(project):
    (project / ".gitignore").write_text("data/*\n!data/.gitkeep\n!data/example.csv\n*.js\n")
    write(project, "data/.gitkeep data/example.csv data/real.csv data/deep/a.csv a.js a.ts")
    assert covered(project, "data") == "data/.gitkeep data/deep/a.csv data/example.csv data/real.csv"
    assert covered(project, "data/*.csv") == "data/example.csv data/real.csv"
    assert covered(project, "data/**/*.csv") == "data/deep/a.csv data/example.csv data/real.csv"
    assert covered(project, ".") == covered(project, "**") == "a.ts data/.gitkeep data/example.csv"
    assert covered(project, "*.{js,ts}") == "a.ts"


def test_a_pattern_for_ignored_files_enters_no_other_ignored_folder(project):
    (project / ".gitignore").write_text("*.csv\n!example.csv\nbuild\n_*\n")
    write(project, "example.csv in.csv build/out.csv a.py _b.py build/c.py")
    assert covered(project, "**/*.csv") == "example.csv in.csv"
    assert covered(project, "**/*.py") == "a.py"


def test_a_link_or_a_submodule_does_not_end_what_git_ignores(project):
    write(project, "real/a real/a.log src/inner/a src/inner/a.tmp src/z src/z.log")
    (project / "src/link").symlink_to("../real")
    (project / "src/inner/.gitignore").write_text("*.tmp\n.gitignore")
    subprocess.run(["git", "init", "-q", project / "src/inner"], check=True)
    gitlink = ["git", "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},src/inner"]
    subprocess.run(gitlink, cwd=project, check=True)
    assert covered(project, "src") == "src/inner/a src/link/a src/z"


def test_an_unreadable_folder_hides_no_other(project):
    write(project, "src/a/x src/b/x src/c/x")
    (project / "src/b").chmod(0)
    try:
        assert {"src/a/x", "src/c/x"} <= set(covered(project, "src").split())
    finally:
        (project / "src/b").chmod(0o700)


def test_the_same_bytes_or_new_times_are_no_change(project):
    write(project, "a")
    before = (watched := files(project, "a")).scan()
    write(project, "a")
    (project / "a").chmod(0o660)
    assert watched.scan() == before


def test_other_bytes_under_the_same_times_are_a_change(project, monkeypatch):
    """As where a file system keeps whole seconds."""
    write(project, "a")
    real, first = os.stat, (project / "a").stat()
    monkeypatch.setattr(
        os, "stat", lambda path, **more: first if str(path)[-2:] == "/a" else real(path, **more)
    )
    before = (watched := files(project, "a")).scan()
    (project / "a").write_text("1")
    assert watched.scan() != before


def test_a_snapshot_of_the_first_release_shows_only_real_changes(project):
    write(project, "a b")
    (project / "watched.json").write_text(json.dumps({"a": (project / "a").stat().st_ctime_ns, "b": 1}))
    before, now = (watched := files(project, "{a,b}")).at_start(project), watched.scan()
    assert [before[name] == now[name] for name in "ab"] == [True, False]
