"""A repository with a Python back end and a front end is built, served, opened and stopped."""

import json
import re
import socket
from urllib.request import urlopen

import pytest

from tests.support.kernels import Kernel
from tests.support.waiting import need


@pytest.fixture(params=["cell", "command line"])
def do(request, sandbox, cli):
    if request.param == "cell":
        kernel = Kernel(sandbox)
        return lambda line: kernel.run(f"%session {line}").shown
    return lambda line: (result := cli(*line.split())).stdout + result.stderr


@pytest.mark.slow
def test_from_the(do, sandbox):
    need("npm")
    build = "mkdir -p dist && node -p \"'page ' + 6 * 7\" > dist/index.html"
    sandbox.write("frontend/package.json", json.dumps({"scripts": {"build": build}}))
    sandbox.write(
        "Makefile", "serve: ## The back end\n\tpython -m http.server -b 127.0.0.1 -d frontend/dist $$PORT\n"
    )
    assert re.search(r"(?s)(?=.*frontend/build)(?=.*The back end)", do("actions"))

    sandbox.write(
        "jupyter-sessions.toml", '[actions.serve]\nneeds = ["frontend/build"]\nready = { port = "auto" }'
    )
    url = re.search(r"· (http://\S+:(\d+)/)", do("start serve"))
    with urlopen(url[1]) as page:
        assert page.read() == b"page 42\n"

    assert "stopped" in do("stop serve")
    with socket.socket() as probe, pytest.raises(ConnectionRefusedError):
        probe.connect(("127.0.0.1", int(url[2])))
