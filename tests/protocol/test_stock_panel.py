"""What JupyterLab's own terminal panel, and the routes behind it, make of a session."""

import pytest

from jupyter_sessions import DurableTerminalManager
from tests.support.hosts import Server
from tests.support.steps import IDLE, details, listed, prompted, started
from tests.support.waiting import eventually, is_running

RESET = "\x1bc"


@pytest.fixture(scope="module")
def shared_host(module_sandbox):
    return Server(module_sandbox).start()


def name_of(api, key):
    return details(api, key)["terminalName"]


def terminals(api):
    return [terminal["name"] for terminal in api.get("/api/terminals")]


def test_a_session_is_listed_typed_into_resized_and_deleted_through_the_stock_routes(api):
    key = started(api, "echo ready; read x; echo $x $(stty size); cat", name="web: dev-server \x1b\x07é")
    name, pid = name_of(api, key), details(api, key)["pid"]
    assert name in terminals(api) and api.get(f"/api/terminals/{name}")["last_activity"]
    with api.panel(name) as panel:
        assert "\x1b]0;web: dev-server é\x07" in panel.read_until("ready")
        assert panel.kinds[0] == "setup"
        panel.send("set_size", 30, 100)
        panel.send("stdin", "typed\r")
        panel.read_until("typed 30 100")
        assert api.request("DELETE", f"/api/terminals/{name}").status == 204
        while panel.receive() != "disconnect":
            pass
    assert not is_running(pid) and listed(api) == [] and name not in terminals(api)


def test_an_exit_prints_a_line_and_only_removal_closes_the_tab(api):
    key = api.command("read x; echo last words; exit 3", name="job")
    with api.panel(name_of(api, key)) as panel:
        panel.send("stdin", "\r")
        assert "last words" in panel.read_until("[job failed with exit code 3]")
        panel.send("stdin", "ignored")
        with api.panel(name_of(api, key)) as late:
            assert "last words" in late.read_until("exit code 3")
        assert "disconnect" not in panel.kinds
        api.delete(key)
        assert panel.receive() == "disconnect"


def test_a_reconnect_clears_the_screen_and_replays_no_query(api):
    key = started(api, r"stty -echo; printf 'a\033[6n\033[cb ready'; cat > /dev/null")
    with api.panel(name_of(api, key)) as panel:
        text = panel.read_until("ready")
    assert text.startswith(RESET) and text.endswith("ab ready")
    eventually(lambda: details(api, key)["views"] == 0)


def test_a_panel_gets_the_modes_from_before_its_history(api):
    key = started(api, r"printf '\033[?1h%600000s ready'; cat")
    with api.panel(name_of(api, key)) as panel:
        assert "\x1b[?1h" in panel.read_until("ready")


def test_an_unread_paste_freezes_no_other_terminal(api):
    deaf, other = started(api, f"stty raw -echo; echo ready; {IDLE}"), prompted(api)
    plain = api.post("/api/terminals")["name"]
    with api.panel(name_of(api, deaf)) as panel:
        panel.send("stdin", "x" * 1_500_000)
        panel.send("set_size", 11, 99)
        eventually(lambda: details(api, deaf)["cols"] == 99)
        for name in (name_of(api, other), plain):
            with api.panel(name) as second:
                second.send("stdin", "echo $((6*7))!\r")
                second.read_until("42!")
    api.request("DELETE", f"/api/terminals/{plain}")


def test_a_panel_that_stalls_misses_nothing(api):
    key = api.command("stty -echo; echo ready; read x; seq 400000", tty=True)
    with api.panel(name_of(api, key)) as panel:
        panel.read_until("ready")
        panel.send("stdin", "\r")
        api.wait(key)
        text = panel.read_until("exited with code 0")
    assert "".join(f"{number}\r\n" for number in range(1, 400_001)) in text


def test_a_panel_that_is_behind_closes_after_a_rerun_and_a_close(api):
    key = api.command(f"read x; yes $(printf %999s) | head -c 20000000; echo done; {IDLE}", tty=False)
    with api.panel(name_of(api, key)) as panel:
        panel.send("stdin", "\r")
        api.wait(key, "done")
        api.post(f"{key}/rerun")
        api.delete(key)
        while panel.receive() != "disconnect":
            panel.text = ""


def test_a_command_on_pipes_gets_its_line_ends_translated(api):
    key = api.command("read x; echo got $x", tty=False)
    with api.panel(name_of(api, key)) as panel:
        panel.send("stdin", "this\r")
        panel.read_until("got this\r\n")


def test_a_plain_terminal_under_the_same_name_is_never_overwritten(jupyter, monkeypatch):
    monkeypatch.setattr("jupyter_sessions.host.rules.terminal_name", lambda name, run_id: "restored")
    api = jupyter().api
    api.post("/api/terminals", name="restored")
    key = started(api, f"echo ready; {IDLE}")
    assert sorted(terminals(api)) == ["restored", name_of(api, key)]
    with api.panel("restored") as plain, api.panel(name_of(api, key)) as ours:
        plain.send("stdin", "echo $((6*7))!\r")
        assert "ready" not in plain.read_until("42!") and ours.read_until("ready")


DURABLE = {"TerminalsExtensionApp": {"terminal_manager_class": DurableTerminalManager}}


def test_a_shell_command_that_no_session_can_run_gets_a_plain_terminal(jupyter, inside):
    argv = ["bash", "--rcfile", str(inside.write("rc", "echo from the rc file"))]
    api = jupyter(ServerApp={"terminado_settings": {"shell_command": argv}}, **DURABLE).api
    with api.panel(api.post("/api/terminals")["name"]) as panel:
        panel.read_until("from the rc file")
    assert listed(api) == []


def test_a_durable_terminal_that_cannot_start_says_why_until_it_is_shut_down(jupyter):
    api = jupyter(SessionsApp={"max_sessions": 1}, **DURABLE).api
    only = name_of(api, api.command(IDLE))
    name = api.post("/api/terminals")["name"]
    with api.panel(name) as panel:
        panel.read_until("max_sessions")
        api.request("DELETE", f"/api/terminals/{name}")
        assert panel.receive() == "disconnect"
    assert terminals(api) == [only]


def test_with_the_durable_manager_each_new_terminal_is_a_session(jupyter):
    api = jupyter(**DURABLE).api
    name = api.post("/api/terminals")["name"]
    with api.panel(name) as panel:
        panel.send("stdin", "echo $((6*7))!\r")
        panel.read_until("42!")
    assert [name_of(api, key) for key in listed(api)] == [name]
    api.request("DELETE", f"/api/terminals/{name}")
    assert listed(api) == terminals(api) == []


def test_a_panel_says_that_earlier_lines_are_left_out(api):
    key = api.command("seq 8000", name="long")
    api.wait(key)
    with api.panel(api.get(f"sessions/{key}")["terminalName"]) as panel:
        text = panel.read_until("exited with code 0")
    assert "Earlier output is left out. `jupyter sessions logs long` has it." in text
    assert "\n8000\r\n" in text and text.count("\n") < 1000
