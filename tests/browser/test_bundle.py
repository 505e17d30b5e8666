"""How the bundle gets into a wheel. npm is a stand-in here: the other tests use the real bundle."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]
BUILT = json.dumps({"jupyterlab": {"_build": {}}})
NPM = f"""#!{sys.executable} -S
import os, sys
print(*sys.argv[1:3], file=open(os.environ["CALLS"], "a"))
if sys.argv[1] == "run":
    os.makedirs("labextension", exist_ok=True)
    open("labextension/package.json", "w").write({BUILT!r})
    sys.exit(int(os.environ.get("FAIL", 0)))
"""


class Checkout:
    def __init__(self, folder):
        self.root, self.tools, self._calls = folder / "checkout", folder / "tools", folder / "calls"
        made = shutil.ignore_patterns("__pycache__", "node_modules", "lib", "labextension")
        for name in ("jupyter_sessions", "jupyter-config", "frontend"):
            shutil.copytree(REPOSITORY / name, self.root / name, ignore=made)
        for name in ("pyproject.toml", "README.md", ".gitignore"):
            shutil.copy(REPOSITORY / name, self.root)
        self.tools.mkdir()
        self._calls.touch()

    def install_node(self):
        for name in ("node", "npm"):
            (self.tools / name).write_text(NPM)
            (self.tools / name).chmod(0o755)

    @property
    def builds(self):
        return self._calls.read_text().count("run build")

    def build(self, target="wheel", **env):
        env = {"PATH": str(self.tools), "CALLS": str(self._calls), **env}
        argv = [sys.executable, "-m", "hatchling", "build", "-t", target]
        return subprocess.run(argv, cwd=self.root, env=env, capture_output=True, text=True)

    def ships_the_bundle(self, result):
        assert result.returncode == 0, result.stderr
        [wheel] = self.root.glob("dist/*.whl")
        with zipfile.ZipFile(wheel) as archive:
            wanted = ".data/data/share/jupyter/labextensions/jupyter-sessions/package.json"
            return any(name.endswith(wanted) for name in archive.namelist())


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


@pytest.mark.slow
def test_without_node_the_build_warns_and_succeeds(checkout):
    result = checkout.build()
    assert not checkout.ships_the_bundle(result)
    assert "needs Node.js" in result.stdout + result.stderr
    assert checkout.build(JUPYTER_SESSIONS_REQUIRE_FRONTEND="1").returncode != 0


@pytest.mark.slow
def test_a_broken_build_ships_no_half_bundle(checkout):
    checkout.install_node()
    assert not checkout.ships_the_bundle(checkout.build(FAIL="1"))


@pytest.mark.slow
def test_the_bundle_is_built_again_only_after_a_source_changes(checkout):
    checkout.install_node()
    assert checkout.ships_the_bundle(checkout.build())
    assert checkout.ships_the_bundle(checkout.build())
    assert checkout.builds == 1
    os.utime(checkout.root / "frontend/labextension/package.json", (0, 0))
    checkout.build()
    assert checkout.builds == 2


@pytest.mark.slow
def test_an_sdist_carries_the_bundle_to_a_machine_without_node(checkout, tmp_path):
    checkout.install_node()
    assert checkout.build("sdist").returncode == 0
    with tarfile.open(next(checkout.root.glob("dist/*.tar.gz"))) as archive:
        archive.extractall(tmp_path / "unpacked", filter="data")
    [checkout.root] = (tmp_path / "unpacked").iterdir()
    (checkout.root / "frontend/src/index.ts").touch()
    (checkout.tools / "npm").unlink()
    assert checkout.ships_the_bundle(checkout.build(JUPYTER_SESSIONS_REQUIRE_FRONTEND="1"))


def test_the_lock_file_names_no_registry():
    lock = json.loads((REPOSITORY / "frontend/package-lock.json").read_text())
    assert [name for name, package in lock["packages"].items() if "resolved" in package] == []
