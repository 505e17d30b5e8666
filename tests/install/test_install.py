"""Installed into another environment, away from the checkout. The dependencies are borrowed from ours."""

import ast
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

from tests.support.waiting import need

ROOT = Path(__file__).parents[2]
SOURCES = [
    "jupyter_sessions",
    "jupyter-config",
    "frontend",
    "pyproject.toml",
    "README.md",
    "LICENSE",
    ".gitignore",
]
IN_A_KERNEL = """
import sys
from jupyter_client.manager import run_kernel
with run_kernel() as kernel:
    assert kernel.execute_interactive(sys.argv[1], allow_stdin=True)["content"]["status"] == "ok"
"""


@pytest.fixture
def run(sandbox):
    """Runs a program of a new environment's, with no Node.js on PATH."""
    prefix, tools = sandbox.root / "env", sandbox.root / "tools"
    venv.create(prefix, symlinks=True)
    # A plain path in a .pth file brings that folder's packages, but not its editable install of the checkout.
    (next(prefix.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    tools.mkdir()
    for name in ("git", "bash", "sh"):
        (tools / name).symlink_to(need(name))
    env = {**sandbox.env, "PATH": f"{prefix}/bin{os.pathsep}{tools}"}

    def run(*argv):
        result = subprocess.run(argv, env=env, cwd=sandbox.project, input="", capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout + result.stderr

    return run


def copy_sources(target, *left_out):
    target.mkdir()
    for name in SOURCES:
        if (ROOT / name).is_dir():
            ignore = shutil.ignore_patterns("node_modules", "__pycache__", *left_out)
            shutil.copytree(ROOT / name, target / name, ignore=ignore)
        else:
            shutil.copy(ROOT / name, target)
    return target


def run_the_readme(run, sandbox):
    """Its first example in a kernel, its second in another, and then both on the command line."""
    first, later = re.findall(r"```ipython\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[:2]
    sandbox.write("train.py", "import time; print('epoch 1', flush=True); time.sleep(600)")
    later = f"%load_ext jupyter_sessions\n%session wait fit --text epoch\n{later}"
    for source, shown in ((first, "made-42"), (later, "stopped")):
        assert shown in run("python", "-c", IN_A_KERNEL, source)
    lines = re.findall(r"^%session (.*)", first + later, re.MULTILINE)
    output = "".join(run("jupyter-sessions", *shlex.split(line)) for line in lines)
    assert "made-42" in output and "epoch 1" in output and "stopped" in output


def install_and_build(run, sandbox, what):
    run("python", "-m", "pip", "install", "--no-deps", "--no-index", "--no-build-isolation", "-I", what)
    sandbox.write("jupyter-sessions.toml", "[actions]\nbuild = 'echo made-$((6 * 7))'")
    code = "%load_ext jupyter_sessions\n%session run build\nimport jupyter_sessions as js; print(js.__file__)"
    output = run("python", "-m", "IPython", "-c", code)
    assert "made-42" in output
    assert f"{sandbox.root}/env/" in output
    run_the_readme(run, sandbox)
    doctor = run("jupyter-sessions", "doctor")
    assert "The server extension is enabled" in doctor
    return doctor


@pytest.mark.parametrize("extra", [None, "mcp"])
def test_every_import_is_a_declared_dependency(extra):
    """The other tests would not notice, since they have the test dependencies too."""
    files = [file for file in ROOT.glob("jupyter_sessions/**/*.py") if extra or file.parent.name != "mcp"]
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_text()))]
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    outside = {name.partition(".")[0] for name in modules} - sys.stdlib_module_names - {"jupyter_sessions"}
    owners = packages_distributions()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    requirements = project["dependencies"] + extras["screens"] + extras.get(extra, [])
    declared = {re.match(r"[\w-]+", each)[0] for each in requirements}
    assert {owners[name][0].replace("_", "-").lower() for name in outside} - declared == set()


def test_no_regex_repeats_a_group_possessively():
    """Debian 12's Python, 3.11.2, matches `(?:...)++` wrongly. `(?>(?:...)+)` means the same, and works."""
    files = ROOT.glob("jupyter_sessions/**/*.py")
    assert [file for file in files if re.search(r"(?<!\\)\)[*+?]\+", file.read_text())] == []


@pytest.mark.slow
def test_from_a_wheel(run, sandbox):
    need("npm")  # Without it, the checkout has no bundle to put in.
    source = copy_sources(sandbox.root / "source")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd=source, check=True)
    doctor = install_and_build(run, sandbox, str(next(source.glob("dist/*.whl"))))
    assert "The JupyterLab extension is installed" in doctor
    assert {"py.typed", "event.yaml"} <= {
        path.name for path in sandbox.root.glob("env/lib/*/*/jupyter_sessions/**/*")
    }


@pytest.mark.slow
def test_from_a_git_url_without_node(run, sandbox):
    source = str(copy_sources(sandbox.root / "source", "labextension", "lib"))
    run("git", "init", source)
    run("git", "-C", source, "add", ".")
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    run("git", "-C", source, *author, "commit", "-m", "All")
    assert "The JupyterLab extension is missing" in install_and_build(run, sandbox, f"git+file://{source}")
