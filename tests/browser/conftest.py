import pytest

from tests.browser.lab import Lab, chromium, set_up, start_server


@pytest.fixture(scope="module")
def browser():
    """For one module, since Playwright keeps an event loop running that other modules' tests would meet."""
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def shared_lab(browser, module_sandbox):
    """JupyterLab takes seconds to load, so a module's tests share a page. It is behind a `base_url`."""
    set_up(module_sandbox, "jupyter-sessions:plugin", longRunSeconds=3600)
    set_up(module_sandbox, "@jupyterlab/terminal-extension:plugin", screenReaderMode=True)
    durable = "--TerminalsExtensionApp.terminal_manager_class=jupyter_sessions.DurableTerminalManager"
    server = start_server(module_sandbox, durable, base_url="/user/ada/")
    return Lab(browser, server, permissions=["clipboard-read", "clipboard-write"]).visit()


@pytest.fixture
def lab(shared_lab):
    yield shared_lab
    shared_lab.page.evaluate("tap.cut = tap.deaf = false")
    shared_lab.close_tabs()
    shared_lab.end_all()
    errors, shared_lab.errors = shared_lab.errors, []
    assert errors == []


@pytest.fixture
def jp_asyncio_loop():
    """pytest-jupyter gives every test this fixture, which would close Playwright's event loop."""
