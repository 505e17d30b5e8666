"""A plain install needs no compiler on the platforms that pyghostty has no wheel for."""

import subprocess
import sys
import tomllib

import pytest

from tests.install.test_install import ROOT

PLATFORMS = {
    "Alpine": "musllinux_1_2_x86_64",
    "CentOS 7": "manylinux2014_x86_64",
    "macOS 12": "macosx_12_0_arm64",
}


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("system", PLATFORMS)
def test_every_dependency_has_a_wheel(system, tmp_path):
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    tags = [PLATFORMS[system], *["musllinux_1_1_x86_64"] * (system == "Alpine")]  # pip adds no older musl.
    options = ["--only-binary=:all:", "--dest", tmp_path, *(f"--platform={tag}" for tag in tags)]
    done = subprocess.run([sys.executable, "-m", "pip", "download", *options, *needed], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
