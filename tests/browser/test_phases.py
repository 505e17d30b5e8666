"""Pending runs and Run again, in the sidebar and in a cell."""

import pytest
from playwright.sync_api import expect

from tests.browser.lab import saved_cell
from tests.browser.test_sidebar import Sidebar
from tests.support.steps import holder_of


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
    assert lab.api.get("plans", pending=1)["plans"] == []


def test_run_again_shows_what_has_changed_and_runs_its_needs_with_its_variables(lab, sidebar):
    sidebar.define('train = "echo old $EPOCHS"')
    run_id = lab.api.post("actions/run", cwd=lab.api.cwd, actionId="train", env={"EPOCHS": "5"})["runId"]
    lab.open(lab.write_notebook(saved_cell(run_id, name="train")))
    (cell := lab.cell()).shows("old 5")
    sidebar.define('data = "read"\ntrain = {command = "echo new $EPOCHS", needs = ["data"]}')
    cell.button("Run train again").click()
    expect(sidebar.dialog.locator("pre")).to_have_text(["read", "echo new $EPOCHS"])
    sidebar.answer("Run")
    expect(cell.output).to_contain_text("waiting for data")
    expect(sidebar.row("Running", "data")).to_contain_text("running")
    (data,) = lab.api.get("sessions", name="data")["sessions"]
    lab.api.post(f"{data['runId']}/input", input="\r")
    cell.shows("new 5")


def test_a_lost_run_shows_its_cause(lab, sidebar):
    run_id, cell = lab.show("echo up; sleep 600")
    cell.shows("up")
    holder_of(lab.api, run_id).kill()
    for place in (cell.output, sidebar.row("Recent", "job")):
        expect(place).to_contain_text("The process that held it was killed")
