"""The command line on a real terminal."""

import termios

import pexpect
import pytest

from tests.support.waiting import DEADLINE, eventually

SETS_A_MODE_LONG_AGO = r"printf '\033[?1h%600000s'"
ECHOES_KEYS = "while :; do read -rn1 k && echo key-$k; done"


@pytest.fixture
def terminal(sandbox):
    """It runs the command line under a shell that stays, so that the terminal can be looked at afterwards."""

    def terminal(line):
        script = f"trap : INT; read -r; jupyter-sessions {line}; echo ended-$?; read -r"
        child = pexpect.spawn(
            "bash",
            ["-c", script],
            env=sandbox.env,
            cwd=sandbox.project,
            timeout=DEADLINE,
            dimensions=(30, 90),
        )
        sandbox.cleanup.callback(child.close, force=True)
        modes = termios.tcgetattr(child.child_fd)
        child.sendline()
        return child, modes

    return terminal


def test_attach_is_raw_follows_the_size_and_restores_the_terminal(terminal, standalone):
    api = standalone.api
    key = api.command(f"{SETS_A_MODE_LONG_AGO}; trap 'echo caught' INT; echo up; {ECHOES_KEYS}")
    api.wait(key, "up")
    child, modes = terminal(f"attach {key}")
    child.expect_exact("\x1b[?1h")
    child.expect_exact("up")

    def size():
        return [api.get(f"sessions/{key}")[name] for name in ("rows", "cols")]

    eventually(lambda: size() == [30, 90])
    child.send("x")
    child.expect_exact("key-x")
    child.setwinsize(40, 120)
    eventually(lambda: size() == [40, 120])
    child.sendintr()
    child.expect_exact("caught")
    child.send("\x1d")
    child.expect_exact("\x1b[?1l")
    child.expect_exact("ended-0")
    assert termios.tcgetattr(child.child_fd) == modes
    assert api.get(f"sessions/{key}")["status"] == "running"


def test_run_takes_the_keyboard_and_ctrl_c_stops_it(terminal, standalone):
    child, modes = terminal("run -- 'stty size; read -p Name: n; echo hello $n; sleep 300'")
    child.expect_exact("30 90")
    child.expect_exact("Name:")
    child.send("Ada\r")
    child.expect_exact("hello Ada")
    child.sendintr()
    child.expect_exact("ended-130")
    assert termios.tcgetattr(child.child_fd) == modes
    assert standalone.api.get("sessions")["sessions"][0]["endReason"] == "stopped"


def test_dashboard_updates_until_ctrl_c(terminal, standalone):
    child, _ = terminal("dashboard")
    child.expect_exact("No sessions.")
    standalone.api.command("sleep 300", name="late-arrival")
    child.expect_exact("late-arrival")
    child.sendintr()
    child.expect_exact("ended-0")
    assert b"\x1b[?1049l" in child.before
