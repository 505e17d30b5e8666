"""`runs` has every run and job, and a result outlasts its log."""

import json

import pytest

import jupyter_sessions as js
from jupyter_sessions.wire.ids import short_id
from tests.support.cli import Cli
from tests.support.hosts import ForkedStandalone
from tests.support.records import store, stored
from tests.support.waiting import eventually


def test_a_rerun_or_a_close_hides_nothing(inside, standalone):
    inside.write("new.py", "print('loss 2')")
    first = js.run(command="python new.py", name="draft", metrics="loss")
    inside.write("new.py", "print('loss 1'); exit(3)")
    second = js.run(command="python new.py", name="draft", metrics="loss", check=False)
    second.close()
    with js.start(command="cat", name="live"):
        assert [row["result"] for row in js.runs().rows()] == [None, "failed", "succeeded"]
    new, old = js.runs("dr*").rows()
    assert [(row["run_id"], row["exit_code"], row["loss"]) for row in (new, old)] == [
        (second.run_id, 3, 1),
        (first.run_id, 0, 2),
    ]
    assert new["code"] != old["code"] == first.info()["code"]
    assert old["started_at"] == first.info()["started_at"]
    assert [row["run_id"] for row in js.runs(failed=True).rows()] == [second.run_id]
    assert (len(js.runs(since="1h")), len(js.runs(since=0)), js.runs("none").to_pandas().empty) == (
        3,
        0,
        True,
    )
    assert js.runs().to_pandas()["loss"].tolist()[1:] == [1, 2] and "loss=2" in repr(js.runs())


def test_each_attempt_of_a_job_is_a_row_that_finds_its_sweep(inside, standalone):
    command = "[ $code = 1 ] || mkdir tried 2>/dev/null && n=7 || n=8; echo m $n; [ $code$n != 27 ]"
    options = {"command": command, "name": "s", "metrics": "m", "over": {"code": [1, 2]}}
    sweep = js.sweep(**options, retries=1)
    rows = js.runs("s").rows()
    assert [(row["name"], row["code"], row["m"], row["result"]) for row in rows] == [
        ("s-2", 2, 8, "succeeded"),
        ("s-2", 2, 7, "failed"),
        ("s-1", 1, 7, "succeeded"),
    ]
    assert [row["run_id"] for row in sweep.rows()] == [rows[2]["run_id"], rows[0]["run_id"]]
    assert js.get(short_id(rows[1]["run_id"])).output() == "m 7\n" and len(js.runs("s-2")) == 2
    again = js.sweep(**options, once=True)
    assert [row["reused"] for row in [*sweep.rows(), *again.rows()]] == [False, False, True, True]
    assert js.get_sweep(rows[1]["run_id"]).run_id == sweep.run_id != again.run_id


@pytest.mark.slow
def test_results_outlast_their_logs(inside):
    host = ForkedStandalone(inside).start()
    js.sweep(command="echo loss $n", over={"n": [3, 1]}, metrics="loss", name="s")
    js.run(command="echo loss 2", name="alone", metrics="loss")
    js.run(command="echo bare", name="bare")
    host.stop()
    inside.configure(SessionsApp={"retention_days": "0s"})
    host.start()
    eventually(lambda: not list(inside.sessions.glob("stores/0/*/**/*.log")), "retention")
    host.stop()
    host.start()
    rows = js.runs().rows()
    assert [(row["name"], row.get("loss")) for row in rows] == [
        ("bare", None),
        ("alone", 2),
        ("s-2", 1),
        ("s-1", 3),
    ]
    assert js.get_sweep("s").best("loss")["run_id"] == rows[2]["run_id"]
    assert js.get(rows[1]["run_id"]).metrics == {"loss": 2} and js.list_sessions() == []


def test_the_verb_and_one_short_id(inside, standalone):
    cli = Cli(inside)
    first, second = (js.run(command=f"echo {n}", name="job") for n in (1, 2))
    standalone.api.command("true", cwd=str(inside.home))
    for words in (["list"], ["runs"], ["history"], ["info", "job"]):
        shown = cli(*words).stdout
        assert short_id(second.run_id) in shown and second.run_id not in shown
    assert "newest 1. -n shows more" in cli("runs", "job", "-n", "1", "--since", "7d").stdout
    assert cli("runs", "--failed").stdout == "No runs.\n"
    assert len(js.runs()) == 2 and len(json.loads(cli("runs", "--all", "--json").stdout)["rows"]) == 3
    eventually(lambda: (inside.sessions / "stores/0/results.jsonl").exists())
    assert cli("logs", short_id(first.run_id)).stdout == "1\n"
    cli("close", "--purge", short_id(first.run_id))
    assert [row["run_id"] for row in js.runs("job").rows()] == [second.run_id]


def test_a_short_id_that_two_runs_share_is_refused(inside, standalone):
    key = js.run(command="true").run_id
    standalone.stop()
    twin = key[:8] + "0" * 16
    store(inside, twin, {**stored(inside, key), "runId": twin, "listed": False})
    standalone.start()
    with pytest.raises(js.ApiError, match=twin):
        js.get(key[:8])
