"""A kernel that a real server started, and terminal IPython."""

import json
import subprocess
import sys
import uuid

import pytest

from tests.support.hosts import Server
from tests.support.waiting import eventually


@pytest.mark.slow
def test_cell_and_stock_terminal_show_one_process(sandbox):
    sandbox.write("jupyter-sessions.toml", '[actions]\nbuild = "echo pid $$; read word; echo made $word"')
    api = Server(sandbox, base_url="/prefix/").start().api
    kernel = api.websocket(f"api/kernels/{api.post('/api/kernels')['id']}/channels")
    header = {"msg_id": uuid.uuid4().hex, "msg_type": "execute_request", "session": "s", "version": "5.3"}
    content = {"code": "%load_ext jupyter_sessions\n%session run build", "silent": False, "allow_stdin": True}
    message = {"channel": "shell", "header": header, "parent_header": {}, "metadata": {}, "content": content}
    kernel.send(json.dumps(message))

    (listed,) = eventually(lambda: api.get("/api/terminals"), "the run to be listed")
    pid = api.get(f"sessions/{api.get('sessions')['sessions'][0]['runId']}")["pid"]
    with api.panel(listed["name"]) as panel:
        panel.read_until(f"pid {pid}")
        panel.send("stdin", "it\r")
        assert "made it" in panel.read_until("build exited with code 0")

    shown, done = "", set()
    while done != {"ok", "idle"}:
        reply = json.loads(kernel.recv())
        if reply["parent_header"].get("msg_id") == header["msg_id"]:
            body = reply["content"]
            assert body.get("status", "ok") == "ok", body
            shown = body["data"]["text/plain"] if "transient" in body else shown
            done |= {body.get("status"), body.get("execution_state")} & {"ok", "idle"}
    kernel.shutdown()
    assert shown.splitlines()[1:] == [f"pid {pid}", "it", "made it"]


def ipython(sandbox, code):
    argv = [sys.executable, "-m", "IPython", "--colors=nocolor", "-c", code]
    return subprocess.run(
        argv, env=sandbox.env, cwd=sandbox.project, input="", capture_output=True, text=True
    )


def test_terminal_ipython_streams_output_and_fails_briefly(sandbox):
    result = ipython(
        sandbox,
        "%load_ext jupyter_sessions\ns = %session run --name job -- seq 2\nprint(s.succeeded)\n"
        "%session list\n%session run -- exit 3",
    )
    assert "1\n2\nTrue\nNAME" in result.stdout
    assert "failed with exit code 3" in result.stdout
    assert "Traceback" not in result.stdout
    assert result.returncode == 1


@pytest.mark.parametrize("module", ["jupyter_server", "tornado", "ipywidgets", "jupyter_sessions.client"])
def test_loading_starts_nothing_and_does_not_import(loaded_modules, module):
    assert "jupyter_sessions.ui.notebook.magics" in loaded_modules
    assert module not in loaded_modules


@pytest.fixture(scope="module")
def loaded_modules(module_sandbox):
    result = ipython(module_sandbox, "%load_ext jupyter_sessions\nimport sys; print(*sys.modules)")
    assert not module_sandbox.sessions.exists()
    return result.stdout.split()
