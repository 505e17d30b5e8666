"""What the tests on one machine cannot show, where every far port is also a port here."""

import asyncio
import socket
from pathlib import Path

import pytest

from jupyter_sessions.host.backends.addresses import folder_on_target, from_here
from jupyter_sessions.host.backends.base import Launch
from jupyter_sessions.host.backends.ssh.forwards import Forwards
from jupyter_sessions.wire.create import CreateRequest
from tests.support.hosts import free_port


@pytest.mark.parametrize(
    ("url", "remote", "here"),
    [
        ("http://localhost:80/a?b#c", {"forwards": {"80": 20001}}, "http://127.0.0.1:20001/a?b#c"),
        ("https://localhost/", {"forwards": {"443": 20001}}, "https://127.0.0.1:20001/"),
        ("http://localhost:8888/", {"forwards": {}}, None),
        ("http://gpu-box:6006/", {"forwards": {}}, "http://gpu-box:6006/"),
        ("http://127.0.0.1:6006/", {"address": "node7"}, "http://node7:6006/"),
        ("http://[::1]:6006/", {"address": "fd00::7"}, "http://[fd00::7]:6006/"),
        ("http://localhost:6006/", {"state": "queued"}, None),
    ],
)
def test_a_far_url_never_names_a_port_of_ours_that_is_not_its_forward(url, remote, here):
    assert from_here(url, remote) == here


@pytest.mark.parametrize(
    ("cwd", "there"),
    [("/work/app", "~/app"), ("/work/app/site", "~/app/site"), ("/work/apple", "/work/apple")],
)
def test_only_folders_in_the_project_are_mapped(cwd, there):
    launch = Launch("run", Path(), CreateRequest(cwd=cwd, project="/work/app"), None, {"cwd": "~/app"}, 1, "")
    assert folder_on_target(launch, cwd) == there


def test_a_forward_keeps_the_far_number_unless_that_is_taken():
    async def forward(*ports):
        forwards = Forwards("run", carry=None)
        for port in ports:
            forwards.add(port, keep_number=True)
        local = dict(forwards.local)
        await forwards.close()
        return local

    with socket.create_server(("127.0.0.1", 0)) as other:
        free, taken = free_port(), other.getsockname()[1]
        local = asyncio.run(forward(free, taken))
    assert local[free] == free and local[taken] != taken
