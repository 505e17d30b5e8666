"""Installed beside the versions that Colab has. Its kernel crashes once IPython is upgraded."""

import json
import subprocess
import sys

import pytest

from tests.install.test_install import copy_sources
from tests.support.hosts import Server
from tests.support.kernels import Kernel
from tests.support.waiting import eventually, need

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

# Colab publishes these in colabtools' setup.py, and in backend-info's pip-freeze.txt.
PINNED = "ipykernel==6.17.1 ipython==7.34.0 jupyter-server==2.14.0 notebook==6.5.7 tornado==6.5.1"
PREINSTALLED = """
    anywidget==0.9.21 fastjsonschema==2.21.2 greenlet==3.3.1 ipywidgets==7.7.1 jupyter-client==7.4.9
    jupyter-core==5.9.1 jupyter-events==0.12.0 jupyter-server-terminals==0.5.4 orjson==3.11.5 psutil==5.9.5
    python-dotenv==1.2.1 pyyaml==6.0.3 pyzmq==26.2.1 terminado==0.18.1 traitlets==5.7.1 watchfiles==1.1.1
    websocket-client==1.9.0 cloudpickle==3.1.2
"""
# Pinned too. Nothing here needs them, so they are only constraints.
UNUSED = "google-auth==2.47.0 ipyparallel==8.8.0 pandas==2.2.2 portpicker==1.5.2 requests==2.32.4"

# Colab's shell has a method of its own in front of IPython's.
OVERRIDE = """
def run_cell_magic(*args, inner=get_ipython().run_cell_magic):
    return inner(*args)
get_ipython().run_cell_magic = run_cell_magic
"""
ACTIONS = """
[actions]
build = "echo made-$((6 * 7))"
web = { command = "python -m http.server $PORT --bind 127.0.0.1", port = "auto", ready = { port = "auto" } }
"""
WIDGET = "application/vnd.jupyter.widget-view+json"


class Environment:
    def __init__(self, folder):
        self.python = str(folder / "bin" / "python")
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)

    def pip(self, *args):
        done = subprocess.run([self.python, "-m", "pip", *args], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return set(done.stdout.splitlines())


@pytest.fixture(scope="module")
def colab(module_sandbox):
    need("npm")  # Without it, the checkout has no bundle to put in.
    source, constraints = copy_sources(module_sandbox.root / "source"), module_sandbox.root / "constraints"
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd=source, check=True)
    constraints.write_text("\n".join(UNUSED.split()))
    colab = Environment(module_sandbox.root / "env")
    colab.pip("install", "--no-compile", "-c", constraints, *PINNED.split(), *PREINSTALLED.split())
    colab.before = colab.pip("freeze")
    colab.pip("install", "--no-compile", "-c", constraints, next(source.glob("dist/*.whl")))
    return colab


@pytest.fixture
def kernel(colab, inside, monkeypatch):
    spec = {"argv": [colab.python, "-m", "ipykernel_launcher", "-f", "{connection_file}"], "display_name": ""}
    inside.write("kernels/python3/kernel.json", json.dumps(spec))
    monkeypatch.setenv("JUPYTER_PATH", str(inside.project))
    inside.write("jupyter-sessions.toml", ACTIONS)
    kernel = Kernel(inside)
    assert kernel.value("__import__('IPython').__version__") == "7.34.0"
    return kernel


def test_installing_changes_no_version(colab):
    after = colab.pip("freeze")
    assert colab.before <= after and not [each for each in after if each.startswith("pyghostty")]


def test_the_magics(kernel):
    kernel.run(OVERRIDE)
    assert kernel.run("%session run build").shown.count("made-42") == 1
    assert [
        each["data"]["text/plain"].count("two") for each in kernel.run("%%session run\necho two").outputs
    ] == [1]
    assert "exit code 3" in kernel.execute("%session run -- exit 3").error
    kernel.run("%session start web")
    assert "http://" in kernel.value("js.get('web').url")
    assert "stopped" in kernel.run("%session stop web").shown
    assert "build" in kernel.complete("%session run bu")
    assert "jupyter-sessions[screens]" in kernel.run("%session doctor").shown

    cell = kernel.begin("%session run -- read -p 'Name? ' name; echo hello-$name")
    assert "Name?" in kernel.question()["prompt"]
    kernel.client.input("you")
    assert "hello-you" in kernel.finish(cell).shown


def test_the_widgets(kernel):
    kernel.run("job = js.start(command='echo up; read line; echo got-$line'); job.wait_for('up')")
    shown = kernel.run("widget = job.widget(); widget")
    assert shown.bundles(WIDGET)[0]["model_id"] == kernel.value("widget.model_id") and "up" in shown.html
    kernel.run("widget.terminal._handle_custom_msg({'t': 'write', 's': job.run_id, 'd': 'it\\r'}, [])")
    eventually(lambda: "got-it" in kernel.value("widget.terminal.state['html']"))
    board = kernel.run("%session dashboard")
    assert board.bundles(WIDGET) and "Not run: build, web" in board.html


@pytest.mark.parametrize("backend", ["holder", "terminado"])
def test_the_server_extension(colab, sandbox, backend):
    server = Server(sandbox, f"--SessionsApp.backend={backend}")
    server.argv[0] = colab.python
    api = server.start().api
    key = api.command("echo made-$((6 * 7))")
    assert (api.wait(key)["exitCode"], api.output(key)) == (0, "made-42\n")
    assert "Traceback" not in server.log
