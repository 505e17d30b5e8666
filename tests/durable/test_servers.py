"""Real Jupyter servers: taking a store over, coming back to it, and running side by side."""

import pytest
from websocket import WebSocketException

from tests.support.hosts import ForkedStandalone, Server
from tests.support.steps import IDLE, action, details, listed, printed_pids, started, try_create
from tests.support.waiting import DEADLINE, is_running


def test_a_server_takes_over_from_the_standalone_host_and_leaves_its_jobs_at_shutdown(sandbox, request):
    sandbox.configure(SessionsApp={"on_shutdown": "stop"})  # A hand-over is no shutdown.
    standalone = request.getfixturevalue("standalone")
    key, shell = started(standalone.api, "echo ready; cat", purpose=action()), standalone.api.shell()
    before = details(standalone.api, key)
    server = Server(sandbox, "--SessionsApp.on_shutdown=keep").start()
    assert standalone.process.wait(DEADLINE) == 0
    assert (standalone.api.get("host")["kind"], listed(server.api)) == ("server", [key, shell])
    assert try_create(server.api, purpose=action()).json["runId"] == before["runId"]
    with server.api.panel(before["terminalName"]) as panel:
        panel.read_until("ready")
        panel.send("stdin", "typed\r")
        panel.read_until("typed")
        server.stop()
        with pytest.raises((WebSocketException, ValueError, OSError)):  # "disconnect" would close its tab.
            while panel.receive() != "disconnect":
                pass
    assert is_running(before["pid"]) and "Traceback" not in server.log
    assert listed(standalone.start().api) == [key]


@pytest.mark.slow
@pytest.mark.parametrize("has_a_host", [True, False])
def test_a_server_with_terminals_off_leaves_the_users_sessions_alone(sandbox, standalone, has_a_host):
    key = standalone.api.shell()
    if not has_a_host:
        standalone.kill()
    server = Server(sandbox, "--ServerApp.terminals_enabled=False", "--SessionsApp.on_shutdown=stop").start()
    if not has_a_host:
        standalone.start()
    server.stop()
    assert details(standalone.api, key)["status"] == "running"


def test_a_standalone_host_with_terminals_off_leaves_them_alone_too(sandbox, standalone):
    pid = details(standalone.api, standalone.api.shell())["pid"]
    standalone.kill()
    sandbox.configure(ServerApp={"terminals_enabled": False})
    standalone.start().stop()
    assert is_running(pid)


@pytest.mark.slow
def test_a_server_whose_extension_fails_to_load_leaves_the_store_free(sandbox):
    (obstacle := sandbox.sessions / "run/0/host.sock").mkdir(0o700, parents=True)
    assert Server(sandbox).start().api.request("GET", "sessions").status == 404
    obstacle.rmdir()
    assert ForkedStandalone(sandbox).start().api.get("host")["kind"] == "standalone"


@pytest.mark.slow
def test_two_servers_never_take_each_others_sessions(sandbox):
    first = Server(sandbox).start()
    second = Server(sandbox).start()
    for name, server in (("first", first), ("second", second)):
        server.api.command(IDLE, sessionId=name)
    assert first.api.request("POST", "host/hand-over").status == 409
    assert (listed(first.api), listed(second.api)) == (["first"], ["second"])
    pid = details(second.api, "second")["pid"]
    first.kill()
    second.kill()
    second.start()  # The default store is free, but its own job is in the other.
    assert (listed(second.api), details(second.api, "second")["pid"]) == (["second"], pid)
    assert second.api.post("second/input", input="x")["delivered"]


@pytest.mark.slow
def test_a_durable_terminal_keeps_its_name_and_its_background_job_across_a_restart(sandbox):
    durable = "--TerminalsExtensionApp.terminal_manager_class=jupyter_sessions.DurableTerminalManager"
    server = Server(sandbox, durable).start()
    name = server.api.post("/api/terminals")["name"]
    with server.api.panel(name) as panel:
        panel.send("stdin", "sleep 888 & printf '\\033]0;%s\\007pid=%s.' mine $!\r")
        assert "\x1b]0;terminal-1: mine" in panel.read_until("\x07pid=")
    (session,) = server.api.get("sessions")["sessions"]
    (job,) = printed_pids(server.api, session["runId"], 1)
    server.stop()
    server.start()
    assert is_running(job) and [each["name"] for each in server.api.get("/api/terminals")] == [name]
