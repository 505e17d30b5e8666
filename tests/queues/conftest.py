import pytest

from tests.support.cli import Cli
from tests.support.fixtures import api, folder, shared_host, shared_sandbox, threaded  # noqa: F401


@pytest.fixture
def here(shared_sandbox, monkeypatch):  # noqa: F811
    """This process, in a project of its own on the module's host. Its queues are shared."""
    shared_sandbox.enter(monkeypatch)
    return shared_sandbox.project


@pytest.fixture
def cli(shared_sandbox):  # noqa: F811
    return Cli(shared_sandbox)
