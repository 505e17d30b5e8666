"""Captured runs past the log's cap, and while hosts and readers die."""

import subprocess

import pytest

import jupyter_sessions as js
from tests.support.cli import Cli
from tests.support.hosts import ForkedStandalone
from tests.support.waiting import eventually

LINES = 500_000
WHOLE = "".join(f"{number}\n" for number in range(1, LINES + 1))
WRITES = f"seq {LINES}; touch done"


@pytest.fixture(params=["holder"])
def host(inside, request):
    inside.configure(SessionsApp={"max_log_bytes": 100_000, "backend": request.param})
    return ForkedStandalone(inside).start()


def held_up(sandbox, command=WRITES, **options):
    """A filter whose reader has taken one line, by which time far more than the cap wants to be written."""
    process = Cli(sandbox).begin("run", "--capture", "--name", "job", "--", command, **options)
    assert process.stdout.readline() == "1\n"
    with pytest.raises(js.SessionTimeout):
        js.get("job").wait(0.3)
    return process


@pytest.mark.parametrize("host", ["holder", "terminado"], indirect=True)
def test_the_command_waits_for_its_reader(sandbox, host):
    process = held_up(sandbox)
    assert "1\n" + process.stdout.read() == WHOLE
    assert process.wait() == 0


def test_a_filter_is_exact_across_a_restart_of_the_host(sandbox, host):
    process = held_up(sandbox)
    host.kill()
    assert "1\n" + process.stdout.read() == WHOLE
    assert process.wait() == 0


def test_the_command_goes_on_once_its_reader_is_dead(sandbox, host):
    process = held_up(sandbox)
    host.kill()
    process.kill()
    process.wait()
    eventually((sandbox.project / "done").exists)


def test_input_that_is_cut_off_stops_the_run(sandbox, host):
    process = Cli(sandbox).begin("run", "--capture", "--name", "job", "--", "cat", stdin=subprocess.PIPE)
    print("half", file=process.stdin, flush=True)
    assert process.stdout.readline() == "half\n"
    process.kill()
    with pytest.raises(js.SessionFailed, match="ended before that input did"):
        js.get("job").wait(check=True)


def test_a_stream_past_the_cap_is_refused_and_the_other_is_not(host):
    done = js.run(command=f"seq {LINES}; echo err >&2", capture=True, quiet=True)
    with pytest.raises(js.SessionError, match="max_log_bytes"):
        _ = done.stdout
    assert done.stderr == b"err\n"


def test_streams_outlive_the_host(sandbox, host):
    js.start(command="until [ -e go ]; do sleep 0.02; done; cat", name="job", input=b"\xff\0", quiet=True)
    host.kill()
    sandbox.write("go", "")
    assert js.get("job").wait().stdout == b"\xff\0"


def test_a_stream_that_the_disk_did_not_take_is_refused(sandbox, host):
    done = js.run(command="seq 1000", capture=True, quiet=True)
    next(sandbox.sessions.rglob("*.stdout")).write_text("1\n")
    with pytest.raises(js.SessionError, match="not whole"):
        _ = done.stdout
