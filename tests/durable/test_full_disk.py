"""Work that was accepted waits through a full disk."""

import psutil
import pytest

import jupyter_sessions as js
from tests.durable.test_disk import NO_LIMIT, fill_disk
from tests.queues.steps import UNTIL_GO, lines, until_lines
from tests.support.waiting import eventually


def waits(api):
    return {each["waitingFor"] for each in api.get("sessions")["sessions"]}


def test_a_queue_waits_for_room_and_goes_on_in_order_with_its_hooks(inside, standalone):
    options = {"queue": "default", "on_exit": "echo $JUPYTER_SESSION_RESULT >> hooks"}
    js.submit(command=f"echo 0 >> log; {UNTIL_GO}", **options)
    for n in (1, 2):
        js.submit(command=f"echo {n} >> log", **options)
    sweep = js.sweep(command="echo $n >> log", over={"n": [3, 4]}, wait=False, **options)
    until_lines(inside.project / "log", 1)
    fill_disk(standalone.process.pid, 0)
    inside.write("go", "")
    eventually(lambda: "room on the disk" in waits(standalone.api))
    with pytest.raises(js.SessionError, match="could not be written"):
        js.submit(command="echo refused >> log").wait(check=True)
    fill_disk(standalone.process.pid, NO_LIMIT)
    sweep.wait(check=True)
    assert lines(inside.project / "log") == list("01234")
    assert until_lines(inside.project / "hooks", 4) == ["succeeded"] * 4


def test_a_job_waits_if_it_is_its_holder_that_finds_no_room(inside, standalone):
    nursery = psutil.Process(js.start(command=UNTIL_GO).pid).parent().parent()
    fill_disk(nursery.pid, 0)
    sweep = js.sweep(command="echo $n >> log", over={"n": [1, 2, 3]}, wait=False)
    eventually(lambda: js.get(f"{sweep.name}-1").waiting_for == "room on the disk")
    fill_disk(nursery.pid, NO_LIMIT)
    for holder in nursery.children():
        fill_disk(holder.pid, NO_LIMIT)
    sweep.wait(check=True)
    assert lines(inside.project / "log") == ["1", "2", "3"]


def test_a_retry_waits_for_room(inside, standalone):
    js.submit(command=f"echo try >> log; {UNTIL_GO}; ! mkdir once", name="job", retries=1)
    until_lines(inside.project / "log", 1)
    fill_disk(standalone.process.pid, 0)
    inside.write("go", "")
    eventually(lambda: "room on the disk" in waits(standalone.api))
    fill_disk(standalone.process.pid, NO_LIMIT)
    assert until_lines(inside.project / "log", 2) == ["try"] * 2
