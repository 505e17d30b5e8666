"""A job's `{dir}` and value come home over a real sshd."""

import shutil
from pathlib import Path

import pytest

import jupyter_sessions as js
from tests.support.hosts import ForkedStandalone
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def hosts(module_sandbox, far, sshd):
    there = 'cwd = "~/my project"'
    targets = [sshd.target("gpu", more=there), sshd.target("stays", more=f"{there}\nfetch = false")]
    module_sandbox.write("jupyter-sessions.toml", "".join([*targets, sshd.target("shared")]))
    return [ForkedStandalone(module_sandbox).start()]


@pytest.fixture
def here(hosts, module_sandbox, monkeypatch):
    module_sandbox.enter(monkeypatch)
    return module_sandbox.project


def folder_of(name):
    return Path(js.runs(name).rows()[0]["dir"])


def test_each_jobs_folder_is_here_when_its_sweep_ends(here):
    command = "mkdir {dir}/sub; echo {n} > {dir}/sub/n; ln -s sub/n {dir}/last; [ {n} != 2 ]"
    batch = js.sweep(command=command, over={"n": [1, 2, 3]}, jobs=3, on="gpu", check=False, quiet=True)
    found = [(row["result"], Path(row["dir"], "last").read_text()) for row in batch.rows()]
    assert found == [("succeeded", "1\n"), ("failed", "2\n"), ("succeeded", "3\n")]
    assert not list(here.glob("runs/.coming*"))


def test_a_target_may_keep_the_folder(here, far):
    js.run(command="echo 1 > {dir}/n", name="kept", on="stays", quiet=True)
    (row,) = js.sweep(command="echo {n} > {dir}/n", over={"n": [1]}, on="stays", quiet=True).rows()
    for folder in (folder_of("kept"), Path(js.get("kept").info()["dir"]), Path(row["dir"])):
        assert (folder / "n").read_text() == "1\n"
        assert not (here / folder.relative_to(far.home / "my project")).exists()


def test_a_run_whose_folder_is_gone_from_its_target_is_not_reused(here):
    def run():
        return js.run(command="touch {dir}/n", name="purged", on="stays", once=True, quiet=True).run_id

    assert (first := run()) == run()
    shutil.rmtree(folder_of("purged"))
    assert run() != first


def test_a_folder_that_both_ends_share_is_not_copied(here):
    done = js.run(command="touch {dir}/n; ls -i {dir}/n", name="same", on="shared", quiet=True)
    assert int(done.output().split()[0]) == (folder_of("same") / "n").stat().st_ino


def test_a_later_attempt_overwrites_nothing_here(here):
    command = "echo same > {dir}/same; echo x >> {dir}/tries; [ $(wc -l < {dir}/tries) = 2 ]"
    js.run(command=command, name="twice", on="gpu", check=False, quiet=True)
    (folder_of("twice") / "notes").write_text("mine")
    js.retry("twice")
    js.get("twice").wait()
    assert {path.name: path.read_text() for path in folder_of("twice").iterdir()} == {
        "same": "same\n",
        "tries": "x\nx\n",
    }
    aside = here.glob("runs/replaced-twice-*/*/*")
    assert {path.name: path.read_text() for path in aside} == {"notes": "mine", "tries": "x\n"}


def test_a_job_whose_folder_cannot_come_has_not_succeeded(here):
    with pytest.raises(js.SessionFailed, match="exited with code 0, but its results were not copied back"):
        js.run(command="rmdir {dir}", name="gone", on="gpu", quiet=True)
    assert not folder_of("gone").exists()


@pytest.mark.parametrize("mishap", ["link", "host"])
def test_a_copy_that_is_cut_short_is_finished_later(here, far, hosts, module_sandbox, sshd, mishap):
    """The file is too large to arrive, until it is shortened while the link is down."""
    job = js.submit(command="truncate -s 100G {dir}/big", name=mishap, on="gpu")
    (part,) = eventually(lambda: list(here.glob("runs/.coming-*/*/big")), "the copy to begin")
    with sshd.down():
        eventually(lambda: job.remote["state"] == "disconnected")
        assert not folder_of(mishap).exists() and js.runs(mishap).rows()[0]["result"] is None
        with open(far.home / "my project" / folder_of(mishap).relative_to(here) / "big", "wb") as file:
            size = file.seek(part.stat().st_size + 10_000_000)
            file.write(b"end")
        if mishap == "host":
            hosts[0].kill()
    if mishap == "host":
        hosts[0] = ForkedStandalone(module_sandbox).start()
    assert job.wait().succeeded
    with open(folder_of(mishap) / "big", "rb") as file:
        assert (file.seek(size), file.read()) == (size, b"end")
    assert not list(here.glob("runs/.coming*"))


def test_a_force_kill_gives_the_copy_up(here, hosts):
    job = js.submit(command="truncate -s 100G {dir}/big", name="endless", on="gpu")
    eventually(lambda: list(here.glob("runs/.coming-*/*/big")), "the copy to begin")
    hosts[0].api.post("force-kill", sessionId=job.id)
    assert js.runs("endless").rows()[0]["result"] == "lost"
    eventually(lambda: not list(here.glob("runs/.coming*")))


def test_a_value_is_read_without_the_link(here, sshd):
    job = js.run(lambda: bytes(range(256)) * 9000, on="gpu", quiet=True)
    with sshd.down():
        assert job.result() == bytes(range(256)) * 9000
