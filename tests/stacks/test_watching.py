import signal
import subprocess
import time

import pytest

import jupyter_sessions as js
from jupyter_sessions.runtime.watching.blame import Change, Span, Verdict, is_repeat, verdict
from tests.queues.steps import UNTIL_GO, lines, until_lines
from tests.support.kernels import Kernel
from tests.support.waiting import eventually


def watching(name="w"):
    """Once its run has ended."""
    return eventually(
        lambda: [each.waiting_for for each in js.list_sessions() if each.name == name and each.waiting_for]
    )[0]


@pytest.fixture
def source(here):
    (here / "src").mkdir()
    (here / "src" / "a").write_text("0\n")
    return here / "src" / "a"


@pytest.mark.parametrize(
    ("change", "wanted"),
    [
        (Change(), Verdict.EDIT),
        (Change(is_written=True), Verdict.OUTPUT),
        (Change(is_new=True), Verdict.DOUBT),
        (Change(is_new=True, is_in_a_quick_run=True), Verdict.OUTPUT),
        (Change(is_new=True, looks_like_a_source=False), Verdict.OUTPUT),
        (Change(is_repeat=True), Verdict.OUTPUT),  # A run from before the watch wrote it too.
        (Change(is_repeat=True, streak=1), Verdict.EDIT),  # A second save, as soon as the first.
        (Change(is_repeat=True, streak=4), Verdict.DOUBT),
        (Change(streak=5, is_on_trial=True), Verdict.EDIT),
        (Change(is_repeat=True, streak=5, is_on_trial=True), Verdict.OUTPUT),
    ],
)
def test_whose_change_it_is(change, wanted):
    assert verdict(change) is wanted


def test_a_repeat_comes_as_far_into_a_run_of_the_same_command():
    now, earlier = [Span("a", 50_000, None)], [Span("a", 0, 9000), Span("b", 20_000, 29_000)]
    assert [is_repeat(54_000, now, before, earlier) for before in (4200, 1000, 24_000, 14_000)] == [
        True,
        *[False] * 3,
    ]


def test_a_save_just_before_a_run_makes_no_repeat():
    assert not is_repeat(50_100, [Span("a", 50_000, None)], 995, [Span("a", 1000, 9000)])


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


def test_a_new_source_during_a_run_gets_one_more_run_and_so_does_an_output_like_it(here, source):
    js.start(command=f"ls src >> log; {UNTIL_GO}; sleep 1; cp src/a src/made", name="w", watch="src")
    until_lines(here / "log", 1)
    (here / "src" / "new").touch()
    (here / "go").touch()
    assert until_lines(here / "log", 4) == ["a", "a", "made", "new"]
    eventually(
        lambda: (
            "own output, and not watched while it runs: src/made" in str(js.get("w")._run.state["notices"])
        )
    )
    assert (watching(), len(lines(here / "log"))) == ("a change; the last run succeeded", 4)


def test_a_moved_folder_a_links_target_and_a_dot_file_are_edits(here, source):
    for name in ("old/test", "far/target"):
        (here / name).parent.mkdir()
        (here / name).touch()
    (here / "src" / "link").symlink_to(here / "far" / "target")
    time.sleep(0.02)  # A file's clock is coarse.
    js.run(command="echo x >> log", name="w", watch="src")
    edits = [
        lambda: (here / "old").rename(here / "src/old"),
        (here / "far/target").touch,
        (here / "src/.env").touch,
    ]
    for count, edit in enumerate(edits, 2):
        watching()
        time.sleep(0.02)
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


def test_two_watches_that_start_each_other_come_to_rest(here, source):
    for name in "ab":
        js.run(command=f"date +%N > src/{name}.out", name=name, watch="src")
    eventually(
        lambda: "keep starting each other" in str([each._run.state["notices"] for each in js.list_sessions()])
    )


def test_a_burst_is_one_run_and_outputs_and_ignored_files_start_none(here, source):
    subprocess.run(["git", "init", "-q"], check=True)
    (here / ".gitignore").write_text("*.tmp")
    first = js.run(command="cat src/a >> log; date > src/made; exit 3", name="w", watch="**/*", check=False)
    assert watching() == "a change; the last run failed with exit code 3"
    for round in (1, 2):
        (here / "src" / "x.tmp").write_text(str(round))
        (here / "src" / "a~").write_text(str(round))
        for save in range(5):
            source.write_text(f"{round}.{save}\n")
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
    eventually(
        lambda: "could not be run again" in str([each._run.state["notices"] for each in js.list_sessions()])
    )
    file.write_text(actions)
    source.write_text("2\n")
    assert until_lines(here / "log", 2) == ["0", "2"]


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
