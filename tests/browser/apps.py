"""A test's page in JupyterLab, and again in Notebook 7."""

import contextlib

import pytest

from tests.browser.lab import Lab, set_up, start_server
from tests.support.sandbox import Sandbox


class App:
    def __init__(self, lab, *, is_notebook_7):
        self.lab, self.page, self.api, self.is_notebook_7 = lab, lab.page, lab.api, is_notebook_7

    def open(self, *cells):
        """A new notebook, with a kernel."""
        return self.reopen(self.lab.write_notebook(*cells))

    def reopen(self, path):
        if self.is_notebook_7:
            self.lab.visit(f"notebooks/{path}").wait_for_kernel()
        else:
            self.lab.close_tabs()
            self.lab.open(path, kernel=True)
        return path

    def reload(self, path):
        """A restored tab stays. Closed as it connects, it could keep the kernel's widgets from the next."""
        self.lab.reload()
        if self.is_notebook_7:
            self.lab.wait_for_kernel()
        else:
            self.lab.open(path, kernel=True)

    def saved(self, path):
        """The outputs of the first cell, after a save."""
        self.lab.save()
        return self.api.get(f"/api/contents/{path}")["content"]["cells"][0]["outputs"]

    def state_of(self, name):
        return self.api.get("sessions", name=name)["sessions"][-1]

    def second_click(self):
        """The rest of a double click, which a busy page gets after the first click has taken effect."""
        self.page.mouse.down(click_count=2)
        self.page.mouse.up(click_count=2)


@pytest.fixture(scope="package")
def notebook_7(browser):
    with contextlib.closing(Sandbox()) as sandbox:
        set_up(sandbox, "@jupyterlab/terminal-extension:plugin", screenReaderMode=True)
        lab = Lab(browser, start_server(sandbox, app="notebook"))
        lab.page.on("dialog", lambda dialog: dialog.accept())  # On leaving a notebook that is not saved.
        with contextlib.closing(lab.context):
            yield lab


@pytest.fixture(params=["lab", pytest.param("notebook_7", marks=pytest.mark.slow)])
def app(request):
    lab = request.getfixturevalue(request.param)
    yield App(lab, is_notebook_7=request.param == "notebook_7")
    for session in lab.api.get("/api/sessions"):
        lab.api.request("DELETE", f"/api/sessions/{session['id']}")
    lab.tidy()
    for page in lab.context.pages[1:]:
        page.close()
    assert lab.errors == []
