import signal
from subprocess import DEVNULL, PIPE, Popen
from unittest.mock import AsyncMock

import psutil
import pytest

from jupyter_sessions.wire.errors import stop_failed
from tests.support.fixtures import patch_holders
from tests.support.steps import (
    IDLE,
    busy_shell,
    details,
    ending,
    listed,
    printed_pids,
    prompted,
    python,
    refusal,
    started,
)
from tests.support.waiting import DEADLINE, eventually, is_running, need

UNKILLABLE = "tree.send = lambda *_: None; stop.TERM_SECONDS = stop.KILL_SECONDS = 0.01"
ESCAPERS = """
import os, signal, time
def escape(*steps):
    if not os.fork():
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        for step in steps:
            step()
        os.write(1, b"pid=%d.\\n" % os.getpid())
        time.sleep(600)
def fork_away():
    os.fork() and os._exit(0)
escape(os.setsid)
escape(os.setsid, fork_away)
escape(os.setsid, fork_away, lambda: os.execve("/bin/sh", ["sh", "-c", "echo pid=$$.; exec sleep 600"], {}))
time.sleep(600)
"""


@pytest.mark.sample
def test_a_stop_sends_one_sigint_and_a_job_that_then_exits_0_was_still_stopped(api):
    code = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [2]); print("ready")
signal.sigwait([2]); print("saving"); input(); print("again" if signal.sigpending() else "saved")
"""
    key = started(api, python(code), grace=600)
    with api.connect() as first, api.connect() as second:
        for connection in (first, second):
            connection.sendall(f"POST /api/terminal/{key}/stop HTTP/1.0\r\nHost: localhost\r\n\r\n".encode())
            api.wait(key, "saving")
        api.post(f"{key}/input", input="\r")
        assert b" 200 " in first.recv(999) and b" 200 " in second.recv(999)
    assert ending(details(api, key)) == (0, None, "stopped")
    assert api.output(key).endswith("saved\n") and listed(api) == [key]


@pytest.mark.parametrize("tty", [True, False])
def test_sigterm_follows_the_grace(api, tty):
    key = started(api, f"trap '' INT; echo ready; {IDLE}", grace=600, tty=tty)
    assert ending(api.post(f"{key}/stop", grace=0.05)) == (None, 15, "stopped")


def test_sigkill_follows_and_outruns_a_respawner(api, shared_host):
    code = """
import os, signal, time
for number in (1, 2, 15):
    signal.signal(number, signal.SIG_IGN)
print("ready")
if os.fork():
    time.sleep(600)
os.setsid()
while not os.fork():
    time.sleep(0.01)
"""
    key = started(api, python(code))
    run = details(api, key)["runId"]
    assert ending(api.post(f"{key}/stop", grace=0)) == (None, 9, "stopped")
    for _ in range(3):
        assert not [each for each in shared_host.sandbox.processes() if run in marks(each)]


def marks(process):
    try:
        return process.environ().values()
    except psutil.Error:
        return ()


@pytest.mark.parametrize("tty", [True, False])
@pytest.mark.sample
def test_children_that_escaped_are_gone_when_a_stop_returns_long_before_its_grace(api, tty):
    key = api.command(python(ESCAPERS), grace=600, tty=tty)
    pids = printed_pids(api, key, 3)
    assert api.post(f"{key}/stop")["endReason"] == "stopped"
    assert not any(map(is_running, pids))
    eventually(lambda: not any(map(psutil.pid_exists, pids)), "them to be reaped")


def test_a_suspended_child_is_woken_to_take_its_sigterm(api, folder):
    code = """
import os, signal, time
os.setsid(); signal.signal(15, lambda *_: (open("termed", "w"), os._exit(0)))
print(f"pid={os.getpid()}."); time.sleep(600)
"""
    key = api.command(f"({python(code)}) & {IDLE}")
    child = psutil.Process(*printed_pids(api, key, 1))
    child.send_signal(signal.SIGSTOP)
    api.post(f"{key}/stop")
    assert (folder / "termed").exists()


@pytest.mark.parametrize("shell", ["bash", "zsh", "dash", "fish"])
def test_a_stopped_command_does_not_go_on_to_its_next_step_under_an_interactive_shell(api, shell):
    need(shell)
    key = started(api, f"sh -c 'echo ready; {IDLE}'; echo went on", shell=shell, rcFiles=True, grace=600)
    reply = api.post(f"{key}/stop")
    assert reply["endReason"] == "stopped" and reply["exitCode"] != 0
    assert "went on" not in api.output(key)


@pytest.mark.parametrize("shell", ["bash", "zsh", "dash"])
def test_sigterm_ends_a_command_under_an_interactive_shell(api, shell):
    need(shell)
    key = started(api, "echo ready; while :; do sleep 0.01; done", shell=shell, rcFiles=True)
    psutil.Process(details(api, key)["pid"]).terminate()
    assert ending(api.wait(key)) == (143, None, "exited")


@pytest.mark.parametrize("shell", ["bash", "zsh", "dash", "fish"])
def test_a_shell_is_hung_up_with_its_job(api, shell):
    need(shell)
    key = busy_shell(api, shell=shell, grace=600)
    tree = psutil.Process(details(api, key)["pid"]).children(recursive=True)
    assert api.post(f"{key}/stop")["endReason"] == "stopped"
    assert tree and not any(is_running(each.pid) for each in tree)


def test_a_bash_that_misses_its_hang_up_gets_another(api):
    key = prompted(api, grace=600)
    api.post(f"{key}/exec", command="trap 'trap - HUP' HUP")
    assert api.post(f"{key}/stop")["endReason"] == "stopped"


def test_a_timeout_stops_it(api):
    assert api.wait(api.command(IDLE, timeout=0.05, grace=0.5))["endReason"] == "timeout"
    assert ending(api.wait(api.command("true", timeout=600))) == (0, None, "exited")


def test_a_stop_ends_a_flood_and_a_process_with_unread_input(api):
    flood, deaf = api.command("yes"), started(api, f"stty -icanon -echo; echo ready; {IDLE}", grace=600)
    api.wait(flood, "y")
    assert api.post(f"{flood}/stop")["signal"] == 2
    with api.socket() as socket:
        socket.send("write", s=deaf, d="x" * 200_000)
        socket.send("ping")
        socket.until("pong")
        assert api.post(f"{deaf}/stop")["signal"] == 2
        assert socket.until("error")["code"] == "WRITE_FAILED"


@pytest.mark.sample
def test_a_restart_puts_a_new_shell_under_the_same_ids(api, folder):
    key = busy_shell(api, env={"KEPT": "yes"})
    before = details(api, key)
    (folder / "below").mkdir()
    api.post(f"{key}/input", input="", clientId="c", seq=5)
    with api.socket() as socket:
        socket.attach(key)
        after = api.post(f"{key}/restart", cwd=str(folder / "below"), cols=99, rows=9, shell="bash")
        socket.until("restarted")
    assert "exit" not in [frame["t"] for frame in socket.frames]
    assert (after["runId"], after["status"], is_running(before["pid"])) == (before["runId"], "running", False)
    assert api.post(f"{key}/input", input="exit\r", clientId="c", seq=5)["duplicate"]
    assert (
        api.post(f"{key}/exec", command="echo $KEPT ${PWD##*/} $(stty size)")["output"] == "yes below 9 99\n"
    )
    with api.socket() as socket:
        assert "atwork" not in socket.attach(key)["history"]


def test_a_failed_restart_leaves_the_old_shell_running(api):
    key = prompted(api)
    pid = details(api, key)["pid"]
    assert refusal(api.request("POST", f"{key}/restart", {"shell": "none"}))[1] == "Invalid terminal shell"
    assert (
        refusal(api.request("POST", f"{key}/restart", {"cwd": "/no/such"}))[1] == "Invalid working directory"
    )
    assert api.post(f"{key}/exec", command="echo $$")["output"] == f"{pid}\n"


def test_a_process_that_outlasts_sigkill_fails_the_close_and_stays_usable(threaded, monkeypatch):
    patch_holders(monkeypatch, UNKILLABLE)
    api = threaded().api
    key = started(api, "trap '' INT; echo ready; cat", grace=0)
    assert "outlasted SIGKILL" in api.request("DELETE", key).json["message"]
    api.post(f"{key}/input", input="\x04")
    assert ending(api.wait(key)) == (0, None, "exited")


@pytest.mark.slow
@pytest.mark.parametrize("verb", ["stop", "restart"])
def test_a_child_that_outlasts_sigkill_is_named_and_holds_no_session_up(threaded, monkeypatch, verb):
    patch_holders(monkeypatch, UNKILLABLE)
    api = threaded().api
    key = prompted(api, grace=600)
    api.post(f"{key}/exec", command="(trap '' HUP; sleep 600 & echo pid=$!.)")
    [pid] = printed_pids(api, key, 1)
    reply = api.request("POST", f"{key}/{verb}").json
    psutil.Process(pid).kill()
    assert f"[Process {pid} outlasted SIGKILL" in api.output(key)
    if verb == "stop":
        assert (reply["code"], reply["survivors"]) == ("STOP_FAILED", [pid])
        assert details(api, key)["endReason"] == "stopped"
    else:
        assert api.post(f"{key}/exec", command="echo new")["output"] == "new\n"


@pytest.mark.parametrize("through", ["the terminal", "a signal"])
def test_ctrl_c_reaches_a_job_that_refuses_our_signals_as_sudo_does(threaded, monkeypatch, through):
    refused = "import os, unittest.mock as mock; os.killpg = mock.Mock(side_effect=PermissionError)"
    as_on_macos = "import types; child.sys = types.SimpleNamespace(platform='darwin')"
    patch_holders(monkeypatch, refused if through == "the terminal" else as_on_macos)
    api = threaded().api
    key = started(api, f"echo ready; {IDLE}", grace=600)
    assert ending(api.post(f"{key}/stop")) == (None, 2, "stopped")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("verb", "step"), [("run", "runs.stopping.stop"), ("exec", "terminal.turns.Turn.interrupt")]
)
def test_a_ctrl_c_that_the_host_cannot_carry_out_says_why(threaded, monkeypatch, verb, step):
    threaded()
    command = ["jupyter-sessions", verb, "--", f"echo up; {IDLE}"]
    with (
        monkeypatch.context() as patch,
        Popen(command, stdin=DEVNULL, stdout=PIPE, stderr=PIPE, text=True) as run,
    ):
        assert run.stdout.readline() == "up\n"
        patch.setattr(f"jupyter_sessions.host.{step}", AsyncMock(side_effect=stop_failed("The cause.")))
        run.send_signal(signal.SIGINT)
        assert run.wait(DEADLINE) == 130
        assert run.stderr.read().endswith("may still be running. The cause.\n")
