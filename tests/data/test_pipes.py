"""On the command line, a pipe is a pipe, with no option."""

import os
import random
import socket
import subprocess
import sys

import pytest

from tests.cli.test_attach import terminal
from tests.data.test_filter import sh
from tests.lifecycle.steps import GATE, define, in_phase, ledger
from tests.support.waiting import eventually

__all__ = ["sh", "terminal"]

DATA = b"a\r\n\x04\x03\0\xff\x1b[31m" + random.Random(0).randbytes(300_000)
LATE_FIFO = "mkfifo fifo; (sleep 1.5; cat in) >fifo & <fifo"


@pytest.fixture(params=["pipe", "socket"])
def idle(request):
    """Both ends of an input that is only held open, as Python's and Node's agents do."""
    ends = os.pipe() if request.param == "pipe" else [each.detach() for each in socket.socketpair()]
    with open(ends[0], "rb", 0) as reader, open(ends[1], "wb", 0) as writer:
        yield reader, writer


@pytest.mark.parametrize("options", ["", "--no-tty", "--name job"])
def test_run_passes_exact_bytes_with_standard_error_apart(sh, options):
    assert sh(f"run {options} -- 'cat; printf err >&2; exit 3'", DATA) == (3, DATA, "err")


def test_files_are_as_exact_as_pipes(sh, sandbox):
    assert sh("cat >in; run -- 'tee copy; cat copy >&2' <in >out 2>err", DATA)[0] == 0
    assert {(sandbox.project / name).read_bytes() for name in ("copy", "out", "err")} == {DATA}


@pytest.mark.parametrize("redirection", ["<in", ">out", "2>err", "| cat"])
def test_one_pipe_or_file_is_enough(terminal, sandbox, standalone, redirection):
    sandbox.write("in", "")
    child, _ = terminal(f"run -- 'test -t 1 || touch pipes' {redirection}")
    child.expect_exact("ended-0")
    assert (sandbox.project / "pipes").exists()


def test_the_keyboard_reaches_a_run_whose_output_is_piped(terminal, standalone):
    child, _ = terminal("run -- 'echo Name; read n; echo hello $n' | tr h j")
    child.expect_exact("Name")
    child.sendline("Ada")
    child.expect_exact("jello Ada")


def test_tty_gives_a_terminal_all_the_same(sh):
    assert sh("run --tty -- 'test -t 0 && test -t 1 && cat >&2'", b"a\r\n")[:2] == (0, b"a\n")


def test_quiet_shows_output_only_after_a_failure(sh):
    assert sh("run --quiet -- cat", b"data") == (0, b"", "")
    assert "data" in sh("run --quiet -- 'cat; false'", b"data")[2]


@pytest.mark.slow
@pytest.mark.parametrize("first", ["start", "run"])
def test_a_live_named_run_is_joined_under_an_idle_pipe(cli, sandbox, api, idle, first):
    define(sandbox, f'job = "echo ran >> ledger; echo one; {GATE}; echo two"')
    cli.begin(first, "job", stdin=idle[0])
    in_phase(api, "job", "running")
    second = cli.begin("run", "job", stdin=idle[0])
    assert "Joined" in second.stderr.readline()
    assert "Joined" in cli("start", "job").stderr
    sandbox.write("go", "")
    assert (cli.finish(second).stdout, ledger(sandbox)) == ("one\ntwo\n", ["ran"])


def test_a_joiner_that_goes_leaves_the_run_alone(cli, sandbox, api):
    first = cli.begin("run", "--name", "job", "--", command := f"echo one; {GATE}; echo two")
    in_phase(api, "job", "running")
    second = cli.begin("run", "--name", "job", "--", command)
    second.stdout.close()
    assert second.wait() == 141
    sandbox.write("go", "")
    assert cli.finish(first).stdout == "one\ntwo\n"


@pytest.mark.slow
def test_a_run_with_data_waits_for_the_live_one(cli, sandbox):
    cli("start", "--name", "job", "--no-stdin", "--", command := f"{GATE}; cat")
    with sandbox.write("in", "mine").open() as file:
        second = cli.begin("run", "--name", "job", "--", command, stdin=file)
    assert "waiting for the last run" in second.stderr.readline()
    sandbox.write("go", "")
    assert cli.finish(second).stdout == "mine"


@pytest.mark.slow
def test_data_that_comes_after_a_join_is_an_error(cli, sandbox, idle):
    cli("start", "--name", "job", "--", GATE)
    second = cli.begin("run", "--name", "job", "--", GATE, stdin=idle[0])
    assert "Joined" in second.stderr.readline()
    idle[1].write(b"late")
    sandbox.write("go", "")
    assert "without the input" in cli.finish(second, code=1).stderr


@pytest.mark.slow
def test_a_run_that_got_late_data_is_never_reused(cli, api, idle):
    first = cli.begin("run", "--once", "--name", "job", "--", "head -c4", stdin=idle[0])
    in_phase(api, "job", "running")
    idle[1].write(b"late")
    assert cli.finish(first).stdout == "late"
    for options in ([], ["--tty"]):
        assert cli("run", "--once", "--name", "job", *options, "--", "head -c4").stdout == ""


@pytest.mark.slow
def test_an_idle_pipe_does_not_prevent_reuse(cli, sandbox, idle):
    first, second = (cli("run", "--once", "--", "echo ran | tee -a ledger", stdin=idle[0]) for _ in range(2))
    assert first.stdout == second.stdout == "ran\n" and ledger(sandbox) == ["ran"]
    assert "none from this pipe" in second.stderr and first.stderr == ""


@pytest.mark.slow
def test_a_reused_run_whose_output_has_gone_fails_and_says_what_to_do(cli, api, sandbox):
    cli("run", "--once", "--name", "job", "--", "echo data")
    (stream,) = sandbox.sessions.glob(f"stores/0/logs/{in_phase(api, 'job', 'ended')['runId']}/*.stdout")
    stream.unlink()
    assert "--force" in cli("run", "--once", "--name", "job", "--", "echo data", code=125).stderr
    assert cli("run", "--once", "--force", "--name", "job", "--", "echo data").stdout == "data\n"


@pytest.mark.slow
@pytest.mark.parametrize("verb", ["start", "submit"])
@pytest.mark.parametrize("source", ["cat in |", "(sleep 1.5; cat in) |", "<in", LATE_FIFO])
def test_start_and_submit_keep_piped_input(sh, sandbox, verb, source):
    line = f"cat >in; {source} jupyter-sessions {verb} --name job -- 'cat >out' && jupyter-sessions wait job"
    assert sh(line, DATA)[0] == 0
    assert (sandbox.project / "out").read_bytes() == DATA


@pytest.mark.slow
@pytest.mark.parametrize("source", ["true", "sleep 1.5"])
def test_an_empty_pipe_is_end_of_file(sh, source):
    assert sh(f"{source} | jupyter-sessions submit --name job -- cat; jupyter-sessions wait job")[0] == 0


@pytest.mark.slow
@pytest.mark.parametrize("verb", ["start", "submit"])
def test_an_idle_pipe_leaves_a_job_its_terminal(cli, api, idle, verb):
    cli(verb, "--name", "job", "--", "test -t 0 && read", stdin=idle[0])
    in_phase(api, "job", "running")
    cli("send", "job", stdin=idle[0])
    cli("wait", "job", stdin=idle[0])


@pytest.mark.slow
def test_a_loop_keeps_the_file_that_it_reads(sh, sandbox):
    body = 'run -- echo $n; jupyter-sessions submit -- "echo $n >> ledger" >/dev/null'
    assert sh(f"seq 2 >list; while read n; do {body}; done <list")[1] == b"1\n2\n"
    eventually(lambda: ledger(sandbox) == ["1", "2"])


@pytest.mark.slow
def test_input_that_cannot_be_kept_is_refused(sh):
    for options in ["start --tty", "submit --retries 1", "start --watch src", "run --watch src"]:
        code, _, err = sh(f"seq 3 | jupyter-sessions {options} -- cat")
        assert code and "input" in err.splitlines()[-1]


def test_a_pipe_that_never_ends_is_refused():
    reads = "from jupyter_sessions.ui.terminal.pipes import StandardInput; StandardInput(1 << 20).readall()"
    done = subprocess.run(["sh", "-c", 'yes | "$0" -c "$1"', sys.executable, reads], capture_output=True)
    assert b"Piped input may be 1 MiB" in done.stderr


def test_a_watch_goes_on_printing_to_a_pipe(cli, sandbox, idle):
    sandbox.write("src/a", "one\r\n")
    watch = cli.begin("run", "--watch", "src", "--", "od -An -c src/a", stdin=idle[0])
    assert watch.stdout.readline().split() == ["o", "n", "e", "\\r", "\\n"]
    sandbox.write("src/a", "x")
    assert watch.stdout.readline().split() == ["x"]
