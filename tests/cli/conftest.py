import subprocess

import pytest

from tests.support.waiting import DEADLINE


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
