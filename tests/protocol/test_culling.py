"""A job keeps its server alive, for the server's own timer, for JupyterHub and for the terminal culler."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.steps import IDLE, busy_shell, details, listed, prompted, started
from tests.support.waiting import eventually

LONG_AGO = datetime(2001, 1, 1, tzinfo=UTC)


@pytest.fixture
def start(jupyter, monkeypatch):
    def start(**settings):
        server = jupyter(
            ServerApp={"shutdown_no_activity_timeout": 600},
            TerminalManager={"cull_inactive_timeout": 600},
            SessionsApp=settings,
        )
        server.stops = []
        monkeypatch.setattr(server.app, "stop", lambda: server.stops.append(True))
        return server

    return start


def age(server):
    """As if nothing had happened for years."""
    settings = server.app.web_app.settings
    settings.update(
        {name: LONG_AGO for name in settings if name.endswith("_last_activity")}, started=LONG_AGO
    )
    server.app.kernel_manager.last_kernel_activity = LONG_AGO


def kept_alive(server):
    """Whether the server's timer spares it, and whether JupyterHub sees activity after a housekeeping."""

    def check():
        age(server)
        server.stops.clear()
        server.app.shutdown_no_activity()
        server.host.housekeeping.run_pass()
        return not server.stops, server.app.web_app.last_activity() > LONG_AGO

    return server.call(check)


def test_a_silent_job_keeps_the_server_alive_until_it_ends(start):
    server = start()
    api = server.api
    assert kept_alive(server) == (False, False)
    for begin in (lambda: api.command(IDLE), lambda: busy_shell(api)):
        key = begin()
        assert kept_alive(server) == (True, True)
        api.post(f"{key}/stop")
        assert kept_alive(server) == (False, False)


def test_an_idle_shell_and_a_ready_service_do_not(start):
    server = start()
    prompted(server.api)
    key = server.api.command(f"read x; echo up; {IDLE}", ready={"text": "up"})
    assert kept_alive(server) == (True, True)
    server.api.post(f"{key}/input", input="\r")
    eventually(lambda: details(server.api, key)["readiness"] == "ready")
    assert kept_alive(server) == (False, False)


@pytest.mark.parametrize("stock_counts_it", [True, False])
def test_a_plain_terminal_keeps_the_server_alive_only_where_it_would_without_us(start, stock_counts_it):
    server = start()
    server.app.web_app.settings["jupyter_server_terminals"].terminals_available = stock_counts_it
    prompted(server.api)
    assert not kept_alive(server)[0]
    server.api.post("/api/terminals")
    assert kept_alive(server)[0] is stock_counts_it


@pytest.mark.parametrize(("limit", "at_first"), [(3600, True), (0, False)])
def test_an_admin_can_cap_that_or_turn_it_off(start, monkeypatch, limit, at_first):
    server = start(keep_alive_limit=limit)
    now = details(server.api, server.api.command(IDLE))["createdAt"]
    assert kept_alive(server) == (at_first, at_first)
    monkeypatch.setattr("jupyter_sessions.host.upkeep.housekeeping.now_ms", lambda: now + 3_600_001)
    assert kept_alive(server) == (False, False)


def test_the_terminal_culler_ends_a_quiet_plain_terminal_and_no_session(start, monkeypatch):
    server = start()
    keys = [server.api.command(IDLE), prompted(server.api)]
    plain = server.api.post("/api/terminals")["name"]
    manager = server.app.web_app.settings["terminal_manager"]

    days = 0

    class Later(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + timedelta(days)

    def is_culled_a_day_later():  # Its prompt may come late, and counts as activity.
        nonlocal days
        days += 1
        server.call(manager._cull_terminals)
        return plain not in manager.terminals

    monkeypatch.setattr("jupyter_server_terminals.terminalmanager.utcnow", lambda: Later.now(UTC))
    monkeypatch.setattr("jupyter_sessions.host.http.panel.datetime", Later)
    eventually(is_culled_a_day_later)
    assert listed(server.api) == keys


def test_polling_is_not_activity_but_typing_is(start):
    server = start()
    api, key = server.api, started(server.api, "echo ready; cat", background=True)
    with api.socket() as socket:
        server.call(age, server)
        socket.attach(key)
        for path in ("sessions", f"sessions/{key}", f"{key}/screen", "history"):
            api.get(path)
        assert server.call(server.app.web_app.last_activity) == LONG_AGO
        socket.send("write", s=key, d="x", seq=1)
        socket.until("ack")
    assert server.call(server.app.web_app.last_activity) > LONG_AGO
