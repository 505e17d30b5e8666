import os

import pytest

from tests.support.cli import Cli
from tests.support.fixtures import api, folder, shared_host, shared_sandbox, threaded  # noqa: F401


@pytest.fixture
def here(shared_sandbox, monkeypatch):  # noqa: F811
    """This process, in a project of its own on the module's host. Its queues are shared."""
    for name in os.environ.keys() - shared_sandbox.env.keys():
        if not name.startswith("PYTEST_"):
            monkeypatch.delenv(name)
    for name, value in shared_sandbox.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(shared_sandbox.project)
    return shared_sandbox.project


@pytest.fixture
def cli(shared_sandbox):  # noqa: F811
    return Cli(shared_sandbox)
