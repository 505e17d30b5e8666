"""An error leads to its line."""

import pytest
from playwright.sync_api import expect

from tests.support.waiting import need

LOAD = "%load_ext jupyter_sessions\n"
CURSOR = """() => {
  const tab = [...jupyterapp.shell.widgets('main')].find(each => each.isVisible && each.content?.editor);
  return tab && `${tab.context.path}:${tab.content.editor.getCursorPosition().line + 1}`;
}"""


def leads_to(app, click, place):
    page = app.page
    if app.is_notebook_7:
        with app.lab.context.expect_page() as opened:
            click()
        page = opened.value
        page.wait_for_function("window.jupyterapp")
    else:
        click()
    page.wait_for_function(f"place => ({CURSOR})() == place", arg=place)
    if app.is_notebook_7:
        page.close()
    else:
        app.page.evaluate("jupyterapp.shell.currentWidget.close()")


@pytest.fixture
def project(app):
    need("make")
    write = app.lab.server.sandbox.write
    write("Makefile", "\n\nall:\n\t@$(MAKE) -C sub\n")
    write("sub/Makefile", "all:\n\t@printf '\\033[1mbad.c\\033[0m:3:1: error\\nnone.c:1\\n'; false\n")
    for folder in (".", "sub"):
        write(f"{folder}/bad.c", "\n" * 5)


@pytest.mark.slow
def test_a_run_that_fails_at_once_has_links_and_so_has_its_reopened_notebook(app, project):
    path = app.open(f"{LOAD}%session run -- make")
    cell = app.lab.cell().run()
    expect(cell.node).to_contain_text("SessionFailed")
    app.lab.save()
    app.reopen(path)
    links = cell.saved.get_by_role("link")
    expect(links).to_have_text(["bad.c:3:1", "Makefile:2", "Makefile:4"])
    for index, place in enumerate(["sub/bad.c:3", "sub/Makefile:2", "Makefile:4"]):
        leads_to(app, links.nth(index).click, place)


@pytest.mark.slow
def test_a_terminal_follows_make_into_its_folder(app, project):
    app.open(f"{LOAD}%session start -- make; sleep 600")
    cell = app.lab.cell().run()
    cell.shows("Makefile:4")
    leads_to(app, lambda: cell.follow_link("Makefile:2", 130), "sub/Makefile:2")
    leads_to(app, lambda: cell.follow_link("Makefile:4", 130), "Makefile:4")
