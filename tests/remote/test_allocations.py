"""Each Slurm job has a host of its own, and its results outlive it."""

import contextlib
import json
import os
import subprocess
import sys

import psutil
import pytest

from jupyter_sessions.client.hosts import is_owned, owner
from jupyter_sessions.store import machines, paths
from jupyter_sessions.store.paths import StorePaths
from jupyter_sessions.store.variables import MEMORY, prefix_of
from tests.remote.daemons import Slurm
from tests.support.hosts import ForkedStandalone
from tests.support.waiting import DEADLINE, eventually

CLI = [sys.executable, "-m", "jupyter_sessions.ui.cli"]
# Runs each line of its input as a command line of ours, and answers with a line.
DRIVER = f"""
import json, os, subprocess, sys
print(json.dumps(os.environ["SLURM_JOB_ID"]), flush=True)
for line in sys.stdin:
    argv = {CLI!r} + json.loads(line)
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    print(json.dumps(done.stdout + done.stderr), flush=True)
"""


class Job:
    def __init__(self, sandbox, slurm, **env):
        self._sandbox = sandbox
        self._srun = subprocess.Popen(
            ["srun", "--quiet", sys.executable, "-c", DRIVER],
            env={**sandbox.env, **slurm.env, **env},
            cwd=sandbox.project,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        sandbox.cleanup.enter_context(self._srun)
        sandbox.cleanup.callback(self._srun.kill)
        self.id = json.loads(self._srun.stdout.readline())
        self.store = StorePaths(*(sandbox.sessions / f"{each}.job-{self.id}/0" for each in ("stores", "run")))

    def __call__(self, *words):
        print(json.dumps(words), file=self._srun.stdin, flush=True)
        return json.loads(self._srun.stdout.readline())

    def end(self):
        """This Slurm has no cgroups, so we kill what the end of one would."""

        def kill_what_is_left():
            left = [each for each in self._sandbox.processes() if self._has(each)]
            for each in left:
                with contextlib.suppress(psutil.NoSuchProcess):
                    each.kill()
            return not left

        self._srun.stdin.close()
        self._srun.wait(DEADLINE)
        eventually(kill_what_is_left, "the job's processes to end")
        eventually(lambda: not is_owned(self.store))

    def _has(self, process):
        with contextlib.suppress(psutil.Error):
            return process.environ().get("SLURM_JOB_ID") == self.id
        return False


@pytest.mark.slow
def test_two_jobs_on_a_node_share_no_host_and_their_results_are_found_later(sandbox):
    # A host looks for a job's processes by its id, so no other test's Slurm may give out the same ids.
    slurm = Slurm(sandbox, config=f"FirstJobId={100_000 + 10 * os.getpid()}")
    outside = ForkedStandalone(sandbox).start()
    socket = {"JUPYTER_SESSIONS_SOCKET": str(sandbox.sessions / "run/0/host.sock")}  # As from a terminal.
    first, second = Job(sandbox, slurm, **socket), Job(sandbox, slurm, **socket)
    for name, job in {"first": first, "second": second}.items():
        job("run", "--name", name, "--", "echo", f"result of {name}")
        job("start", "--name", f"long-{name}", "--", "sleep", "600")
        assert psutil.Process(owner(job.store)).environ()["SLURM_JOB_ID"] == job.id
    assert outside.api.get("sessions")["sessions"] == []
    assert "The runs of Slurm job" in outside.api.get("host/runs")["notes"][0]

    def results():
        outside.stop()
        return {row["name"]: row["result"] for row in outside.start().api.get("host/runs")["rows"]}

    first.end()
    found = results()
    assert found.pop("long-first") in ("lost", "failed")  # Its holder may have seen it killed.
    assert found == {"first": "succeeded"}
    assert not list(MEMORY.glob(f"{prefix_of(first.store.local)}*"))
    assert "running" in second("list") and "first" not in second("list")

    second("stop", "long-second")
    psutil.Process(owner(second.store)).terminate()
    eventually(lambda: not is_owned(second.store))
    assert "second" not in results(), "a job that goes on keeps its store, even with no host"
    second.end()
    assert "result of second" in Job(sandbox, slurm)("logs", "second")


def test_a_job_is_known_by_its_cgroup_or_else_by_its_variables(tmp_path):
    def job(group, **env):
        (tmp_path / "cgroup").write_text(group)
        return paths.slurm_job(env, f"..{tmp_path}")

    in_job = {"SLURM_JOB_ID": "7", "SLURMD_NODENAME": "node1"}
    assert job("4:memory:/slurm/uid_1000/job_12/step_batch/task_0\n") == "12"
    assert job("0::/system.slice/slurmstepd.scope/job_12/step_extern/user/task_special\n", **in_job) == "12"
    assert job("0::/user.slice\n", **in_job) == "7"
    assert job("0::/user.slice\n", SLURM_JOB_ID="7") is None, "the shell of salloc"


def test_a_jobs_store_is_never_taken_for_the_machines_under_an_earlier_name(tmp_path):
    ours, theirs = (
        StorePaths(tmp_path / f"data/{name}/0", tmp_path / f"tmp/{name}/0") for name in ("a", "a.job-7")
    )
    theirs.prepare()
    assert paths._under_an_earlier_name(ours) is None


@pytest.mark.parametrize("is_a_releases", [False, True])
def test_a_job_takes_the_machines_store_only_if_a_release_left_it(tmp_path, is_a_releases):
    machine, job = (
        StorePaths(tmp_path / f"data/{name}/0", tmp_path / f"tmp/{name}/0") for name in ("a", "a.job-7")
    )
    for each in (machine, job):
        (each.data / "live").mkdir(parents=True)
    (machine.data / "results.jsonl").touch()
    if not is_a_releases:
        machines.take_in_results(machine, pytest.fail)
        (job.data / "live").mkdir(exist_ok=True)
    machines.take_in_results(job, pytest.fail)
    assert (job.data / "results.jsonl").exists() == is_a_releases
