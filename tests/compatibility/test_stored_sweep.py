"""A sweep of format 1 had an outcome in its journal beside each job's record, or in place of it."""

import json

import pytest

import jupyter_sessions as js
from tests.compatibility.test_released import with_store
from tests.support.hosts import ForkedStandalone

SWEEP = "cffe82a4ab86acb9"


@pytest.mark.parametrize("has_records", [True, False])
def test_each_attempt_is_kept_and_a_retry_makes_new_ones(inside, has_records):
    with_store(inside, "format-2")
    folder = inside.sessions / "stores/0/sweeps" / SWEEP
    failed = json.loads((folder / "journal").read_text().splitlines()[2])["outcome"]
    no_start = {**failed["exit"], "exitCode": None, "endReason": "stopped", "cause": "No such shell."}
    with open(folder / "journal", "a") as journal:
        for outcome in (
            {**failed, "lastAttempt": 2},  # Its retry was called off.
            {**failed, "number": 4, "startedAt": None, "exit": no_start, "logBytes": 0},
        ):
            journal.write("\n" + json.dumps({"outcome": outcome}))
    for number in () if has_records else (1, 2):
        (folder / f"{SWEEP}_{number}_1/record.json").unlink()
    for path in (folder / "sweep.json", *inside.sessions.glob("stores/0/runs/*/record.json")):
        path.write_text(path.read_text().replace('"/project"', json.dumps(str(inside.project))))

    host = ForkedStandalone(inside)
    for _ in range(2):
        host.start()
        sweep = js.get_sweep("rates").wait()
        assert [each.info()["result"] for each in sweep.sessions[:3]] == ["succeeded", "failed", "lost"]
        assert [row["loss"] for row in sweep.rows()] == [1.5, 2.5, 3.5, None, None]
        assert (js.get("rates-2").exit_code, js.get("rates-2").output()) == (3, "loss 2.5\n")
        table = host.api.get(f"host/sweeps/{SWEEP}/table")
        assert table["session"]["sweep"]["counts"] == {
            "succeeded": 1,
            "failed": 2,
            "lost": 1,
            "not started": 1,
        }
        host.stop()
    host.start()
    inside.write("go", "")
    js.get_sweep("rates").retry().wait()
    assert (inside.project / "ran").read_text().split() == ["2", "3", "4", "5"]
    assert js.get("rates-2").run_id == f"{SWEEP}_2_3"


def test_a_row_that_the_release_reused_is_marked(inside):
    with_store(inside, "format-2")
    journal = inside.sessions / "stores/0/sweeps" / SWEEP / "journal"
    entries = [json.loads(line) for line in journal.read_text().split("\n") if line]
    next(each["outcome"] for each in entries if "outcome" in each)["fingerprint"][0] = "0123456789abcdef_1_1"
    journal.write_text("\n".join(map(json.dumps, entries)))
    rows = ForkedStandalone(inside).start().api.get(f"host/sweeps/{SWEEP}/rows")["rows"]
    assert [row["reused"] for row in rows[:2]] == [True, False]
