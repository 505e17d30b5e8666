import socket

import pytest

from jupyter_sessions.host.backends import sockets
from jupyter_sessions.host.runs import ports
from tests.support.hosts import free_port
from tests.support.steps import IDLE, details, refusal, try_create


@pytest.mark.parametrize(
    ("system", "limit"),
    [("32768\t60999\n", 20000), ("13100\t65535\n", 13100), ("1024\t65535\n", 20000), (None, 20000)],
    ids=["usual", "widened", "everything", "not Linux"],
)
def test_an_automatic_port_avoids_those_that_the_system_gives_out(
    threaded, monkeypatch, tmp_path, system, limit
):
    monkeypatch.setattr(ports, "SYSTEM_PORTS_FILE", tmp_path / "range")
    if system:
        ports.SYSTEM_PORTS_FILE.write_text(system)
    api = threaded().api
    assert 13000 <= details(api, api.command(IDLE, port="auto"))["port"] < limit


def test_an_automatic_port_is_neither_in_use_nor_promised_to_a_live_session(threaded, monkeypatch):
    api, (used, *spare) = threaded().api, [free_port() for _ in range(3)]
    monkeypatch.setattr(ports, "AUTO_PORTS", [used, *spare])
    with socket.create_server(("127.0.0.1", used)):
        first, second = (details(api, api.command(IDLE, port="auto")) for _ in spare)
        assert {first["port"], second["port"]} == set(spare)
        refused = try_create(api, port="auto")
        assert refusal(refused) == (400, "Failed to spawn terminal") and "no port" in refused.json["message"]
        api.post(f"{first['runId']}/stop")
        assert details(api, api.command(IDLE, port="auto"))["port"] == first["port"]


@pytest.mark.parametrize("address", ["127.0.0.1", "0.0.0.0", "::1"])
def test_no_port_is_taken_that_would_shadow_another_programs(address):
    family, port = socket.AF_INET6 if ":" in address else socket.AF_INET, free_port()
    with socket.create_server((address, port), family=family):
        assert ports.first_free([port]) is None
        with pytest.raises(OSError, match="in use"):
            sockets.listen_on_loopback(port)
    sockets.listen_on_loopback(port).close()
