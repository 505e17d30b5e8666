"""`run --capture` in a pipeline."""

import gzip
import random
import subprocess

import pytest

from tests.support.waiting import DEADLINE


@pytest.fixture
def sh(sandbox, standalone):
    def sh(line, input=b""):
        script = ["bash", "-c", f'run() {{ jupyter-sessions run "$@"; }}; {line}']
        options = {"env": sandbox.env, "cwd": sandbox.project, "timeout": DEADLINE}
        done = subprocess.run(script, input=input, capture_output=True, **options)
        return done.returncode, done.stdout, done.stderr.decode()

    return sh


def test_it_is_an_exact_filter(sh):
    data = random.Random(0).randbytes(1_500_000) + "é".encode() * 300_000
    assert sh("run --capture -- 'cat; printf err >&2; exit 3'", data) == (3, data, "err")
    code, out, _ = sh("seq 1000 | run --capture -- gzip")
    assert (code, gzip.decompress(out).split()[-1]) == (0, b"1000")


def test_with_no_input_the_command_gets_end_of_file(sh):
    assert sh("run --capture -- wc -l </dev/null; run --capture --no-stdin -- wc -l", b"a\n") == (
        0,
        b"0\n0\n",
        "",
    )


def test_the_run_ends_with_its_reader(sh, api):
    assert sh("run --capture -- yes | head -n 2; echo ${PIPESTATUS[0]}") == (0, b"y\ny\n141\n", "")
    assert [each["signal"] for each in api.get("sessions")["sessions"]] == [13]


def test_endless_input_is_no_obstacle(sh):
    assert sh("yes | run --capture -- head -n 2") == (0, b"y\ny\n", "")


def test_one_command_can_stand_twice_in_a_pipeline(sh):
    assert sh("run --capture -- tr a-y b-z | run --capture -- tr a-y b-z", b"abc") == (0, b"cde", "")


def test_piped_data_is_never_taken_from_an_earlier_run(sh):
    assert [sh("run --capture --once -- cat", data)[1] for data in (b"a", b"b")] == [b"a", b"b"]


def test_the_output_of_a_need_stays_out_of_the_data(sh, sandbox):
    sandbox.write(
        "jupyter-sessions.toml", '[actions]\nfirst = "echo noise"\nup = {command = "tr a b", needs = "first"}'
    )
    code, out, err = sh("run --capture up", b"aa")
    assert (code, out, "noise" in err) == (0, b"bb", True)


@pytest.mark.slow
def test_a_timeout_and_a_full_disk_are_failures(sh):
    code, _, err = sh("run --capture --timeout 0.2 -- sleep 600")
    assert (code, "timed out" in err) == (124, True)
    code, _, err = sh("run --capture -- echo data >/dev/full")
    assert (code, "No space" in err) == (1, True)


@pytest.mark.slow
@pytest.mark.parametrize("line", ["exec", "sweep --over n=1"])
def test_a_turn_and_a_sweep_say_that_they_ignore_piped_input(sh, line):
    assert "ignores piped input" in sh(f"seq 3 | jupyter-sessions {line} -- wc -l")[2]


@pytest.mark.slow
def test_a_captured_start_or_submit_gets_end_of_file(sh):
    starts = "for verb in start submit; do jupyter-sessions $verb --capture --name eof-$verb -- cat; done"
    assert sh(f"{starts}; jupyter-sessions wait 'eof-*'")[0] == 0


def test_no_stdin_leaves_the_input_to_a_loop(sh):
    assert sh("seq 2 | while read n; do run --capture --no-stdin -- echo $n; done")[1] == b"1\n2\n"
