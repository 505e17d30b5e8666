import re

import pytest

import jupyter_sessions as js
from jupyter_sessions.store.variables import MEMORY
from tests.lifecycle.steps import GATE, define, in_phase, ledger
from tests.support.kernels import Kernel
from tests.support.waiting import eventually, is_running

JOB = f"echo $SEED >> ledger; {GATE}; echo result $SEED"
SLOW_TO_STOP = f"trap '{GATE}; echo down >> ledger; exit' INT; echo web >> ledger; echo up; sleep 600"


def test_two_unattended_kernels_each_get_their_own_result(sandbox, standalone):
    kernels = {seed: Kernel(sandbox, attended=False) for seed in "AB"}
    cells = {}
    for seed, kernel in kernels.items():
        kernel.run(f"%env SEED={seed}")
        cells[seed] = kernel.begin(f"%%session run\n{JOB}")
    eventually(lambda: sorted(ledger(sandbox)) == ["A", "B"], "both to run at once")
    sandbox.write("go", "")
    for seed, kernel in kernels.items():
        assert kernel.finish(cells[seed]).ok and cells[seed].shown.endswith(f"result {seed}")


def test_an_unattended_run_of_an_action_waits_for_one_with_other_variables(sandbox, standalone, cli):
    define(sandbox, f'train = "{JOB}"')
    cli("start", "train", env={"SEED": "1"})
    second = cli.begin("run", "train", env={"SEED": "2"})
    assert second.stderr.readline() == '["train" is waiting for the last run to end.]\n'
    sandbox.write("go", "")
    assert cli.finish(second).stdout == "result 2\n"
    assert ledger(sandbox) == ["1", "2"]


def test_what_only_describes_the_caller_is_no_difference(sandbox, standalone, cli):
    define(sandbox, f'train = "echo first; {JOB}"')
    cli("start", "train", env={"SEED": "1"})
    second = cli.begin("run", "--quiet", "train", env={"SEED": "1", "SHLVL": "9", "SSH_TTY": "x"})
    assert re.fullmatch(r'\[Joined "train", which started [\d.]+ s ago.]\n', second.stderr.readline())
    sandbox.write("go", "")
    cli.finish(second)
    assert ledger(sandbox) == ["1"]


def test_an_attended_join_names_the_variables_and_never_their_values(sandbox, standalone):
    kernel = Kernel(sandbox, env={"SEED": "hunter1"})
    kernel.run(f"first = %session start --name job -- {GATE}")
    kernel.run("%env SEED=hunter2")
    cell = kernel.run(f"second = %session start --plain --name job -- {GATE}")
    said = 'Joined "job", which had already been started. Its environment differs from yours in SEED.'
    assert cell.shown.startswith(said)
    assert kernel.value("[first.adopted, second.adopted, first == second]") == [False, True, True]
    stored = [file.resolve() for file in sandbox.sessions.rglob("*") if file.is_file()]
    assert not [file for file in stored if MEMORY not in file.parents and b"hunter" in file.read_bytes()]


def test_a_shared_need_is_said(sandbox, standalone, cli):
    define(sandbox, f'build = "{JOB}"\ndeploy = {{ command = "true", needs = ["build"] }}')
    cli("start", "build", env={"SEED": "1"})
    deploy = cli.begin("run", "deploy", env={"SEED": "2"})
    assert re.match(r'\[Joined "build".* differs from yours in SEED', deploy.stderr.readline())
    sandbox.write("go", "")
    cli.finish(deploy)
    assert ledger(sandbox) == ["1"]


@pytest.mark.slow
@pytest.mark.parametrize(("opening", "name"), [("%session shell lesson --fresh", "lesson"), ("", "")])
def test_an_unattended_kernel_leaves_an_open_shell_alone(inside, standalone, opening, name):
    ours = js.shell(name or "shell")
    job = int(ours.exec("WHO=browser; sleep 600 & echo pid=$!").output.rpartition("pid=")[2])
    kernel = Kernel(inside, attended=False)
    kernel.run(opening)
    assert kernel.run(f"%session exec {name} -- echo who=$WHO.").shown.endswith("who=.")
    assert js.get(name or "shell") == ours
    kernel.run(f"%session close {name or 'shell'}")
    assert not kernel.execute(f"%session close {name or 'shell'}").ok
    assert is_running(job) and "who=" not in ours.output()


@pytest.mark.parametrize(
    "other", [{"env": {"WHO": "second"}}, {"cwd": "sub"}, {"shell": "zsh"}, {"on": "far"}]
)
def test_an_open_shell_is_not_joined_under_settings_that_it_lacks(inside, standalone, other):
    inside.write("sub/file", "")
    inside.write("jupyter-sessions.toml", '[targets.far]\nvia = ["env"]\n')
    given = {"env": {"WHO": "first"}}
    first = js.shell("work", **given)
    first.exec("cd /")
    with pytest.raises(js.SessionError, match=r"already open with other settings\. Use --fresh"):
        js.shell("work", **given | other)
    assert js.shell("work") == first == js.shell("work", **given) == js.shell("work", **given, cwd=".")
    assert first.exec("echo $WHO $PWD").output.strip() == "first /"


def test_a_time_that_equals_the_actions_own_is_no_other_setting(inside, standalone):
    inside.write("jupyter-sessions.toml", '[actions.a]\ncommand = "sleep 600"\ntimeout = 600')
    assert js.start("a") == js.start("a", timeout="10m", grace=5)
    with pytest.raises(js.SessionError, match="other settings"):
        js.start("a", timeout=600.5)


def test_an_action_with_a_timeout_is_reused_by_a_later_host(inside, standalone):
    inside.write("jupyter-sessions.toml", '[actions.a]\ncommand = "echo ran >> ledger"\ntimeout = 60')
    js.run("a", once=True)
    standalone.stop()
    standalone.start()
    js.run("a", once=True)
    assert ledger(inside) == ["ran"]


def test_a_fresh_shell_forgets_the_last(inside, standalone):
    js.shell("lesson").exec("WHO=first")
    assert js.shell("lesson").adopted
    assert js.shell("lesson", fresh=True).exec("echo who=$WHO.").output.strip() == "who=."


@pytest.mark.slow
@pytest.mark.parametrize("verb", ["stop", "close"])
def test_a_run_that_is_stopping_is_waited_for_and_the_next_has_its_needs(sandbox, standalone, cli, verb):
    web = f'command = "{SLOW_TO_STOP}", needs = ["build"], ready.text = "up", grace = 600'
    define(sandbox, f'build = "echo build >> ledger"\nweb = {{ {web} }}')
    cli("start", "web")
    ending = cli.begin(verb, "web")
    old = in_phase(standalone.api, "web", "stopping")
    starting = cli.begin("start", "web")
    assert in_phase(standalone.api, "web", "pending")["waitingFor"] == "the last run to stop"
    sandbox.write("go", "")
    cli.finish(ending)
    assert "ready" in cli.finish(starting).stderr
    assert in_phase(standalone.api, "web", "running")["runId"] != old["runId"]
    assert ledger(sandbox) == ["build", "web", "down", "build", "web"]


def test_a_job_that_reads_piped_input_is_not_joined(sandbox, standalone, cli):
    runs = {}
    for word in "AB":
        with sandbox.write(word, f"{word}\n").open() as file:
            runs[word] = cli.begin("run", "--", f"echo began >> ledger; {GATE}; cat", stdin=file)
    eventually(lambda: len(ledger(sandbox)) == 2, "both to run at once")
    sandbox.write("go", "")
    assert [cli.finish(run).stdout for run in runs.values()] == ["A\n", "B\n"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["WINDOW", "HISTONE"])
def test_a_variable_that_only_looks_like_the_callers_counts(sandbox, standalone, cli, name):
    cli("start", "--name", "job", "--", GATE, env={name: "1"})
    assert (
        f"differs from yours in {name}" in cli("start", "--name", "job", "--", GATE, env={name: "2"}).stderr
    )
