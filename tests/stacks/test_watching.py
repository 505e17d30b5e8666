import contextlib
import signal
import sqlite3
import subprocess
import sys
import time

import pytest

import jupyter_sessions as js
from jupyter_sessions.host.schedule.watching.loops import QUIET_MS
from tests.queues.steps import UNTIL_GO, lines, until_lines
from tests.support.kernels import Kernel
from tests.support.waiting import eventually


def watching(name="w"):
    """Once its run has ended."""
    return eventually(
        lambda: [each.waiting_for for each in js.list_sessions() if each.name == name and each.waiting_for]
    )[0]


def notices():
    return str([each._run.state["notices"] for each in js.list_sessions()])


def until_looping(path):
    eventually(lambda: f"next change, since each run itself changes {path}" in notices(), timeout=90)
    assert "`generates`" in notices()


@pytest.fixture
def source(here):
    (here / "src").mkdir()
    (here / "src" / "a").write_text("0\n")
    return here / "src" / "a"


def test_an_edit_while_a_need_runs_is_not_lost(here, source):
    (here / "jupyter-sessions.toml").write_text(f"""
        [actions]
        build = "cp src/a built; {UNTIL_GO}"
        w = {{ command = "cat built >> log", needs = ["build"], watch = ["src"] }}
    """)
    js.submit("w", name="w")
    until_lines(here / "built", 1)
    source.write_text("1\n")
    (here / "go").touch()
    eventually(lambda: lines(here / "log")[-1:] == ["1"])


@pytest.mark.slow
def test_an_edit_that_a_need_has_read_counts_though_it_is_undone(here, source):
    (here / "jupyter-sessions.toml").write_text(f"""
        [actions]
        build = "echo > began; until [ -e edited ]; do sleep 0.02; done; sleep 2; cp src/a built; {UNTIL_GO}"
        w = {{ command = "cat built >> log", needs = ["build"], watch = ["src"] }}
    """)
    js.submit("w", name="w")
    until_lines(here / "began", 1)
    source.write_text("1\n")
    (here / "edited").touch()
    until_lines(here / "built", 1)
    source.write_text("0\n")
    (here / "go").touch()
    assert until_lines(here / "log", 2) == ["1", "0"]


def test_a_new_kind_of_source_restarts_a_service_and_so_does_each_edit_of_it(here, source):
    js.start(command="cat src/* >> log; echo up; sleep 600", name="w", watch="src", ready_text="up")
    for text in ("first", "second"):
        (here / "src/query.sql").write_text(f"{text}\n")
        eventually(lambda text=text: text in lines(here / "log"))


@pytest.mark.parametrize("command", ["grep -o src/a /dev/null", "grep -o src/a src/a", "exec 3>> src/a"])
def test_a_file_that_the_run_only_seems_to_write_is_watched(here, source, command):
    js.start(command=f"{command}; cat src/a >> log; sleep 600", name="w", watch="src")
    for count in (1, 2):
        until_lines(here / "log", count)
        source.write_text(f"{count}\n")
    assert until_lines(here / "log", 3) == ["0", "1", "2"]


def test_a_database_that_the_run_holds_open_is_watched(here):
    (here / "serve.py").write_text(
        "import sqlite3, time\ndb = sqlite3.connect('data.db')\n"
        "print(*db.execute('select count(*) from t').fetchone(), flush=True)\ntime.sleep(600)"
    )
    with contextlib.closing(sqlite3.connect(here / "data.db", isolation_level=None)) as db:
        db.execute("create table t (x)")
        js.start(command=f"{sys.executable} serve.py >> log", name="w", watch="data.db", grace=0)
        for count in (1, 2):
            until_lines(here / "log", count)
            db.execute("insert into t values (1)")
    assert until_lines(here / "log", 3) == ["0", "1", "2"]


def test_braces_are_alternatives_and_a_bang_leaves_out(here, source):
    for name in ("a.js", "b.ts", "b.test.ts"):
        (here / "src" / name).write_text("one\n")
    js.run(command="cat src/b.ts >> log", name="w", watch=["src/*.{js,ts}", "!**/*.test.*"])
    for name in ("b.test.ts", "a", "b.ts"):
        (here / "src" / name).write_text("edited\n")
    assert until_lines(here / "log", 2) == ["one", "edited"]
    assert "Run again, since src/b.ts changed." in notices()


def test_a_write_that_sends_no_event_is_seen(here, source):
    """As another machine's is on NFS. One through a hard link elsewhere does the same."""
    (here / "far").mkdir()
    (here / "far/a").hardlink_to(source)
    js.run(command="cat src/a >> log", name="w", watch="src")
    watching()
    (here / "far/a").write_text("1\n")
    assert until_lines(here / "log", 2) == ["0", "1"]


def test_a_moved_folder_a_links_target_and_a_dot_file_are_edits(here, source):
    for name in ("old/test", "far/target"):
        (here / name).parent.mkdir()
        (here / name).touch()
    (here / "src" / "link").symlink_to(here / "far" / "target")
    js.run(command="echo x >> log", name="w", watch="src")
    edits = [
        lambda: (here / "old").rename(here / "src/old"),
        lambda: (here / "far/target").write_text("1"),
        (here / "src/.env").touch,
    ]
    for count, edit in enumerate(edits, 2):
        watching()
        edit()
        until_lines(here / "log", count)


def test_a_script_that_is_being_read_is_no_output_and_a_wait_gets_the_last_run(here):
    (script := here / "job.sh").write_text("echo 0 >> log; sleep 600\ntrue\n")
    job = js.start(command="bash job.sh", name="w", watch="job.sh")
    until_lines(here / "log", 1)
    script.write_text("echo 1 >> log\n")
    assert job.wait().succeeded


def test_a_typed_pattern_starts_at_the_callers_folder(here, source):
    (here / "src" / "Makefile").write_text("show:\n\tcat a >> ../log\n")
    js.run("src/show", name="w", watch="src/a")
    for count in (1, 2):
        watching()
        source.write_text(f"{count}\n")
        assert until_lines(here / "log", count + 1)[-1] == str(count)


@pytest.mark.slow
def test_a_run_that_changes_its_own_file_comes_to_rest_and_still_follows_edits(here, source):
    js.run(command="cat src/a >> log; echo x >> src/made", name="w", watch="src")
    until_looping("src/made")
    watching()
    for file in (source, here / "src/made"):
        runs = len(lines(here / "log"))
        file.write_text("1\n")
        assert until_lines(here / "log", runs + 1)[-1] == "1"
        watching()


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "echo x >> src/made; sleep 600",
        "sleep 2; echo x >> src/made; sleep 600",
        "while sleep 0.1; do echo x >> src/made; done",
        "(sleep 1; echo $$) > src/made",
        "touch src/made$$",
    ],
)
def test_each_way_of_starting_itself_comes_to_rest(here, source, command):
    js.start(command=f"cat src/a >> log; {command}", name="w", watch="src")
    until_looping("src/made")
    source.write_text("1\n")
    eventually(lambda: lines(here / "log")[-1] == "1")


@pytest.mark.slow
def test_a_busy_service_that_rewrites_a_file_as_it_starts_still_follows_edits_of_it(here, source):
    command = "head -1 src/a >> log; echo $$ >> src/a; while sleep 0.05; do echo busy; done"
    js.start(command=command, name="w", watch="src")
    until_looping("src/a")

    def edit_later():
        """The host must have seen the file rest, which takes longer on a busy machine."""
        time.sleep(QUIET_MS / 1000 + 2)
        if lines(here / "log")[-1] != "1":
            source.write_text(f"1\n{time.time()}\n")
        return lines(here / "log")[-1] == "1"

    eventually(edit_later, timeout=90)


@pytest.mark.slow
def test_two_watches_that_start_each_other_come_to_rest(here):
    for ours, theirs in ("ab", "ba"):
        js.run(command=f"echo x >> {theirs}", name=ours, watch=ours)
    until_looping("")


@pytest.mark.slow
@pytest.mark.parametrize("seconds", [0.6, 1.5])
def test_steady_saves_under_a_busy_service_are_never_taken_for_its_own(here, source, seconds):
    js.start(command="cat src/a >> log; while sleep 0.05; do echo busy; done", name="w", watch="src")
    for count in range(1, 13):
        time.sleep(seconds)
        source.write_text(f"{count}\n")
        assert "Waiting" not in notices()
    eventually(lambda: lines(here / "log")[-1] == "12")


def test_a_burst_is_one_run_and_outputs_and_ignored_files_start_none(here, source):
    subprocess.run(["git", "init", "-q"], check=True)
    (here / ".gitignore").write_text("*.tmp")
    command = "cat src/a >> log; date +%N > src/made; exit 3"
    first = js.run(command=command, name="w", watch="**/*", generates=["log", "src/made"], check=False)
    assert watching() == "a change; the last run failed with exit code 3"
    for round in (1, 2):
        (here / "src" / "x.tmp").write_text(str(round))
        (here / "src" / "a~").write_text(str(round))
        for save in range(5):
            with source.open("r+") as file:  # To truncate it could mean a wait for the disk.
                file.write(f"{round}.{save}\n")
        until_lines(here / "log", round + 1)
        watching()
    assert "Run again, since src/a changed." in repr(js.get("w")._run.state["notices"])
    first.stop()
    assert [each.status for each in js.list_sessions()] == ["exited"]
    assert lines(here / "log") == ["0", "1.4", "2.4"]


def test_a_service_is_restarted_with_its_needs_at_each_edit(here, source):
    (here / "jupyter-sessions.toml").write_text("""
        [actions]
        build = "cp src/a built"
        [actions.w]
        command = "cat built >> log; echo up; sleep 600"
        needs = ["build"]
        watch = ["src"]
        ready = { text = "up" }
    """)
    js.start("w")
    for count in (1, 2):
        source.write_text(f"{count}\n")
        until_lines(here / "log", count + 1)
    js.get("w").stop()
    assert lines(here / "log") == ["0", "1", "2"]
    assert all(each.status == "exited" for each in js.list_sessions())


def test_what_a_need_generates_before_the_run_starts_does_not_start_it_again(here, source):
    (here / "jupyter-sessions.toml").write_text("""
        [actions]
        build = { command = "sleep 0.3; cp src/a src/built", sources = ["src/a"], generates = ["src/built"] }
        w = { command = "cat src/built >> log", needs = ["build"], watch = ["src"] }
    """)
    js.run("w")
    for count in (1, 2):
        watching()
        source.write_text(f"{count}\n")
        eventually(lambda count=count: str(count) in lines(here / "log"))
    watching()
    assert "src/built" not in notices()
    watching()
    assert lines(here / "log") == ["0", "1", "2"]
    (here / "src/built").write_text("by hand\n")
    assert until_lines(here / "log", 4)[3:] == ["2"]


def test_a_failed_need_or_a_broken_file_does_not_end_the_watch(here, source):
    actions = """
        [actions]
        check = "grep -v bad src/a"
        w = { command = "cat src/a >> log", needs = ["check"], watch = ["src/*"] }
    """
    (file := here / "jupyter-sessions.toml").write_text(actions)
    js.run("w")
    source.write_text("bad\n")
    eventually(lambda: watching() == "a change; the last run did not start")
    file.write_text("[actions")
    source.write_text("1\n")
    eventually(lambda: "could not be run again" in notices())
    file.write_text(actions)
    assert until_lines(here / "log", 2) == ["0", "1"]


def test_a_change_while_no_host_runs_is_seen_by_the_next(inside, standalone):
    source = inside.write("a", "0\n")
    js.run(command='echo "$(cat a)$K" >> log', name="w", watch="a", env={"K": "k"})
    watching()
    (inside.sessions / "run/0/takeover.json").unlink()
    standalone.stop()
    source.write_text("1\n")
    standalone.start()
    assert until_lines(inside.project / "log", 2) == ["0k", "1k"]


def test_the_cell_shows_the_latest_run(shared_sandbox, source):
    kernel = Kernel(shared_sandbox)
    cell = kernel.run("%session run --name w --watch 'src/*' -- echo got $(cat src/a)")
    for count in (1, 2):
        source.write_text(str(count))
        kernel.until(lambda count=count: f"got {count}" in cell.shown and "succeeded" in cell.shown)
    assert "until it is stopped" in cell.shown
    kernel.run("%session stop w")
    kernel.until(lambda: "until it is stopped" not in cell.shown)
    assert all(each.status == "exited" for each in js.list_sessions())


def test_the_cell_follows_a_watch_whose_first_need_failed(shared_sandbox, here, source):
    (here / "jupyter-sessions.toml").write_text("""
        [actions]
        check = "grep 1 src/a"
        w = { command = "echo got $(cat src/a)", needs = ["check"], watch = ["src"] }
    """)
    kernel = Kernel(shared_sandbox)
    cell = kernel.execute("%session run w")
    assert 'needs "check"' in cell.error
    source.write_text("1")
    kernel.until(lambda: "got 1" in cell.shown and "✖" not in cell.shown)


def test_the_command_line_follows_each_run_until_ctrl_c(cli, source):
    process = cli.begin("run", "--name", "w", "--watch", "src/*", "--", "cat src/a; exit 1")
    assert process.stdout.readline() == "0\n"
    watching()
    source.write_text("1\n")
    assert process.stdout.readline() == "1\n"
    process.send_signal(signal.SIGINT)
    cli.finish(process, 130)
    assert all(each.status == "exited" for each in js.list_sessions())


@pytest.mark.parametrize("files", [{"sources": "src"}, {"generates": "out"}])
def test_a_watch_starts_though_its_last_run_is_up_to_date(here, source, files):
    options = {"command": "cat src/a | tee out >> log", "name": "w", "watch": "src", **files}
    js.run(**options).stop()
    js.run(**options)
    watching()
    source.write_text("1\n")
    assert until_lines(here / "log", 3) == ["0", "0", "1"]


def test_going_back_to_a_file_is_an_edit(here, source):
    other = here / "src" / "b"
    other.write_text("0\n")
    js.start(command="echo $(cat src/*) >> log; sleep 600", name="w", watch="src")
    for count, file in enumerate([source, other, source], 1):
        until_lines(here / "log", count)
        file.write_text(f"{count}\n")
    assert until_lines(here / "log", 4)[-1] == "3 2"
