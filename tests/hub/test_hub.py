from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import websocket
from playwright.sync_api import expect

from jupyter_sessions.host.http.routes import ROUTES
from tests.browser.lab import Lab, chromium, set_up
from tests.hub.hub import PASSWORD, Hub
from tests.remote.steps import SERVE, until_ready
from tests.support.api import Api
from tests.support.steps import details
from tests.support.waiting import eventually, is_running

IDLE_SECONDS = 7  # A job is reported within 3 s. The rest is for a loaded machine.


@pytest.fixture(scope="module")
def hub(module_sandbox):
    set_up(
        module_sandbox,
        "@jupyterlab/apputils-extension:notification",
        fetchNews="false",
        checkForUpdates=False,
    )
    module_sandbox.configure(
        LabApp={"extension_manager": "readonly"}, LanguageServerManager={"autodetect": False}
    )
    return Hub(module_sandbox)


@pytest.fixture(scope="module")
def ada(hub):
    return hub.start_server("ada")


@pytest.fixture
def api(hub, ada):
    yield ada.api
    if hub.server_of("ada"):
        ada.api.post("force-kill", cwd=ada.api.cwd)


@pytest.fixture
def bob(hub, api):
    """Another user of the Hub, at Ada's server."""
    return Api(hub.port, api.cwd, api.base_url, hub.token_of("bob"))


def test_the_api_its_socket_and_a_terminal_panel_work_under_the_users_prefix(api):
    key = api.command("echo hello; cat")
    with api.socket() as view, api.panel(details(api, key)["terminalName"]) as panel:
        view.attach(key)
        panel.read_until("hello")
        panel.send("stdin", "from the panel\r")
        view.read_until("from the panel")
        view.send("write", s=key, d="\x04")
        assert view.until("exit")["exitCode"] == 0


def test_a_cell_is_a_live_terminal_after_a_login(hub, ada, api):
    with chromium() as browser:
        lab = Lab(browser, ada)
        lab.page.goto(f"{ada.url}lab")
        lab.page.get_by_label("Username").fill("ada")
        lab.page.get_by_label("Password").fill(PASSWORD)
        lab.page.keyboard.press("Enter")
        lab._restored()
        source = (
            '%load_ext jupyter_sessions\n%session run --name ask -- read -p "Who? " who; echo "Hi $who"; cat'
        )
        lab.open(lab.write_notebook(source), kernel=True)
        cell = lab.cell().run()
        cell.shows("Who?")
        cell.type("Ada\n")
        cell.shows("Hi Ada")
        [session] = api.get("sessions")["sessions"]
        cell.button("Stop").click()  # It needs the XSRF token, which the Hub ties to the login.
        assert api.wait(session["runId"])["endReason"] == "stopped"
        expect(cell.prompt).to_have_text("[1]:")
        assert lab.errors == []
    for kernel in api.get("/api/kernels"):
        api.request("DELETE", f"/api/kernels/{kernel['id']}")


def test_another_user_is_refused_on_every_route_and_socket(api, bob):
    key = api.command("echo private; cat")
    body = {"cwd": api.cwd, "sessionId": key, "input": "x", "command": "true"}
    for route in ROUTES:
        reply = bob.request(route.method, route.path.format(id=key), body if route.method == "POST" else None)
        assert reply.status == 403, (route.method, route.path)
    for path in ("api/terminal/ws", f"terminals/websocket/{details(api, key)['terminalName']}"):
        with pytest.raises(websocket.WebSocketBadStatusException) as refusal:
            bob.websocket(path)
        assert refusal.value.status_code == 403
    api.wait(key, "private")
    assert (details(api, key)["status"], api.output(key)) == ("running", "private\n")


def test_a_services_link_goes_through_the_proxy_for_its_owner_alone(api, bob):
    pytest.importorskip("jupyter_server_proxy")
    Path(api.cwd, "page.txt").write_text("served")
    service = until_ready(api, api.command(SERVE, ready={"port": "auto"}))
    assert service["links"] == [f"/user/ada/proxy/{service['port']}/"]
    page = service["links"][0].removeprefix("/user/ada") + "page.txt"
    assert api.request("GET", page).text == "served"
    assert bob.request("GET", page).status in (302, 403)


def test_a_silent_job_keeps_the_server_until_it_ends(hub, api):
    """It must be the last, since it ends the server."""
    service = until_ready(api, api.command(SERVE, ready={"port": "auto"}))
    api.shell(shell="bash", rcFiles=False)  # Neither this nor the service counts as work.
    api.command("until [ -e done ]; do sleep 0.1; done")
    overdue = datetime.now(UTC) + timedelta(seconds=IDLE_SECONDS + 1)  # Nothing more is asked of the server.
    hub.start_culler(IDLE_SECONDS)

    def has_outlasted_the_limit():
        server = hub.server_of("ada")
        assert server and server["ready"], "It was culled"
        return datetime.fromisoformat(server["last_activity"]) > overdue and "(culler@" in hub.log

    eventually(has_outlasted_the_limit, "the job to count as activity")
    Path(api.cwd, "done").touch()
    eventually(lambda: hub.server_of("ada") is None, "the server to be culled")
    assert is_running(service["pid"])
