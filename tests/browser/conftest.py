import contextlib

import pytest

from tests.browser.apps import app, notebook_7  # noqa: F401
from tests.browser.lab import Lab, chromium, set_up, start_server
from tests.support.sandbox import Sandbox


@pytest.fixture(scope="package")
def browser():
    """For this folder alone, since Playwright keeps an event loop running that other tests would meet."""
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def shared_lab(browser):
    """JupyterLab takes seconds to load, so the tests share a page. It is behind a `base_url`."""
    with contextlib.closing(Sandbox()) as sandbox:
        set_up(sandbox, "jupyter-sessions:plugin", longRunSeconds=3600)
        set_up(sandbox, "@jupyterlab/terminal-extension:plugin", screenReaderMode=True)
        durable = "--TerminalsExtensionApp.terminal_manager_class=jupyter_sessions.DurableTerminalManager"
        server = start_server(sandbox, durable, base_url="/user/ada/")
        lab = Lab(browser, server, permissions=["clipboard-read", "clipboard-write"])
        with contextlib.closing(lab.context):
            yield lab.visit()


@pytest.fixture
def lab(shared_lab):
    yield shared_lab
    shared_lab.page.evaluate("tap.cut = tap.deaf = false")
    shared_lab.close_tabs()
    shared_lab.tidy()
    errors, shared_lab.errors = shared_lab.errors, []
    assert errors == []


@pytest.fixture
def jp_asyncio_loop():
    """pytest-jupyter gives every test this fixture, which would close Playwright's event loop."""
