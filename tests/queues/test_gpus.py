"""A GPU is given out once, and a sweep says what its jobs have left behind."""

import re

import pytest

import jupyter_sessions as js
from tests.support.hosts import ForkedStandalone
from tests.support.waiting import eventually

from .steps import UNTIL_GO, UNTIL_IT_IS_SLEEP, lines

# The command ends only once its daemon has got going, and has its own name.
DAEMON = (
    f"nohup sh -c ': > up$$; {UNTIL_GO}; echo daemon >> log' > /dev/null 2>&1 & "
    "until [ -e up$! ]; do sleep 0.01; done;"
)


def until_held(job):
    return eventually(
        lambda: "left" in (words := job.waiting_for or "") and words, "a daemon to hold the GPU"
    )


def test_a_daemon_keeps_its_gpu_and_leaves_the_others_free(here):
    js.queue("two", gpus=[3, 4])
    js.submit(command=DAEMON, queue="two", name="first").wait()
    batch = js.sweep(
        command="echo gpu $CUDA_VISIBLE_DEVICES", over={"n": [1, 2, 3]}, queue="two", metrics="gpu"
    )
    assert [row["gpu"] for row in batch.rows()] == [4, 4, 4]
    js.queue("two", gpus=[3])
    job = js.submit(command="echo next >> log", queue="two")
    assert "GPU 3, where first left sh (pid" in until_held(job)
    (here / "go").touch()
    job.wait(check=True)
    assert lines(here / "log") == ["daemon", "next"]


def test_a_gpu_that_the_caller_was_not_given_is_refused(here, monkeypatch):
    js.queue("theirs", gpus=[0, 1])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,3")
    for attempt in (
        lambda: js.queue("ours", gpus=[0, 1]),
        lambda: js.submit(command="true", queue="theirs"),
        lambda: js.sweep(command="true", over={"n": [1]}, queue="theirs"),
    ):
        with pytest.raises(js.ApiError, match="GPU 0 is not in your CUDA_VISIBLE_DEVICES"):
            attempt()


def test_a_waiting_job_is_not_moved_to_a_gpu_that_it_was_not_given(here, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,3")
    js.queue("moved", gpus=[2, 3], paused=True)
    job = js.submit(command="echo $CUDA_VISIBLE_DEVICES", name="waits", queue="moved")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,3")
    with pytest.raises(js.ApiError, match='"waits" waits in it, and was submitted with only the GPUs 2,3'):
        js.queue("moved", gpus=[0])
    js.queue("moved", gpus=[3], paused=False)
    assert job.wait().output() == "3\n"


def test_a_job_gets_its_share_of_the_gpus_and_its_daemon_keeps_them_all(here):
    js.queue("pairs", gpus=[0, 1, 2, 3], slots=2)
    for command in (DAEMON, "true"):
        js.submit(
            command=f"echo $CUDA_VISIBLE_DEVICES $CUDA_DEVICE_ORDER >> given; {command}", queue="pairs"
        ).wait()
    assert lines(here / "given") == ["0,1 PCI_BUS_ID", "2,3 PCI_BUS_ID"]
    js.queue("pairs", gpus=[1])
    job = js.submit(command="true", queue="pairs")
    assert "GPU 1," in until_held(job)
    (here / "go").touch()
    job.wait(check=True)


def test_a_daemon_holds_no_slot_that_has_no_gpu(here):
    js.submit(command=DAEMON).wait()
    js.submit(command="touch go").wait(check=True)


@pytest.mark.parametrize("is_purged", [False, True])
def test_a_daemon_keeps_its_gpu_through_a_restart_of_the_host(inside, is_purged):
    host = ForkedStandalone(inside).start()
    js.queue("one", gpus=[0])
    batch = js.sweep(command=DAEMON, over={"n": [1]}, queue="one", name="s")
    if is_purged:
        js.get(batch.name).close(purge=True)
    host.stop()
    host.start()
    until_held(job := js.submit(command="echo next >> log", queue="one"))
    (inside.project / "go").touch()
    job.wait(check=True)
    assert lines(inside.project / "log") == ["daemon", "next"]


def test_a_sweep_shows_its_jobs_notices_and_how_to_go_on(here, api, cli):
    js.queue("one", gpus=[0])
    batch = js.sweep(
        command=f"[ $n = 2 ] || {{ {DAEMON} }}", over={"n": [1, 2]}, queue="one", name="s", wait=False
    )
    advice = re.search("`(.*)`", until_held(js.get("s-2")))[1]
    path = f"host/sweeps/{api.get(f'sessions/{batch.run_id}')['sweep']['id']}/table"
    table, note = api.get(path), "s-1: It has left running: sh. `stop --daemons s-1` ends that."
    assert note in table["notes"] and all(note in each for each in table["data"].values())
    assert ["left running" in row["notes"] for row in batch.rows()] == [True, False]
    cli(*advice.split())
    batch.wait(check=True)
    assert not (here / "log").exists()


def test_a_sweep_gives_a_notice_once_for_all_its_jobs(here, cli):
    js.sweep(command=f"sleep 99 & {UNTIL_IT_IS_SLEEP}", over={"n": range(5)}, name="s", jobs=5)
    assert "s-1, s-2, s-3 and 2 more: Hung up in the background" in cli("info", "s").stdout
