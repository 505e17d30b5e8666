"""The sidebar, the palette's commands, and sessions in JupyterLab's own terminal panel."""

import json
import re

import pytest
from playwright.sync_api import Error, expect

from tests.support.waiting import eventually


class Sidebar:
    def __init__(self, lab):
        self.lab, self.node = lab, lab.page.get_by_role("region", name="Sessions", exact=True)
        self.dialog = lab.page.get_by_role("dialog")

    def define(self, actions):
        self.lab.server.sandbox.write("jupyter-sessions.toml", f"[actions]\n{actions}")
        self.button("Refresh actions").click()

    def row(self, section, name):
        rows = self.node.get_by_role("list", name=section).get_by_role("listitem")
        return rows.filter(has=self.lab.page.get_by_text(name, exact=True))

    def button(self, name):
        return self.node.get_by_role("button", name=name, exact=True).first

    def answer(self, button):
        self.dialog.get_by_role("button", name=button).click()
        expect(self.dialog).to_have_count(0)

    def choose(self, command, item):
        self.lab.page.evaluate(
            "name => void jupyterapp.commands.execute(name)", f"jupyter-sessions:{command}"
        )
        self.dialog.get_by_role("combobox").select_option(item)
        self.dialog.get_by_role("button", name="OK").click()


@pytest.fixture
def sidebar(lab):
    lab.command("jupyter-sessions:show")
    return Sidebar(lab)


def sessions(lab):
    return lab.api.get("sessions")["sessions"]


def panel_text(lab):
    """The stock panel may draw on a canvas. This is what it gives a screen reader."""
    return lab.page.locator(".jp-Terminal .xterm-accessibility-tree")


def test_a_command_is_confirmed_the_first_time_and_when_it_changes(lab, sidebar):
    sidebar.define('make = "true # <b>one</b>"\ncheck = {command = "exit 3", needs = ["make"]}')
    sidebar.button("Run check").click()
    expect(sidebar.dialog.locator("pre")).to_have_text(["true # <b>one</b>", "exit 3"])
    sidebar.answer("Cancel")
    assert sessions(lab) == []

    sidebar.button("Run check").click()
    sidebar.answer("Run")
    expect(sidebar.row("Recent", "check")).to_contain_text("exit code 3")
    first = sessions(lab)[-1]["runId"]
    sidebar.button("Run check").click()
    eventually(lambda: first not in [each["runId"] for each in sessions(lab)], "a run with no question")
    expect(sidebar.row("Running", "check")).to_have_count(0)

    sidebar.define('make = "false"\ncheck = {command = "exit 3", needs = ["make"]}')
    sidebar.button("Run check").click()
    expect(sidebar.dialog).to_contain_text("It has changed")
    sidebar.answer("Run")
    for place in (lab.page.locator(".Toastify__toast"), sidebar.node):
        expect(place.get_by_text('it needs "make", which failed')).to_be_visible()
    lab.command("apputils:dismiss-notification")


def test_the_confirmation_hides_nothing_and_a_held_enter_does_not_answer_it(lab, sidebar):
    command = json.dumps("echo first" + "\n" * 200 + "echo second" + "\n#" * 50)
    sidebar.define(f"padded = {command}")
    sidebar.button("Run padded").focus()
    lab.page.keyboard.down("Enter")
    expect(sidebar.dialog.get_by_role("button", name="Cancel")).to_be_focused()
    lab.page.keyboard.down("Enter")
    lab.page.keyboard.up("Enter")
    expect(sidebar.dialog).to_contain_text("echo first ⟨199 blank lines⟩ echo second")
    expect(sidebar.dialog).to_contain_text("Scroll to read all of it")
    sidebar.answer("Cancel")
    assert sessions(lab) == []


def test_a_target_is_confirmed_by_its_definition_and_not_by_its_name(lab, sidebar):
    target = '[targets.gpu]\nssh = "gpu.invalid"\nssh_args = ["-4"]'
    sidebar.define(f'far = {{command = "true", on = "gpu"}}\n{target}')
    root = lab.api.get("actions", cwd=lab.api.cwd)["root"]
    lab.page.evaluate(
        """root => localStorage.setItem(
          'jupyter-sessions:approved:' +
            JSON.stringify([jupyterapp.serviceManager.serverSettings.baseUrl, root, 'far']),
          JSON.stringify([['far', 'true', root, 'gpu']]))""",
        root,
    )
    lab.page.route("**/actions/run", lambda route: route.abort())  # Even a fault must not start it.
    try:
        sidebar.button("Run far").click()
        expect(sidebar.dialog).to_contain_text("It has changed")
        expect(sidebar.dialog.locator("dd")).to_have_text(["gpu.invalid", '["-4"]'])
        sidebar.answer("Cancel")
    finally:
        lab.page.unroute("**/actions/run")


@pytest.mark.slow
def test_a_changed_environment_is_confirmed_again(lab, sidebar):
    lab.server.sandbox.write("a.env", "")
    sidebar.define('vars = {command = "true", env = {KEY = "secret-1"}}')
    with lab.page.expect_response(re.compile("name=vars")) as described:
        sidebar.button("Run vars").click()
    expect(sidebar.dialog.locator("dd")).to_have_text(["KEY"])
    sidebar.answer("Run")
    expect(sidebar.row("Recent", "vars")).to_be_visible()
    assert "secret" not in described.value.text() + lab.page.evaluate("JSON.stringify(localStorage)")
    for settings in ('env = {KEY = "secret-2"}', 'env = {KEY = "secret-1"}, env_file = "a.env"'):
        sidebar.define(f'vars = {{command = "true", {settings}}}')
        sidebar.button("Run vars").click()
        expect(sidebar.dialog).to_contain_text("It has changed")
        sidebar.answer("Cancel")


def test_a_waiting_plan_shows_and_can_be_cancelled_whoever_started_it(lab, sidebar):
    sidebar.define('slow = "read"\nlater = {command = "true", needs = ["slow"]}')
    sidebar.choose("run-action", "later")
    lab.page.route("**/api/terminal/plans/*", lambda route: route.abort(), times=1)
    with lab.page.expect_event("requestfailed", lambda request: "/plans/" in request.url):
        sidebar.answer("Run")
    expect(sidebar.row("Actions", "later")).to_contain_text("Waiting for slow")
    sidebar.button("Stop later").click()
    expect(sidebar.row("Recent", "slow")).to_contain_text("stopped")
    expect(sidebar.button("Run later")).to_be_visible()
    assert lab.page.get_by_text("Could not run later").count() == 0

    lab.api.post("actions/run", cwd=lab.api.cwd, actionId="later")  # As if before a reload.
    sidebar.button("Refresh actions").click()
    sidebar.button("Stop later").click()
    expect(sidebar.button("Run later")).to_be_visible()
    assert lab.api.get("plans")["plans"] == []


def test_a_double_click_on_stop_spares_the_row_that_moves_up(lab, sidebar):
    lab.start("read", name="scratch")
    spared = lab.start("read; echo spared; read", name="training")
    expect(sidebar.button("Stop training")).to_be_visible()
    place = sidebar.button("Stop scratch").bounding_box()
    sidebar.button("Stop scratch").click()
    expect(sidebar.row("Recent", "scratch")).to_be_visible()
    lab.page.mouse.down(click_count=2)
    lab.page.mouse.up(click_count=2)
    assert sidebar.button("Stop training").bounding_box() == place
    expect(sidebar.row("Running", "training").locator(".jp-Sessions-state")).to_have_text("running")
    lab.api.post(f"{spared}/input", input="\n")
    assert lab.api.wait(spared, "spared")["exited"] is False


def test_a_broken_file_is_reported(sidebar):
    sidebar.define("broken = ")
    expect(sidebar.node).to_contain_text("jupyter-sessions.toml, line 2")


def test_it_is_updated_by_events_and_works_by_keyboard(lab, sidebar):
    expect(sidebar.node).to_contain_text("Nothing is running")
    requests = []
    lab.page.on("request", note := lambda request: requests.append(request.url))
    lab.start("echo http://localhost:9/; sleep 600", name="<web>")
    lab.start("read", name="other")
    row = sidebar.row("Running", "<web>")
    expect(row.get_by_role("link")).to_have_attribute("href", "http://localhost:9/")
    expect(lab.page.get_by_role("button", name="2 sessions are running")).to_be_visible()
    lab.page.remove_listener("request", note)
    assert [url for url in requests if "api/terminal/sessions" in url] == []

    sidebar.button("Open other").focus()
    for key in ("ArrowUp", "Tab", "Enter"):
        lab.page.keyboard.press(key)
    expect(sidebar.row("Recent", "<web>")).to_contain_text("stopped")
    expect(sidebar.node.locator(":focus")).to_have_count(1)
    expect(again := sidebar.button("Run <web> again")).to_be_enabled()  # Once the stop has been answered.
    again.press("Enter")
    expect(row).to_contain_text("running")
    sidebar.button("Close <web>").press("Enter")
    sidebar.answer("Stop and Close")
    expect(sidebar.node).not_to_contain_text("<web>")
    sidebar.choose("stop", "other")
    expect(sidebar.row("Recent", "other")).to_contain_text("stopped")


def test_only_a_long_run_is_announced(lab, sidebar):
    lab.start("exit 1", name="short")
    expect(sidebar.row("Recent", "short")).to_be_visible()
    run_id = lab.start("read; exit 2", name="long")
    expect(sidebar.row("Running", "long")).to_be_visible()
    set_long_run = """async seconds => {
      const plugins = (jupyterapp.pluginRegistry ?? jupyterapp)._plugins;
      const {service} = plugins.get('@jupyterlab/apputils-extension:settings');
      await service.set('jupyter-sessions:plugin', 'longRunSeconds', seconds);
    }"""
    lab.page.evaluate(set_long_run, 0)
    lab.api.post(f"{run_id}/input", input="\n")
    toasts = lab.page.locator(".Toastify__toast")
    expect(toasts.filter(has_text="long failed after")).to_contain_text("exit code 2")
    expect(toasts.filter(has_text="short")).to_have_count(0)
    lab.page.evaluate(set_long_run, 3600)
    lab.command("apputils:dismiss-notification")


@pytest.mark.slow
def test_a_panel_is_titled_keeps_the_exit_and_closes_with_its_session(lab, sidebar):
    run_id = lab.start('echo before; read -r line; echo "got <$line>"; exit 4', name="my job")
    lab.api.wait(run_id, "before")
    sidebar.button("Open my job").click()
    tab = lab.page.get_by_role("tab", name="my job", exact=True)
    expect(tab).to_be_visible()
    expect(panel_text(lab)).to_contain_text("before")
    lab.page.locator(".jp-Terminal").click()
    lab.page.keyboard.type("hi\n")
    expect(panel_text(lab)).to_contain_text("got <hi>")
    expect(panel_text(lab)).to_contain_text("[my job failed with exit code 4]")

    sidebar.button("Run my job again").click()  # The panel stays, and moves on to the new run.
    expect(panel_text(lab)).not_to_contain_text("got <hi>")
    lab.page.locator(".jp-Terminal").click()
    lab.page.keyboard.type("again\n")
    expect(panel_text(lab)).to_contain_text("got <again>")
    expect(sidebar.row("Recent", "my job")).to_be_visible()
    [run] = sessions(lab)
    sidebar.button("Close my job").click()
    expect(tab).to_have_count(0)

    # This is how a workspace restores the panel. It must not get a shell in the run's place.
    with pytest.raises(Error, match="has been closed"):
        lab.command("terminal:create-new", name=run["terminalName"])
    assert lab.api.get("/api/terminals") == []


@pytest.mark.slow
def test_a_stock_terminal_is_a_session_that_outlives_the_server(lab, sidebar):
    lab.command("terminal:create-new")
    expect(sidebar.row("Running", "terminal-1")).to_be_visible()
    lab.page.locator(".jp-Terminal").click()
    lab.page.keyboard.type("kept=$((6 * 7)); echo set $kept\n")
    expect(panel_text(lab)).to_contain_text("set 42")
    [shell] = sessions(lab)
    lab.api.post(f"{shell['runId']}/input", input="echo busy $kept; head -1\n")
    lab.api.wait(shell["runId"], "busy 42")

    lab.server.kill()
    expect(sidebar.node).to_contain_text("Connection lost")
    lab.server.start()
    lab.command("terminal:refresh")  # JupyterLab would reconnect by itself, after a long and random wait.
    lab.api.post(f"{shell['runId']}/input", input="\necho still $kept\n")
    expect(panel_text(lab)).to_contain_text("still 42")
    assert panel_text(lab).inner_text().count("set 42") == 1
    assert [each["runId"] for each in sessions(lab)] == [shell["runId"]]


def test_quitting_spares_the_sessions_and_shut_down_all_closes_them(lab, sidebar):
    lab.start("read")
    lab.page.route("**/api/shutdown*", lambda route: route.fulfill(status=403))  # The server is shared.
    lab.page.evaluate("void (window.quit = jupyterapp.commands.execute('filemenu:shutdown').catch(() => {}))")
    with lab.page.expect_response("**/api/shutdown*"):
        sidebar.answer("Shut Down")
    lab.page.evaluate("quit")
    lab.page.unroute("**/api/shutdown*")
    assert [session["status"] for session in sessions(lab)] == ["running"]
    lab.page.evaluate("jupyterapp.serviceManager.terminals.shutdownAll()")
    assert sessions(lab) == []


@pytest.mark.slow
def test_it_follows_the_notebook_when_its_folder_is_renamed(lab, sidebar):
    lab.server.sandbox.write("before/jupyter-sessions.toml", "actions.inner = 'true'")
    lab.open(lab.write_notebook("pass", path="before/moved.ipynb"))
    expect(sidebar.row("Actions", "inner")).to_be_visible()
    lab.page.evaluate("jupyterapp.serviceManager.contents.rename('before', 'after').then(() => null)")
    expect(sidebar.node).to_contain_text("after")
    expect(sidebar.row("Actions", "inner")).to_be_visible()
    lab.open(lab.write_notebook("pass"))  # Back to the root, for the next test.
