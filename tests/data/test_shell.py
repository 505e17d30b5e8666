"""What a command gets of its caller, what it leaves behind, and what its status means."""

import os
import resource

import pytest

from jupyter_sessions.holder import memory
from tests.queues.steps import UNTIL_IT_IS_SLEEP
from tests.support.waiting import is_running, need

DAEMON = f"setsid env -i sh -c 'echo $$ >>pids; exec sleep 600' >log 2>&1 & {UNTIL_IT_IS_SLEEP}"


def pids(sandbox):
    return [int(pid) for pid in (sandbox.project / "pids").read_text().split()]


@pytest.mark.slow
@pytest.mark.parametrize("shell", ["bash", "zsh", "fish", "dash"])
def test_variables_that_the_user_gives_reach_the_command(cli, shell):
    need(shell)
    given = {"ENV": "prod", "COLUMNS": "250", "LINES": "9", "TERM": "vt100"}
    options = [f"--env={name}={value}" for name, value in given.items()]
    done = cli("run", "--shell", shell, *options, "--", f"/bin/sh -c :; printenv {' '.join(given)}")
    assert done.stdout.split() == list(given.values())


def test_the_same_variables_are_not_inherited(cli):
    done = cli("run", "--", "echo $ENV $TERM", env={"ENV": "prod", "TERM": "vt100"})
    assert done.stdout == "xterm-256color\n"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["BASH_ENV", "COLORTERM", "JUPYTER_SESSION_ID"])
def test_a_variable_that_is_not_passed_on_is_named(cli, name):
    done = cli("run", "--quiet", f"--env={name}=mine", "--", f'[ "${name}" != mine ]')
    assert f"{name} was not passed on" in done.stderr


def test_a_command_gets_its_callers_umask_limits_and_niceness(cli):
    def lower():
        os.umask(0o007)
        os.nice(3)
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, 300))

    done = cli("run", "--", "umask; nice; ulimit -Sn; ulimit -Hn", preexec_fn=lower)
    assert done.stdout.split() == ["0007", str(os.nice(0) + 3), "200", "300"]


def test_a_background_job_that_is_hung_up_is_named(cli, sandbox):
    said = cli("run", "--tty", "--", f"sleep 600 & echo $! >pids; {UNTIL_IT_IS_SLEEP}").stderr
    [pid] = pids(sandbox)
    assert f"background as the command ended: sleep (pid {pid})" in said and "`wait`" in said
    assert not is_running(pid) and "left running" not in said
    assert "background" not in cli("run", "--", "sleep 0.01 & wait").stderr


@pytest.mark.slow
def test_a_daemon_is_named_and_only_stop_daemons_ends_it(cli, sandbox):
    try:
        said = cli("run", "--name", "db", "--", DAEMON).stderr
        assert f"left running: sleep (pid {pids(sandbox)[0]})" in said
        assert "stop --daemons db" in cli("stop", "db").stdout
        cli("run", "--name", "db", "--", "true")
        assert "no glob" in cli("stop", "--daemons", "d*", code=2).stderr
        assert is_running(pids(sandbox)[0])
    finally:
        cli("stop", "--daemons", "db")
    assert not is_running(pids(sandbox)[0])


def test_close_says_how_to_end_a_daemon(cli, sandbox):
    cli("run", "--name", "db", "--", DAEMON)
    cli(*cli("close", "db").stderr.split("`")[1].split())
    assert not is_running(pids(sandbox)[0])


def test_stop_says_which_daemons_it_ended(cli, sandbox):
    cli("run", "--no-tty", "--name", "db", "--", f"sleep 600 >log 2>&1 & echo $! >pids; {UNTIL_IT_IS_SLEEP}")
    assert "daemons have been stopped: sleep" in cli("stop", "--daemons", "db").stdout
    assert not is_running(pids(sandbox)[0])


@pytest.mark.parametrize(
    ("command", "code", "says"),
    [
        ("set -o pipefail; seq 1000000 | head -n 2", 141, "SIGPIPE"),
        ("sh -c 'kill -9 $$'; exit", 137, "SIGKILL"),
        ("PATH=/none; conda activate x", 127, "--rc"),
        ("PATH=/none; module load gcc", 127, "--rc"),
    ],
)
def test_a_puzzling_status_is_explained(cli, command, code, says):
    assert says in cli("run", "--", command, code=code).stderr


def test_another_missing_command_does_not_point_to_rc(cli):
    assert "--rc" not in cli("run", "--", "no-such-command", code=127).stderr


@pytest.mark.parametrize(
    ("line", "file"), [("0::/a", "/a/memory.events"), ("4:memory:/a", "/memory/a/memory.oom_control")]
)
def test_kills_are_counted_in_our_own_cgroup(monkeypatch, line, file):
    files = {
        "/proc/self/cgroup": line,
        memory.CGROUPS + file: "oom 9\noom_kill 2\n",
        "/proc/vmstat": "oom_kill 7",
    }
    monkeypatch.setattr(memory, "read", lambda path: files.get(path, "").encode())
    assert memory.oom_kills() == 2
