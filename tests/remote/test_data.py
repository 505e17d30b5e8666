"""Exact data, `setup` and daemons through ssh."""

import random
import subprocess

import pytest

import jupyter_sessions as js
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
    done = cli("run", "--on", "gpu", "--name", "db", "--", "nohup sleep 600 >/dev/null 2>&1 & echo $!")
    assert "left running" in done.stderr and is_running(int(done.stdout))
    cli("stop", "--daemons", "db")
    assert not is_running(int(done.stdout))
