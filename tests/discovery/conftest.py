import os
import sys

import pytest


@pytest.fixture
def root(tmp_path, monkeypatch):
    """A project's folder. The tools get a home of their own, and fetch nothing."""
    for name in [name for name in os.environ if name.startswith(("XDG_", "PIXI_", "HATCH_", "TOX"))]:
        monkeypatch.delenv(name)
    for name, value in {
        "HOME": tmp_path / "home",
        "MISE_TRUSTED_CONFIG_PATHS": tmp_path,
        "MISE_OFFLINE": 1,
        "NOX_DOWNLOAD_PYTHON": "never",
        "PDM_CHECK_UPDATE": "false",
        "PDM_PYTHON": sys.executable,
        "VIRTUALENV_NO_PERIODIC_UPDATE": 1,
        "VIRTUALENV_NO_SEED": 1,
    }.items():
        monkeypatch.setenv(name, str(value))
    (tmp_path / "home").mkdir()
    return tmp_path / "project"
