import os

import pytest

from tests.support.hosts import Server, Standalone
from tests.support.sandbox import Sandbox

pytest_plugins = ["pytest_jupyter.jupyter_server"]

SLOWEST = ("tests/hub/", "tests/browser/", "tests/remote/", "tests/durable/", "tests/notebook/")


def pytest_collection_modifyitems(items):
    """The slowest files start first, so that the workers end together."""
    items.sort(key=lambda item: next((n for n, at in enumerate(SLOWEST) if item.nodeid.startswith(at)), 99))


@pytest.fixture
def sandbox():
    sandbox = Sandbox()
    yield sandbox
    sandbox.close()


@pytest.fixture(scope="module")
def module_sandbox():
    sandbox = Sandbox()
    yield sandbox
    sandbox.close()


@pytest.fixture
def inside(sandbox, monkeypatch):
    """Move this process into the sandbox, for tests that call the product's own client."""
    for name in os.environ.keys() - sandbox.env.keys():
        if not name.startswith("PYTEST_"):
            monkeypatch.delenv(name)
    for name, value in sandbox.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(sandbox.project)
    return sandbox


@pytest.fixture
def server(sandbox):
    return Server(sandbox).start()


@pytest.fixture
def standalone(sandbox):
    return Standalone(sandbox).start()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("JUPYTER_SESSIONS_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"No test may be skipped here: {report.longrepr}"
    return report
