"""Two of a user's servers, each reached by HTTP, share their GPUs and see each other's runs."""

import pytest

import jupyter_sessions as js
from tests.support.hosts import Server
from tests.support.waiting import eventually

from .steps import UNTIL_GO, lines, until_lines


@pytest.fixture(scope="module")
def servers(module_sandbox):
    return [Server(module_sandbox).start() for _ in range(2)]


@pytest.fixture
def clients(servers, tmp_path):
    found = [js.Client(each.url, each.token, folder=str(tmp_path)) for each in servers]
    for client in found:
        client.queue("gpu", gpus=[0])
    yield found
    assert not any("Traceback" in each.log for each in servers)


@pytest.mark.slow
def test_a_gpu_has_one_job_at_a_time(clients, tmp_path):
    command = "mkdir gpu-$CUDA_VISIBLE_DEVICES && sleep 0.1 && rmdir gpu-$CUDA_VISIBLE_DEVICES"
    first = clients[0].submit(command=f"echo >> log; {UNTIL_GO}", queue="gpu")
    until_lines(tmp_path / "log", 1)
    sweeps = [each.sweep(command=command, over={"n": range(4)}, queue="gpu", wait=False) for each in clients]
    eventually(lambda: "another of your servers" in (sweeps[1].sessions[0].waiting_for or ""))
    (tmp_path / "go").touch()
    for each in [first, *sweeps]:
        each.wait(check=True)


@pytest.mark.parametrize("order", [1, -1])
def test_after_waits_for_the_newest_run_of_either_server(clients, tmp_path, order):
    ours, theirs = clients[::order]
    ours.run(command="true", name="data")
    theirs.start(command=f"{UNTIL_GO}; echo data >> log", name="data")
    report = ours.submit(command="echo report >> log", after="data")
    assert report.waiting_for == "data"
    (tmp_path / "go").touch()
    report.wait(check=True)
    assert lines(tmp_path / "log") == ["data", "report"]


def test_after_fails_with_the_others_run_and_a_retry_follows_its_retry(clients, tmp_path):
    ours, theirs = clients
    data = theirs.submit(command=f"{UNTIL_GO}; [ -e fixed ]", name="data", retries=1)
    report = ours.sweep(command="touch ran", over={"n": [1]}, after=data, name="report", wait=False)
    (tmp_path / "go").touch()
    with pytest.raises(js.SessionFailed, match='needs "data", which failed with exit code 1'):
        report.wait(check=True)
    assert not (tmp_path / "ran").exists()
    (tmp_path / "fixed").touch()
    theirs.retry("data")
    report.retry().wait(check=True)
    with pytest.raises(js.ApiError, match='no run "nothing"'):
        ours.submit(command="true", after="nothing")


def test_the_job_of_a_server_that_has_gone_is_waited_for_and_no_longer(clients, servers, tmp_path):
    ours, theirs = clients
    theirs.submit(command=f"echo >> began; {UNTIL_GO}; echo first >> log", queue="gpu", name="first")
    until_lines(tmp_path / "began", 1)
    servers[1].kill()
    jobs = [ours.submit(command="echo next >> log", **how) for how in ({"queue": "gpu"}, {"after": "first"})]
    (tmp_path / "go").touch()
    ours.wait_all(jobs, check=True)
    assert lines(tmp_path / "log") == ["first", "next", "next"]
