"""A request or a regex that is past a limit gets a quick refusal which names the cause."""

import pytest

import jupyter_sessions as js
from jupyter_sessions.client.transport import Endpoint


def test_a_slow_grep_is_refused(cli, api):
    api.wait(api.command(f"echo {'a' * 60}!", name="job"))
    assert "regex took over 2 s" in cli("logs", "--grep", "(a+)+$", "job", code=2).stderr


@pytest.mark.slow
@pytest.mark.parametrize(("regex", "found"), [("^$", "\n"), ("é$", "café\n"), ("^la", "last\n"), ("z", "")])
def test_grep_sees_one_line_at_a_time(cli, api, regex, found):
    api.wait(api.command(r"seq 100000; printf 'café\n\nlast'", name="job"))
    assert cli("logs", "--grep", regex, "job").stdout == found


@pytest.mark.parametrize(("method", "path"), [("POST", "create"), ("PUT", f"host/inputs/{'0' * 32}")])
def test_the_host_names_the_limit_of_a_request(api, method, path):
    reply = api.request(method, path, b" " * 20_000_000)
    assert (reply.status, reply.json["code"]) == (413, "TOO_LARGE")


def test_the_client_refuses_a_request_past_the_limit_before_it_connects(monkeypatch):
    monkeypatch.setattr(Endpoint, "connect", lambda self: pytest.fail("It connected."))
    with pytest.raises(js.SessionError, match=r"19\.1 MiB.*7 MiB"):
        Endpoint().post("create", {"env": {"BIG": "x" * 20_000_000}})
