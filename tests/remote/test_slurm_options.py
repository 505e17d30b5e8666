"""What a target's options, and Slurm's variables, do to a run."""

import os

import pytest

from jupyter_sessions.host.backends.slurm.srun_options import has_several_tasks, redirection
from tests.remote.cluster import api, host, path_with, slurm, target
from tests.remote.steps import SAVES_ON_CTRL_C, until_state

__all__ = ["api", "host", "slurm"]


@pytest.mark.parametrize(
    ("options", "env", "several"),
    [
        *((each, {}, True) for each in ("-n4", "--ntasks 2", "-N 2", "--nodes=1-2", "--ntasks-per-node=2")),
        *((each, {}, False) for each in ("", "-n1", "-c4 -N1", "--ntasks=1 --ntasks-per-node=2")),
        ("-n1 : -n1", {}, True),
        ("", {"SLURM_NTASKS": "2"}, True),
        ("-n1", {"SLURM_NTASKS": "2"}, False),
    ],
)
def test_the_tasks_are_counted_as_srun_counts_them(options, env, several):
    assert has_several_tasks(options.split(), env) is several


@pytest.mark.parametrize("name", ["SRUN_OUTPUT", "SRUN_ERROR", "SLURM_STDOUTMODE", "SLURM_STDERRMODE"])
def test_a_variable_redirects_like_its_option(host, name):
    assert redirection([], {name: ""}) is None
    body = {"cwd": host.api.cwd, "on": "cluster", "mode": "command", "command": "true", "timeout": 60}
    reply = host.api.request("POST", "create", {**body, "env": {name: "log"}})
    assert reply.status == 400 and name in reply.json["message"]


def test_every_task_is_heard_and_gets_the_input(api, host):
    key = api.command('read word; echo "$SLURM_PROCID $word"', echo=False, **target(host, "--ntasks=3"))
    until_state(api, key, "running")
    api.post(f"{key}/input", input="heard\r")
    assert api.wait(key)["exitCode"] == 0
    assert sorted(api.output(key, format="raw").splitlines(True)) == [f"{n} heard\r\n" for n in range(3)]


def test_a_typed_ctrl_c_reaches_every_task(api, host):
    key = api.command(SAVES_ON_CTRL_C, **target(host, "--ntasks=2"))
    api.wait(key, regex=r"working\s+working")
    api.post(f"{key}/input", input="\x03")
    assert api.wait(key)["exitCode"] == 0
    assert api.output(key).count("saved") == 2


def test_tasks_that_the_site_adds_are_not_lost_in_silence(api, sandbox):
    key = api.command("true", on="cluster", env=path_with(sandbox, srun='set -- --ntasks=2 "$@"'))
    assert api.wait(key)["exitCode"] == 0
    assert "only the first of these 2 tasks" in api.output(key)


def test_a_command_with_a_terminal_can_send_its_output_to_a_file(api, host, sandbox):
    key = api.command("echo filed", **target(host, f"--output={sandbox.root}/out"))
    assert api.wait(key)["exitCode"] == 0
    assert "filed" in (sandbox.root / "out").read_text().splitlines()


def test_inside_a_job_the_users_own_choices_still_count(api, slurm):
    inside = {"PATH": os.environ["PATH"], **slurm.env, "SLURM_JOB_ID": "9999", "SLURM_NTASKS": "400"}
    chosen = {"SLURM_ACCOUNT": "lab", "SLURM_PARTITION": "main", "SLURM_QOS": "normal"}
    command = "echo $SLURM_JOB_ACCOUNT $SLURM_PARTITION $SLURM_QOS; [ -t 0 ] && echo $SLURM_STEP_NUM_TASKS"
    api.wait(key := api.command(command, on="cluster", baseEnv={**inside, **chosen}))
    assert api.output(key) == "lab main normal\n1\n"


def test_a_check_says_what_slurm_would_refuse_and_submits_nothing(api, host, slurm):
    def problems(on, project=api.cwd):
        return api.post("targets/check", cwd=project, on=on)["problems"]

    assert problems("cluster") == [] and slurm.jobs() == []
    assert "nvalid partition" in problems("wrong")[0]
    job = until_state(api, api.command("cat", on="cluster"), "running")["jobId"]
    assert problems(**target(host, f"--jobid={job}")) == []
    assert "Invalid job id" in problems(**target(host, "--jobid=9999"))[0]


def test_a_line_that_the_node_would_cut_is_refused(api):
    key = api.command("head -n 1 | wc -c", on="cluster")
    assert "4,095 bytes" in api.request("POST", f"{key}/input", {"input": "x" * 4096 + "\r"}).json["message"]
    api.post(f"{key}/input", input="x" * 4095 + "\r")
    api.wait(key, "4096")
