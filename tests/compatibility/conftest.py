import io
import os
import subprocess
import tarfile
from pathlib import Path

import pytest

from tests.support.hosts import ReleasedStandalone
from tests.support.waiting import need

RELEASES = ["500086f", "7045870"]


@pytest.fixture(scope="session", params=RELEASES)
def release(request, tmp_path_factory):
    """The environment under which Python imports the released package, taken from git."""
    command = [need("git"), "archive", request.param, "jupyter_sessions"]
    archive = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        pytest.skip("the release's commit is not in this checkout")
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(folder)
    return {"PYTHONPATH": os.pathsep.join([str(folder), os.environ["PYTHONPATH"]])}


@pytest.fixture
def released_host(sandbox, release):
    return ReleasedStandalone(sandbox, env=release).start()
