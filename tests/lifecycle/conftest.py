import pytest

from tests.support.cli import Cli
from tests.support.fixtures import later

__all__ = ["later"]


@pytest.fixture
def cli(sandbox):
    return Cli(sandbox)
