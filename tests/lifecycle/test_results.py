import signal

import psutil
import pytest

import jupyter_sessions as js
from tests.lifecycle.steps import GATE, in_phase, ledger
from tests.support.steps import details, holder_of
from tests.support.waiting import eventually


def test_an_expected_exit_code_is_a_success_to_everything(inside, standalone, cli):
    job = js.submit(command="exit 3", expect_exit=3, name="three")
    assert "ended as expected" in cli("wait", "three").stdout
    assert (job.succeeded, job.info()["result"]) == (True, "succeeded")
    assert "Nothing to retry" in cli("retry", "three").stdout
    for _ in range(2):
        js.run(command="echo ran >> ledger; exit 3", expect_exit=3, once=True)
    assert ledger(inside) == ["ran"]
    with pytest.raises(js.SessionFailed, match="failed with exit code 3"):
        js.run(command="echo ran >> ledger; exit 3", once=True)
    standalone.stop()
    standalone.start()
    assert details(standalone.api, job.run_id)["result"] == "succeeded"


def test_a_job_that_ends_just_as_a_stop_arrives_has_succeeded(inside, standalone, later):
    api, job = standalone.api, js.start(command=GATE, name="job")
    holder, command = holder_of(api, job.run_id), psutil.Process(job.pid)
    holder.send_signal(signal.SIGSTOP)  # So that the stop and the exit reach it together.
    try:
        stop = later(api.post, f"{job.run_id}/stop")
        in_phase(api, "job", "stopping")
        inside.write("go", "")
        eventually(lambda: command.status() == psutil.STATUS_ZOMBIE)
    finally:
        holder.send_signal(signal.SIGCONT)
    assert stop.result()["result"] == "succeeded"


def test_a_later_failure_ends_reuse(inside, standalone):
    make = "echo partial > model; test ! -e broken && echo good > model"
    js.run(command=make, name="fit", once=True)
    broken = inside.write("broken", "")
    js.run(command=make, name="fit", check=False)
    broken.unlink()
    js.run(command=make, name="fit", once=True)
    assert (inside.project / "model").read_text() == "good\n"
