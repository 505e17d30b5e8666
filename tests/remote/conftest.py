"""The other machine: a sandbox behind an sshd."""

import pytest

from tests.remote.daemons import Sshd
from tests.support.api import Api
from tests.support.fixtures import threaded
from tests.support.sandbox import Sandbox

__all__ = ["threaded"]

FAR_LOG_BYTES = 4_000_000


@pytest.fixture(scope="module")
def far():
    far = Sandbox()
    far.configure(SessionsApp={"max_log_bytes": FAR_LOG_BYTES})
    (far.home / ".bashrc").write_text("echo Welcome, from an rc file")
    (far.home / "my project" / "site").mkdir(parents=True)
    yield far
    far.close()


@pytest.fixture(scope="module")
def far_api(far):
    return Api(far.sessions / "run" / "0" / "host.sock", far.project)


@pytest.fixture(scope="module")
def sshd(far):
    return Sshd(far)


@pytest.fixture
def gate(far, request):
    """A far command that runs `gate.wait` goes on once `gate.open()` is called."""

    class Gate:
        path = far.root / request.node.originalname
        wait = f"until [ -e {path} ]; do sleep 0.02; done"
        open = path.touch

    return Gate
