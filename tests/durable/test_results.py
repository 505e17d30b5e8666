"""An ended run is a line in a file of results: found again, hurt by no other line, and erased by a purge."""

import json
import random
from dataclasses import replace

import pytest

import jupyter_sessions as js
from jupyter_sessions.store import record_files
from jupyter_sessions.store.record import Mark, Record
from jupyter_sessions.store.results import Results
from jupyter_sessions.wire.create import CreateRequest
from jupyter_sessions.wire.states import EndReason, Exit, Phase, Result
from tests.durable.test_disk import NO_LIMIT, fill_disk
from tests.durable.test_purge import with_the_secret
from tests.queues.steps import UNTIL_GO, lines
from tests.support.cli import Cli
from tests.support.hosts import ForkedStandalone
from tests.support.records import record_file
from tests.support.waiting import eventually


def ended(number, name="job"):
    return Record(
        run_id=f"{number:024x}",
        session_id=f"s-{number}",
        request=CreateRequest(cwd="/p", project="/p", name=name, command=f"echo {number}", env_is_gone=True),
        fingerprint="",
        created_at=number,
        started_at=number,
        handle={"backend": "holder"},
        terminal_name="t",
        phase=Phase.ENDED,
        marks=[Mark(0, Exit(0, None, EndReason.EXITED, number, verdict=Result.SUCCEEDED))],
    )


def opened(folder, problems=None):
    (results := Results(folder, ([] if problems is None else problems).append)).load()
    return results


def numbers(results):
    return [record.created_at for record in results.newest_first(results.select())][::-1]


def test_damage_costs_only_the_lines_that_it_touches(tmp_path):
    chance = random.Random(1)
    for trial in range(60):
        (folder := tmp_path / str(trial)).mkdir()
        (results := opened(folder)).add([(ended(n), 0) for n in range(1, 6)])
        data = results.path.read_bytes()
        start = chance.randrange(len(data))
        is_cut = chance.random() < 0.5
        end = len(data) if is_cut else min(len(data), start + chance.randrange(1, 900))
        results.path.write_bytes(data[:start] + (b"" if is_cut else bytes(end - start) + data[end:]))
        ends = [at for at in range(1, len(data)) if data[at] == ord("\n")] + [len(data)]
        whole = [
            n for n, (a, b) in enumerate(zip([0, *ends], ends, strict=False), 1) if b <= start or a >= end
        ]
        opened(folder).add([(ended(9), 0)])
        assert {*whole, 9} <= set(numbers(opened(folder)))


@pytest.mark.parametrize(
    "spoil", [lambda data: b"", lambda data: data[:-9], lambda data: data[:-9] + b"1" * 9]
)
def test_the_index_is_only_a_copy(tmp_path, spoil, monkeypatch):
    (results := opened(tmp_path)).add([(ended(n, f"n{n % 2}"), n) for n in range(1, 121)])
    results.save_index()
    monkeypatch.setattr("jupyter_sessions.store.results.FIRST_SORTED", 7)
    results.add([(ended(121, "n1"), 121)])
    index = tmp_path / "results.index"
    for _ in range(2):
        assert numbers(again := opened(tmp_path)) == list(range(1, 122))
        assert next(again.find("name", ("n0", "/p"))).created_at == 120 and again.log_bytes == 121 * 61
        index.write_bytes(spoil(index.read_bytes()))


def test_a_changed_result_has_one_line_and_a_later_releases_is_left_alone(tmp_path):
    (results := opened(tmp_path)).add([(ended(1), 0), (ended(2), 0)])
    results.add([(replace(ended(1), notices=("later",)), 0)])
    with results.path.open("a") as file:
        file.write('\n{"format": 99}')
    again = opened(tmp_path, problems := [])
    assert [each.notices for each in again.find("id", ended(1).run_id)] == [("later",)]
    assert "later release" in problems[0] and results.path.read_text().endswith('{"format": 99}')


def test_results_are_found_newest_first_in_whatever_order_they_were_shelved(tmp_path):
    chance, results, kept = random.Random(1), opened(tmp_path), set()
    for _ in range(80):
        kept.add(number := chance.randrange(1, 30))
        results.add([(ended(number, f"n{number % 2}"), 0)])
        if chance.random() < 0.2:
            kept.remove(gone := chance.choice(sorted(kept)))
            results.erase(ended(gone).run_id)
        found = [each.created_at for each in results.find("name", ("n1", "/p"))]
        assert found == sorted((n for n in kept if n % 2), reverse=True)


def test_a_run_that_waited_long_is_listed_by_its_start(tmp_path):
    (results := opened(tmp_path)).add([(replace(ended(1), started_at=9), 0), (ended(2), 0), (ended(7), 0)])
    assert [each.created_at for each in results.newest_first(results.select(since=5))] == [1, 7]


@pytest.mark.parametrize("has_a_host", [True, False])
@pytest.mark.parametrize("cut", [1, 125])
def test_lines_that_a_user_cuts_out_cost_no_other(tmp_path, has_a_host, cut):
    (results := opened(tmp_path)).add([(ended(n), 0) for n in range(101, 221)])
    results.save_index()
    results.add([(ended(n), 0) for n in range(221, 226)])
    results.path.write_bytes(
        b"".join(b"\n" + line for line in results.path.read_bytes().split(b"\n")[cut + 1 :])
    )
    results = results if has_a_host else opened(tmp_path)
    results.add([(ended(300), 0)])
    results.erase(ended(101).run_id)
    assert numbers(results) == numbers(opened(tmp_path)) == [*range(101 + cut, 226), 300]


def test_a_crash_before_an_earlier_line_is_blanked_leaves_one_result(tmp_path):
    (results := opened(tmp_path)).add([(ended(1), 5)])
    results.path.write_bytes(results.path.read_bytes() * 2)
    assert (numbers(again := opened(tmp_path)), again.log_bytes) == ([1], 5)


def test_a_request_is_written_once_and_no_change_is_applied_across_a_gap(tmp_path):
    path, writer, record = tmp_path / "record", record_files.Writer(), replace(ended(1), port=1)
    for change in ({}, {"port": None}, {"urls": ["a"]}, {"listed": False}):
        writer.write(path, record := replace(record, **change))
    first, *changes = path.read_bytes().split(b"\n")
    assert list(map(json.loads, changes)) == [{"port": None}, {"urls": ["a"]}, {"listed": False}]
    assert record_files.read(path) == record
    path.write_bytes(b"\n".join([first, changes[0], changes[1][:5], changes[2]]))
    assert record_files.read(path) == ended(1)
    record_files.Writer().write(path, record)
    assert record_files.read(path) == record


def test_a_busy_records_file_stays_small(tmp_path):
    path, writer = tmp_path / "record", record_files.Writer()
    for number in range(300):
        writer.write(path, record := replace(ended(1), urls=[f"{number:4000}"]))
    assert path.stat().st_size < 2 * record_files.MAX_BYTES and record_files.read(path) == record


@pytest.fixture
def host(inside):
    inside.configure(SessionsApp={"retention_listed": 0})
    return ForkedStandalone(inside).start()


def until_shelved(sandbox):
    eventually(lambda: not any(sandbox.sessions.glob("stores/0/live/*")), "the runs to be shelved")


@pytest.mark.slow
def test_a_shelved_run_is_found_reused_rerun_and_purged(inside, host):
    first = js.run(command="echo hunter2 | tee -a ran", name="job", once=True)
    other = js.run(command="echo kept", name="other")
    until_shelved(inside)
    host.stop()
    host.start()
    assert (js.get("job").run_id, js.get(first.run_id).output()) == (first.run_id, "hunter2\n")
    js.run(command="echo hunter2 | tee -a ran", name="job", once=True)
    assert lines(inside.project / "ran") == ["hunter2"]
    second = host.api.post(f"{first.run_id}/rerun", again=True, anyEnv=True)["runId"]
    host.api.wait(second)
    until_shelved(inside)
    assert host.api.get(f"sessions/{second}")["previousRunId"] == first.run_id
    assert [each["runId"] for each in host.api.get("sessions", name="j*")["sessions"]] == [second]
    Cli(inside)("close", "--purge", "job")
    assert with_the_secret(inside) == [] and other.output() == "kept\n"
    host.kill()
    assert host.start().api.request("GET", f"sessions/{first.run_id}").status == 404


def test_a_result_keeps_its_own_file_until_there_is_room_for_its_line(inside, host):
    job = js.start(command=UNTIL_GO)
    fill_disk(host.process.pid, 100)
    inside.write("go", "")
    job.wait()
    eventually(lambda: host.api.get("host")["problems"])
    assert record_file(inside, job.run_id).exists()
    fill_disk(host.process.pid, NO_LIMIT)
    until_shelved(inside)
    host.kill()
    assert host.start().api.get(f"sessions/{job.run_id}")["result"] == "succeeded"
