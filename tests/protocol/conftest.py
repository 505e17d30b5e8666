import pytest

from tests.support.fixtures import api, folder, later, shared_host, threaded
from tests.support.jupyter import jupyter

__all__ = ["api", "folder", "jupyter", "later", "shared_host", "threaded"]


@pytest.fixture
def jp_nbconvert_templates():
    """pytest-jupyter would copy them for each test, and nothing here exports a notebook."""
