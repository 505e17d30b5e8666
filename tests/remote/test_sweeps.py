"""`submit` and `sweep` with `--on`, on a real Slurm and over a real sshd."""

import json
import sys

import pytest

import jupyter_sessions as js
from tests.queues.steps import lines, until_lines
from tests.queues.test_metrics import TRAIN
from tests.remote.cluster import api, slurm
from tests.remote.daemons import SLURM_TARGETS
from tests.support.cli import Cli
from tests.support.hosts import ForkedStandalone
from tests.support.waiting import DEADLINE, eventually

__all__ = ["api", "slurm"]


@pytest.fixture(scope="module")
def host(module_sandbox, slurm, sshd):
    module_sandbox.write("jupyter-sessions.toml", SLURM_TARGETS + sshd.target("gpu"))
    return ForkedStandalone(module_sandbox, slurm.env).start()


@pytest.fixture
def cli(module_sandbox, slurm, api):
    def call(options, command=None, code=0):
        words = options.split() if isinstance(options, str) else options
        argv = [*words, *(["--", command] if command else [])]
        return Cli(module_sandbox)(*argv, env=slurm.env, code=code).stdout

    return call


def rows(cli, name, *columns):
    return [tuple(row[each] for each in columns) for row in json.loads(cli(f"info {name} --json"))["rows"]]


def test_slurm_runs_no_more_than_jobs_at_once(cli, slurm, gate, tmp_path):
    """The node has room for all four."""
    count = "squeue --noheader --states=RUNNING | wc -l"
    command = f'echo "held $({count})"; echo $SLURM_JOB_ID >> {tmp_path}/log; {gate.wait}; [ $n != 3 ]'
    cli(r"sweep --name s --on cluster --over n=1..4 --jobs 2 --metric held=held\s+(\d+) --no-wait", command)
    until_lines(tmp_path / "log", 2)
    gate.open()
    cli("wait s", code=1)
    assert rows(cli, "s", "exit_code") == [(0,), (0,), (1,), (0,)]
    assert max(rows(cli, "s", "held")) == (2,)
    assert len(set(ids := lines(tmp_path / "log"))) == len(ids) == 4


@pytest.mark.parametrize("target", ["cluster", "gpu"])
def test_a_function_runs_on_a_target(module_sandbox, slurm, api, monkeypatch, target):
    module_sandbox.enter(monkeypatch)
    for name, value in slurm.env.items():
        monkeypatch.setenv(name, value)
    batch = js.sweep(lambda n: 6 // n, over={"n": [2, 0]}, on=target, check=False)
    good, bad = batch.sessions
    assert good.result() == batch.rows()[0]["value"] == 3
    with pytest.raises(ZeroDivisionError):
        bad.result()


def test_a_job_of_a_named_queue_goes_to_slurm_when_it_has_a_slot(cli, slurm, tmp_path):
    cli("queue one --slots 1")
    cli("submit --name ahead --on held --queue one", "true")
    said = cli("submit --name behind --on cluster --queue one", f"echo $SLURM_JOB_ID > {tmp_path}/log")
    assert "must keep running here: it waits for a slot in one" in said
    (ahead,) = slurm.jobs()
    cli("stop ahead")
    cli("wait behind")
    assert lines(tmp_path / "log") == [f"{int(ahead) + 1}"]


def test_values_and_metrics_cross_ssh_as_they_are(cli, far):
    values = ["a b", "it's", '"$(echo no)"', "é;*"]
    command = 'printf "<%s>" {v} "$v"; echo; echo "home $HOME"; echo loss 9; echo loss 0.25'
    metrics = ["--metric=seen=(<.*>)", r"--metric=home=home (\S+)", r"--metric=loss=loss (\S+)"]
    options = ["--name=words", "--on=gpu", "--jobs=2", f"--over=v={','.join(values)}", *metrics]
    cli(["sweep", *options], command)
    wanted = [(value, f"<{value}><{value}>", str(far.home), 0.25) for value in values]
    assert rows(cli, "words", "v", "seen", "home", "loss") == wanted


@pytest.mark.parametrize("target", ["gpu", "cluster"])
def test_a_progress_bar_on_a_target_gives_its_whole_value(cli, tmp_path, target):
    (tmp_path / "train.py").write_text(TRAIN)
    command = f"{sys.executable} {tmp_path}/train.py 3.45e-5 0"
    cli(f"sweep --name bar-{target} --on {target} --over n=1 --metric val_loss", command)
    assert rows(cli, f"bar-{target}", "val_loss", "notes") == [(3.45e-5, "")]
    assert f"|{'█' * 20}|" in cli(f"run --tty --name one-{target} --on {target} --metric val_loss", command)
    assert json.loads(cli(f"info one-{target} --json"))["metrics"] == {"val_loss": 3.45e-5}


def test_a_far_daemon_keeps_its_gpu(cli, gate, tmp_path):
    cli("queue lone --gpus 2")
    (tmp_path / "daemon").write_text(f"{gate.wait}; echo daemon >> {tmp_path}/log")
    cli(
        "submit --name leaves --on gpu --queue lone",
        f"trap '' HUP; nohup sh {tmp_path}/daemon > /dev/null 2>&1 &",
    )
    cli("submit --name follows --on gpu --queue lone", f"echo next >> {tmp_path}/log")
    eventually(lambda: "GPU 2, where leaves left" in cli("list"))
    gate.open()
    cli("wait follows")
    assert lines(tmp_path / "log") == ["daemon", "next"]


def test_each_far_job_gets_its_slot_and_its_gpu(cli, gate, tmp_path):
    cli("queue pair --gpus 4,7")
    note = f'echo "$JUPYTER_SESSION_SLOT $CUDA_VISIBLE_DEVICES ${{SSH_CONNECTION:+far}}" >> {tmp_path}/log'
    cli("submit --name one --on gpu --queue pair", f"{note}; {gate.wait}")
    cli("sweep --name rest --on gpu --queue pair --over n=1,2 --no-wait", note)
    cli("wait rest")
    gate.open()
    cli("wait one")
    assert sorted(lines(tmp_path / "log")) == ["0 4 far", "1 7 far", "1 7 far"]


def test_jobs_wait_out_an_outage_of_their_target(cli, sshd, tmp_path):
    cli("run --on gpu", "true")
    with sshd.down():
        cli("sweep --name patient --on gpu --over n=1..3 --no-wait", f"echo $n >> {tmp_path}/log")
        eventually(lambda: "disconnected" in cli("info patient"))
    cli("wait patient")
    assert lines(tmp_path / "log") == ["1", "2", "3"]


def test_a_slurm_job_ends_with_its_reader(module_sandbox, slurm, api):
    process = Cli(module_sandbox).begin("run", "--capture", "--on", "cluster", "--", "yes", env=slurm.env)
    assert process.stdout.readline() == "y\n"
    process.stdout.close()
    assert process.wait(DEADLINE) == 141
    eventually(lambda: not slurm.jobs())


def test_sources_are_not_checked_here_for_a_job_in_another_folder(cli, module_sandbox, tmp_path):
    with open(module_sandbox.project / "jupyter-sessions.toml", "a") as file:
        file.write(f'\n[targets.scratch]\nslurm = []\ncwd = "{tmp_path}"\n')
    module_sandbox.write("source", "")
    for text in "12":
        (tmp_path / "source").write_text(text)
        assert cli("run --name elsewhere --sources source --on scratch", "cat source").strip() == text
    cli("stop --daemons elsewhere", code=1)


def test_a_purge_erases_the_targets_copies_too(cli, far):
    def copies():
        try:
            return sum(b"hunter2" in path.read_bytes() for path in far.sessions.rglob("*.log"))
        except FileNotFoundError:
            return None

    for verb in ("run --name told", "run --name told", "sweep --name tells --over n=1,2"):
        cli(f"{verb} --on gpu", "echo hunter$((1 + 1))")
    assert copies() == 4
    cli("close --purge told tells")
    eventually(lambda: copies() == 0)
