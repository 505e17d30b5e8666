"""Whatever ends a live run asks first or is plainly Stop, and a double click does one thing."""

import pytest
from playwright.sync_api import expect

from jupyter_sessions.ui.notebook.buttons import READING_SECONDS
from tests.browser.test_sidebar import Sidebar
from tests.browser.test_sweeps import saved_sweep, start

LOAD = "%load_ext jupyter_sessions\n"


def sidebar_of(app):
    app.lab.command("jupyter-sessions:show")
    return Sidebar(app.lab)


@pytest.mark.slow
def test_the_dashboard_asks_before_it_closes_a_live_run_and_retries_a_sweep(app, tmp_path):
    app.api.wait(app.lab.start("true", name="old"))
    app.lab.start("read", name="training")
    sweep = f"%session sweep --quiet --no-check --name lr --over n=1,2 -- [ $n = 1 -o -e {tmp_path}/go ]"
    app.open(f"{LOAD}{sweep}\n%session dashboard")
    board = app.lab.cell().run().node.locator(".jp-Sessions-box")
    board.get_by_title("Close old").click()
    expect(board.get_by_title("Close old")).to_have_count(0)
    app.second_click()

    (tmp_path / "go").touch()
    board.get_by_role("button", name="Retry failed").click()
    expect(board).to_contain_text("succeeded (2 of 2 succeeded)")
    expect(board.get_by_role("button", name="Retry failed")).to_be_disabled()
    expect(board).not_to_contain_text("is still running")

    board.get_by_title("Close training").dblclick()
    expect(board).to_contain_text('"training" is still running. Press')
    app.page.wait_for_timeout(READING_SECONDS * 1000)
    assert app.state_of("training")["status"] == "running"
    held = "new KeyboardEvent('keydown', {key: 'Enter', repeat: true, cancelable: true})"
    assert not board.get_by_title("Close training").evaluate(f"button => button.dispatchEvent({held})")
    board.get_by_title("Close training").click()
    expect(board.get_by_title("Close training")).to_have_count(0)


@pytest.mark.slow
def test_a_sweeps_buttons_keep_their_places_and_act_once(app, tmp_path):
    app.open(saved_sweep(start(app.lab, tmp_path)))
    table = app.lab.cell().node
    state, stop, retry = (
        table.get_by_role("status"),
        *(table.get_by_role("button", name=name) for name in ("Stop", "Retry failed")),
    )
    expect(table).to_contain_text("1 running")
    places = stop.bounding_box(), retry.bounding_box()
    table.get_by_role("button", name="Pause").click()
    expect(table.get_by_role("button", name="Resume")).to_be_visible()
    app.second_click()
    first = app.state_of("lr")["runId"]
    expect(state).to_have_text("paused")

    stop.click()
    expect(state).to_have_text("stopped")
    app.second_click()
    expect(stop).to_be_disabled()
    assert [each.bounding_box()["x"] for each in (stop, retry)] == [each["x"] for each in places]
    assert app.state_of("lr")["runId"] == first
    retry.click()
    expect(state).to_have_text("running")
    app.second_click()
    expect(table).to_contain_text("1 failed · 1 running")
    (tmp_path / "go").touch()
    expect(table).to_contain_text("11 succeeded · 1 failed")


@pytest.mark.slow
def test_a_double_click_neither_answers_nor_dismisses_the_question(app):
    app.open("pass")
    app.lab.start("read", name="training")
    sidebar = sidebar_of(app)
    sidebar.button("Close training").click()
    expect(sidebar.dialog).to_be_visible()
    app.second_click()
    sidebar.dialog.get_by_role("button", name="Stop and Close").hover()
    app.second_click()
    sidebar.answer("Cancel")
    assert app.state_of("training")["status"] == "running"


@pytest.mark.slow
def test_closing_a_run_that_waits_asks_first_since_its_need_would_stop(app):
    app.open("pass")
    sidebar = sidebar_of(app)
    sidebar.define('slow = "read"\nlater = {command = "true", needs = ["slow"]}')
    app.api.post("actions/run", cwd=app.api.cwd, actionId="later")
    sidebar.button("Close later").click()
    sidebar.answer("Cancel")
    expect(sidebar.row("Running", "slow")).to_contain_text("running")
    sidebar.define("")


@pytest.mark.slow
def test_clear_only_hides_and_the_runs_can_be_shown_again(app):
    app.open("pass")
    sidebar = sidebar_of(app)
    app.api.wait(run_id := app.lab.start("echo $PORT", name="web", port="auto"))
    port = app.state_of("web")["port"]
    expect(sidebar.row("Recent", "web")).to_be_visible()
    sidebar.button("Clear").click()
    expect(sidebar.row("Recent", "web")).to_have_count(0)
    assert app.state_of("web")["runId"] == run_id
    sidebar.button("Show 1 cleared run").click()
    expect(sidebar.button("Open web")).to_be_visible()

    sidebar.button("Clear").click()
    app.lab.start("echo $PORT", name="web", port="auto")
    expect(sidebar.row("Recent", "web")).to_be_visible()
    assert app.state_of("web")["port"] == port
