"""A stock panel that is slow to lay itself out, or that comes back after the server has restarted."""

import pytest

import jupyter_sessions as js
from tests.support.hosts import Server
from tests.support.steps import details, started
from tests.support.waiting import eventually

DURABLE = "--TerminalsExtensionApp.terminal_manager_class=jupyter_sessions.DurableTerminalManager"


def test_history_is_sent_again_once_the_panel_has_its_real_size(jupyter):
    api = jupyter().api
    key = started(api, "echo ready; read x; echo $(stty size) done; read x")
    before = details(api, key)
    with api.panel(before["terminalName"]) as panel:
        panel.send("set_size", 24, 80, -1, -1)
        panel.read_until("ready")
        assert details(api, key)["cols"] == before["cols"]
        panel.text = ""
        panel.send("set_size", 40, 150, 700, 1200)
        assert panel.read_until("ready").startswith("\x1bc")
        panel.text = ""
        panel.send("set_size", 24, 80, 400, 600)
        panel.send("stdin", "\r")
        assert "ready" not in panel.read_until("24 80 done")


@pytest.mark.slow
def test_tabs_come_back_as_what_they_were(inside):
    server = Server(inside, DURABLE).start()
    api = server.api
    js.sweep(command="echo loss $n", over={"n": [1, 2]}, name="lr")
    job = details(api, js.get("lr-2").run_id)["terminalName"]
    name = api.post("/api/terminals")["name"]
    with api.panel(name) as panel:
        panel.send("stdin", "exit\r")
        panel.read_until("exited with code 0")
    shell = js.get(f"terminal-{name}").run_id
    server.stop()
    server.start()

    assert api.post("/api/terminals", name=job)["name"] == job
    with api.panel(job) as panel:
        assert "loss 2" in panel.read_until("lr-2 exited with code 0")
    no_job = job.replace("lr_2_", "lr_3_")
    assert api.request("POST", "/api/terminals", {"name": no_job}).status == 404

    api.post(f"{shell}/restart")
    api.post(f"{shell}/input", input="echo root=$JUPYTER_SERVER_ROOT.\n")
    eventually(lambda: f"root={inside.project}." in api.output(shell))
