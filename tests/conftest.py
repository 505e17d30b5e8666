import os
import signal
from pathlib import Path

import pytest

from tests.support import forking
from tests.support.hosts import ForkedStandalone, Server
from tests.support.sandbox import Sandbox

pytest_plugins = ["pytest_jupyter.jupyter_server"]

# A test is slow if it is marked so or uses one of these. So is a backend test's turn on terminado.
SLOW_FIXTURES = {"hub", "slurm", "sshd", "shared_container"}

# A worker takes a file at a time, or all of these, which share one JupyterLab page.
ONE_PAGE = [
    "browser/test_cell_terminal",
    "browser/test_phases",
    "browser/test_return",
    "browser/test_sidebar",
    "browser/test_sweeps",
    "browser/test_with_kernel",
]
# The slowest start first, so that the workers end together.
SLOWEST = [*ONE_PAGE, "hub/test_hub", "remote/", "browser/", "notebook/", "stacks/", "queues/", "durable/"]

# Where these are set, yarn refuses to make a lockfile, and nox, pdm and others change their defaults.
CI_VARIABLES = ["CI", "CONTINUOUS_INTEGRATION", "BUILD_NUMBER", "GITHUB_ACTIONS"]


def pytest_configure():
    """For xdist's workers and every sandbox. The benchmarks run on Python as it comes."""
    os.environ["PYTHONPATH"] = str(Path(__file__).parent / "support" / "quick_start")
    for name in CI_VARIABLES:
        os.environ.pop(name, None)
    # Under `make test &` it is ignored, which the programs that we interrupt would inherit.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def is_of_a_slow_kind(item, file):
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    on_terminado = file.startswith("backends/") and "terminado" in parameters
    return on_terminado or not SLOW_FIXTURES.isdisjoint(item.fixturenames)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    for item in items:
        file = item.nodeid.removeprefix("tests/").partition(".py")[0]
        item.add_marker(pytest.mark.xdist_group("one-page" if file in ONE_PAGE else file))
        if is_of_a_slow_kind(item, file) and not item.get_closest_marker("sample"):
            item.add_marker(pytest.mark.slow)
    yield
    items.sort(key=lambda item: [not item.nodeid.startswith(f"tests/{start}") for start in SLOWEST])


@pytest.fixture(scope="session", autouse=True)
def fork_server():
    forking.prepare()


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
    sandbox.enter(monkeypatch)
    return sandbox


@pytest.fixture
def jp_server_cleanup(request):
    """pytest-jupyter's would build a server after every test, and touch Playwright's event loop."""
    if "jp_configurable_serverapp" in request.fixturenames:
        request.getfixturevalue("jp_server_cleanup")


@pytest.fixture
def server(sandbox):
    return Server(sandbox).start()


@pytest.fixture
def standalone(sandbox):
    return ForkedStandalone(sandbox).start()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("JUPYTER_SESSIONS_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"No test may be skipped here: {report.longrepr}"
    return report


@pytest.fixture
def without_bundle(monkeypatch):
    """As after a build without Node, where a widget is HTML with ordinary buttons."""
    monkeypatch.setattr("jupyter_sessions.ui.notebook.widget.bundle", lambda: None)
