"""Jobs and sweeps as Slurm's batch jobs, on two real nodes: from the cluster itself, and over a real sshd."""

import contextlib
import json
import random
import re
import sys
import types
from pathlib import Path

import psutil
import pytest

from jupyter_sessions.host.schedule.batches.cluster import calls
from jupyter_sessions.store import disk
from tests.queues.steps import lines, until_lines
from tests.remote.cluster import EXITS_ON_TERM, let_it_start, path_with
from tests.remote.daemons import SLURM_TARGETS, Slurm, Sshd
from tests.support.cli import Cli
from tests.support.hosts import ForkedStandalone
from tests.support.kernels import Kernel
from tests.support.waiting import eventually, need


@pytest.fixture(scope="module")
def slurm(module_sandbox):
    urgent = "PartitionName=urgent Nodes=ALL PriorityTier=2\nPreemptType=preempt/partition_prio"
    config = f"MaxArraySize=21\n{urgent}\nPreemptMode=REQUEUE"
    return Slurm(module_sandbox, nodes=2, config=config)


@pytest.fixture(scope="module")
def sshd(far, slurm):
    return Sshd(far, slurm.env)


@pytest.fixture(scope="module")
def host(module_sandbox, slurm, sshd, far):
    far_target = sshd.target("far", more=f'slurm = []\ncwd = "{far.project}"')
    module_sandbox.write("jupyter-sessions.toml", SLURM_TARGETS + far_target)
    return ForkedStandalone(module_sandbox, slurm.env).start()


@pytest.fixture
def cli(module_sandbox, slurm, host):
    def call(options, command=None, code=0, env=None):
        argv = [*options.split(), *(["--", command] if command else [])]
        done = Cli(module_sandbox)(*argv, env={**slurm.env, **(env or {})}, code=code)
        return done.stdout if "--json" in options else done.stdout + done.stderr

    yield call
    host.api.post("force-kill", cwd=host.api.cwd)
    eventually(lambda: not slurm.jobs(), "the queue to empty")
    assert "Traceback" not in host.log


@pytest.fixture
def no_host(host, module_sandbox, far):
    """Meanwhile, nothing of ours runs outside Slurm's jobs, and afterwards it is as after a reboot."""

    def kill_all():
        found = []
        for process in [*module_sandbox.processes(), *far.processes()]:
            with contextlib.suppress(psutil.Error):
                is_ours = any("jupyter_sessions" in word for word in process.cmdline())
                found += [process] if is_ours and "SLURM_JOB_ID" not in process.environ() else []
        for process in found:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        return not found

    @contextlib.contextmanager
    def block():
        psutil.Process(host.process.pid).suspend()
        module_sandbox.forget_variables()  # Or its nursery would start the next host.
        host.kill()
        eventually(kill_all, "our processes to end")
        try:
            yield
        finally:
            host.start()

    return block


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log"


@pytest.fixture
def gate(tmp_path):
    path = tmp_path / "gate"
    return types.SimpleNamespace(wait=f"until [ -e {path} ]; do sleep 0.1; done", open=path.touch)


def info(cli, name):
    return json.loads(cli(f"info {name} --json"))


def rows(cli, name, *columns):
    return [tuple(row[each] for each in columns) for row in info(cli, name)["rows"]]


def results(cli, name):
    return [each["result"] for each in info(cli, name)["attempts"]]


def session(host, name):
    return host.api.get("sessions", name=name)["sessions"][-1]


def tasks(slurm, columns="%i"):
    return slurm.run("squeue", "--noheader", "--array", "--states=PD,R", f"--format={columns}").splitlines()


def until_empty(slurm, timeout=30):
    eventually(lambda: not slurm.jobs(), "Slurm's jobs to end", timeout)


def test_a_sweep_over_ssh_needs_no_process_of_ours(cli, no_host, module_sandbox, slurm, gate):
    command = f"{gate.wait}; echo $SLURMD_NODENAME > {{dir}}/node; echo loss $((n * n))"
    cli("sweep --name fifty --on far --over n=1..50 --jobs 8 --metric loss --no-wait", command)
    assert len(tasks(slurm)) == 50
    with no_host():
        gate.open()
        until_empty(slurm, 300)
    kernel = Kernel(module_sandbox)
    kernel.patience = 120
    kernel.run("import pathlib; found = js.get_sweep('fifty'); found.wait(); rows = found.rows()")
    table = kernel.value("[[row['n'], row['loss'], row['result']] for row in rows]")
    assert table == [[n, n * n, "succeeded"] for n in range(1, 51)]
    folders = kernel.value("[row['dir'] for row in rows]")
    assert all(each.startswith(f"{module_sandbox.project}/runs/") for each in folders)
    nodes = kernel.value("[pathlib.Path(row['dir'], 'node').read_text().strip() for row in rows]")
    assert set(nodes) == {"node1", "node2"}
    kernel.close()


@pytest.mark.parametrize("on", ["cluster", "far"])
def test_a_job_is_followed_live_and_leaves_nothing_there(cli, host, slurm, gate, module_sandbox, far, on):
    burn = f"{sys.executable} -c 'x = bytearray(50_000_000); sum(range(2_000_000))'"
    command = f"{burn}; echo cols $(tput cols) $SECRET; {gate.wait}; echo loss 0.5; exit 3"
    cli(f"submit --name live --on {on} --metric loss --env SECRET=hunter2 --slurm=--nodelist=node2", command)
    assert tasks(slurm, "%j") == ["live"]
    cli("wait live --text hunter2")
    assert "cols 400 hunter2" in cli("logs live")
    assert session(host, "live")["remote"]["detail"] == f"job {slurm.jobs()[0]} on node2"
    cli(f"submit --name local-{on}", "true")  # It has taken no slot here.
    cli(f"wait local-{on}")
    assert "standard input" in cli("send live hello", code=1)
    (folder,) = (far if on == "far" else module_sandbox).sessions.glob("slurm.batches/*")
    assert not folder.parent.stat().st_mode & 0o077
    files = [each for each in folder.rglob("*") if each.is_file() and each.suffix != ".log"]
    assert not any(b"hunter2" in each.read_bytes() for each in files)
    gate.open()
    cli("wait live", code=3)
    found = info(cli, "live")
    assert found["metrics"] == {"loss": 0.5}
    assert found["cpu_seconds"] > 0 and found["peak_memory_bytes"] > 50_000_000
    eventually(lambda: not folder.exists(), "its batch to be erased")


def test_a_sweep_is_split_to_fit_and_keeps_its_limit(cli, slurm, sandbox, log):
    env = path_with(sandbox, sbatch=f'echo "$@" >> {log}')
    cli("sweep --name split --on held --over n=1..45 --jobs 3 --no-wait", "true", env=env)
    assert re.findall(r"--array=(\S+)", log.read_text()) == ["1-20%3", "1-20%3", "1-5%3"]
    first, second, _ = sorted(set(tasks(slurm, "%F")), key=int)
    assert [re.findall(r"afterany:(\S+)", line) for line in lines(log)] == [
        [],
        [first],
        [f"{first}:{second}"],
    ]
    cli("stop split")
    assert slurm.jobs() == []
    assert set(rows(cli, "split", "phase", "started_at")) == {("ended", None)}


def test_what_the_site_has_no_room_for_follows_later(cli, sandbox, gate, log):
    refusal = "echo 'sbatch: error: AssocMaxSubmitJobLimit' >&2; exit 1"
    env = path_with(sandbox, sbatch=f'case "$*" in *--array=1-[12]%*) ;; *) {refusal};; esac')
    command = f"{gate.wait}; echo $n >> {log}"
    said = cli("sweep --name limited --on cluster --over n=1..4 --jobs 2 --no-wait", command, env=env)
    assert "must keep running here: the site limits" in said
    gate.open()
    assert "must keep running" not in cli("wait limited")
    assert sorted(lines(log)) == ["1", "2", "3", "4"]


def test_a_job_gives_up_if_its_need_fails_as_the_site_refuses_it(cli, host, sandbox, gate, log):
    cli("submit --name need --on cluster", f"{gate.wait}; exit 1")
    refusal = "echo 'sbatch: error: AssocMaxSubmitJobLimit' >&2; exit 1"
    env = path_with(sandbox, sbatch=f"echo asked > {log}; while [ -e {log} ]; do sleep 0.1; done; {refusal}")
    options = ["submit", "--name", "dependant", "--on", "cluster", "--after", "need"]
    client = Cli(host.sandbox).begin(*options, "--", "true", env=env)
    until_lines(log, 1)
    gate.open()
    cli("wait need", code=1)
    log.unlink()
    client.wait()
    eventually(lambda: session(host, "dependant")["phase"] == "ended")
    assert "need" in cli("wait dependant", code=1)


def test_a_queued_job_leaves_slurm_before_its_replacement_is_submitted(cli, host, sandbox, slurm, log):
    real = 'PATH=${PATH#*:} scancel "$@"'
    env = path_with(sandbox, sbatch=f"echo sbatch >> {log}", scancel=f"{real}; echo scancel >> {log}; exit")
    cli("submit --name replaced --on held", "true", env=env)
    host.api.post(f"{session(host, 'replaced')['runId']}/rerun", env={"A": "1"})
    assert lines(log) == ["sbatch", "scancel", "sbatch"]
    assert slurm.jobs() == [session(host, "replaced")["remote"]["jobId"]]


@pytest.mark.parametrize("verb", ["submit", "sweep --over n=1,2 --no-wait"])
def test_a_refusal_comes_at_once(cli, verb):
    assert "invalid partition" in cli(f"{verb} --on wrong", "true", code=1)
    assert "Use `sweep`" in cli(f"{verb} --on cluster --slurm=--array=1-2", "true", code=1)


def test_retries_and_after_need_no_host(cli, no_host, slurm, gate, log):
    flaky = f"{gate.wait}; echo try $n >> {log}; [ $(grep -c 'try '$n {log}) = 2 ]"
    cli("sweep --name flaky --on cluster --over n=1,2 --jobs 2 --retries 2 --no-wait", flaky)
    cli("submit --name second --on cluster --after flaky --retries 1", f"echo second >> {log}; exit 4")
    cli("submit --name third --on cluster --after second", f"echo third >> {log}")
    with no_host():
        gate.open()
        until_empty(slurm, 60)
    cli("wait flaky")
    cli("wait second", code=4)
    assert 'it needs "second", which failed with exit code 4' in cli("wait third", code=1)
    assert sorted(lines(log)[:4]) == ["try 1", "try 1", "try 2", "try 2"] and lines(log)[4:] == ["second"] * 2
    assert results(cli, "flaky-1") == ["failed", "succeeded"]


def test_what_slurm_ran_after_a_job_is_kept_though_that_jobs_folder_is_lost(cli, no_host, slurm, gate):
    cli("submit --name bare --on far", f"{gate.wait}; rmdir {{dir}}")
    cli("submit --name ran --on far --after bare", "true")
    cli("sweep --name all-ran --on far --after bare --over n=1,2 --no-wait", "true")
    cli("sweep --name waited --on far --after bare --over n=1,2 --no-wait --slurm=--hold", "true")
    with no_host():
        gate.open()
        eventually(lambda: tasks(slurm, "%j") == ["waited"] * 2, timeout=60)
    cli("wait ran")
    cli("wait all-ran")
    assert 'it needs "bare", which was lost' in cli("wait waited", code=1)
    until_empty(slurm)


def test_a_job_that_comes_after_a_local_one_says_that_it_needs_a_host(cli, slurm, gate):
    cli("submit --name here", gate.wait)
    assert "must keep running here" in cli("submit --name there --on cluster --after here", "true")
    cli("submit --name never --on cluster --after here", "true")
    assert "must keep running" not in cli("stop never")
    assert slurm.jobs() == []
    gate.open()
    assert "must keep running" not in cli("wait there")


def test_a_stop_gives_ctrl_c_and_no_retry(cli, slurm, log):
    command = f"trap 'echo saved $n; exit 1' INT; echo $n >> {log}; while :; do sleep 0.05; done"
    cli("sweep --name stopped --on cluster --over n=1..4 --jobs 2 --retries 1 --no-wait", command)
    until_lines(log, 2)
    cli("stop stopped --grace 20")
    until_empty(slurm)
    assert rows(cli, "stopped", "result")[:2] == [("stopped",)] * 2
    assert "saved 1" in cli("logs stopped-1")
    assert len(lines(log)) == 2


def test_a_stop_during_an_outage_keeps_what_had_ended(cli, sshd, slurm, gate):
    cli("submit --name done --on far --slurm=--hold", "echo result")
    cli("submit --name waits --on far --slurm=--hold", "true")
    with sshd.down():
        slurm.run("scontrol", "release", min(slurm.jobs(), key=int))
        eventually(lambda: len(slurm.jobs()) == 1)
        for name in ("done", "waits"):
            assert "It will be stopped once" in cli(f"stop {name}", code=1)
    cli("stop waits")
    assert "result" in cli("wait done") + cli("logs done")
    until_empty(slurm)


def test_a_stop_during_an_outage_keeps_the_attempts_that_were_made(cli, sshd, slurm, gate, log):
    command = f"{gate.wait}; echo try >> {log}; [ $(wc -l < {log}) = 2 ] && echo result"
    cli("sweep --name unseen --on far --over n=1 --retries 2 --no-wait", command)
    with sshd.down():
        gate.open()
        until_empty(slurm, 60)
        cli("stop unseen", code=1)
    cli("stop unseen")
    assert results(cli, "unseen-1") == ["failed", "succeeded"]
    assert "result" in cli("logs unseen-1")


def test_a_stop_during_an_outage_reaches_a_later_attempt(cli, sshd, slurm, gate, log):
    second = f"trap 'echo saved; exit 1' INT; echo up >> {log}; while :; do sleep 0.05; done"
    command = f"{gate.wait}; [ -e {log} ] || {{ touch {log}; exit 1; }}; {second}"
    cli("submit --name later --on far --retries 2 --grace 20", command)
    with sshd.down():
        gate.open()
        until_lines(log, 1)
        cli("stop later", code=1)
    cli("stop later")
    eventually(lambda: results(cli, "later") == ["failed", "stopped"])
    assert "saved" in cli("logs later")


@pytest.mark.parametrize("verb", ["submit", "sweep --over n=1 --no-wait"])
def test_a_force_kill_gives_up_the_copy_of_a_folder(cli, host, module_sandbox, verb):
    cli(f"{verb} --name endless --on far", "truncate -s 100G {dir}/big")
    eventually(lambda: list(module_sandbox.project.glob("runs/.coming-*/*/big")), "the copy to begin")
    host.api.post("force-kill", cwd=host.api.cwd)
    eventually(lambda: not list(module_sandbox.project.glob("runs/.coming*")))


def test_a_job_that_slurm_cancels_has_not_succeeded(cli, slurm):
    cli("submit --name cancelled --on cluster --retries 1", EXITS_ON_TERM)
    cli("wait cancelled --text up")
    slurm.run("scancel", *slurm.jobs())
    assert "Slurm cancelled it" in cli("wait cancelled", code=1)
    assert results(cli, "cancelled") == ["stopped"]


def test_a_preempted_job_is_another_attempt(cli, no_host, slurm, log):
    command = f"echo run >> {log}; [ $(wc -l < {log}) = 2 ] || {{ {EXITS_ON_TERM}; }}"
    cli("submit --name preempted --on cluster --slurm=--nodelist=node1", command)
    until_lines(log, 1)
    (job,) = slurm.jobs()
    with no_host():
        slurm.run("srun", "--partition=urgent", "--nodelist=node1", f"--cpus-per-task={Slurm.CPUS}", "true")
        eventually(lambda: tasks(slurm, "%T") == ["PENDING"])
        slurm.run("scontrol", "update", f"JobId={job}", "StartTime=now+2")  # A node refuses it for a second.
        until_empty(slurm, 60)
    cli("wait preempted")
    first, second = info(cli, "preempted")["attempts"]
    assert (first["result"], second["result"]) == ("stopped", "succeeded")


def test_pause_takes_the_waiting_jobs_back(cli, slurm, gate, log):
    cli("sweep --name paused --on cluster --over n=1..4 --jobs 2 --no-wait", f"echo $n >> {log}; {gate.wait}")
    until_lines(log, 2)
    cli("queue paused --pause")
    eventually(lambda: tasks(slurm, "%T") == ["RUNNING"] * 2)
    cli("queue paused --resume")
    eventually(lambda: len(tasks(slurm)) == 4)
    gate.open()
    cli("wait paused")
    assert sorted(lines(log)) == ["1", "2", "3", "4"]


@pytest.fixture
def resumed_after(cli):
    yield
    cli("queue default --resume")


@pytest.mark.parametrize("paused", ["told", "default"])
def test_a_pause_returns_once_slurm_knows_of_it(cli, resumed_after, no_host, slurm, sshd, gate, log, paused):
    queue = "--queue default" * (paused == "default")
    cli(f"sweep --name told --on far --over n=1..3 --no-wait {queue}", f"echo $n >> {log}; {gate.wait}")
    until_lines(log, 1)
    cli(f"queue {paused} --pause")
    with no_host():
        assert tasks(slurm, "%T") == ["RUNNING"]
    with sshd.down():
        assert "Slurm will be told once it answers" in cli(f"queue {paused} --pause", code=1)
    cli("stop told")


def test_a_resume_returns_once_slurm_has_the_jobs(cli, resumed_after, slurm, gate):
    cli("queue default --pause")
    cli("submit --name resumed --on far", gate.wait)
    cli("queue default --resume")
    assert len(tasks(slurm)) == 1


@pytest.mark.parametrize("verb", ["submit", "sweep --over n=1,2 --no-wait --queue default"])
def test_a_resume_in_an_outage_fails_and_loses_nothing(cli, resumed_after, module_sandbox, sshd, far, verb):
    name, projects = f"unsent{verb[:5]}", module_sandbox.project / "jupyter-sessions.toml"
    unused = sshd.target(name, more=f'slurm = ["--job-name={name}"]\ncwd = "{far.project}"')
    projects.write_text(f"{projects.read_text()}\n{unused}")
    cli("queue default --pause")
    cli(f"{verb} --name {name} --on {name}", "true")
    with sshd.down():
        assert "Slurm will be told once it answers" in cli("queue default --resume", code=1)
    cli("queue default --resume")
    cli(f"wait {name}")


@pytest.mark.slow
def test_an_outage_that_shows_before_a_resume_is_stored_loses_no_sweep(inside, threaded, monkeypatch):
    need("ssh")
    target = 'ssh = "box"\nssh_args = ["-oProxyCommand=false"]\nslurm = []'
    inside.write("jupyter-sessions.toml", f"[targets.down]\n{target}")
    host, cli, fsync = threaded(), Cli(inside), disk.fsync
    cli("queue", "default", "--pause")
    cli("sweep", "--over", "n=1,2", "--no-wait", "--queue", "default", "--on", "down", "--", "true")
    (sweep,) = host.runtime.sessions.runs.values()

    def slowly(path):
        if Path(path).stem == "queues":
            eventually(lambda: sweep.remote or sweep.exit, "the hand-over to fail")
        fsync(path)

    monkeypatch.setattr(disk, "fsync", slowly)
    assert "Slurm will be told once it answers" in cli("queue", "default", "--resume", code=1).stderr
    assert sweep.exit is None


def test_an_edit_holds_a_job_that_waits_for_its_turn(cli, resumed_after, module_sandbox, host, far):
    for end in (module_sandbox, far):
        end.write("turn.sh", "echo old")
    cli("queue default --pause")
    cli("submit --name turn --on far", "sh turn.sh")
    module_sandbox.write("turn.sh", "echo new")
    cli("queue default --resume")
    assert session(host, "turn")["label"]["word"] == "held"
    far.write("turn.sh", "echo new")
    eventually(lambda: session(host, "turn")["label"]["word"] != "held")
    cli("wait turn --text new")


def test_the_first_call_to_a_new_host_knows_what_has_ended(cli, no_host, slurm, gate):
    cli("sweep --name morning --on far --over n=1..3 --jobs 3 --no-wait", f"{gate.wait}; exit 1")
    with no_host():
        gate.open()
        until_empty(slurm)
    assert "3 jobs" in cli("retry morning")


def test_a_flood_in_one_batch_leaves_room_for_the_next(tmp_path, monkeypatch):
    monkeypatch.setattr(calls, "random", random.Random(0))
    idle = {"job": "1", "erase": False, "stops": {}, "withdrawn": [], "limit": None}
    batches = [{**idle, "key": key, "turns": {"1": 1}, "copied": {"1": {}}} for key in ("flood", "quiet")]
    for key, size in ("flood", 1000), ("quiet", 1):
        (attempt := tmp_path / key / "1_1").mkdir(parents=True)
        (attempt / f"{0:016}.log").write_bytes(b"y" * size)
    (attempt / "state").write_text(json.dumps({"exit": {}, "isRetried": False}))
    order = {"batches": batches, "room": 10, "asks": False}
    looks = [calls._Look(tmp_path, order).reply["batches"] for _ in range(10)]
    assert not any(each["flood"]["news"]["1"]["isOver"] for each in looks)
    quiet = [each["quiet"]["news"]["1"] for each in looks]
    assert {("exit" in each, each["isOver"]) for each in quiet} == {(True, False), (False, True)}


def test_a_job_notes_its_untracked_settings_as_it_begins(cli, module_sandbox, host, slurm, log):
    def submit(verb, *more):
        cli(f"{verb} --name set{verb} --on cluster --once {' '.join(more)}", f"cat new.json >> {log}")

    first = module_sandbox.write("new.json", "1\n")
    submit("sweep", "--over n=1 --no-wait --slurm=--hold")
    submit("submit", "--slurm=--hold")
    first.rename(kept := first.with_name("kept"))
    first.write_text("2\n")
    for job in slurm.jobs():
        slurm.run("scontrol", "release", job)
    cli("wait setsubmit setsweep")
    assert rows(cli, "setsweep", "notes") == [("new.json changed after the sweep was submitted.",)]
    kept.replace(first)
    submit("submit", "--slurm=--hold")
    slurm.run("scontrol", "release", session(host, "setsubmit")["remote"]["jobId"])
    cli("wait setsubmit")
    assert lines(log) == ["2", "2", "1"]


def test_a_python_job_gives_its_first_tasks_result_and_is_refused_for_other_code(cli, module_sandbox, slurm):
    module_sandbox.write("ranks.py", "import os\ndef rank(): return os.environ['SLURM_PROCID']")
    kernel = Kernel(module_sandbox, env=slurm.env)
    kernel.run("import ranks; job = js.submit(ranks.rank, on='cluster', slurm=['--nodes=2'])")
    assert kernel.value("job.result()") == "0"
    assert "ranks.py (missing there)" in str(kernel.execute("js.submit(ranks.rank, on='far')").error)
    kernel.close()


def test_tasks_whose_code_has_changed_are_held(cli, no_host, module_sandbox, host, slurm, gate, log):
    script = module_sandbox.write("job.sh", f"echo old $1 >> {log}; {gate.wait}\n")
    cli("sweep --name edited --on cluster --over n=1..3 --no-wait", "sh job.sh {n}")
    cli("submit --name alone --on cluster --slurm=--hold", "sh job.sh alone")
    until_lines(log, 1)
    module_sandbox.write("new", f"echo new $1 >> {log}\n").replace(script)
    slurm.run("scontrol", "release", session(host, "alone")["remote"]["jobId"])
    gate.open()
    until_empty(slurm)
    for name in ("edited", "alone"):
        eventually(lambda name=name: session(host, name)["label"]["word"] == "held")
    assert lines(log) == ["old 1"]
    cli("queue edited --resume")
    cli("wait edited")
    assert lines(log) == ["old 1", "new 2", "new 3"]
    first, second, third = rows(cli, "edited", "code")
    assert first != second == third
    assert "is held: job.sh changed" in cli("wait alone", code=1)
    cli("restart alone")
    slurm.run("scontrol", "release", session(host, "alone")["remote"]["jobId"])
    eventually(lambda: lines(log)[3:] == ["new alone"])


def test_an_edit_that_keeps_an_old_time_is_noted(cli, module_sandbox, gate):
    """As `rsync -a` makes one."""
    script, new = module_sandbox.write("synced.sh", f"echo up; {gate.wait}"), module_sandbox.write("new", "")
    cli("submit --name synced --on cluster", "sh synced.sh")
    cli("wait synced --text up")
    new.replace(script)
    gate.open()
    cli("wait synced")
    assert info(cli, "synced")["edited_files"] == ["synced.sh"]


def test_a_snapshot_is_sent_and_results_are_reused(cli, module_sandbox, far, log):
    module_sandbox.write("sent.sh", f"echo $1 >> {log}; cat data > $2/out")
    (far.project / "data").write_text("theirs")
    for values in ("1", "1,2"):
        options = f"--on far --snapshot --over n={values} --sources data --generates {{dir}}/out"
        cli(f"sweep --name sent {options}", "sh sent.sh {n} {dir}")
    assert lines(log) == ["1", "2"]
    assert [Path(folder, "out").read_text() for (folder,) in rows(cli, "sent", "dir")] == ["theirs"] * 2


@pytest.mark.parametrize("dies", ["before", "after"])
def test_a_host_that_dies_at_sbatch_neither_loses_nor_doubles_a_job(cli, host, slurm, sandbox, log, dies):
    waiting, real = sandbox.root / "waiting", "PATH=${PATH#*:} sbatch"
    once = (
        f'{f"""{real} "$@" > /dev/null""" if dies == "after" else ":"}; echo $$ >> {waiting}; exec sleep 600'
    )
    env = {**slurm.env, **path_with(sandbox, sbatch=f"[ -e {waiting} ] || {{ {once}; }}")}
    options = f"sweep --name {dies} --on cluster --over n=1..4 --jobs 2 --no-wait".split()
    client = Cli(host.sandbox).begin(*options, "--", f"echo $n >> {log}", env=env)
    (pid,) = until_lines(waiting, 1)
    client.kill()
    (host.sandbox.sessions / "run/0/takeover.json").unlink()
    host.kill()
    psutil.Process(int(pid)).kill()
    host.start()
    cli(f"wait {dies}")
    until_empty(slurm)
    assert sorted(lines(log)) == ["1", "2", "3", "4"]


def test_a_job_that_slurm_was_given_twice_runs_once(cli, slurm, sandbox, gate, log):
    script = sandbox.root / "script"
    twice = f'cat > {script}; PATH=${{PATH#*:}} sbatch "$@" < {script} > /dev/null; exec < {script}'
    env = path_with(sandbox, sbatch=twice)
    cli("submit --name twice --on cluster", f"echo run >> {log}; {gate.wait}", env=env)
    eventually(lambda: len(slurm.jobs()) == 1, "one of the two to give way")
    gate.open()
    cli("wait twice")
    assert lines(log) == ["run"]


def test_a_job_whose_comment_the_site_replaces_is_still_followed(cli, slurm, sandbox):
    env = path_with(sandbox, sbatch='set -- "$@" --comment=billing')
    cli("submit --name renamed --on held", "true", env=env)
    eventually(lambda: re.search("BeginTime|not started", cli("list")), "squeue to be asked")
    let_it_start(slurm, *tasks(slurm))
    cli("wait renamed")


def test_a_job_with_stdin_keeps_srun(cli):
    cli("submit --name typed --on cluster --stdin", 'read line; echo "got $line in step $SLURM_STEP_ID."')
    eventually(lambda: "pending" not in cli("list"))
    cli("send typed hello")
    cli("wait typed")
    assert "got hello in step 0." in cli("logs typed")


def test_a_job_of_several_tasks_runs_each(cli):
    cli("submit --name both --on cluster --slurm=--nodes=2", "echo on $SLURMD_NODENAME")
    cli("wait both")
    assert {"on node1", "on node2"} <= set(cli("logs both").splitlines())
