"""Every test here that uses `api` runs against both backends.

On terminado, `make test` runs only those marked `sample`.
"""

import pytest

from tests.support.fixtures import api, folder, later, threaded
from tests.support.hosts import ForkedStandalone

__all__ = ["api", "folder", "later", "threaded"]


@pytest.fixture(scope="module", params=["holder", "terminado"])
def shared_host(request, module_sandbox):
    module_sandbox.configure(SessionsApp={"backend": request.param})
    host = ForkedStandalone(module_sandbox).start()
    assert host.api.get("host")["backend"] == request.param
    yield host
    host.stop()
