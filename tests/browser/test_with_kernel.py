"""The magics in JupyterLab, through everything that can go away: the kernel, the page and the server."""

import json

import pytest
from playwright.sync_api import expect

from tests.browser.test_keyboard import keyboard_of
from tests.support.waiting import eventually

LOAD = "%load_ext jupyter_sessions"
ECHO = 'echo ready; while read -r line; do echo "got <$line>"; done'
SCROLL_AWAY = """async () => {
  const cells = notebook().content;
  await cells.scrollToItem(41, 'end');
  const { top, height } = cells.widgets[41].node.getBoundingClientRect();
  return height > 0 && top < cells.outerNode.getBoundingClientRect().bottom;
}"""


@pytest.fixture
def lab(lab):
    yield lab
    for session in lab.api.get("/api/sessions"):
        lab.api.request("DELETE", f"/api/sessions/{session['id']}")


@pytest.mark.slow
def test_a_prompt_is_answered_while_the_cell_blocks(lab):
    ask = """%session run --name ask -- read -p 'Name? ' name; echo "Hello, $name" """
    lab.open(lab.write_notebook(f"{LOAD}\n{ask}", *["pass"] * 40, "the_end"), kernel=True)
    cell = lab.cell().run()
    cell.shows("Name?")
    expect(cell.prompt).to_have_text("[*]:")
    cell.terminal.evaluate("node => { window.firstTerminal = node }")

    expect(cell.terminal.locator("textarea")).to_be_focused()  # That scrolls too.
    # A busy JupyterLab draws the cells out of view late, so one scroll may fall short.
    eventually(lambda: lab.page.evaluate(SCROLL_AWAY), "the terminal to leave the view")
    expect(cell.terminal).not_to_be_in_viewport()
    [session] = lab.api.get("sessions")["sessions"]
    assert lab.api.get(f"{session['runId']}/screen")["hasKeyboard"]

    lab.scroll_to(0)
    cell.type("Ada\n")
    cell.shows("Hello, Ada")
    expect(cell.prompt).to_have_text("[1]:")
    assert cell.terminal.evaluate("node => node === firstTerminal")
    lab.page.keyboard.press("Shift+Enter")  # From the terminal, as from anywhere in the cell.
    expect(cell.prompt).to_have_text("[*]:")
    cell.button("Stop ask").click()
    expect(cell.prompt).to_have_text("[2]:")


@pytest.mark.slow
def test_terminals_outlive_the_kernel_the_page_and_the_server(lab):
    cells = [f"{LOAD}\n%session run --name echo -- {ECHO}", f"{LOAD}\n%session open echo"]
    path = lab.open(lab.write_notebook(*cells), kernel=True)
    cell, tab = lab.cell().run(), lab.page.get_by_role("tab", name="echo", exact=True)
    cell.shows("ready")
    # Or else it could take the keyboard just as the second cell runs, whose panel would then only be offered.
    expect(keyboard_of(cell.terminal)).to_be_focused()

    def answers(word):
        cell.type(f"{word}\n")
        cell.shows(f"got <{word}>")

    lab.page.evaluate("notebook().sessionContext.restartKernel()")
    answers("kernel")

    lab.wait_for_kernel()
    lab.cell(1).run()
    expect(tab).to_be_visible()
    tab.locator(".lm-TabBar-tabCloseIcon").click()
    lab.open(path)
    lab.save()
    eventually(
        lambda: "terminal:" not in (saved := lab.workspace()) and path in saved, "the layout to be saved"
    )
    lab.reload()
    answers("page")
    expect(lab.cell(1).button("Open echo in a panel")).to_be_visible()
    expect(tab).to_have_count(0)  # A saved output opens nothing.

    lab.stop_server()
    expect(cell.state).to_contain_text("Connection lost")
    cell.type("meanwhile\n")
    lab.server.start()
    cell.shows("got <meanwhile>")
    answers("server")
    [session] = lab.api.get("sessions")["sessions"]
    for text in (cell.screen.inner_text(), lab.api.output(session["runId"])):
        assert [text.count(f"<{word}>") for word in ("kernel", "page", "meanwhile", "server")] == [1] * 4


@pytest.mark.slow
def test_a_prompt_takes_the_focus_from_the_next_cell(lab):
    ask = """%session start --name ask -- sleep 1; read -s -p 'Key: ' key; echo "length ${#key}" """
    lab.open(lab.write_notebook(f"{LOAD}\n{ask}", "next_cell"), kernel=True)
    (cell := lab.cell()).node.locator(".cm-content").click()
    lab.page.keyboard.press("Shift+Enter")
    expect(cell.state).to_have_text("waiting for input")
    lab.page.keyboard.type("hunter2\n")
    cell.shows("length 7")
    expect(lab.cell(1).node.locator(".cm-content")).to_have_text("next_cell")


@pytest.mark.slow
def test_run_again_replaces_the_saved_result_and_its_error(lab):
    run = "%session run --name job -- sleep 1; test -e mended && echo all well"
    path = lab.open(lab.write_notebook(f"{LOAD}\n{run}"), kernel=True)
    cell = lab.cell().run()
    expect(cell.node).to_contain_text("SessionFailed")
    mended = lab.server.sandbox.write("mended", "")
    cell.button("Run job again").click()
    expect(cell.state).to_have_text("succeeded")
    expect(cell.node).not_to_contain_text("SessionFailed")
    mended.unlink()
    eventually(lambda: "all well" in (saved := saved_outputs(lab, path)) and "failed" not in saved)
    expect(cell.button("previous run's log")).to_be_visible()


@pytest.mark.slow
def test_run_again_says_that_the_rest_of_its_cell_has_not_run(lab):
    runs = "%session run --name check -- test -e good\n%session run -- echo deployed"
    path = lab.open(lab.write_notebook(f"{LOAD}\n{runs}"), kernel=True)
    cell = lab.cell().run()
    expect(cell.node).to_contain_text("SessionFailed")
    good = lab.server.sandbox.write("good", "")
    cell.button("Run check again").click()
    expect(cell.node).to_contain_text("Any code after that has not run.")
    good.unlink()
    assert "has not run" in (saved := saved_outputs(lab, path)) and "SessionFailed" not in saved


@pytest.mark.slow
def test_a_cell_stays_true_as_a_need_and_its_goal_are_run_again(lab):
    sandbox = lab.server.sandbox
    actions = '[actions]\nlint = "test -e tidy"\nship = { command = "true", needs = ["lint"] }'
    sandbox.write("jupyter-sessions.toml", actions)
    path = lab.open(lab.write_notebook(f"{LOAD}\n%session run ship"), kernel=True)
    cell = lab.cell().run()
    expect(cell.node).to_contain_text("SessionFailed")
    tidy = sandbox.write("tidy", "")
    lab.api.post(f"{lab.api.get('sessions', name='lint')['sessions'][-1]['runId']}/rerun")
    eventually(lambda: "lint \\u00b7 succeeded" in saved_outputs(lab, path))
    assert "did not start" in saved_outputs(lab, path)

    expect(cell.run().prompt).to_have_text("[2]:")
    tidy.unlink()
    lab.api.post(f"{lab.api.get('sessions', name='ship')['sessions'][-1]['runId']}/rerun")
    eventually(lambda: "lint \\u00b7 failed" in saved_outputs(lab, path))


def saved_outputs(lab, path):
    lab.save()
    return json.dumps(lab.api.get(f"/api/contents/{path}")["content"]["cells"][0]["outputs"])


@pytest.mark.slow
def test_run_again_leaves_the_error_of_a_cell_whose_variable_is_stale(lab):
    run = "%session run --name cap --out got -- test -e whole && echo all there"
    path = lab.open(lab.write_notebook(f"{LOAD}\n{run}"), kernel=True)
    cell = lab.cell().run()
    expect(cell.node).to_contain_text("SessionFailed")
    lab.server.sandbox.write("whole", "")
    cell.button("Run cap again").click()
    eventually(lambda: "succeeded" in saved_outputs(lab, path))
    assert "SessionFailed" in saved_outputs(lab, path)


@pytest.mark.slow
def test_a_watch_cell_shows_its_latest_round_with_no_kernel_and_after_it_is_reopened(lab):
    write = lab.server.sandbox.write
    write(
        "w/jupyter-sessions.toml",
        "actions.lint = 'grep -v bad u'\nactions.w = {command = 'cat u', needs = 'lint'}",
    )
    write("w/u", "one\n")
    path = lab.write_notebook(f"{LOAD}\n%session run --watch u w", path="w/watch.ipynb")
    lab.open(path, kernel=True)
    (cell := lab.cell().run()).shows("one")
    expect(cell.output).to_have_count(1)
    lab.page.evaluate("notebook().sessionContext.shutdown()")
    eventually(lambda: "succeeded" in saved_outputs(lab, path))
    for text, state in [("bad", "not started"), ("two", "succeeded")]:
        lab.close_tabs()
        write("w/u", f"{text}\n")
        lab.open(path)
        expect(cell.state).to_have_text(state)
        eventually(lambda state=state: state in saved_outputs(lab, path))
    write("w/u", "bad\n")
    expect(cell.node).to_contain_text("logs lint")
