import asyncio
import pickle
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import numpy
import pytest

import jupyter_sessions as js
from tests.support.fixtures import api, folder, shared_host, shared_sandbox
from tests.support.waiting import eventually, is_running

__all__ = ["api", "folder", "shared_host", "shared_sandbox"]
pytestmark = pytest.mark.usefixtures("inside")


@pytest.fixture
def sandbox(shared_sandbox):
    return shared_sandbox


def test_run_shows_output_and_gives_the_result(capsys):
    session = js.run(command=["printf", "%s|", "a b", "$HOME"], name="job")
    assert capsys.readouterr().out == "a b|$HOME|"
    assert (session.name, session.status, session.succeeded) == ("job", "exited", True)
    assert (session.exit_code, session.signal, session.pid, session.url) == (0, None, None, None)
    assert session.duration >= 0
    assert js.get("job") == js.get(session.id) == js.get(session.run_id) == session


def test_failure_raises_with_its_session_unless_unchecked():
    with pytest.raises(js.SessionFailed, match=r"(?s)exit code 3.*why") as failure:
        js.run(command="echo why; exit 3")
    assert failure.value.session.exit_code == 3
    killed = js.run(command="kill -9 $$", check=False)
    assert (killed.succeeded, killed.exit_code, killed.signal) == (False, None, 9)


def test_every_exception_is_a_session_error():
    names = [
        name
        for name in js.__all__
        if isinstance(kind := getattr(js, name), type) and issubclass(kind, Exception)
    ]
    assert len(names) == 6
    assert all(issubclass(getattr(js, name), js.SessionError) for name in names)
    for call in (
        js.run,
        lambda: js.run("a", command="b"),
        lambda: js.run(command="a", tiemout=1),
        lambda: js.run(command="a", timeout=timedelta(1)),
        lambda: js.start(command="a", ready_timeout=1),
        lambda: js.get(""),
    ):
        with pytest.raises(js.SessionError) as raised:
            call()
        assert not isinstance(raised.value, js.HostUnreachable)


def test_a_number_may_be_numpys():
    assert (
        js.run(command="stty size <&2", cols=numpy.int64(50), timeout=numpy.float32(60)).output()[-3:]
        == "50\n"
    )


def test_exceptions_and_sessions_can_cross_to_another_process():
    job = js.start(command="cat")
    for call in (lambda: js.run("typo"), lambda: js.run(command="exit 3"), lambda: job.wait(0)):
        with pytest.raises(js.SessionError) as raised:
            call()
        copy = pickle.loads(pickle.dumps(raised.value))
        assert (type(copy), str(copy), vars(copy)) == (raised.type, str(raised.value), vars(raised.value))
    assert copy.session.stop().end_reason == "stopped"


def test_an_unchecked_run_gives_the_need_that_failed(sandbox, capsys):
    actions = "[actions]\nfirst = 'exit 7'\nlast = { command = 'true', needs = ['first'] }"
    sandbox.write("jupyter-sessions.toml", actions)
    need = js.run("last", check=False)
    assert (need.name, need.exit_code) == ("first", 7) and "did not start" in capsys.readouterr().err


def test_a_corrected_test_of_readiness_is_another_setting():
    service = {"command": "echo up; cat", "name": "web"}
    with pytest.raises(js.SessionTimeout):
        js.start(**service, ready_text="typo", ready_timeout=0)
    with pytest.raises(js.ApiError, match="--replace"):
        js.start(**service, ready_text="up")
    mended = js.start(**service, ready_text="up", replace=True)
    assert js.start(**service).run_id == js.start(**service, ready_text="up", ready_timeout=9).run_id
    assert js.get("web").run_id == mended.run_id


@pytest.mark.parametrize("verb", ["stop", "close"])
def test_a_handle_ends_the_run_that_followed_its_failure(sandbox, verb):
    action = "command = '[ -e tried ] || ! touch tried && cat'\nrestart = 'on-failure'"
    sandbox.write("jupyter-sessions.toml", f"[actions.flaky]\n{action}")
    first = js.start("flaky")
    second = eventually(lambda: (now := js.get("flaky")).run_id != first.run_id and now)
    getattr(first, verb)()
    assert (first.run_id, second.end_reason) == (second.run_id, "stopped")


def test_a_path_is_a_program():
    assert js.run(command=Path(shutil.which("true"))).succeeded


def test_a_quiet_start_knows_how_the_service_fared(sandbox):
    sandbox.write("jupyter-sessions.toml", "[actions.mute]\ncommand = 'cat'\nready.text = 'up'")
    assert js.start(command="echo up; cat", ready_text="up", quiet=True).status == "running"
    with pytest.raises(js.SessionFailed, match="exit code 7 before it was ready"):
        js.start(command="exit 7", ready_text="up", quiet=True)
    with pytest.raises(js.SessionTimeout, match="not ready in time"):
        js.start("mute", ready_timeout=0)


def test_wait_for_looks_only_after_a_send():
    job = js.start(command="echo ready; while read line; do echo ready $line; done")
    assert job.wait_for("ready") == "ready"
    job.send("7")
    assert job.wait_for(re.compile(r"READY.*", re.IGNORECASE)) == "ready 7"
    with pytest.raises(js.SessionTimeout, match='did not print "never"'):
        job.wait_for("never", timeout=0.1)
    job.send("\x04", enter=False)
    with pytest.raises(js.SessionFailed, match="before it printed"):
        job.wait_for("never")


def test_stop_restart_and_close():
    job = js.start(command="echo $GIVEN; sleep 300", env={"GIVEN": 1})
    first, pid = job.run_id, job.pid
    with pytest.raises(TimeoutError):
        job.wait(0.05)
    assert job.restart().wait_for("1")
    assert (is_running(pid), job.run_id == first) == (False, False)
    assert js.wait_all([job.stop()])[0].end_reason == "stopped"
    with pytest.raises(js.SessionFailed, match="was stopped"):
        job.wait(check=True)
    job.close()
    job.close()
    assert js.list_sessions() == []
    assert next(job.follow()) == "1"
    job.close(purge=True)
    assert job.status == "exited"


def test_long_paste_is_split_and_arrives_whole():
    job = js.start(command="head -c 3000000 | wc -c", tty=False)
    job.send("é" * 1_500_000, enter=False)
    assert job.wait().output().split() == ["3000000"]


def test_shell_keeps_state_between_turns():
    shell = js.shell()
    shell.exec("kept=5")
    assert js.shell().exec("echo $kept").output == "5\n"
    assert shell.exec("false", check=False).exit_code == 1
    assert shell.restart().exec("echo [$kept]").output == "[]\n"


def test_actions_and_sessions_are_those_of_the_project(inside, monkeypatch):
    inside.write("a/jupyter-sessions.toml", '[actions]\nwhere = "pwd"')
    inside.write("a/deep/file", "")
    monkeypatch.chdir("a/deep")
    assert [(action.id, action.command) for action in js.list_actions()] == [("where", "pwd")]
    assert js.run("where").output() == f"{inside.project}/a\n"
    monkeypatch.chdir(inside.home)
    assert (js.list_sessions(), len(js.list_sessions(all=True))) == ([], 1)


def test_threads_share_one_run_and_each_line_arrives_once():
    with ThreadPoolExecutor(8) as pool:
        jobs = list(
            pool.map(lambda _: js.start(command="stty -echo; echo on; sort -n", quiet=True), range(8))
        )
        assert len({job.run_id for job in jobs}) == 1
        jobs[0].wait_for("on")
        list(pool.map(lambda n: jobs[n % 2].send(str(n)), range(50)))
    jobs[0].send("\x04", enter=False)
    assert jobs[0].wait().output().split() == ["on", *map(str, range(50))]


def test_calls_work_inside_a_running_event_loop():
    async def main():
        return js.run(command="echo in a loop").output()

    assert asyncio.run(main()) == "in a loop\n"


def test_it_works_in_a_folder_whose_name_is_not_utf_8(folder, monkeypatch):
    (odd := folder / "caf\udce9").mkdir()
    monkeypatch.chdir(odd)
    assert [js.run(command="true")] == js.list_sessions()


def test_a_restart_that_has_no_folder_to_run_in_leaves_the_run_running(folder):
    (folder / "old").mkdir()
    job = js.start(command="cat", cwd="old")
    (folder / "old").rename(folder / "new")
    with pytest.raises(js.ApiError, match="does not exist"):
        job.restart()
    assert job.status == "running"
