import subprocess

import pytest

from tests.support.fixtures import api, folder, shared_host, shared_sandbox
from tests.support.waiting import DEADLINE

__all__ = ["api", "folder", "shared_host", "shared_sandbox"]


@pytest.fixture
def sandbox(shared_sandbox):
    return shared_sandbox


@pytest.fixture
def standalone(shared_host, sandbox):
    return shared_host


@pytest.fixture
def cli(sandbox, standalone):
    def cli(*args, code=0, **options):
        options = options or {"stdin": subprocess.DEVNULL}
        result = subprocess.run(
            ["jupyter-sessions", *args],
            env=sandbox.env,
            cwd=sandbox.project,
            capture_output=True,
            text=True,
            timeout=DEADLINE,
            **options,
        )
        assert result.returncode == code, result
        assert "Traceback" not in result.stderr
        return result

    return cli
