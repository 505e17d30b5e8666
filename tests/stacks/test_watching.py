import signal
import subprocess

import pytest

import jupyter_sessions as js
from jupyter_sessions.runtime.watching.blame import Span, Verdict, verdict
from tests.queues.steps import lines, until_lines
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
    ("changed", "before", "end", "now", "wanted"),
    [
        (19_000, None, 11_000, 19_000, Verdict.EDIT),  # After its end.
        (10_100, None, None, 10_100, Verdict.OUTPUT),  # Made as it started.
        (15_000, None, 15_500, 16_000, Verdict.OUTPUT),  # Made as it ended.
        (15_000, None, None, 15_500, Verdict.UNDECIDED),
        (15_000, None, None, 18_000, Verdict.EDIT),  # A new module, under a server.
        (10_100, 50, 10_500, 11_000, Verdict.EDIT),  # No run has written it.
        (10_100, 1100, 10_500, 11_000, Verdict.OUTPUT),  # The last run wrote it at that point too.
        (10_100, 1100, None, 13_000, Verdict.EDIT),  # A second quick save, under a server.
    ],
)
def test_whose_change_it_is(changed, before, end, now, wanted):
    assert verdict(changed, before, Span(10_000, end), [Span(1000, 2000)], now) is wanted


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
    kernel.run("%session stop w")
    assert all(each.status == "exited" for each in js.list_sessions())


def test_the_command_line_follows_each_run_until_ctrl_c(cli, source):
    process = cli.begin("run", "--name", "w", "--watch", "src/*", "--", "cat src/a; exit 1")
    assert process.stdout.readline() == "0\n"
    watching()
    source.write_text("1\n")
    assert process.stdout.readline() == "1\n"
    process.send_signal(signal.SIGINT)
    cli.finish(process, 130)
    assert all(each.status == "exited" for each in js.list_sessions())
