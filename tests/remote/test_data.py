"""Exact data, `setup` and daemons through ssh."""

import functools
import random
import subprocess

import pytest

import jupyter_sessions as js
from jupyter_sessions.host.runs.joining import target_digest
from tests.remote.conftest import FAR_LOG_BYTES
from tests.support.cli import Cli
from tests.support.hosts import ForkedStandalone
from tests.support.waiting import DEADLINE, eventually, is_running

DATA = random.Random(0).randbytes(700_000)


@pytest.fixture
def host(inside, sshd):
    targets = sshd.target("gpu") + sshd.target("set-up", more='setup = "export FROM=target"')
    action = '[actions.job]\nsetup = "FROM=$FROM,action"\ncommand = "echo $FROM"\non = "set-up"\n'
    inside.write("jupyter-sessions.toml", targets + action)
    return ForkedStandalone(inside).start()


def test_streams_are_exact_and_outlive_the_host(host):
    js.run(command="cat; printf err >&2", name="job", input=DATA, on="gpu", quiet=True)
    host.kill()
    assert (js.get("job").stdout, js.get("job").stderr) == (DATA, b"err")


def test_a_filter_is_exact_past_the_far_cap(sandbox, host):
    zeros = 3 * FAR_LOG_BYTES
    line = f"jupyter-sessions run --capture --on gpu -- 'cat; head -c {zeros} /dev/zero' | (sleep 1; cat)"
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", line], input=DATA, capture_output=True, timeout=DEADLINE
    )
    assert (done.returncode, done.stdout == DATA + bytes(zeros)) == (0, True), done.stderr


def test_the_far_command_goes_on_once_its_reader_is_dead(sandbox, host):
    process = Cli(sandbox).begin("run", "--capture", "--on", "gpu", "--", "seq 3000000; touch done")
    process.stdout.readline()
    process.kill()
    eventually((sandbox.project / "done").exists)


def test_a_targets_setup_runs_before_the_actions_and_in_its_shells(host):
    assert js.run("job", quiet=True).output() == "target,action\n"
    assert js.shell(on="set-up").exec("echo $FROM").output == "target\n"


def test_a_far_daemon_is_named_and_can_be_stopped(sandbox, host):
    cli = Cli(sandbox)
    done = cli(
        "run", "--on", "gpu", "--name", "db", "--", "trap '' HUP; nohup sleep 600 >/dev/null 2>&1 & echo $!"
    )
    assert "left running" in done.stderr and is_running(int(done.stdout))
    cli("stop", "--daemons", "db")
    assert not is_running(int(done.stdout))


def test_a_filter_that_is_killed_mid_input_is_stopped(sandbox, host):
    cli = Cli(sandbox)
    process = cli.begin("run", "--capture", "--name", "k", "--on", "gpu", "--", "cat", stdin=subprocess.PIPE)
    print("begun", file=process.stdin, flush=True)
    assert process.stdout.readline() == "begun\n"
    process.kill()
    assert js.get("k").wait(DEADLINE).end_reason == "stopped"


def test_a_filter_waits_out_an_outage(sandbox, host, sshd, gate):
    cli = Cli(sandbox)
    process = cli.begin(
        "run", "--capture", "--name", "f", "--on", "gpu", "--", f"echo 1; {gate.wait}; echo 2"
    )
    assert process.stdout.readline() == "1\n"
    with sshd.down():
        eventually(lambda: "refused" in cli("list", "--json").stdout)
        gate.open()
    assert cli.finish(process).stdout == "2\n"


@pytest.mark.parametrize("call", [js.run, functools.partial(js.sweep, over={"n": [1]})])
def test_a_result_is_not_reused_once_its_target_has_changed(inside, host, sshd, call):
    for value in "112":
        inside.write("jupyter-sessions.toml", sshd.target("gpu", more=f'setup = "V={value}"'))
        call(command="echo $V >> log", on="gpu", once=True)
    assert (inside.project / "log").read_text() == "1\n2\n"


def test_slurm_with_no_options_is_another_target_and_an_older_record_is_the_same():
    released = {"name": "t", "ssh": "box", "ssh_args": [], "slurm": None}
    assert target_digest(released) == target_digest({**released, "ssh_args": (), "setup": None})
    assert target_digest(released) != target_digest({**released, "slurm": []})


def test_a_retried_sweep_says_where_it_ran(inside, host, sshd):
    inside.write(
        "jupyter-sessions.toml", 'actions.job = {command = "false", on = "gpu"}' + sshd.target("gpu")
    )
    sweep = js.sweep("job", over={"n": [1]}, check=False)
    inside.write("jupyter-sessions.toml", 'actions.job = "false"')
    assert sweep.retry().wait().sessions[0].info()["on"] is None


@pytest.mark.parametrize("call", [js.submit, functools.partial(js.sweep, over={"n": [1]}, check=False)])
@pytest.mark.parametrize("what", [{"command": "true"}, {"action": "job"}])
def test_a_retry_has_the_corrected_target(inside, host, sshd, call, what):
    def set_up(text):
        inside.write("jupyter-sessions.toml", f'actions.job = "true"{sshd.target("gpu", more=text)}')

    set_up('setup = "false"')
    call(**what, on="gpu", name="job").wait()
    set_up("")
    js.wait_all(js.retry("job"), check=True)
