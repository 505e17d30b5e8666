import os
import re

import pytest

from tests.support.hosts import ForkedStandalone
from tests.support.kernels import Kernel


@pytest.fixture(scope="module")
def module_kernel(module_sandbox):
    ForkedStandalone(module_sandbox).start()
    return Kernel(module_sandbox)


@pytest.fixture
def kernel(module_kernel, module_sandbox, request):
    """The module's kernel, in a project of this test's own, which is its `project`."""
    project = module_sandbox.project / re.sub(r"\W", "_", request.node.name)[:60] / os.urandom(2).hex()
    project.mkdir(parents=True)
    module_kernel.project = project
    module_kernel.run(f"import os; os.chdir({str(project)!r})")
    yield module_kernel
    module_kernel.run("for _each in js.list_sessions(): _each.stop(grace=0).close()")
