"""Which host a client reaches."""

import subprocess
import sys

import pytest

import jupyter_sessions as js
from jupyter_sessions.client.transport import Endpoint
from tests.support.hosts import Server, free_port
from tests.support.waiting import eventually, is_running


def host_pid(folder):
    return int((folder / "run/0/host.lock").read_text())


def test_racing_clients_end_up_with_one_host_and_one_run(inside):
    code = "import jupyter_sessions as js; print(js.start(command='sleep 300', quiet=True).run_id)"
    racers = [subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) for _ in range(4)]
    assert len({racer.communicate()[0] for racer in racers}) == 1
    assert [racer.returncode for racer in racers] == [0] * 4
    eventually(
        lambda: sum("jupyter_sessions.host.http.standalone" in argv for argv in inside.command_lines()) == 1
    )


@pytest.mark.slow
def test_standalone_host_stays_for_a_job_and_then_goes(inside):
    inside.configure(SessionsApp={"standalone_idle_seconds": 0})
    job = js.start(command="sleep 2.5; touch finished")
    pid = host_pid(inside.sessions)
    eventually(lambda: not is_running(pid), "the host to go")
    assert (inside.project / "finished").exists()
    assert job.succeeded


def test_store_may_have_a_path_too_long_for_a_socket(inside, monkeypatch):
    monkeypatch.setenv("JUPYTER_SESSIONS_DIR", str(inside.root / ("long é " * 30)))
    assert js.run(command="echo fine").output() == "fine\n"


@pytest.mark.slow
def test_host_that_cannot_start_says_why(inside):
    inside.configure(SessionsApp={"backend": "cloud"})
    with pytest.raises(js.HostUnreachable, match=r"did not start.*cloud"):
        js.list_sessions()


def test_folder_that_is_a_link_is_refused(inside):
    inside.sessions.mkdir()
    (inside.sessions / "run").symlink_to(inside.home)
    with pytest.raises(js.SessionError, match="not a folder of your own"):
        js.list_sessions()


@pytest.mark.slow
def test_job_moves_to_a_server_and_is_found_from_a_second_one(inside, monkeypatch):
    inside.write("jupyter-sessions.toml", '[actions]\njob = "sleep 300"\nother = "sleep 301"')
    job = js.start("job")
    first, second = Server(inside).start(), Server(inside).start()
    assert [each["runId"] for each in first.api.get("sessions")["sessions"]] == [job.run_id]

    monkeypatch.setenv("JUPYTER_SESSIONS_SOCKET", second.api.get("host")["socket"])
    assert js.start("job").run_id == js.get("job").run_id == job.run_id
    other = js.start("other")
    assert [each["runId"] for each in second.api.get("sessions")["sessions"]] == [other.run_id]

    second.kill()
    monkeypatch.delenv("JUPYTER_SESSIONS_SOCKET")
    assert js.start("other").run_id == other.run_id


@pytest.mark.slow
def test_client_on_a_server_with_a_token_and_a_base_url(sandbox, monkeypatch):
    sandbox.write("site/Makefile", "hello:\n\t@read name; echo hello $$name $$ONLY_HERE\n")
    server = Server(sandbox, base_url="/user/a/").start()
    monkeypatch.setenv("ONLY_HERE", "leaked")
    client = js.Client(url=server.url, token=server.token, folder="site")
    assert [action.id for action in client.list_actions()] == ["hello"]
    job = client.start("hello")
    job.send("you")
    assert list(job.follow()) == ["you", "hello you"]
    assert client.wait_all([client.get("hello")], check=True) == client.list_sessions()
    assert (
        js.Client(f"{server.url}lab?token={server.token}").run(command="pwd").output()
        == f"{sandbox.project}\n"
    )
    with pytest.raises(js.ApiError, match="token"):
        js.Client(server.url, "wrong").list_sessions()
    with pytest.raises(js.HostUnreachable, match="Cannot reach"):
        js.Client(f"http://127.0.0.1:{free_port()}").list_sessions()


def test_follow_resumes_across_a_killed_host_with_no_line_lost(standalone, inside):
    job = js.start(command="seq 20000; read word; seq 20001 40000; exit 7", quiet=True)
    lines = job.follow()
    seen = [next(lines) for _ in range(100)]
    standalone.kill()
    job.send("go")
    seen += lines
    assert seen == [*map(str, range(1, 20001)), "go", *map(str, range(20001, 40001))]
    assert job.exit_code == 7


def test_the_reply_to_a_start_has_the_result_and_the_text_of_a_run_that_has_ended(standalone):
    api = standalone.api
    asked = {"cwd": api.cwd, "command": "echo one; echo two", "name": "two", "once": True}
    api.wait(api.post("actions/run", **asked)["runId"])
    screen = api.post("actions/run", **asked, lines=1)["screen"]
    assert screen["session"]["result"] == "succeeded"
    assert ([line[0][0] for line in screen["lines"]], screen["omittedLines"]) == (["two"], 1)
    assert (
        api.post("actions/run", cwd=api.cwd, command="read", lines=1)["screen"]["session"]["result"] is None
    )


def test_a_host_of_our_protocol_is_never_asked_for_it(inside, standalone, monkeypatch):
    asked, fetch = [], Endpoint.fetch

    def noting(self, method, path, *args, **more):
        asked.append(path)
        return fetch(self, method, path, *args, **more)

    monkeypatch.setattr(Endpoint, "fetch", noting)
    assert [js.run(command="echo fine", capture=True).stdout for _ in range(2)] == [b"fine\n"] * 2
    assert "actions/run" in asked and "host" not in asked
