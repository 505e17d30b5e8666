import json
import os
import signal

import psutil
import pytest

from tests.remote.cluster import (
    EXITS_ON_TERM,
    OUTLIVES_SRUN,
    api,
    host,
    kill_wrapper_and_srun,
    let_it_start,
    path_with,
    slurm,
    target,
)
from tests.remote.daemons import SLURM_TARGETS, Sshd
from tests.remote.steps import (
    IGNORES_SIGNALS,
    SAVES_ON_CTRL_C,
    SERVE,
    fetch,
    pid_of,
    run_python,
    until_ready,
    until_state,
)
from tests.support.steps import details
from tests.support.waiting import eventually, is_running, need

__all__ = ["api", "host", "slurm"]


@pytest.mark.parametrize(("tty", "end"), [(True, "\r\n"), (False, "\n")])
def test_the_output_and_the_exit_code_are_the_tasks(api, tty, end):
    command = 'echo "$SLURM_JOB_ID $SEED $PWD"; [ -t 1 ] && echo terminal; exit 7'
    key = api.command(command, on="cluster", tty=tty, env={"SEED": "a b"})
    exit = api.wait(key)
    job = details(api, key)["remote"]["jobId"]
    assert (exit["exitCode"], exit["endReason"]) == (7, "exited")
    report = f"srun: error: node1: task 0: Exited with exit code 7{end}"  # It races with the last output.
    printed = api.output(key, format="raw").replace(report, "", 1)
    assert printed == f"{job} a b {api.cwd}{end}" + ("terminal\r\n" if tty else "")


def test_a_crash_is_a_failure_and_not_a_stop(api):
    exit = api.wait(api.command("kill -SEGV $$", on="cluster"))
    assert (exit["exitCode"], exit["endReason"]) == (128 + signal.SIGSEGV, "exited")


def test_the_last_of_a_burst_of_output_is_kept(api):
    key = api.command("seq 50000", on="cluster")
    api.wait(key)
    assert api.output(key).split() == [str(number) for number in range(1, 50001)]


def test_it_shows_why_it_is_queued_and_keeps_input_and_size_for_the_task(api, slurm):
    key = api.command('read word; echo "got $word $(stty size)"; read', on="held")
    queued = until_state(api, key, "queued", "BeginTime")
    assert queued["detail"] == f"job {slurm.jobs()[0]}: BeginTime"
    api.post(f"{key}/input", input="early\r")
    let_it_start(slurm, queued["jobId"])
    api.wait(key, "got early 24 80")
    assert details(api, key)["remote"]["detail"] == f"job {queued['jobId']} on node1"
    assert api.output(key) == "early\ngot early 24 80\n"


@pytest.mark.parametrize("tty", [True, False])
def test_stop_gives_the_task_its_ctrl_c_and_its_grace(api, slurm, tty):
    key = api.command(SAVES_ON_CTRL_C, on="cluster", tty=tty, grace=25)
    api.wait(key, "working")
    stopped = api.post(f"{key}/stop")
    assert (stopped["endReason"], stopped["exitCode"]) == ("stopped", 0)
    assert "saved" in api.output(key)
    assert slurm.jobs() == []


def test_output_that_overtakes_the_start_is_not_shown_as_a_queued_jobs(api, sandbox):
    late = 'exec 2> >(IFS= read -r mark; sleep 0.2; { echo "$mark"; cat; } >&2)'
    sandbox.write("bin/srun", f'#!/bin/bash\n{late}\nexec {need("srun")} --quiet "$@"\n').chmod(0o700)
    key = api.command(SAVES_ON_CTRL_C, on="cluster", tty=False, grace=25, env=path_with(sandbox))
    api.wait(key, "working")
    assert details(api, key)["remote"]["state"] == "running"
    assert api.post(f"{key}/stop")["exitCode"] == 0


@pytest.mark.parametrize("how", ["stop", "force-kill"])
def test_a_task_that_ignores_signals_is_cancelled(api, slurm, how):
    key = api.command(IGNORES_SIGNALS, on="cluster", grace=0.2)
    pid = pid_of(api, key)
    api.post(f"{key}/stop") if how == "stop" else api.post("force-kill", sessionId=key)
    assert slurm.jobs() == []
    assert not is_running(pid)


@pytest.mark.parametrize("how", ["stop", "force-kill", "ctrl-c", "at once"])
def test_a_queued_job_is_withdrawn(api, slurm, how):
    key = details(api, api.command("echo ran", on="held", grace=100))["runId"]
    if how != "at once":
        until_state(api, key, "queued", "job ")
    if how == "ctrl-c":
        api.post(f"{key}/input", input="\x03")
    else:
        api.post("force-kill", sessionId=key) if how == "force-kill" else api.post(f"{key}/stop")
    exit = api.wait(key)
    assert (exit["endReason"], exit["exitCode"]) == ("stopped", None)
    assert slurm.jobs() == []
    assert "Traceback" not in api.output(key)


def test_timeout_counts_from_the_start_and_works_with_no_host(api, host, slurm):
    key = api.command(SAVES_ON_CTRL_C, on="held", timeout=4, grace=25)
    job = until_state(api, key, "queued", "job ")["jobId"]
    api.wait(api.command("sleep 4.2"))
    assert details(api, key)["status"] == "running"
    host.kill()
    let_it_start(slurm, job)
    eventually(lambda: not slurm.jobs(), "the job to end")
    host.start()
    assert api.wait(key)["endReason"] == "timeout"
    assert api.output(key).startswith("working\n")
    assert "saved" in api.output(key)


def test_a_new_host_finds_queued_and_running_jobs(api, host, slurm):
    running, queued = api.command("echo up; cat", on="cluster"), api.command("true", on="held")
    api.wait(running, "up")
    host.stop()
    host.start()
    until_state(api, running, "running", "on node1")
    until_state(api, queued, "queued", "BeginTime")
    api.post(f"{running}/input", input="\x04")
    assert api.wait(running)["exitCode"] == 0


@pytest.mark.parametrize("victim", ["holder", "wrapper and srun"])
def test_killed_helpers_leave_no_allocation(api, slurm, victim):
    key = api.command(OUTLIVES_SRUN, on="cluster")
    pid = pid_of(api, key)
    wrapper = psutil.Process(details(api, key)["pid"])
    wrapper.parent().kill() if victim == "holder" else kill_wrapper_and_srun(api, key)
    assert api.wait(key)["exitCode"] is None
    eventually(lambda: not slurm.jobs() and not is_running(pid), "the job to be cancelled")


def test_a_job_is_cancelled_once_the_controller_answers_again(api, slurm, sandbox):
    deaf, refused = sandbox.root / "deaf", sandbox.root / "refused"
    fails_once = f"[ -e {refused} ] || {{ touch {refused}; exit 1; }}"
    env = path_with(sandbox, squeue=f"[ ! -e {deaf} ] || exit 1", scancel=fails_once)
    pid = pid_of(api, key := api.command(OUTLIVES_SRUN, on="cluster", env=env))
    deaf.touch()
    kill_wrapper_and_srun(api, key)
    api.wait(key)
    deaf.unlink()
    eventually(lambda: not slurm.jobs() and not is_running(pid), "the job to be cancelled")


def test_a_job_is_known_by_its_tag_and_not_by_its_id(api, host, slurm):
    other = slurm.run("sbatch", "--parsable", "--begin=now+1hour", "--output=/dev/null", "--wrap=true")
    key = api.command(OUTLIVES_SRUN, **target(host, "--comment", "my own"))
    job, run = until_state(api, key, "running")["jobId"], details(api, key)["runId"]
    assert slurm.run("squeue", "--noheader", f"--jobs={job}", "--format=%k").startswith("my own ")
    [notes] = (host.sandbox.sessions / "stores" / "0" / "runs" / run).glob("*.slurm")
    notes.write_text(json.dumps({**json.loads(notes.read_text()), "job": other}))  # As on another cluster.
    kill_wrapper_and_srun(api, key)
    api.wait(key)
    eventually(lambda: job not in slurm.jobs(), "the job to be cancelled")
    assert slurm.jobs() == [other]
    slurm.run("scancel", other)


def test_the_cluster_that_a_target_names_is_the_one_that_is_asked(api, host, slurm, sandbox):
    """Real clusters need slurmdbd. Here ours answers only to the name "far"."""
    only_far = '[ "$SLURM_CLUSTERS" = far ] || exit 1; unset SLURM_CLUSTERS; echo "CLUSTER: far"'
    no_option = 'for word; do shift; [ "$word" = --clusters=far ] || set -- "$@" "$word"; done'
    env = path_with(sandbox, srun=no_option, squeue=only_far, scancel=only_far, sinfo=only_far)
    there = {"env": env, "tty": False, "grace": 25, **target(host, "--clusters=far")}
    polite, killed = api.command(SAVES_ON_CTRL_C, **there), api.command(OUTLIVES_SRUN, **there)
    api.wait(polite, "working")
    assert api.post(f"{polite}/stop")["exitCode"] == 0
    assert until_state(api, killed, "running")["address"] == "127.0.0.1"
    kill_wrapper_and_srun(api, killed)
    eventually(lambda: not slurm.jobs(), "the job to be cancelled")


@pytest.mark.parametrize("tty", [True, False])
def test_a_job_that_somebody_cancels_did_not_succeed(api, slurm, tty):
    key = api.command(EXITS_ON_TERM, on="cluster", tty=tty)
    api.wait(key, "up")
    running = details(api, key)
    with slurm.long_epilog():
        slurm.run("scancel", running["remote"]["jobId"])
        eventually(lambda: not is_running(running["pid"]), "the wrapper to end")
    assert api.wait(key)["endReason"] == "stopped"


def test_a_step_that_somebody_cancels_did_not_succeed(api, host, slurm):
    job = until_state(api, api.command("cat", on="cluster"), "running")["jobId"]
    key = api.command(EXITS_ON_TERM, tty=False, **target(host, f"--jobid={job}", "--overlap"))
    api.wait(key, "up")
    slurm.run("scancel", "--signal=TERM", f"{job}.1")
    assert api.wait(key)["endReason"] == "stopped"


def test_what_slurm_says_of_another_step_is_only_output(api):
    said = "srun: Job step aborted; *** STEP 0.0 ON node1 CANCELLED AT noon ***"
    key = api.command(f"echo '{said}' >&2", on="cluster", tty=False)
    assert api.wait(key)["endReason"] == "exited"


def test_a_task_whose_failure_ends_the_others_is_a_failure(api, host):
    there = target(host, "--ntasks=2", "--kill-on-bad-exit")
    key = api.command('[ "$SLURM_PROCID" = 1 ] && exec sleep 600; exit 3', tty=False, **there)
    assert api.wait(key)["endReason"] == "exited"


def test_a_job_that_jupyter_runs_in_is_neither_used_nor_cancelled(api, slurm):
    outer = api.command("echo up; cat", on="cluster")
    api.wait(outer, "up")
    job = details(api, outer)["remote"]["jobId"]
    inside = {"PATH": os.environ["PATH"], **slurm.env, "SLURM_JOB_ID": job, "SLURM_NTASKS": "400"}
    key = api.command("echo up; cat", on="cluster", baseEnv=inside)
    api.wait(key, "up")
    assert details(api, key)["remote"]["jobId"] != job
    api.post(f"{key}/stop")
    assert slurm.jobs() == [job]


@pytest.mark.parametrize("how", ["stop", "killed helpers"])
def test_a_step_in_the_users_own_job_leaves_that_job_alone(api, host, slurm, how):
    outer = api.command("echo up; cat", on="cluster")
    api.wait(outer, "up")
    job = details(api, outer)["remote"]["jobId"]
    key = api.command(IGNORES_SIGNALS, grace=0, **target(host, f"--jobid={job}"))
    pid = pid_of(api, key)
    api.post(f"{key}/stop") if how == "stop" else kill_wrapper_and_srun(api, key)
    eventually(lambda: not is_running(pid), "the step to end")
    assert slurm.jobs() == [job]


def test_a_shell_takes_turns_is_resized_and_restarts(api, slurm):
    key = api.shell(on="cluster", shell="bash", grace=25)
    assert api.post(f"{key}/exec", command="x=$SLURMD_NODENAME; (exit 3)")["exitCode"] == 3
    assert api.post(f"{key}/exec", command="echo $x")["output"] == "node1\n"
    api.post(f"{key}/resize", cols=100, rows=30)
    eventually(lambda: api.post(f"{key}/exec", command="stty size")["output"] == "30 100\n", "the new size")
    api.post(f"{key}/restart")
    assert api.post(f"{key}/exec", command='echo "[$x]"')["output"] == "[]\n"
    api.delete(key)
    assert slurm.jobs() == []


def test_time_in_the_queue_does_not_make_a_service_late(api, slurm):
    key = api.command("echo starting; read; echo up; cat", on="held", ready={"text": "up", "timeout": 1})
    job = until_state(api, key, "queued", "job ")["jobId"]
    api.wait(api.command("sleep 1.2"))
    assert details(api, key)["readiness"] == "waiting"
    let_it_start(slurm, job)
    eventually(lambda: details(api, key)["readiness"] == "late", "its own time to run out")


def test_a_service_is_ready_at_its_nodes_address(api):
    service = until_ready(api, api.command(SERVE, on="cluster", ready={"port": "auto"}))
    assert b"jupyter-sessions.toml" in fetch(service["urls"][0])


@pytest.mark.parametrize(
    ("target", "said"), [("wrong", "invalid partition"), ("elsewhere", "/no/such/folder")]
)
def test_a_job_that_cannot_run_fails_with_the_cause(api, target, said):
    key = api.command("echo ran", on=target)
    exit = api.wait(key)
    assert exit["endReason"] == "exited" and exit["exitCode"] > 0
    assert said in api.output(key) and "ran\n" not in api.output(key)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("--output=log", "--output"),
        ("--out log", "--output"),
        ("-N1 -olog", "--output"),
        ("-le log", "--error"),
    ],
)
def test_a_timeout_is_refused_where_the_start_would_be_hidden(host, options, named):
    body = {"cwd": host.api.cwd, "mode": "command", "command": "true", "tty": False, "timeout": 60}
    reply = host.api.request("POST", "create", {**body, **target(host, *options.split())})
    assert reply.status == 400 and named in reply.json["message"]


def test_echo_can_be_off_on_the_node(api):
    key = api.command("read line; echo got $line", on="cluster", echo=False)
    until_state(api, key, "running")
    api.post(f"{key}/input", input="data\n")
    api.wait(key)
    assert api.output(key) == "got data\n"


def test_output_can_go_to_a_file(api, host, sandbox):
    key = api.command("echo filed", tty=False, **target(host, f"--output={sandbox.root}/out"))
    assert api.wait(key)["exitCode"] == 0
    assert "filed" in (sandbox.root / "out").read_text().splitlines()


def test_with_several_clusters_nothing_is_cancelled_by_its_id(api, host, slurm, sandbox):
    no_option = 'for word; do shift; [ "$word" = -Mall ] || set -- "$@" "$word"; done'
    noted = f'[ "$SLURM_CLUSTERS" != all ] || touch {sandbox.root}/asked'
    env = path_with(sandbox, srun=no_option, squeue=noted, scancel=noted)
    pid_of(api, key := api.command(OUTLIVES_SRUN, env=env, tty=False, grace=0.2, **target(host, "-Mall")))
    assert api.post(f"{key}/stop")["endReason"] == "stopped"
    assert slurm.jobs() == [] and not (sandbox.root / "asked").exists()


def test_without_srun_it_says_so(api):
    body = {"cwd": api.cwd, "on": "cluster", "env": {"PATH": "/nowhere"}}
    assert api.request("POST", "create", body).json["code"] == "SLURM_MISSING"


def test_slurm_through_ssh(api, host, slurm, sandbox):
    sshd = Sshd(sandbox, slurm.env)
    host.sandbox.write(
        "jupyter-sessions.toml", SLURM_TARGETS + sshd.target("far", more='slurm = ["--begin=now+1hour"]')
    )
    key = api.command(SERVE, on="far", ready={"port": "auto"})
    queued = until_state(api, key, "queued", "BeginTime")
    assert queued["detail"] == f"box, job {queued['jobId']}: BeginTime"
    let_it_start(slurm, queued["jobId"])
    assert b"jupyter-sessions.toml" in fetch(until_ready(api, key)["urls"][0])
    assert api.post(f"{key}/stop")["endReason"] == "stopped"
    assert slurm.jobs() == []
    shell = api.shell(on="far", shell="bash", rcFiles=False)
    let_it_start(slurm, until_state(api, shell, "queued", "job ")["jobId"])
    assert api.post(f"{shell}/exec", command="echo $SLURMD_NODENAME")["output"] == "node1\n"
    api.delete(shell)


def test_twenty_starts_and_a_wait_make_a_sweep_that_slurm_queues(api, host, slurm):
    cell = """if True:
        import pathlib
        %load_ext jupyter_sessions
        for seed in range(20):
            %session start --on cluster --name seed-{seed} --expand -- sh task {seed}
        print("The list")
        %session list
        pathlib.Path("go").touch()
        %session wait 'seed-*'
    """
    host.sandbox.write("task", 'until [ -e go ]; do sleep 0.1; done; echo "$SLURM_JOB_ID" > "result-$1"')
    host.sandbox.write("sweep.ipy", cell)
    printed = run_python(host, "-m", "IPython", "sweep.ipy")
    assert printed.partition("The list")[2].count("queued") >= 20 - slurm.CPUS
    assert len({path.read_text() for path in host.sandbox.project.glob("result-*")}) == 20
    assert [each["exitCode"] for each in api.get("sessions")["sessions"]] == [0] * 20


def test_a_captured_task_has_exact_streams(api, host):
    code = (
        "import jupyter_sessions as js; data = bytes(range(256)) * 999\n"
        "s = js.run(command='cat; printf err >&2', input=data, on='cluster', quiet=True)\n"
        "print(s.stdout == data, s.stderr)"
    )
    assert run_python(host, "-c", code) == "True b'err'\n"
