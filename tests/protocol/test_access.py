"""Each test walks the route table, so that a new route cannot miss a check."""

import json
import ssl
import subprocess
import sys
from http.cookies import SimpleCookie
from urllib.parse import urlencode

import pytest
import websocket
from jupyter_server.auth import Authorizer, passwd

from jupyter_sessions.host.http.routes import ROUTES
from tests.support.api import Api
from tests.support.hosts import Server
from tests.support.steps import IDLE, listed, output_of, refusal
from tests.support.waiting import need

ELSEWHERE = "http://elsewhere.example"  # Only ever a header's value.


def walk(api, headers=None):
    """Each route's reply to a request that would do no harm if it were let through."""
    return {
        f"{route.method} {route.path}": api.request(route.method, route.path.format(id="x"), headers=headers)
        for route in ROUTES
    }


def refused(replies, *statuses):
    return {name for name, reply in replies.items() if reply.status in statuses and refusal(reply)}


def handshake(api, **options):
    """The refusal's status and code."""
    with pytest.raises(websocket.WebSocketBadStatusException) as raised:
        api.socket(**options)
    return raised.value.status_code, json.loads(raised.value.resp_body)["code"]


def log_in(api, password):
    """The headers of a browser that has logged in, and those of another site's page in that browser."""
    cookies = SimpleCookie()

    def keep(reply):
        for line in reply.headers.get_all("Set-Cookie"):
            cookies.load(line)
        return "; ".join(f"{name}={morsel.coded_value}" for name, morsel in cookies.items())

    headers = {"Cookie": keep(api.request("GET", "/login", headers={}))}
    form = urlencode({"password": password, "_xsrf": cookies["_xsrf"].value}).encode()
    headers["Content-Type"] = "application/x-www-form-urlencoded"
    forged = {"Cookie": keep(api.request("POST", "/login", form, headers))}
    return {**forged, "X-XSRFToken": cookies["_xsrf"].value}, forged


def test_the_table_has_every_handler_that_we_add(jupyter):
    server = jupyter()
    (extension,) = server.app.extension_manager.extension_apps["jupyter_sessions"]
    served = [route for _, _, options in extension.handlers for route in options.get("routes", {}).values()]
    assert sorted(served, key=ROUTES.index) == ROUTES
    others = [pattern for pattern, _, options in extension.handlers if not options.get("routes")]
    assert others == ["/api/terminal/ws", "/api/terminal/.*"]


@pytest.mark.parametrize("open_by_default", [True, False])
def test_every_route_needs_a_login(jupyter, open_by_default):
    config = {"allow_unauthenticated_access": open_by_default, "disable_check_xsrf": True}
    api = jupyter(ServerApp=config).api
    assert refused(walk(api), 403) == set()
    for headers in ({}, {"Authorization": "token wrong"}):
        replies = walk(api, headers)
        assert refused(replies, 403) == replies.keys()
        assert api.request("GET", "no/such/route", headers=headers).status == 403
        assert handshake(api, header=headers) == (403, "FORBIDDEN")


def test_every_route_checks_xsrf_and_origin(jupyter):
    server = jupyter()
    api = server.api
    browser, forged = log_in(api, server.app.identity_provider.token)
    assert refused(walk(api, browser), 403) == set()
    replies = walk(api, forged)
    assert refused(replies, 403) >= {name for name in replies if not name.startswith("GET")}
    replies = walk(api, {**browser, "Origin": ELSEWHERE})
    assert refused(replies, 403, 404) == replies.keys()
    assert {reply.json["code"] for reply in replies.values()} <= {"FORBIDDEN", "NOT_FOUND"}
    assert handshake(api, header=forged, origin=ELSEWHERE) == (403, "FORBIDDEN")
    with api.socket(header=forged) as socket:
        assert socket.attach("x")["code"] == "SESSION_NOT_FOUND"


@pytest.mark.parametrize("rights", [(), ("read", "write"), ("execute",)])
def test_the_list_needs_the_right_to_read_and_all_else_the_right_to_execute(jupyter, rights):
    class Limited(Authorizer):
        async def is_authorized(self, handler, user, action, resource):
            return resource == "terminals" and action in rights

    api = jupyter(ServerApp={"authorizer_class": Limited}).api
    replies = walk(api)
    needs = {name: "read" if name == "GET sessions" else "execute" for name in replies}
    assert refused(replies, 403) == {name for name, right in needs.items() if right not in rights}
    if "execute" not in rights:
        assert handshake(api) == (403, "FORBIDDEN")


def test_with_terminals_disabled_everything_refuses_and_says_why(jupyter, inside):
    public = jupyter(ServerApp={"terminals_enabled": False}).api
    for api in (public, Api(inside.sessions / "run/0/host.sock", inside.project)):
        for reply in walk(api).values():
            assert reply.status == 403 and "terminals_enabled" in reply.json["message"]
        assert handshake(api) == (403, "TERMINALS_DISABLED")


def test_the_standalone_host_obeys_terminals_enabled(sandbox, request):
    sandbox.configure(ServerApp={"terminals_enabled": False})
    replies = walk(request.getfixturevalue("standalone").api)
    assert {reply.json["code"] for reply in replies.values()} == {"TERMINALS_DISABLED"}


def test_on_windows_the_server_works_and_says_to_use_wsl(jupyter, monkeypatch, capfd):
    monkeypatch.setattr("jupyter_sessions.host.http.app.sys", type("sys", (), {"platform": "win32"}))
    server = jupyter()
    assert "use WSL" in capfd.readouterr().err
    assert (server.api.request("GET", "/api/status").status, server.host) == (200, None)
    assert not server.call(server.app.extension_manager.any_activity)


def test_the_extension_loads_without_the_modules_that_windows_lacks():
    code = """
import sys, types, jupyter_sessions
sys.modules.update(dict.fromkeys(["fcntl", "termios", "resource", "pty"]))
# It takes seconds to import, and has its own way on Windows.
stand_in = types.SimpleNamespace(ExtensionApp=type("App", (), {}))
sys.modules["jupyter_server.extension.application"] = stand_in
print(jupyter_sessions._jupyter_server_extension_points()[0]["app"].name)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "jupyter_sessions\n"


@pytest.mark.slow
def test_a_server_with_tls_a_password_and_a_base_url(sandbox):
    key, certificate = sandbox.root / "key.pem", sandbox.root / "certificate.pem"
    options = [
        "req",
        "-x509",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:prime256v1",
        "-nodes",
        "-subj",
        "/CN=localhost",
    ]
    subprocess.run([need("openssl"), *options, "-keyout", key, "-out", certificate], check=True)
    sandbox.configure(
        PasswordIdentityProvider={"hashed_password": passwd("sesame", "sha256")},
        ServerApp={"keyfile": str(key), "certfile": str(certificate)},
    )
    server = Server(sandbox, "--IdentityProvider.token=", base_url="/user/me/")
    api, connect, context = server.api, server.api.connect, ssl.create_default_context(cafile=certificate)
    api.connect = lambda: context.wrap_socket(connect(), server_hostname="localhost")
    server.start()
    assert api.request("GET", "sessions").status == 403
    api.headers, _ = log_in(api, "sesame")
    private = Api(output_of(api, "echo $JUPYTER_SESSIONS_SOCKET").strip(), sandbox.project)
    key = private.command(f"echo private; {IDLE}")
    assert key in listed(api)
    with api.socket(origin=f"https://{api.host}") as socket:
        socket.attach(key)
        socket.read_until("private")
