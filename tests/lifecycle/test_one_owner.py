"""Whatever happens to a store's folders, a healthy job goes on, and no second copy starts in silence."""

import resource
import shutil
import subprocess
import sys

import pytest

from jupyter_sessions.store.paths import StorePaths, _under_an_earlier_name
from jupyter_sessions.ui.cli.doctor_store import other_machines
from tests.lifecycle.steps import GATE, define, in_phase, ledger
from tests.support.steps import details, holder_of
from tests.support.waiting import DEADLINE, eventually, is_running


@pytest.fixture
def job(sandbox, standalone, cli):
    """The pid of a running job."""
    define(sandbox, f'job = "echo began >> ledger; {GATE}; echo ended >> ledger; echo bye"')
    cli("start", "job")
    eventually(lambda: ledger(sandbox))
    return details(standalone.api, in_phase(standalone.api, "job", "running")["runId"])["pid"]


def assert_it_goes_on(sandbox, cli, env=None):
    assert "Joined" in cli("start", "job", env=env).stderr
    sandbox.write("go", "")
    cli("wait", "job", env=env)
    assert cli("logs", "job", env=env).stdout.endswith("bye\n")
    assert ledger(sandbox) == ["began", "ended"]


def private_tmp(sandbox):
    """The environment of a process that sees the store, and another folder of sockets."""
    local = sandbox.sessions / "private/0"
    local.mkdir(0o700, parents=True)
    (local / "store").symlink_to(sandbox.sessions / "stores/0")
    return {"JUPYTER_SESSIONS_SOCKET": str(local / "host.sock")}


@pytest.mark.slow
def test_a_client_with_a_private_tmp_reaches_the_same_host(sandbox, standalone, cli, job):
    env = private_tmp(sandbox)
    assert f"pid {standalone.process.pid}" in cli("doctor", env=env).stdout
    assert_it_goes_on(sandbox, cli, env)


@pytest.mark.slow
def test_a_host_with_a_private_tmp_reaches_the_holder(sandbox, standalone, cli, job):
    standalone.kill()
    assert_it_goes_on(sandbox, cli, private_tmp(sandbox))


@pytest.mark.slow
@pytest.mark.parametrize("path", ["run", "run/0/host.lock", "stores/0/host.lock"])
def test_a_second_host_never_takes_the_store(sandbox, standalone, cli, job, path):
    subprocess.run(["rm", "-r", sandbox.sessions / path], check=True)
    second = subprocess.run([sys.executable, *standalone.argv[1:]], env=sandbox.env, timeout=DEADLINE)
    assert second.returncode == 0 and is_running(job)
    assert_it_goes_on(sandbox, cli)


@pytest.mark.slow
def test_the_next_host_finds_a_holder_whose_socket_was_deleted(sandbox, standalone, cli, job):
    standalone.kill()
    shutil.rmtree(sandbox.sessions / "run")
    assert_it_goes_on(sandbox, cli)


@pytest.mark.slow
def test_a_holder_that_is_out_of_reach_is_shown_so_and_left_alone(sandbox, standalone, cli, job):
    holder = holder_of(standalone.api, in_phase(standalone.api, "job", "running")["runId"])
    standalone.kill()
    holder.suspend()
    shutil.rmtree(sandbox.sessions / "run")
    assert "unreachable" in cli("list").stdout and is_running(job)
    assert 'The holder of "job" does not answer' in cli("doctor", code=1).stdout
    holder.resume()
    eventually(lambda: "unreachable" not in cli("list").stdout)
    assert_it_goes_on(sandbox, cli)


@pytest.mark.slow
def test_a_store_that_is_deleted_under_its_host_is_made_again(sandbox, standalone, cli, job):
    shutil.rmtree(sandbox.sessions / "stores")
    assert cli("run", "--", "echo new").stdout == "new\n"
    assert "was deleted" in cli("doctor", code=1).stdout
    standalone.kill()
    assert_it_goes_on(sandbox, cli)


def test_doctor_names_a_job_that_no_host_knows(sandbox, standalone, cli, job):
    standalone.kill()
    shutil.rmtree(sandbox.sessions)
    assert f"kill -- -{job}" in cli("doctor", code=1).stdout


def test_doctor_names_a_full_disk(standalone, cli):
    resource.prlimit(standalone.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    assert "File too large" in cli("doctor", code=1).stdout


def test_a_renamed_machine_keeps_its_store(tmp_path, monkeypatch):
    monkeypatch.delenv("JUPYTER_SESSIONS_DIR", raising=False)
    old, new = (
        StorePaths(tmp_path / f"data/{name}/0", tmp_path / f"tmp/{name}/0") for name in ("old", "new")
    )
    old.prepare()
    (old.data / "runs").mkdir()
    assert _under_an_earlier_name(new) == old
    shutil.rmtree(tmp_path / "tmp")  # As a reboot does.
    assert _under_an_earlier_name(new) is None and "also has those of old" in other_machines(new)
