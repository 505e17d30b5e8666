import pytest
from playwright.sync_api import expect

from tests.browser.lab import Lab, set_up, start_server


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
