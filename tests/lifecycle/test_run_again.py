import pytest

import jupyter_sessions as js
from jupyter_sessions.client.lookup import Scope
from jupyter_sessions.ui.notebook.buttons import Buttons
from tests.lifecycle.steps import define, ledger
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("without_bundle")


def define_train(sandbox, word):
    script = sandbox.write("train.sh", 'echo "$1-$2-$EPOCHS-$KERNELS" >> ledger')
    train = f'command = "sh {script.name} {word}", needs = ["data"]'
    define(sandbox, f'data = "echo data >> ledger"\ntrain = {{ {train} }}')


@pytest.fixture
def trained(inside, standalone, monkeypatch):
    define_train(inside, "old")
    with monkeypatch.context() as patch:
        patch.setenv("KERNELS", "k")
        session = js.run("train", "arg", env={"EPOCHS": 5})
    (inside.project / "ledger").unlink()
    define_train(inside, "new")
    return session


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({}, ["old-arg-5-k"]),
        ({"reread": True}, ["new-arg-5-k"]),
        ({"again": True}, ["data", "new-arg-5-k"]),
    ],
    ids=["rerun", "reread", "again"],
)
def test_what_each_kind_of_rerun_runs(inside, standalone, trained, body, expected):
    standalone.api.wait(standalone.api.post(f"{trained.run_id}/rerun", **body)["runId"])
    assert ledger(inside) == expected


def test_a_widget_runs_it_again_in_the_same_way(inside, trained):
    widget = trained.widget()
    widget.again_button.click()
    eventually(lambda: ledger(inside) == ["data", "new-arg-5-k"])
    widget.close()


def test_an_environment_that_is_gone_is_said_before_anything_runs(inside, standalone, trained, monkeypatch):
    standalone.stop()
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
