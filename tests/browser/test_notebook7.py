import pytest
from playwright.sync_api import expect

from tests.browser.lab import Lab, set_up, start_server

# Each starts a server and loads two pages. Every step still has its own deadline.
pytestmark = pytest.mark.timeout(300)


@pytest.mark.slow
def test_cells_the_sidebar_and_panels_work_in_notebook_7(browser, sandbox):
    sandbox.write("site/jupyter-sessions.toml", '[actions]\nask = "read -p Name: name; echo Hello, $name"')
    set_up(sandbox, "@jupyterlab/terminal-extension:plugin", screenReaderMode=True)
    lab = Lab(browser, start_server(sandbox, app="notebook"))
    path = lab.write_notebook("%load_ext jupyter_sessions\n%session run ask", path="site/n.ipynb")
    lab.visit(f"notebooks/{path}").wait_for_kernel()

    cell = lab.cell().run()
    cell.shows("Name:")
    cell.type("Ada\n")
    cell.shows("Hello, Ada")
    expect(cell.prompt).to_have_text("[1]:")

    lab.command("jupyter-sessions:show")
    expect(lab.page.get_by_role("list", name="Actions")).to_contain_text("ask")
    expect(lab.page.get_by_role("list", name="Recent")).to_contain_text("succeeded")

    with lab.context.expect_page() as opened:
        cell.button("Open in panel").click()
    expect(opened.value.locator(".xterm-accessibility-tree")).to_contain_text("Hello, Ada")
    assert lab.errors == []


@pytest.mark.slow
def test_a_sweeps_table_works_in_notebook_7(browser, sandbox):
    set_up(sandbox, "@jupyterlab/terminal-extension:plugin", screenReaderMode=True)
    lab = Lab(browser, start_server(sandbox, app="notebook"))
    sweep = "%session sweep --name lr --over n=1..3 -- echo loss $n; [ $n != 2 -o -e go ]"
    path = lab.write_notebook(f"%load_ext jupyter_sessions\n{sweep}", path="n.ipynb")
    lab.visit(f"notebooks/{path}").wait_for_kernel()

    table = lab.cell().run().node
    expect(table).to_contain_text("2 succeeded · 1 failed")
    sandbox.write("go", "")
    table.get_by_role("button", name="Retry failed").click()
    expect(table.get_by_role("status")).to_have_text("succeeded")
    with lab.context.expect_page() as opened:
        table.get_by_role("button", name="lr-2").click()
    expect(opened.value.locator(".xterm-accessibility-tree")).to_contain_text("loss 2")

    lab.command("jupyter-sessions:show")
    for _ in range(2):
        lab.page.get_by_role("button", name="Open lr", exact=True).click()
        expect(lab.page.locator(".jp-Sessions-sweepTab").get_by_role("button", name="lr-3")).to_be_visible()
    assert lab.errors == []
