"""Values of variables reach no volume, and outlive neither their boot nor their container."""

import os
from pathlib import Path

import psutil
import pytest

import jupyter_sessions as js
from jupyter_sessions.holder import tree
from jupyter_sessions.store.variables import MEMORY, Variables, prefix_of
from tests.queues.steps import lines
from tests.support.fixtures import threaded
from tests.support.hosts import ForkedStandalone
from tests.support.waiting import eventually

__all__ = ["threaded"]


def in_memory(folder):
    return list(MEMORY.glob(f"{prefix_of(folder)}*"))


@pytest.fixture
def folder(sandbox):
    (folder := sandbox.sessions / "run/0").mkdir(parents=True, exist_ok=True)
    return folder


def test_the_volume_has_no_token_and_the_next_pod_runs_nothing_with_it(inside, folder):
    host = ForkedStandalone(inside, env={"JUPYTERHUB_API_TOKEN": "secret-1"}).start()
    js.queue("default", paused=True)
    job = js.submit(command="echo $KEY >> log", env={"KEY": "secret-2"})
    eventually((folder / "takeover.json").exists)
    files = [path for path in inside.sessions.rglob("*") if path.is_file() and not path.is_symlink()]
    assert files and not [path for path in files if b"secret-" in path.read_bytes()]

    (folder / "takeover.json").unlink()
    host.kill()
    for path in in_memory(folder):
        path.unlink()
    host.start()
    js.queue("default", paused=False)
    assert job.wait().end_reason == "lost" and not lines(inside.project / "log")
    assert not list(folder.glob("*.env"))


def test_jobs_share_one_copy_which_goes_with_the_last(inside, standalone, folder):
    js.queue("default", paused=True)
    jobs = [js.submit(command="echo $KEY >> log", env={"KEY": "kept"}) for _ in range(3)]
    eventually(lambda: len(in_memory(folder)) == 2)  # The other is the host's own.
    for path in in_memory(folder):  # As systemd does at a logout.
        path.unlink()
    eventually(lambda: [link.exists() for link in folder.glob("*.env")] == [True] * 3)
    (folder / "takeover.json").unlink()
    standalone.kill()
    standalone.start()
    js.queue("default", paused=False)
    js.wait_all(jobs, check=True)
    assert lines(inside.project / "log") == ["kept"] * 3
    for job in jobs:
        job.close()
    eventually(lambda: not in_memory(folder))


def test_a_run_starts_though_shared_memory_takes_no_file(threaded, monkeypatch):
    monkeypatch.setattr("jupyter_sessions.store.variables.MEMORY", Path("/dev/full"))
    api = threaded().api
    assert api.wait(api.command("exit $CODE", env={"CODE": "3"}))["exitCode"] == 3


@pytest.mark.parametrize("change", ["boot_id", "look_up"])
def test_memory_that_outlives_a_boot_or_a_container_is_erased(folder, monkeypatch, change):
    Variables(folder).put("a.env", "value")
    Variables(folder)
    assert (folder / "a.env").read_text() == "value"
    later = {"boot_id": lambda: "another", "look_up": lambda pid: tree.Entry(1, 0, 0, "later")}
    monkeypatch.setattr(tree, change, later[change])
    Variables(folder)
    assert not [*folder.iterdir(), *in_memory(folder)]


def test_values_that_the_last_release_stored_are_moved_or_if_older_than_this_container_erased(folder):
    for name in ("new.env", "old.env", "takeover.json"):
        (folder / name).write_text(name)
    for name in ("old.env", "takeover.json"):
        os.utime(folder / name, (0, psutil.Process(1).create_time() - 60))
    Variables(folder)
    assert [(path.is_symlink(), path.read_text()) for path in folder.iterdir()] == [(True, "new.env")]
