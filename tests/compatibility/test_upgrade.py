"""The release's own code beside today's: its holders and its hosts."""

import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import jupyter_sessions as js
from jupyter_sessions.wire.version import PROTOCOL
from tests.support.hosts import ReleasedStandalone, Server
from tests.support.steps import action, details, ending, holder_of, prompted, started
from tests.support.waiting import DEADLINE, eventually

last_release = pytest.mark.parametrize("release", ["7045870"], indirect=True)

PROGRAM = """
import jupyter_sessions as js

top = js.run("top")
assert (top.succeeded, top.output()) == (True, "built\\n")
assert js.run("doomed", check=False).exit_code == 4
job = js.start(command="read line; echo got $line; cat", name="job")
assert js.start(command="read line; echo got $line; cat", name="job").run_id == job.run_id
job.send("it")
assert job.wait_for("got it") and job.restart().status == "running"
assert js.get("job").stop().end_reason == "stopped" and list(top.follow()) == ["built"]
assert js.shell().exec("echo turn").output == "turn\\n"
assert {"build", "top", "bad", "job", "shell"} <= {each.name for each in js.list_sessions()}
job.close(purge=True)
"""
ACTIONS = """
[actions]
build = "echo built > out"
top = { command = "cat out", needs = ["build"] }
bad = "exit 4"
doomed = { command = "true", needs = ["bad"] }
"""


@pytest.mark.slow
def test_holders_that_the_release_started_are_adopted(released_host, release, sandbox, request):
    api = released_host.api
    job = started(api, "echo ready; read x; echo $x $A; cat", purpose=action(), env={"A": "kept"})
    shell, before = prompted(api), details(api, job)
    assert release["PYTHONPATH"].partition(":")[0] in holder_of(api, job).cmdline()
    api.post(f"{shell}/exec", command="KEPT=yes")
    released_host.kill()

    api = request.getfixturevalue("standalone").api
    assert (details(api, job)["pid"], details(api, job)["status"]) == (before["pid"], "running")
    api.post(f"{job}/input", input="typed\r")
    api.wait(job, "typed kept")
    assert api.post(f"{shell}/exec", command="echo $KEPT")["output"] == "yes\n"
    again = api.post(f"{job}/rerun")["runId"]
    assert ending(details(api, before["runId"])) == (None, 2, "stopped")
    assert psutil.Process(details(api, again)["pid"]).environ()["A"] == "kept"


@pytest.mark.slow
def test_a_program_replaces_an_older_standalone_host_whose_jobs_go_on(released_host, sandbox):
    api = released_host.api
    pid = details(api, job := started(api, "echo ready; cat"))["pid"]
    sandbox.write("jupyter-sessions.toml", ACTIONS)
    argv = [sys.executable, "-c", PROGRAM]
    subprocess.run(argv, env=sandbox.env, cwd=sandbox.project, timeout=DEADLINE, check=True)
    assert released_host.process.wait(DEADLINE) == 0
    assert api.get("host")["protocol"] == PROTOCOL
    assert (details(api, job)["pid"], details(api, job)["status"]) == (pid, "running")


@last_release
def test_an_older_server_is_left_alone_and_the_client_says_to_restart_it(inside, release):
    server = Server(inside, env=release).start()
    for client in (js, js.Client(server.url, server.token)):
        with pytest.raises(js.ApiError, match=r"The Jupyter server runs .* restart it") as refusal:
            client.run(command="touch ran")
        assert refusal.value.code == "HOST_TOO_OLD"
    assert server.api.get("sessions")["sessions"] == []


@last_release
def test_an_older_host_whose_sessions_would_end_with_it_is_not_replaced(inside, release):
    inside.configure(SessionsApp={"backend": "terminado"})
    host = ReleasedStandalone(inside, env=release).start()
    job = started(host.api, "echo ready; cat")
    with pytest.raises(js.ApiError, match=f"kill {host.process.pid}"):
        js.list_sessions()
    assert details(host.api, job)["status"] == "running"


def test_a_newer_host_is_not_replaced(inside, standalone, monkeypatch):
    monkeypatch.setattr("jupyter_sessions.client.protocol.PROTOCOL", PROTOCOL - 1)
    monkeypatch.setattr("jupyter_sessions.client.transport.Endpoint.prefix", f"protocol/{PROTOCOL - 1}/")
    with pytest.raises(js.ApiError, match="restart this kernel"):
        js.list_sessions()
    assert standalone.process.poll() is None


def test_the_page_has_the_hosts_protocol():
    source = (Path(__file__).parents[2] / "frontend/src/host/socket.ts").read_text()
    assert f"const PROTOCOL = {PROTOCOL};" in source


@last_release
def test_the_work_that_the_release_left_goes_on(inside, release, released_host):
    argv = [sys.executable, Path(__file__).with_name("leave_work.py")]
    subprocess.run(argv, env={**inside.env, **release}, cwd=inside.project, timeout=DEADLINE, check=True)

    assert js.get("packed").stdout == b"a\r\n\xff"
    inside.write("go", "")
    js.get("rates").wait(DEADLINE, check=False)
    rows = js.get_sweep("rates").rows()
    assert [(row["RATE"], row["loss"]) for row in rows] == [(n, n + 0.5) for n in range(1, 6)]
    assert (inside.project / "ran").read_text().split() == ["1", "2", "3", "4", "5"]

    assert js.get("held").phase == "pending"
    js.queue("gpu", paused=False)
    assert js.get("held").wait(DEADLINE).output() == "kept on 1\n"

    inside.write("page.txt", "second\n")
    eventually(lambda: (inside.project / "seen").read_text() == "first\nsecond\n")


GROUPS = """
[actions]
db = { command = "echo up; cat", ready = { text = "up" } }
dev = { needs = ["db"] }
slow = "until [ -e go ]; do sleep 0.05; done"
later = { needs = ["slow"] }
"""


@pytest.mark.slow
@last_release
def test_the_releases_groups_go_on(inside, release, released_host):
    inside.write("jupyter-sessions.toml", GROUPS)
    argv = [sys.executable, "-c", "import jupyter_sessions as js; js.start('dev'); js.submit('later')"]
    subprocess.run(argv, env={**inside.env, **release}, cwd=inside.project, timeout=DEADLINE, check=True)

    assert js.get("later").phase == "pending" and released_host.api.get("host")["problems"] == []
    inside.write("go", "")
    assert js.get("later").wait(DEADLINE).succeeded
    js.get("dev").stop()
    assert js.get("db").end_reason == "stopped"
