"""Hosts that cost less than a process for each test. Conftest files import these."""

import contextlib
import logging
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from jupyter_sessions.host.backends import base, local, terminado

from .api import Api
from .hosts import ForkedStandalone
from .inprocess import ThreadedHost


@pytest.fixture(scope="module")
def shared_host(module_sandbox):
    return ForkedStandalone(module_sandbox).start()


@pytest.fixture
def folder(shared_host):
    """A new folder in the shared host's project."""
    return Path(tempfile.mkdtemp(dir=shared_host.sandbox.project))


@pytest.fixture
def api(shared_host, folder):
    """The module's host, with an empty list. A test fails if it makes the host log a traceback."""
    api = Api(shared_host.api.address, folder, shared_host.api.base_url)
    api.headers = shared_host.api.headers
    logged = len(shared_host.log)
    yield api
    for session in reversed(api.get("sessions")["sessions"]):
        api.request("POST", "force-kill", {"sessionId": session["runId"]})
    assert "Traceback" not in shared_host.log[logged:]


@pytest.fixture
def shared_sandbox(shared_host, api, folder, monkeypatch):
    """The module's sandbox, with a host that has an empty list and a project of this test's own."""
    monkeypatch.setattr(shared_host.sandbox, "project", folder)
    monkeypatch.setattr(shared_host, "api", api)
    return shared_host.sandbox


@pytest.fixture
def threaded(inside, monkeypatch, caplog):
    """Starts a ThreadedHost with the settings given."""
    with contextlib.ExitStack() as cleanup:

        def start(**settings):
            host = ThreadedHost(inside, monkeypatch, **settings)
            cleanup.callback(host.close)
            return host

        yield start
    assert not [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR]


@pytest.fixture
def later():
    """Makes a call on another thread, and returns its future."""
    pool = ThreadPoolExecutor(128)
    yield pool.submit
    pool.shutdown(wait=False)


def patch_holders(monkeypatch, code):
    """Have the holders of a ThreadedHost run these statements first. The holder's modules are in scope."""

    def helper_argv(module, call, *args):
        first = f"from jupyter_sessions.holder import child, loop, main, stop, tree; {code}"
        return [
            word.replace("; from ", f"; {first}; from ", 1) for word in base.helper_argv(module, call, *args)
        ]

    for module in (local, terminado):
        monkeypatch.setattr(module, "helper_argv", helper_argv)
