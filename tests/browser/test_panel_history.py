"""A page's first panel loads xterm.js, so on a busy machine its history comes long before it has a size."""

import contextlib

import pytest
from playwright.sync_api import expect

from tests.browser.lab import Lab
from tests.support.waiting import eventually

LINES = """() => {
  const buffer = jupyterapp.shell.currentWidget.content._term?.buffer.active ?? [];
  return Array.from({length: buffer.length}, (_, y) => buffer.getLine(y).translateToString(true));
}"""


@pytest.mark.slow
def test_the_first_panel_of_a_page_has_its_whole_history(lab, browser):
    bar = r"for n in 1 2 3; do printf '\r%090d' $n; done"
    run_id = lab.start(f"seq -f %095g 800; {bar}; read", cols=100)
    lab.api.wait(run_id, "0" * 89 + "3")
    fresh = Lab(browser, lab.server).visit("lab/workspaces/first-panel")
    with contextlib.closing(fresh.context):
        scripts, frames = [], []
        fresh.page.route("**/static/lab/*.js*", lambda route: scripts.append(route))
        fresh.page.on(
            "websocket", lambda socket: socket.on("framereceived", lambda text: frames.append(text))
        )
        fresh.command("terminal:open", name=lab.api.get(f"sessions/{run_id}")["terminalName"])
        eventually(lambda: fresh.page.evaluate("true") and scripts and "stdout" in str(frames), "the history")
        for script in scripts:
            script.continue_()
        fresh.page.unroute("**/static/lab/*.js*")
        expect(fresh.page.locator(".jp-Terminal .xterm-accessibility-tree")).to_contain_text("0" * 89 + "3")
        whole = [*(f"{number:095}" for number in range(1, 801)), f"{3:090}"]
        fresh.page.wait_for_function(f"whole => ({LINES})().join().startsWith(whole.join())", arg=whole)
