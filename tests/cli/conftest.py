import pytest

from tests.support.cli import Cli
from tests.support.fixtures import api, folder, shared_host, shared_sandbox

__all__ = ["api", "folder", "shared_host", "shared_sandbox"]


@pytest.fixture
def sandbox(shared_sandbox):
    return shared_sandbox


@pytest.fixture
def standalone(shared_host, sandbox):
    return shared_host


@pytest.fixture
def cli(sandbox, standalone):
    return Cli(sandbox)
