"""Space is made by dropping the largest logs, and never a record."""

import random

import pytest

import jupyter_sessions as js
from jupyter_sessions.output import log
from jupyter_sessions.store import retention
from jupyter_sessions.store.retention import Ended
from tests.durable.test_results import until_shelved
from tests.queues.steps import lines
from tests.support.hosts import ForkedStandalone
from tests.support.waiting import eventually

LARGE = "yes 0123456789 | head -n 30000"


def test_large_runs_cost_a_small_result_nothing_and_are_still_not_run_again(inside):
    inside.configure(SessionsApp={"retention_bytes": 800_000})
    ForkedStandalone(inside).start()
    commands = [f"echo {n} | tee -a ran; {LARGE if n else ''}" for n in range(4)]
    small, *large = [js.run(command=each, once=True, quiet=True) for each in commands]
    eventually(lambda: large[0].missing_bytes, "retention")
    assert [each.missing_bytes for each in (small, *large[1:])] == [0] * 3 and small.output() == "0\n"
    for each in commands:
        js.run(command=each, once=True, quiet=True)
    assert lines(inside.project / "ran") == list("0123")


def test_a_large_sweep_drops_only_what_it_must_and_keeps_its_failure_whole(inside):
    inside.configure(SessionsApp={"retention_bytes": 800_000})
    ForkedStandalone(inside).start()
    command = f"{LARGE}; [ $n != 1 ] || {{ echo Traceback; exit 1; }}"
    sweep = js.sweep(command=command, over={"n": [1, 2, 3, 4]}, wait=False).wait()
    eventually(lambda: sum(bool(each.missing_bytes) for each in sweep.sessions) == 2, "retention")
    assert sweep.sessions[0].missing_bytes == 0
    assert len(list(inside.sessions.glob("stores/0/sweeps/*/*/record.json"))) == 4


def test_a_failure_keeps_its_traceback_however_little_room_there_is(inside):
    inside.configure(SessionsApp={"retention_bytes": 0})
    host = ForkedStandalone(inside).start()
    command = f"{LARGE}; echo Traceback; exit 1"
    jobs = [
        js.start(command=command),
        *js.sweep(command=command, name="all", over={"n": [1]}, wait=False).wait().sessions,
    ]
    eventually(lambda: all(each.missing_bytes for each in jobs), "retention")
    host.stop()
    host.start()
    for job in jobs:
        assert job.output().endswith("0123456789\nTraceback\n")
        assert job.missing_bytes == 360_011 - retention.FAILURE_BYTES


def test_the_largest_go_first_but_not_the_one_that_has_just_ended():
    runs = [Ended("small", 1, 1), Ended("old", 2, 30), Ended("newer", 3, 30), Ended("newest", 4, 50)]
    assert retention.to_trim(runs, 111) == {}
    assert retention.to_trim(runs, 100) == {"old": 19}
    assert retention.to_trim(runs, 70) == {"newest": 9}


def test_what_stays_of_a_log_is_exactly_its_end(tmp_path):
    chance = random.Random(1)
    for number in range(60):
        (folder := tmp_path / str(number)).mkdir()
        data, last = chance.randbytes(chance.randrange(60)), chance.randrange(70)
        (writer := log.SegmentWriter(str(folder), 80, "log")).write(data)
        writer.close_segment()
        log.drop_all_but(str(folder), "log", last)
        (reader := log.LogReader(str(folder))).refresh()
        assert reader.read(reader.start(), reader.end) == (data[-last:] if last else b"")
        assert sum(path.stat().st_size for path in folder.iterdir()) == min(last, len(data))


@pytest.mark.slow
def test_a_log_that_was_dropped_before_a_restart_takes_no_room_after_it(inside):
    inside.configure(SessionsApp={"retention_bytes": 700_000, "retention_listed": 0})
    host = ForkedStandalone(inside).start()
    first, second = (js.run(command=LARGE, name=name, quiet=True) for name in "ab")
    eventually(lambda: first.missing_bytes, "retention")
    host.kill()
    host.start()
    second.close(purge=True)
    large = js.run(command=f"{LARGE}; {LARGE} | head -n 9", name="c", quiet=True)
    for name in "de":  # The second is shelved by a later pass than the one that could drop a log.
        js.run(command="true", name=name)
        until_shelved(inside)
    assert large.missing_bytes == 0


def test_a_damaged_sweep_stops_neither_the_host_nor_retention(inside):
    host = ForkedStandalone(inside).start()
    js.sweep(command=f"{LARGE}; {LARGE}", over={"n": [1]}, wait=False).wait()
    job = js.run(command=LARGE, name="job", quiet=True)
    host.stop()
    (journal := next(inside.sessions.glob("stores/0/sweeps/*/journal"))).unlink()
    journal.mkdir()  # Unreadable, even to root.
    (journal.parent.with_name("0" * 16) / "journal").mkdir(parents=True)
    inside.configure(SessionsApp={"retention_bytes": 0})
    host.start()
    eventually(lambda: job.missing_bytes, "retention")
    assert "Traceback" not in host.log
