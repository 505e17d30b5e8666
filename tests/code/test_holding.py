"""A sweep's jobs run one version of its code."""

import pytest

import jupyter_sessions as js
from tests.queues.steps import UNTIL_GO, lines, until_lines
from tests.queues.test_durable import kill_for_good
from tests.support.waiting import eventually

from .steps import commit, write

FIT = {"fit.sh": f". ./scale.sh; echo >> log; {UNTIL_GO}; echo score $SCALE", "scale.sh": "SCALE=1"}


def started(here, **options):
    commit(here, {**FIT, "other.py": "", "notes.txt": "", ".gitignore": "log\ngo\n"})
    options = {"command": "sh fit.sh", "over": {"N": [1, 2, 3]}, "name": "s", "metrics": ["score"], **options}
    batch = js.sweep(**options, wait=False)
    until_lines(here / "log", 1)
    return batch


@pytest.fixture
def held(here):
    batch = started(here)
    write(here, {"scale.sh": "SCALE=100", "go": ""})
    eventually(lambda: batch.rows()[0]["succeeded"] and "held" in repr(batch))
    return batch


def scores(batch):
    return [row["score"] for row in batch.wait().rows()]


def test_a_held_sweep_goes_on_once_the_file_is_put_back(here, held, cli):
    assert (
        "held, since scale.sh changed" in cli("info", "s").stdout
        and "--snapshot" in cli("list").stdout + cli("info", "s").stdout
    )
    write(here, {"scale.sh": "SCALE=1"})
    until_lines(here / "log", 3)
    assert scores(held) == [1, 1, 1] and len({row["code"] for row in held.rows()}) == 1


@pytest.mark.slow
def test_resume_takes_the_new_code_and_the_table_shows_both(here, held, cli):
    assert " code " not in cli("info", "s").stdout.partition("\nName")[2].partition("\n")[0]
    cli("queue", "s", "--resume")
    assert scores(held) == [1, 100, 100]
    codes = [row["code"] for row in held.rows()]
    assert codes[0] != codes[1] == codes[2] and codes[0] in cli("info", "s").stdout
    assert "queue" not in cli("queue", "s", "--pause").stdout.lower()


@pytest.mark.slow
def test_a_wait_that_nobody_attends_fails_and_leaves_it_held(here, held, cli):
    with pytest.raises(js.SessionError, match=r"scale\.sh changed"):
        held.wait()
    for words in (
        ["wait", "s"],
        ["wait", "s-3"],
        ["sweep", "--name=s", "--over=N=1..3", "--metric=score", "--", "sh fit.sh"],
    ):
        assert "scale.sh changed" in cli(*words, code=1).stderr
    assert len(lines(here / "log")) == 1
    write(here, {"scale.sh": "SCALE=1"})
    assert scores(held) == [1, 1, 1]


def test_an_edit_to_any_other_file_holds_nothing(here):
    batch = started(here)
    commit(here, {"other.py": "x", "notes.txt": "x", "go": ""})
    assert scores(batch) == [1, 1, 1]


def test_a_file_that_only_a_later_job_names_is_of_its_code(here):
    write(here, {"a.ini": "", "b.ini": ""})
    batch = started(here, command="sh fit.sh {M}.ini", over={"M": ["a", "b"]})
    write(here, {"b.ini": "x", "go": ""})
    with pytest.raises(js.SessionError, match=r"b\.ini changed"):
        batch.wait()


def test_the_code_is_fixed_only_when_the_first_job_starts(here):
    write(here, {**FIT, "go": ""})
    js.queue("later", slots=1, paused=True)
    batch = js.sweep(command="sh fit.sh", over={"N": [1, 2]}, metrics=["score"], queue="later", wait=False)
    write(here, {"scale.sh": "SCALE=2"})
    js.queue("later", paused=False)
    assert scores(batch) == [2, 2]


@pytest.mark.parametrize("snapshot", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_retry_takes_the_code_as_it_is_now(here, snapshot):
    write(here, {"fit.sh": f"echo score 1; [ $N = 2 ] || exit 1; cd {here}; {UNTIL_GO}; false"})
    batch = js.sweep(
        command="sh fit.sh", over={"N": [1, 2]}, metrics=["score"], snapshot=snapshot, jobs=2, wait=False
    )
    eventually(lambda: [row["score"] for row in batch.rows()] == [1, 1] and batch.rows()[0]["result"])
    (here / "fit.sh").unlink()
    write(here, {"fit.sh": "echo score 2"})
    batch.retry()
    write(here, {"go": ""})
    assert scores(batch) == [2, 1]
    write(here, {"fit.sh": "echo score 3"})
    assert scores(batch.retry()) == [2, 3]


def test_a_sweep_stays_held_under_the_next_host(here, held, shared_host):
    kill_for_good(shared_host)
    shared_host.start()
    with pytest.raises(js.SessionError, match=r"scale\.sh changed"):
        held.wait()
    assert scores(held.resume()) == [1, 100, 100]


def test_a_sweep_is_paused_and_resumed(here):
    batch = started(here).pause()
    write(here, {"go": ""})
    eventually(lambda: batch.rows()[0]["succeeded"])
    assert "paused" in repr(batch) and scores(batch.resume()) == [1, 1, 1]


@pytest.mark.slow
@pytest.mark.parametrize("after", ["s", "s-3"])
def test_an_unattended_wait_for_what_comes_after_a_held_sweep_fails(here, held, cli, after):
    js.submit(command="true", name="report", after=after)
    job = js.submit(command="true", name="mail", after="report")
    with pytest.raises(js.SessionError, match='"s" cannot go on'):
        job.wait(timeout=30)
    with pytest.raises(js.SessionError, match='"s" cannot go on'):
        js.sweep(command="true", over={"n": [1]}, name="next", after="mail")
    with pytest.raises(js.SessionError, match='"s" cannot go on'):
        js.get("next-1").wait(timeout=30)
    held.resume()
    job.wait(check=True)


@pytest.mark.parametrize("snapshot", [False, True])
def test_a_job_says_so_if_a_setting_that_is_not_saved_changed_before_it(here, snapshot):
    script = f". ./c.json; . ./local.cfg; echo >> log; cd '{here}'; {UNTIL_GO}; echo score $A$B | tee $1"
    commit(here, {"fit.sh": script, ".gitignore": "log\ngo\nlocal.cfg\n"})
    write(here, {"c.json": "A=1", "local.cfg": "B=1", "log": "", **{f"{n}.json": "" for n in (1, 2, 3)}})
    options = {"over": {"N": [1, 2, 3]}, "metrics": ["score"], "snapshot": snapshot}
    batch = js.sweep(command="sh fit.sh {N}.json", wait=False, **options)
    until_lines(here / "log", 1)
    write(here, {"c.json": "A=2", "local.cfg": "B=2", "go": ""})
    assert scores(batch) == [11, 22, 22]
    first, *later = (row["notes"] for row in batch.rows())
    note = "changed after the sweep's first job started."
    assert note not in first and later == [f"c.json {note} local.cfg {note}"] * 2


@pytest.mark.parametrize("snapshot", [False, True])
def test_a_row_is_not_reused_once_the_setting_that_it_had_is_swapped_back(here, snapshot):
    commit(here, {".gitignore": "*.json\n"})
    write(here, {"a.json": "1", "b.json": "20"})
    (here / "c.json").symlink_to("a.json")
    command = f"echo score $(cat c.json); [ $N != 1 ] || (cd '{here}'; ln -sf b.json c.json)"
    options = {"over": {"N": [1, 2]}, "metrics": ["score"], "snapshot": snapshot, "once": True}
    first = js.sweep(command=command, **options)
    assert scores(first) == [1, 20] and "c.json changed after" in first.rows()[1]["notes"]
    (here / "c.json").unlink()
    (here / "c.json").symlink_to("a.json")
    assert scores(js.sweep(command=command, **options)) == [1, 1]


def test_a_job_says_so_if_what_its_sweep_comes_after_has_run_again(here):
    prepared = js.run(command="true", name="prepare")
    batch = js.sweep(command=f"echo >> log; {UNTIL_GO}", over={"N": [1, 2]}, after="prepare", wait=False)
    until_lines(here / "log", 1)
    prepared.restart().wait()
    write(here, {"go": ""})
    assert [row["notes"] for row in batch.wait().rows()] == [
        "",
        '"prepare" was run again after the sweep began.',
    ]


@pytest.mark.slow
@pytest.mark.parametrize("is_live", [False, True])
def test_a_job_that_a_retry_gave_another_variable_says_so(here, is_live):
    write(here, {} if is_live else {"go": ""})
    command = f"if [ $N = 1 ]; then {UNTIL_GO}; else test $K = 2; fi"
    options = {"command": command, "over": {"N": [1, 2]}, "name": "s", "jobs": 2, "once": True}
    batch = js.sweep(env={"K": "1", "SAME": "1"}, wait=False, **options)
    eventually(lambda: batch.rows()[1]["result"] == "failed")
    if not is_live:
        batch.wait()
    js.retry("s", env={"K": "2", "SAME": "1"})
    write(here, {"go": ""})
    notes = [row["notes"] for row in batch.wait(check=True).rows()]
    assert notes == ["", "$K changed after the sweep's first job started."]
    rows = js.sweep(env={"K": "2", "SAME": "1"}, **options).rows()
    assert [(row["reused"], row["notes"]) for row in rows] == [(False, ""), (True, "")]
