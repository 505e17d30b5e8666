"""Pending runs and Run again, in the sidebar and in a cell."""

import pytest
from playwright.sync_api import expect

from tests.browser.lab import saved_cell
from tests.browser.test_sidebar import Sidebar
from tests.support.steps import holder_of
from tests.support.waiting import eventually


@pytest.fixture
def sidebar(lab):
    lab.command("jupyter-sessions:show")
    return Sidebar(lab)


def test_a_service_in_its_back_off_is_pending_and_can_be_stopped(lab, sidebar):
    sidebar.define('web = {command = "exit 7", restart = "on-failure"}')
    lab.api.post("actions/run", cwd=lab.api.cwd, actionId="web")
    expect(sidebar.row("Running", "web")).to_contain_text("restarts in")
    sidebar.row("Running", "web").get_by_role("button", name="Stop web").click()
    expect(sidebar.row("Recent", "web")).to_have_count(1)
    assert lab.api.get("plans")["plans"] == []


@pytest.mark.slow
def test_run_again_shows_what_has_changed_and_runs_its_needs_with_its_variables(lab, sidebar, tmp_path):
    sidebar.define('train = "echo old $EPOCHS"')
    run_id = lab.api.post("actions/run", cwd=lab.api.cwd, actionId="train", env={"EPOCHS": "5"})["runId"]
    lab.open(lab.write_notebook(saved_cell(run_id, name="train")))
    (cell := lab.cell()).shows("old 5")
    gate = f"until [ -e {tmp_path}/go ]; do sleep 0.05; done"  # A prompt would open its panel over the cell.
    sidebar.define(f'data = "{gate}"\ntrain = {{command = "echo new $EPOCHS", needs = ["data"]}}')
    cell.button("Run train again").click()
    expect(sidebar.dialog.locator("pre")).to_have_text([gate, "echo new $EPOCHS"])
    sidebar.answer("Run")
    expect(cell.output).to_contain_text("waiting for data")
    expect(sidebar.row("Running", "data")).to_contain_text("running")
    (tmp_path / "go").touch()
    cell.shows("new 5")


def test_an_agents_run_has_its_name(lab, sidebar):
    lab.api.post("actions/run", cwd=lab.api.cwd, command="read", name="job", startedBy="<b>Helper</b>")
    expect(sidebar.row("Running", "job")).to_contain_text("by <b>Helper</b>")


def test_a_lost_run_shows_its_cause(lab, sidebar):
    run_id, cell = lab.show("echo up; sleep 600")
    cell.shows("up")
    holder_of(lab.api, run_id).kill()
    for place in (cell.output, sidebar.row("Recent", "job")):
        expect(place).to_contain_text("The process that held it was killed")


def test_long_lists_scroll_and_are_filtered_and_recent_is_cleared(lab, sidebar):
    sidebar.define("\n".join(f'task-{n} = "true"' for n in range(30)))
    for number in range(12):
        lab.api.wait(lab.start("true", name=f"old-{number}"))
    sidebar.row("Actions", "task-0").hover()
    lab.page.mouse.wheel(0, 5000)
    expect(sidebar.row("Actions", "task-29")).to_be_in_viewport()
    assert lab.api.get("/api/terminals") == []
    recent, close = (
        sidebar.node.get_by_role("list", name="Recent").get_by_role("listitem"),
        sidebar.button("Close old-11"),
    )
    close.click(click_count=3, delay=50)
    expect(recent).to_have_count(11)
    (box := sidebar.node.get_by_label("Filter by name")).fill("K-2")
    expect(sidebar.node.get_by_role("list", name="Actions").get_by_role("listitem")).to_have_count(11)
    box.fill("")
    sidebar.button("Clear").click()
    expect(recent).to_have_count(0)


@pytest.mark.slow
def test_run_shows_the_script_then_the_output_and_keeps_the_panel(lab, sidebar):
    sidebar.define("")
    package = lab.server.sandbox.write("package.json", '{"scripts": {"hello": "echo run $$; exit 3"}}')
    sidebar.button("Refresh actions").click()
    sidebar.button("Run hello").click()
    expect(sidebar.dialog).to_contain_text("hello: echo run $$; exit 3")
    sidebar.answer("Run")
    expect(tab := lab.page.get_by_role("tab", name="hello")).to_be_visible()
    expect(sidebar.row("Actions", "hello")).to_contain_text("failed")
    tab.evaluate("node => { window.firstTab = node }")
    (first,) = lab.api.get("sessions")["sessions"]
    sidebar.button("Run hello").click()
    second = eventually(
        lambda: [each for each in lab.api.get("sessions")["sessions"] if each["runId"] != first["runId"]]
    )
    lab.api.wait(second[0]["runId"])  # It takes the panel over as it starts.
    assert lab.api.get(f"sessions/{second[0]['runId']}")["terminalName"] == first["terminalName"]
    expect(tab).to_have_count(1)
    package.unlink()


def test_run_again_asks_before_it_stops_a_job(lab, sidebar):
    run_id = lab.start("sleep 600")
    sidebar.button("Run job again").click()
    expect(sidebar.dialog).to_contain_text("It is still running")
    sidebar.answer("Cancel")
    assert lab.api.get(f"sessions/{run_id}")["status"] == "running"


@pytest.mark.slow
def test_a_traceback_opens_its_file_at_its_line(lab):
    lab.server.sandbox.write("src/broken.py", "a = 1\nb = 2\nraise ValueError\n")
    run_id = lab.start("echo broken.py:2:5; read", runIn="src")
    lab.open(lab.write_notebook(saved_cell(run_id)))
    (cell := lab.cell()).shows("broken.py")
    cell.follow_link("broken.py", 30)
    expect(lab.page.get_by_text("Ln 2, Col 5")).to_be_visible()


@pytest.mark.slow
def test_a_purged_run_offers_nothing(lab):
    run_id, cell = lab.show("echo up; read")
    cell.shows("up")
    lab.api.delete(run_id, purge=1)
    expect(cell.output).to_contain_text("does not have this run")
    expect(cell.output.get_by_role("button")).to_have_count(0)
