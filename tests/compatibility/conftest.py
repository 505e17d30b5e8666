import io
import os
import subprocess
import tarfile
from pathlib import Path

import pytest

from tests.support.hosts import Standalone
from tests.support.waiting import need

RELEASE = "500086fa383efefc5cfd5e9dede21c76bb97c8a0"


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """The environment under which Python imports the released package, taken from git."""
    command = [need("git"), "archive", RELEASE, "jupyter_sessions"]
    archive = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        pytest.skip("the release's commit is not in this checkout")
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(folder)
    return {"PYTHONPATH": os.pathsep.join([str(folder), os.environ["PYTHONPATH"]])}


@pytest.fixture
def released_host(sandbox, release):
    return Standalone(sandbox, env=release).start()
