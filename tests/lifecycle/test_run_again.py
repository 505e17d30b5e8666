import pytest

import jupyter_sessions as js
from jupyter_sessions.client.lookup import Scope
from jupyter_sessions.ui.notebook.buttons import Buttons
from tests.lifecycle.steps import GATE, define, in_phase, ledger
from tests.support.hosts import ForkedStandalone
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("without_bundle")


def define_train(sandbox, word):
    script = sandbox.write("train.sh", 'echo "$1-$2-$EPOCHS-$KERNELS" >> ledger; test $1 = new')
    train = f'command = "sh {script.name} {word}", needs = ["data"]'
    define(sandbox, f'data = "echo data >> ledger"\ntrain = {{ {train} }}')


@pytest.fixture
def trained(inside, standalone, monkeypatch):
    define_train(inside, "old")
    with monkeypatch.context() as patch:
        patch.setenv("KERNELS", "k")
        session = js.run("train", "arg", env={"EPOCHS": 5}, check=False)
    (inside.project / "ledger").unlink()
    define_train(inside, "new")
    return session


WAYS = {
    "restart": lambda api, cli, run: run.restart(),
    "the verb": lambda api, cli, run: cli("restart", "train"),
    "rerun": lambda api, cli, run: api.post(f"{run.run_id}/rerun"),
    "retry": lambda api, cli, run: cli("retry", "train"),
}


@pytest.mark.parametrize("way", WAYS)
def test_every_way_to_run_it_again_means_the_same(inside, standalone, cli, trained, way):
    WAYS[way](standalone.api, cli, trained)
    eventually(lambda: ledger(inside) == ["data", "new-arg-5-k"])


def test_a_caller_is_told_that_its_environment_is_not_the_one_used(trained, cli):
    assert "differs from yours in KERNELS" in cli("retry", "train").stdout


def test_a_restart_of_what_waits_for_its_need_goes_on_waiting(inside, standalone, cli):
    db = f'db = {{ command = "{GATE}; echo db >> ledger; echo up; sleep 600", ready.text = "up" }}'
    define(inside, f'{db}\napp = {{ command = "echo app >> ledger", needs = ["db"] }}')
    api = standalone.api
    waiting = api.post("actions/run", cwd=api.cwd, actionId="app")["goal"]["runId"]
    in_phase(api, "db", "running")
    assert api.post(f"{waiting}/rerun")["runId"] == waiting
    define(inside, f'{db}\napp = {{ command = "echo edited >> ledger", needs = ["db"] }}')
    edited = api.post(f"{waiting}/rerun")["runId"]
    inside.write("go", "")
    api.wait(edited)
    assert ledger(inside) == ["db", "edited"]
    assert [each["name"] for each in api.get("history")["events"] if each["event"] == "created"] == [
        "app",
        "db",
    ]


def test_a_dependant_waits_through_its_needs_restart(inside, standalone):
    db = "test -e tried || { touch tried; exit 1; }; echo up; sleep 600"
    define(
        inside,
        f'db = {{ command = "{db}", ready.text = "up", restart = "on-failure" }}\n'
        'app = { command = "echo app >> ledger", needs = ["db"] }',
    )
    js.run("app")
    assert ledger(inside) == ["app"]


def test_a_retry_runs_the_jobs_that_came_after_the_failure(inside, standalone, cli):
    js.submit(command="test -e fixed && echo fit >> ledger", name="fit")
    js.submit(command="echo score >> ledger", name="score", after="fit")
    assert not js.submit(command="echo report >> ledger", name="report", after="score").wait().succeeded
    inside.write("fixed", "")
    cli("retry", "fit")
    cli("wait", "report")
    assert ledger(inside) == ["fit", "score", "report"]


@pytest.mark.parametrize("waits_for", ["a slot", "another job"])
def test_a_job_that_has_yet_to_start_waits_for_the_new_run_of_a_need_that_had_succeeded(
    inside, standalone, cli, waits_for
):
    js.queue("other", slots=2)
    js.submit(command=GATE, name="slow", queue="default" if waits_for == "a slot" else "other")
    fit = js.submit(
        command="echo half > model; test ! -e bad && echo whole > model", name="fit", queue="other"
    )
    fit.wait(check=True)
    after = ["fit"] if waits_for == "a slot" else ["fit", "slow"]
    score = js.submit(command="cat model >> ledger", name="score", after=after)
    inside.write("bad", "")
    assert not fit.restart().wait().succeeded
    inside.write("go", "")
    assert not score.wait().succeeded and ledger(inside) == []
    (inside.project / "bad").unlink()
    cli("retry", "fit")
    cli("wait", "score")
    assert ledger(inside) == ["whole"]


def test_a_job_that_has_yet_to_start_waits_for_a_new_run_of_its_needs_name(inside, standalone):
    js.run(command="echo old > model", name="fit")
    js.queue("default", paused=True)
    score = js.submit(command="cat model >> ledger", name="score", after="fit")
    js.start(command=f"{GATE}; echo new > model", name="fit")
    js.queue("default", paused=False)
    assert score.waiting_for == "fit"
    inside.write("go", "")
    assert score.wait().succeeded and ledger(inside) == ["new"]


def test_a_restart_of_a_captured_run_skips_a_need_that_is_up_to_date(inside, standalone):
    need = 'data = { command = "echo data | tee out >> ledger", generates = ["out"] }'
    define(inside, f'{need}\nfit = {{ command = "true", needs = ["data"] }}')
    js.run("fit", capture=True).restart().wait(check=True)
    assert ledger(inside) == ["data"]


def test_a_retry_of_one_need_starts_no_job_whose_other_need_has_since_failed(inside, standalone, cli):
    first = js.submit(command="test ! -e bad", name="first")
    js.submit(command="test -e bad", name="second")
    assert (
        not js.submit(command="echo ran >> ledger", name="last", after=["first", "second"]).wait().succeeded
    )
    inside.write("bad", "")
    first.restart().wait()
    cli("retry", "second")
    assert 'needs "first"' in cli("wait", "last", code=1).stderr and ledger(inside) == []


@pytest.mark.parametrize("verb", ["restart", "retry"])
def test_a_failed_command_is_not_run_again_after_the_correction_that_waits(inside, standalone, cli, verb):
    js.submit(command="echo old >> ledger; false", name="job").wait()
    js.submit(command=GATE)
    js.submit(command="echo new >> ledger", name="job")
    cli(verb, "job")
    inside.write("go", "")
    js.submit(command="true").wait()
    assert ledger(inside) == ["old", "new"]


def test_a_retry_leaves_the_variables_of_the_jobs_after_it(inside, standalone, cli):
    js.submit(command="test $RATE = 2", name="fit", env={"RATE": 1})
    js.submit(command="echo $RATE >> ledger", name="score", after="fit", env={"RATE": 5}).wait()
    cli("retry", "fit", "--env", "RATE=2")
    cli("wait", "score")
    assert ledger(inside) == ["5"]


def test_a_retry_runs_the_jobs_for_which_the_list_had_no_room(inside, cli):
    inside.configure(SessionsApp={"retention_listed": 1})
    ForkedStandalone(inside).start()
    js.submit(command="test -e fixed", name="fit")
    jobs = [js.submit(command=f"echo {name} >> ledger", name=name, after="fit") for name in "abc"]
    js.wait_all(jobs)
    eventually(lambda: len(list(inside.sessions.glob("stores/0/live/*"))) == 1)
    inside.write("fixed", "")
    cli("retry", "fit")
    eventually(lambda: ledger(inside) == ["a", "b", "c"])


def test_a_stop_calls_off_the_restart_of_a_need_that_it_waited_for(inside, standalone):
    db = 'db = { command = "exit 1", ready.text = "up", restart = "on-failure" }'
    define(inside, f'{db}\napp = {{ command = "true", needs = ["db"] }}')
    api = standalone.api
    waiting = api.post("actions/run", cwd=api.cwd, actionId="app")["goal"]["runId"]
    eventually(lambda: any(run["failures"] for run in api.get("sessions", name="db")["sessions"]))
    api.post(f"{waiting}/stop")
    assert {run["phase"] for run in api.get("sessions")["sessions"]} == {"ended"}


def test_a_restart_reads_the_test_of_readiness_again(inside, standalone, cli):
    define(inside, 'web = { command = "echo old; sleep 600", ready.text = "old" }')
    cli("start", "--ready-timeout", "15", "web")
    define(inside, 'web = { command = "echo new; sleep 600", ready.text = "new" }')
    assert "web · ready" in cli("restart", "web").stderr


def test_a_widget_runs_it_again_in_the_same_way(inside, trained):
    widget = trained.widget()
    widget.again_button.click()
    eventually(lambda: ledger(inside) == ["data", "new-arg-5-k"])
    widget.close()


def test_a_listed_run_keeps_its_environment_under_the_next_host(inside, standalone, cli, trained):
    standalone.kill()
    standalone.start()
    cli("restart", "train")
    eventually(lambda: ledger(inside) == ["data", "new-arg-5-k"])


def test_a_watch_whose_environment_is_gone_does_not_run_without_it(inside, standalone):
    inside.write("source", "old")
    js.start(command="echo $KEY- >> ledger; sleep 600", name="web", env={"KEY": "k"}, watch=["source"])
    eventually(lambda: ledger(inside))
    eventually((takeover := inside.sessions / "run/0/takeover.json").exists)
    takeover.unlink()  # Or another host could start, and read the variables before they are gone.
    standalone.stop()
    inside.forget_variables()
    api = standalone.start().api
    inside.write("source", "new")
    eventually(lambda: "was given KEY" in "".join(in_phase(api, "web", "running")["notices"]))
    assert ledger(inside) == ["k-"]


def test_an_environment_that_is_gone_is_said_before_anything_runs(inside, standalone, trained, monkeypatch):
    standalone.stop()
    inside.forget_variables()
    standalone.start()
    widget = trained.widget()
    widget.again_button.click()
    eventually(lambda: "ran with EPOCHS, KERNELS, which" in widget.problem.value)
    assert ledger(inside) == []
    monkeypatch.setattr("jupyter_sessions.ui.notebook.buttons.READING_SECONDS", 0)
    widget.again_button.click()
    eventually(lambda: ledger(inside) == ["data", "new-arg--"])
    widget.close()


def test_the_same_environment_needs_no_warning_after_a_restart(inside, standalone):
    widget = js.run(command="echo ran >> ledger").widget()
    standalone.stop()
    inside.forget_variables()
    standalone.start()
    widget.again_button.click()
    eventually(lambda: ledger(inside) == ["ran", "ran"])
    widget.close()


def test_presses_that_were_made_unseen_stop_nothing(inside, standalone, monkeypatch):
    monkeypatch.setattr("jupyter_sessions.ui.notebook.buttons.READING_SECONDS", 10)
    job, buttons = js.start(command="sleep 600", name="job"), Buttons()
    run = Scope.here().find("job")
    for _ in range(2):
        with pytest.raises(js.SessionError, match="is still running"):
            buttons.act("again", run, run.id)
    with pytest.raises(js.SessionError, match="for an earlier run"):
        buttons.act("stop", run, "another")
    assert job.phase == "running"
