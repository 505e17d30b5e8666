"""The release's own code beside today's: its holders, its host and its client."""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import jupyter_sessions as js
from jupyter_sessions import aio
from tests.support.hosts import Standalone
from tests.support.steps import action, details, ending, holder_of, prompted, started
from tests.support.waiting import DEADLINE, eventually

PROGRAM = """
import jupyter_sessions as js

top = js.run("top")
assert (top.succeeded, top.output()) == (True, "built\\n")
assert js.run("doomed", check=False).exit_code == 4
job = js.start(command="read line; echo got $line; cat", name="job")
assert js.start(command="read line; echo got $line; cat", name="job").run_id == job.run_id
job.send("it")
assert job.wait_for("got it") and job.restart().status == "running"
assert js.get("job").stop().end_reason == "stopped" and list(top.follow()) == ["built"]
assert js.shell().exec("echo turn").output == "turn\\n"
assert {"build", "top", "bad", "job", "shell"} <= {each.name for each in js.list_sessions()}
job.close(purge=True)
"""
ACTIONS = """
[actions]
build = "echo built > out"
top = { command = "cat out", needs = ["build"] }
bad = "exit 4"
doomed = { command = "true", needs = ["bad"] }
"""


def test_holders_that_the_release_started_are_adopted(released_host, release, sandbox, request):
    api = released_host.api
    job = started(api, "echo ready; read x; echo $x $A; cat", purpose=action(), env={"A": "kept"})
    shell, before = prompted(api), details(api, job)
    assert release["PYTHONPATH"].partition(":")[0] in holder_of(api, job).cmdline()
    api.post(f"{shell}/exec", command="KEPT=yes")
    released_host.kill()

    api = request.getfixturevalue("standalone").api
    assert (details(api, job)["pid"], details(api, job)["status"]) == (before["pid"], "running")
    api.post(f"{job}/input", input="typed\r")
    api.wait(job, "typed kept")
    assert api.post(f"{shell}/exec", command="echo $KEPT")["output"] == "yes\n"
    again = api.post(f"{job}/rerun")["runId"]
    assert ending(details(api, before["runId"])) == (None, 2, "stopped")
    assert psutil.Process(details(api, again)["pid"]).environ()["A"] == "kept"


@pytest.mark.parametrize("released", ["client", "host"])
def test_a_program_works_when_only_one_side_is_upgraded(sandbox, release, request, released):
    request.getfixturevalue("released_host" if released == "host" else "standalone")
    sandbox.write("jupyter-sessions.toml", ACTIONS)
    env = {**sandbox.env, **(release if released == "client" else {})}
    subprocess.run(
        [sys.executable, "-c", PROGRAM], env=env, cwd=sandbox.project, timeout=DEADLINE, check=True
    )


def test_a_released_host_goes_on_once_its_files_have_been_replaced(sandbox, release):
    released, _, rest = release["PYTHONPATH"].partition(os.pathsep)
    site = Path(shutil.copytree(released, sandbox.root / "site"))
    api = Standalone(sandbox, env={"PYTHONPATH": os.pathsep.join([str(site), rest])}).start().api
    shutil.rmtree(site / "jupyter_sessions")
    (site / "jupyter_sessions").symlink_to(Path(js.__file__).parent)
    key = api.command("echo took 12 ms; exit 3")
    assert api.wait(key, regex=r"\d+ ms")["match"] == "12 ms" and api.wait(key)["exitCode"] == 3


def test_what_a_released_host_cannot_do_is_said(inside, released_host, capsys, without_bundle):
    job = js.start(command="cat", name="job")
    assert js.start(command="cat", name="job").adopted and job.phase == "running"
    assert "may differ from yours" in capsys.readouterr().err
    widget = job.stop().widget()
    widget.again_button.click()
    eventually(lambda: f"kill {released_host.process.pid}" in widget.problem.value)
    widget.close()
    assert job.end_reason == "stopped"


def test_aio_works_with_a_released_host_and_read_says_that_it_cannot(inside, released_host):
    done = asyncio.run(aio.run(command="echo hi"))
    assert (done.succeeded, done.missing_bytes) == (True, 0)
    with pytest.raises(js.ApiError, match="needs a newer host"):
        asyncio.run(done.read())
