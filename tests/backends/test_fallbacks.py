"""What runs where there is no /proc and no subreaper, as on macOS."""

import os
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from jupyter_sessions.holder import tree
from jupyter_sessions.host.backends import local, probes
from tests.support.fixtures import patch_holders
from tests.support.steps import (
    IDLE,
    busy_shell,
    details,
    ending,
    holder_of,
    output_of,
    printed_pids,
    prompted,
    python,
    started,
)
from tests.support.waiting import eventually, is_running, need

ORPHAN = python("""
import os, time
if not os.fork():
    os.setsid(); os.fork() and os._exit(0)
    print(f"pid={os.getpid()}."); time.sleep(600)
time.sleep(600)
""")


@pytest.fixture(params=["holder", "terminado"])
def api(request, threaded, monkeypatch):
    need("ps")
    monkeypatch.setattr(tree, "HAS_PROC", False)
    monkeypatch.setattr(probes, "CAN_SEE_READERS", False)
    monkeypatch.setattr("jupyter_sessions.holder.stop.KILL_SECONDS", 600)
    # With a stop that waits for what is not there, the test would outlast its deadline.
    patch_holders(monkeypatch, "tree.HAS_PROC = child._prctl = None; stop.KILL_SECONDS = 600")
    return threaded(backend=request.param).api


def test_a_stop_finds_an_orphan_by_its_mark(api):
    key = api.command(ORPHAN, grace=600)
    (orphan,) = printed_pids(api, key, 1)
    assert details(api, key)["memoryBytes"] > 0
    assert api.post(f"{key}/stop")["endReason"] == "stopped"
    assert not is_running(orphan)


def test_a_lost_run_leaves_nothing(api):
    key = api.command(ORPHAN)
    (orphan,) = printed_pids(api, key, 1)
    holder_of(api, key).kill()
    assert ending(api.wait(key)) == (None, None, "lost") and not is_running(orphan)


def test_a_restart_spares_the_new_shell_and_a_job_makes_a_shell_busy(api):
    key = busy_shell(api)
    assert details(api, key)["busy"]
    api.post(f"{key}/restart")
    assert api.post(f"{key}/exec", command="echo new")["output"] == "new\n"
    assert not details(api, prompted(api))["busy"]


def test_a_prompt_is_known_by_its_looks(api):
    key = started(api, f"printf 'ready? '; {IDLE}")
    assert eventually(lambda: api.get(f"{key}/screen")["prompt"])["text"].strip() == "ready?"


@pytest.mark.parametrize("has_proc", {tree.HAS_PROC, False})
def test_a_pid_that_now_means_another_process_is_not_signalled(monkeypatch, has_proc):
    monkeypatch.setattr(tree, "HAS_PROC", has_proc)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        entry = tree.look_up(process.pid)
        assert entry.parent == os.getpid() and tree.boot_id()
        tree.send(entry._replace(started="earlier"), signal.SIGKILL)
        tree.send(entry, signal.SIGTERM)
        assert process.wait() == -signal.SIGTERM
    assert tree.look_up(process.pid) is None


@pytest.mark.parametrize("tty", [True, False])
def test_a_stop_finds_an_orphan_whose_environment_is_hidden(api, tty):
    hidden = "env -i /bin/sh -c 'trap \"\" HUP INT; echo pid=$$.; exec sleep 600'"
    key = api.command(f"({hidden} &); echo orphaned; {IDLE}", tty=tty, grace=0)
    (orphan,) = printed_pids(api, key, 1)
    api.wait(key, "orphaned")
    api.post(f"{key}/stop")
    assert not is_running(orphan)


def test_a_session_whose_leader_is_no_child_of_the_run_is_not_the_runs():
    with (
        subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as stranger,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as root,
    ):
        assert tree.members(root.pid, "no-such-run", stranger.pid) == []


def test_a_holders_socket_stays_open_until_it_has_arrived():
    ours, theirs = socket.socketpair()
    with ours, theirs, socket.socket() as passed, ThreadPoolExecutor() as pool:
        passing = pool.submit(local._pass, passed, ours)
        os.close(socket.recv_fds(theirs, 1, 1)[1][0])
        theirs.close()
        assert isinstance(passing.exception(), BrokenPipeError)


def test_a_terminal_windows_own_id_is_not_inherited(api):
    inherited = {"PATH": os.defpath, "TERM_SESSION_ID": "w0t0"}
    assert output_of(api, 'echo "[$TERM_SESSION_ID]"', baseEnv=inherited) == "[]\n"
