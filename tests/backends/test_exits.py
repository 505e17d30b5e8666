"""A command that ends by itself."""

import psutil
import pytest

from tests.support.fixtures import patch_holders
from tests.support.steps import IDLE, details, ending, holder_of, listed, printed_pids, python, started
from tests.support.waiting import eventually, is_running


@pytest.mark.parametrize("tty", [True, False])
@pytest.mark.parametrize(
    ("command", "code", "signal"),
    [("true", 0, None), ("exit 255", 255, None), ("kill -KILL $$", None, 9), ("kill -TERM $$", None, 15)],
)
@pytest.mark.sample
def test_the_status_is_the_true_one(api, command, code, signal, tty):
    key = api.command(command, tty=tty)
    assert ending(api.wait(key)) == (code, signal, "exited")
    assert listed(api) == [key]


@pytest.mark.parametrize("tty", [True, False])
def test_the_exit_comes_after_the_last_output(api, tty):
    with api.socket() as socket:
        for _ in range(5):
            socket.attach(key := api.command("seq 20000; printf last", tty=tty))
            api.wait(key)
            assert socket.read_until("last", key).split()[-2:] == ["20000", "last"]


def test_a_background_child_that_keeps_writing_does_not_hold_the_exit_up(api):
    key = api.command("(trap '' HUP; exec yes) & echo pid=$!.; exit 3", tty=False)
    assert ending(api.wait(key)) == (3, None, "exited")


@pytest.mark.parametrize("backend", ["holder", "terminado"])
def test_a_tee_is_not_hung_up_before_its_last_lines(threaded, inside, monkeypatch, backend):
    patch_holders(monkeypatch, "loop.LINGER_SECONDS = 20")  # It lingers only until `tee` has ended.
    api, folder = threaded(backend=backend).api, inside.project
    key = started(api, "exec > >(tee log); echo ready; read x; seq 3000")
    api.post(f"{key}/input", input="\r")
    api.wait(key)
    assert api.output(key).endswith("3000\n")
    eventually(lambda: (folder / "log").read_text().endswith("3000\n"))


def test_a_child_that_is_at_work_gets_longer(threaded, monkeypatch):
    patch_holders(monkeypatch, "loop.BUSY_SECONDS = 20")
    api = threaded().api
    key = api.command("(while ((SECONDS < 2)); do :; done; echo finished) &")
    api.wait(key)
    assert api.output(key) == "finished\n"


def test_a_final_nohup_has_time_to_get_going(threaded, monkeypatch):
    patch_holders(monkeypatch, "loop.LINGER_SECONDS = 4")  # Enough on a loaded machine.
    api = threaded(backend="terminado").api  # Its holders are children of this process.
    before = set(psutil.Process().children())
    key = api.command("nohup sleep 600 > /dev/null 2>&1 & echo pid=$!.")
    api.wait(key)
    eventually(lambda: set(psutil.Process().children()) <= before, "the terminal to be hung up")
    assert is_running(*printed_pids(api, key, 1))


def test_daemons_that_it_detached_are_left_alone(api):
    nohup = "trap '' HUP; nohup sleep 600 > /dev/null 2>&1 & echo pid=$!."
    daemon = "import os, time\nif not os.fork():\n os.setsid(); print(f'pid={os.getpid()}.'); time.sleep(600)"
    key = api.command(f"{nohup}; ({python(daemon)}); read x")
    pids, holder = printed_pids(api, key, 2), holder_of(api, key)
    api.post(f"{key}/input", input="\r")
    assert ending(api.wait(key)) == (0, None, "exited")
    eventually(lambda: not is_running(holder.pid), "the holder to end")
    assert ending(api.post(f"{key}/stop")) == (0, None, "exited")
    api.delete(key)
    assert all(map(is_running, pids))


def test_a_command_that_closes_its_terminal_is_still_running(api):
    key = api.command(f"echo ready; exec <&- >&- 2>&-; touch closed; {IDLE}")
    eventually(lambda: psutil.Process(details(api, key)["pid"]).name() == "sleep")
    assert api.post(f"{key}/wait", timeout=0.05)["timedOut"]
    assert ending(api.post(f"{key}/stop")) == (None, 2, "stopped")


def test_ctrl_z_does_not_leave_a_command_suspended_with_no_shell_to_resume_it(api):
    key = started(api, "echo ready; read x; echo got $x")
    api.post(f"{key}/input", input="\x1a")
    api.post(f"{key}/input", input="this\r")
    api.wait(key, "got this")


@pytest.mark.sample
def test_when_its_parent_is_killed_a_run_is_lost_and_nothing_of_it_is_left(api):
    key = api.command(
        f"trap '' HUP; ({python('import os, time; os.setsid(); time.sleep(600)')}) & echo pid=$!.; {IDLE}"
    )
    pids = [*printed_pids(api, key, 1), details(api, key)["pid"]]
    holder_of(api, key).kill()
    assert ending(api.wait(key)) == (None, None, "lost")
    assert not any(map(is_running, pids)) and "pid=" in api.output(key)


def test_runs_leave_no_zombie_descriptor_or_socket_in_the_host(api, shared_host):
    host = psutil.Process(shared_host.process.pid)
    api.wait(api.command("true"))
    before = host.num_fds()
    for tty in (True, False) * 4:
        api.delete(api.command(IDLE, tty=tty))
        api.request("POST", "create", {"cwd": api.cwd, "env": {"TOO_LONG": "x" * 200_000}})
    eventually(lambda: host.num_fds() <= before and not host.children(), "the host to let go of them")
    eventually(lambda: [path.name for path in (shared_host.sandbox.sessions / "run/0").glob("*.*er")] == [])
