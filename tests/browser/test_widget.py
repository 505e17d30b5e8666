"""`Session.widget()` and the dashboard, where our extension is not loaded."""

import contextlib
import sys

import nbformat
import pytest
from playwright.sync_api import expect

from tests.browser.lab import Lab, start_server
from tests.support.api import Api
from tests.support.hosts import HostProcess, free_port
from tests.support.sandbox import Sandbox

ECHO = 'echo ready; while read -r line; do echo "got <$line>"; done'
START = f"%load_ext jupyter_sessions\n%session start --quiet --name echo -- {ECHO}\n"
BUSY = "\nimport os, time\nwhile not os.path.exists('go'): time.sleep(0.05)\nos.remove('go')"


@pytest.fixture(scope="module")
def plain_lab(browser):
    with contextlib.closing(Sandbox()) as sandbox:
        (sandbox.config / "labconfig").mkdir()
        disabled = '{"disabledExtensions": {"jupyter-sessions": true}}'
        (sandbox.config / "labconfig/page_config.json").write_text(disabled)
        lab = Lab(browser, start_server(sandbox))
        with contextlib.closing(lab.context):
            yield lab.visit()


def answers(node, word):
    expect(rows := node.locator(".jp-Sessions-widget.jp-mod-live .xterm-rows")).to_contain_text("ready")
    node.locator(".jp-Sessions-frame").click()
    node.page.keyboard.type(f"{word}\n")
    expect(rows).to_contain_text(f"got <{word}>")


@pytest.mark.slow
def test_keys_and_stop_work_while_a_cell_runs(plain_lab):
    lab = plain_lab
    other = "%session start --quiet --name other -- sleep 600\n%session dashboard"
    lab.open(lab.write_notebook(f"{START}%session attach --widget echo\n{other}{BUSY}"), kernel=True)
    cell = lab.cell().run()
    answers(cell.node, "busy")
    widget = cell.node.locator(".jp-Sessions-widget")
    widget.get_by_role("button", name="Stop").click()
    expect(widget.get_by_role("status")).to_have_text("echo · stopped")
    cell.node.get_by_title("Stop other").click()
    assert (
        lab.api.wait(lab.api.get("sessions", name="other")["sessions"][0]["runId"])["endReason"] == "stopped"
    )
    expect(cell.prompt).to_have_text("[*]:")
    expect(cell.output).to_have_count(0)
    lab.server.sandbox.write("go", "")
    widget.get_by_role("button", name="Run again").click()
    expect(widget.get_by_role("status")).to_contain_text("echo · ")
    expect(widget.locator(".xterm-rows")).not_to_contain_text("busy")
    answers(cell.node, "again")


@pytest.mark.slow
def test_start_is_live_in_voila(browser, sandbox, standalone):
    button = "import ipywidgets, os, time\nb = ipywidgets.Button(description='Block')\n"
    button += "def block(_):\n    while not os.path.exists('go'): time.sleep(0.05)\nb.on_click(block)\nb"
    cells = [f"%load_ext jupyter_sessions\n%session start --stdin --name echo -- {ECHO}", button]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = nbformat.v4.new_notebook(
        cells=[*map(nbformat.v4.new_code_cell, cells)], metadata={"kernelspec": kernel}
    )
    nbformat.write(notebook, sandbox.project / "app.ipynb")
    port = free_port()
    argv = [
        sys.executable,
        "-m",
        "voila",
        "app.ipynb",
        "--no-browser",
        f"--port={port}",
        "--Voila.ip=127.0.0.1",
    ]
    HostProcess(sandbox, argv, Api(port, sandbox.project)).start()
    with contextlib.closing(browser.new_context()) as context:
        page = context.new_page()
        page.goto(f"http://127.0.0.1:{port}/")
        answers(widget := page.locator("body"), "through the kernel")
        page.get_by_role("button", name="Block").click()
        widget.get_by_role("button", name="Stop").click()
        expect(widget.get_by_role("alert").filter(has_text="The kernel is busy")).to_be_visible()
        sandbox.write("go", "")
        expect(widget.get_by_role("status")).to_have_text("echo · stopped")
