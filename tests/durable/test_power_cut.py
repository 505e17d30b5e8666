"""What a power cut can do to files, and what is synced so that it cannot."""

import os
import shutil
import threading

import pytest

import jupyter_sessions as js
from jupyter_sessions.store import disk, record_files
from tests.queues.steps import UNTIL_GO, lines, until_lines
from tests.queues.test_durable import kill_for_good
from tests.support.records import record_file, stored
from tests.support.waiting import DEADLINE, eventually


def files(sandbox, pattern):
    return sorted(sandbox.sessions.glob(f"stores/0/{pattern}"))


def empty(sandbox, *patterns):
    for pattern in patterns:
        assert files(sandbox, pattern)
        for path in files(sandbox, pattern):
            path.write_bytes(b"")


def zero_the_end(path, count):
    path.write_bytes(path.read_bytes()[:-count] + bytes(count))


RECORD, JOURNAL, JOBS = "live/*", "sweeps/*/journal", "sweeps/*/*/record.json"


@pytest.mark.slow
@pytest.mark.parametrize("torn", [[RECORD], [JOURNAL], [RECORD, JOURNAL], [RECORD, JOURNAL, JOBS]])
def test_a_sweep_is_rebuilt_from_what_is_left(inside, standalone, torn):
    command, hook = "echo m $n; echo $n >> ran; [ $n != 3 -o -e fixed ]", "echo x >> hook"
    options = {"over": {"n": [1, 2, 3, 4]}, "metrics": {"m": r"m (\d)"}, "on_exit": hook}
    js.sweep(command=command, name="s", wait=False, **options).wait()
    js.wait_all([eventually(lambda: [each for each in js.list_sessions() if each.name != "s"])[0]])
    js.get("s-on-exit").close(purge=True)
    standalone.stop()
    empty(inside, *torn)
    for _ in range(2):
        standalone.start()
        rows = js.get_sweep("s").rows()
        assert [(row["m"], row["exit_code"]) for row in rows] == [(1, 0), (2, 0), (3, 1), (4, 0)]
        assert (js.get("s").exit_code, js.get("s-4").output()) == (1, "m 4\n")
        standalone.stop()
    standalone.start()
    assert lines(inside.project / "hook") == ["x"]
    inside.write("fixed", "")
    js.get_sweep("s").retry().wait(check=True)
    assert lines(inside.project / "ran") == list("12343")


def test_a_sweep_whose_last_round_lost_its_record_is_rebuilt(inside, standalone):
    sweep = js.sweep(command="! mkdir once", over={"n": [1, 2]}, name="s", wait=False).wait()
    sweep.retry().wait(check=True)
    key = js.get("s").run_id
    standalone.stop()
    empty(inside, f"live/{key}.jsonl")
    standalone.start()
    assert (js.get("s").run_id, js.get("s").succeeded) == (key, True)


def test_a_live_sweep_that_lost_its_record_keeps_its_running_job_and_can_be_resumed(inside, standalone):
    js.sweep(command=f"echo $n >> ran; [ $n = 1 ] || {UNTIL_GO}", over={"n": [1, 2, 3]}, name="s", wait=False)
    until_lines(inside.project / "ran", 2)
    kill_for_good(standalone)
    empty(inside, RECORD)
    standalone.start()
    inside.write("go", "")
    assert [row["succeeded"] for row in js.get_sweep("s").wait().rows()] == [True, True, False]
    js.get_sweep("s").retry().wait(check=True)
    assert lines(inside.project / "ran") == list("123")


@pytest.mark.parametrize(("command", "reason"), [("true", "exited"), ("[ $n = 1 ]", "lost")])
def test_with_only_its_record_left_a_sweeps_rows_say_what_that_proves(inside, standalone, command, reason):
    js.sweep(command=command, over={"n": [1, 2]}, name="s", wait=False).wait()
    standalone.stop()
    empty(inside, JOURNAL)
    for folder in files(inside, "sweeps/*/*_*"):
        shutil.rmtree(folder)
    standalone.start()
    assert [each.end_reason for each in js.get_sweep("s").sessions] == [reason] * 2


@pytest.mark.slow
@pytest.mark.parametrize("damage", [zero_the_end, lambda path, n: os.truncate(path, path.stat().st_size - n)])
@pytest.mark.parametrize("had_a_host", [True, False])
def test_a_log_that_lost_its_end_says_so(inside, standalone, damage, had_a_host):
    job = js.start(command=f"echo first; {UNTIL_GO}; echo last", tty=False)
    if not had_a_host:
        standalone.stop()
    inside.write("go", "")
    eventually(lambda: files(inside, "runs/*/*.exit")[0].read_text().strip())
    if had_a_host:
        job.wait()
        standalone.stop()
    damage(files(inside, "runs/*/*.log")[0], 5)
    for _ in range(2):
        api = standalone.start().api
        found = api.get(f"sessions/{job.run_id}")
        assert (found["exitCode"], found["missingBytes"]) == (0, 5) and "power cut" in found["notices"][0]
        assert api.output(job.run_id).startswith("first\n[5 bytes of output are missing here")
        standalone.stop()


def test_a_lost_runs_zeros_are_not_taken_for_its_output(inside, standalone):
    job = js.start(command="echo first; echo last", tty=False).wait()
    standalone.stop()
    (record,) = files(inside, RECORD)
    record.write_text(record.read_text().replace('"endReason":"exited"', '"endReason":"lost"'))
    empty(inside, "runs/*/*.exit")
    zero_the_end(files(inside, "runs/*/*.log")[0], 5)
    assert standalone.start().api.get(f"sessions/{job.run_id}")["missingBytes"] == 5


def test_zeros_that_a_program_wrote_are_whole_and_others_in_a_stream_are_refused(inside, standalone):
    job = js.run(command="printf data; head -c 100000 /dev/zero", capture=True)
    standalone.stop()
    api = standalone.start().api
    assert api.request("GET", f"{job.run_id}/stream").content == b"data" + bytes(100_000)
    assert api.get(f"sessions/{job.run_id}")["notices"] == []
    standalone.stop()
    zero_the_end(files(inside, "runs/*/*.stdout")[0], 100_002)
    assert standalone.start().api.request("GET", f"{job.run_id}/stream", offset=2).status == 409


def test_an_early_value_before_the_zeros_is_not_a_jobs_metric(inside, standalone):
    command = f"echo m 1; {UNTIL_GO}; echo m 2"
    sweep = js.sweep(command=command, over={"n": [1]}, metrics={"m": r"m (\d)"}, wait=False)
    eventually(lambda: files(inside, "sweeps/*/*/*.log"))
    kill_for_good(standalone)
    inside.write("go", "")
    eventually(lambda: files(inside, "sweeps/*/*/*.exit")[0].read_text().strip())
    zero_the_end(files(inside, "sweeps/*/*/*.log")[0], 5)
    standalone.start()
    assert sweep.wait().rows()[0]["m"] is None


@pytest.fixture
def synced(monkeypatch):
    """The inode of each file that this process has synced."""
    found, fsync = set(), os.fsync
    monkeypatch.setattr(os, "fsync", lambda fd: (fsync(fd), found.add(os.fstat(fd).st_ino)))
    return lambda *paths: bool(paths) and {path.stat().st_ino for path in paths} <= found


def test_work_is_synced_before_it_is_accepted_and_results_soon_after_they_end(inside, threaded, synced):
    threaded()
    js.queue("default", paused=True)
    job = js.submit(command="echo out")
    assert synced(*files(inside, RECORD), *files(inside, "live"))
    sweep = js.sweep(command="echo out", over={"n": [1]}, name="s", queue="default", wait=False)
    assert synced(*files(inside, "sweeps/*/sweep.json"), *files(inside, "sweeps/*"))
    js.queue("default", paused=False)
    job.wait()
    sweep.wait()
    results = [RECORD, JOURNAL, "runs/*/*.log", "sweeps/*/*/*.log"]
    eventually(lambda: all(synced(*files(inside, each)) for each in results))


def test_a_slow_disk_delays_no_run_and_a_torn_record_has_its_last_version(inside, threaded, monkeypatch):
    host, slow = threaded(), threading.Event()
    key = js.start(command=f"{UNTIL_GO}; exit 3").run_id
    host.runtime.store.batches.sync().result()
    synced = record_file(inside, key).stat().st_size
    monkeypatch.setattr(disk, "fsync", lambda *_: slow.wait(DEADLINE))
    try:
        inside.write("go", "")
        assert host.api.wait(key)["exitCode"] == 3 and js.run(command="true").succeeded
        eventually(lambda: stored(inside, key)["phase"] == "ended")
        zero_the_end(path := record_file(inside, key), path.stat().st_size - synced)
        assert record_files.read(path).run_id == key
    finally:
        slow.set()


def test_a_run_whose_record_is_emptied_is_named_and_no_earlier_one_passes_for_it(inside, standalone, capsys):
    options = {"command": "echo x >> ran; test ! -e bad", "name": "job", "once": True, "check": False}
    js.run(**options)
    inside.write("bad", "")
    failed = js.run(**options, force=True)
    standalone.stop()
    record_file(inside, failed.run_id).write_text("")
    standalone.start()
    assert len(js.runs().rows()) == 1 and "A run of job is left out" in capsys.readouterr().err
    assert not js.run(**options).succeeded
    (inside.project / "bad").unlink()
    assert js.run(**options).run_id == js.run(**options).run_id
