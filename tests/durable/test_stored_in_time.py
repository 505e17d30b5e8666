"""What the disk says at each moment, since the next host has nothing else to go by."""

import threading

import pytest

from jupyter_sessions.store import record_files
from tests.support.records import all_stored, store, stored
from tests.support.waiting import DEADLINE, eventually


def phases(sandbox):
    return {run: record["phase"] for run, record in all_stored(sandbox).items()}


def awaiting_a_change(api):
    return [each["runId"] for each in api.get("sessions")["sessions"] if each["awaitsChange"]]


def test_a_stop_is_answered_once_it_is_stored(threaded, later, inside):
    host, disk = threaded(), threading.Event()
    host.api.post("host/queues/default", paused=True)
    key = host.api.post("actions/submit", cwd=host.api.cwd, command="true")["goal"]["runId"]
    host.runtime.store.later(lambda: disk.wait(DEADLINE))
    stop = later(lambda: host.api.post(f"{key}/stop") and phases(inside)[key])
    eventually(lambda: host.api.get(f"sessions/{key}")["phase"] == "ended")
    with pytest.raises(TimeoutError):
        stop.result(0.1)
    disk.set()
    assert stop.result() == "ended"


def test_a_watch_has_a_live_record_after_every_write(threaded, inside, monkeypatch):
    host, seen, write = threaded(), [], record_files.write_all
    (source := inside.project / "source").write_text("1")
    host.api.post("actions/run", cwd=host.api.cwd, command="true", name="w", watch=["source"])
    (first,) = eventually(lambda: awaiting_a_change(host.api))
    eventually(lambda: first in phases(inside))

    def write_and_look(fd, data):
        write(fd, data)
        seen.append(set(phases(inside).values()))

    monkeypatch.setattr(record_files, "write_all", write_and_look)
    source.write_text("22")
    eventually(lambda: set(awaiting_a_change(host.api)) - {first})
    assert seen and {"ended"} not in seen


def test_an_upload_outlives_a_start_that_a_crash_cut_short(standalone, sandbox):
    api, upload = standalone.api, "a" * 32

    def run():
        api.wait(key := api.post("actions/run", cwd=api.cwd, command="cat", inputId=upload)["runId"])
        return key

    api.request("PUT", f"host/inputs/{upload}", b"first")
    key = run()
    eventually(lambda: not any(sandbox.sessions.glob("stores/0/inputs/*")))
    api.request("PUT", f"host/inputs/{upload}", b"kept")
    standalone.stop()
    folder = sandbox.sessions / "stores/0/runs" / key
    record = stored(sandbox, key)
    for path in folder.iterdir():
        path.unlink()
    record["handle"] = {name: record["handle"][name] for name in ("backend", "token", "bootId")}
    record.update(phase="starting", hasStarted=False, marks=[], listed=False)
    store(sandbox, key, record)

    standalone.start()
    eventually(lambda: not folder.exists())
    assert api.request("GET", f"{run()}/stream").content == b"kept"
