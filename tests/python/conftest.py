import pytest

from tests.support.fixtures import api, folder, shared_host, shared_sandbox  # noqa: F401
from tests.support.kernels import Kernel


@pytest.fixture
def here(shared_sandbox, monkeypatch):  # noqa: F811
    """This process, in a project of its own on the module's host."""
    shared_sandbox.enter(monkeypatch)
    return shared_sandbox.project


@pytest.fixture(scope="module")
def module_kernel(shared_host):  # noqa: F811
    return Kernel(shared_host.sandbox)


@pytest.fixture
def kernel(module_kernel, here):
    module_kernel.run(f"%reset -f\nimport os, jupyter_sessions as js; os.chdir({str(here)!r})")
    return module_kernel
