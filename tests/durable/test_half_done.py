"""What a killed host leaves half written, and a user half deleted, costs no result."""

import shutil

import pytest

import jupyter_sessions as js
from tests.queues.steps import UNTIL_GO, lines, until_lines
from tests.queues.test_durable import kill_for_good
from tests.support.records import store, stored
from tests.support.waiting import eventually

SWEEP = {"command": "echo $n >> ran", "over": {"n": [1, 2]}, "name": "s", "wait": False}


def remove(sandbox, folder):
    """In one step, since a host may be writing there."""
    shutil.rmtree((sandbox.sessions / "stores/0" / folder).rename(sandbox.root / "gone"), ignore_errors=True)


@pytest.mark.parametrize("folder", ["logs", "live"])
def test_one_folder_that_is_deleted_under_the_host_costs_no_result(inside, standalone, folder):
    js.sweep(**SWEEP).wait()
    js.run(command="echo kept", name="job")
    remove(inside, folder)
    assert "was deleted" in standalone.api.get("host")["problems"][0]
    standalone.kill()
    standalone.start()
    assert [(row["name"], row["result"]) for row in js.runs().rows()] == [
        (name, "succeeded") for name in ("job", "s-2", "s-1")
    ]
    assert folder == "logs" or js.get("job").output() == "kept\n"


def test_a_run_whose_log_was_deleted_still_has_its_changes_stored(inside, standalone):
    key = js.run(command="true").run_id
    standalone.stop()
    remove(inside, "logs")
    standalone.start().api.delete(key)
    standalone.stop()
    assert standalone.start().api.get("sessions")["sessions"] == []


@pytest.mark.parametrize(("file", "may_reuse"), [("record.json", False), ("0.log", True)])
def test_a_job_whose_start_or_reuse_was_cut_short_is_not_lost(inside, standalone, file, may_reuse):
    js.queue("q", slots=1, paused=True)
    js.sweep(**SWEEP, queue="q")
    key = js.get("s").run_id
    standalone.api.get("host")
    kill_for_good(standalone)
    store(inside, key, body := {**stored(inside, key), "mayReuse": may_reuse})
    sweep = body["sweep"]["id"]
    (folder := inside.sessions / "stores/0/sweeps" / sweep / f"{sweep}_1_1").mkdir()
    (folder / file).touch()
    standalone.start()
    js.queue("q", paused=False)
    assert js.get("s").wait().succeeded and lines(inside.project / "ran") == ["1", "2"]


def test_a_retry_that_was_half_stored_is_planned_again(inside, standalone):
    command = f"echo $n >> ran; {UNTIL_GO}; ! mkdir once"
    js.sweep(command=command, over={"n": [1]}, name="s", retries=1, wait=False)
    until_lines(inside.project / "ran", 1)
    kill_for_good(standalone)
    first = next(inside.sessions.glob("stores/0/sweeps/*/*_1_1"))
    first.with_name(f"{first.name[:-1]}2").mkdir()
    inside.write("go", "")
    eventually(lambda: next(first.glob("*.exit")).read_text().strip("\0 "))
    standalone.start()
    assert js.get("s").wait().succeeded and lines(inside.project / "ran") == ["1", "1"]
