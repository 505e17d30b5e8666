import re
import resource

import pytest

import jupyter_sessions as js
from tests.lifecycle.steps import GATE, in_phase
from tests.support.hosts import ForkedStandalone
from tests.support.steps import holder_of
from tests.support.waiting import eventually

LINES = 500_000
FLOOD = f"echo first; {GATE}; seq {LINES}"
DROPPED = re.compile(r"\[([\d,]+) earlier bytes were dropped")


@pytest.fixture
def capped(sandbox):
    sandbox.configure(SessionsApp={"max_log_bytes": 64 * 1024})
    return ForkedStandalone(sandbox).start().api


def flood_past(reader, sandbox, api):
    """The reader stands still until the job has ended."""
    assert reader.stdout.readline() == "first\n"
    sandbox.write("go", "")
    in_phase(api, "flood", "ended")


def test_run_says_where_and_how_much_the_cap_took(sandbox, capped, cli):
    cli("start", "--no-tty", "--name", "flood", "--", FLOOD)
    run = cli.begin("run", "--name", "flood", "--", FLOOD)
    flood_past(run, sandbox, capped)
    result = cli.finish(run, code=125)
    dropped = sum(int(count.replace(",", "")) for count in DROPPED.findall(result.stdout))
    assert f'{dropped:,} bytes of the output of "flood" are missing' in result.stderr
    kept = [line for line in result.stdout.splitlines() if not DROPPED.match(line)]
    printed = sum(len(str(number)) + 1 for number in range(1, LINES + 1))
    added_newlines = sum(len(line) + 1 for line in kept) + dropped - printed
    assert 0 <= added_newlines <= len(DROPPED.findall(result.stdout)) and kept[-1] == str(LINES)


def test_a_failure_keeps_its_own_exit_status(sandbox, capped, cli):
    run = cli.begin("run", "--tty", "--name", "flood", "--", f"{FLOOD}; exit 4")
    flood_past(run, sandbox, capped)
    assert "are missing" in cli.finish(run, code=4).stderr


def test_logs_that_follow_say_so_even_through_grep(sandbox, capped, cli):
    cli("start", "--name", "flood", "--", FLOOD)
    logs = cli.begin("logs", "-f", "--grep", r"^\w+$", "flood")
    flood_past(logs, sandbox, capped)
    assert DROPPED.search(cli.finish(logs, code=125).stdout)


def test_a_log_that_lacks_only_its_beginning_says_so_and_succeeds(capped, cli):
    capped.wait(capped.command(f"seq {LINES}", name="flood"))
    result = cli("logs", "-f", "flood")
    assert DROPPED.match(result.stdout) and "are missing" in result.stderr


def test_follow_has_a_line_at_the_gap(inside, capped):
    job = js.start(command=FLOOD, quiet=True)
    lines = job.follow()
    assert (next(lines), job.missing_bytes) == ("first", 0)
    inside.write("go", "")
    job.wait()
    rest = list(lines)
    assert any(map(DROPPED.match, rest)) and rest[-1] == str(LINES) and job.missing_bytes > LINES


def test_a_full_disk_is_said_wherever_the_output_is_read(inside, standalone, cli):
    run = cli.begin("run", "--tty", "--name", "flood", "--", f"echo first; {GATE}; seq 5000")
    holder = holder_of(standalone.api, in_phase(standalone.api, "flood", "running")["runId"])
    resource.prlimit(holder.pid, resource.RLIMIT_FSIZE, (8192, resource.RLIM_INFINITY))
    flood_past(run, inside, standalone.api)
    result, job = cli.finish(run, code=125), js.get("flood")
    for text in (result.stdout, job.output(), "\n".join(job.follow())):
        assert f"[{job.missing_bytes:,} bytes of output are missing here" in text
    assert "Is the disk full?" in result.stderr and "Is the disk full?" in cli("list").stdout


def test_logs_follow_to_the_end_of_a_run_that_ends_during_the_download(sandbox, standalone, cli):
    standalone.api.wait(standalone.api.command(f"seq 50000; {GATE}; echo LAST", name="flood"), "50000")
    logs = cli.begin("logs", "-f", "flood")
    assert logs.stdout.readline() == "1\n"
    sandbox.write("go", "")
    in_phase(standalone.api, "flood", "ended")
    assert logs.stdout.read().split()[-2:] == ["50000", "LAST"] and logs.wait() == 0


def test_a_joined_run_gives_a_pipe_all_of_its_output(sandbox, standalone, cli):
    command = f"seq 200000; {GATE}"
    cli("start", "--name", "flood", "--", command)
    eventually(lambda: cli("logs", "-n", "1", "flood").stdout == "200000\n")
    run = cli.begin("run", "--name", "flood", "--", command)
    assert "Joined" in run.stderr.readline()
    sandbox.write("go", "")
    assert cli.finish(run).stdout.split() == [str(number) for number in range(1, 200001)]


def test_a_run_that_is_purged_under_a_slow_reader_keeps_its_exit_status(sandbox, standalone, cli):
    run = cli.begin("run", "--tty", "--name", "flood", "--", f"{FLOOD}; exit 7")
    flood_past(run, sandbox, standalone.api)
    cli("close", "--purge", "flood")
    cli.finish(run, code=7)


def test_a_handle_on_an_erased_run_does_not_say_that_it_is_running(inside, standalone, cli):
    job = js.start(command="sleep 600", name="job")
    cli("close", "--purge", "job")
    assert (job.phase, job.end_reason, job.succeeded, job.pid) == ("ended", "lost", False, None)


def test_a_turn_says_what_the_cap_took(sandbox, capped, cli):
    turn = cli.begin("exec", "--", f"{FLOOD}; touch done")
    assert turn.stdout.readline() == "first\n"
    sandbox.write("go", "")
    eventually((sandbox.project / "done").exists)
    assert "are missing" in cli.finish(turn, code=125).stderr
