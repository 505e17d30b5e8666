"""`--rc` and `setup`, with a real micromamba environment and Debian's own .bashrc."""

import shutil
import subprocess

import pytest

from tests.support.waiting import need

RC_FILES = {"bash": ".bashrc", "zsh": ".zshrc", "fish": ".config/fish/config.fish"}
HOOK = 'eval "$(micromamba shell hook --shell bash)"'


@pytest.fixture
def home(sandbox):
    (sandbox.home / RC_FILES["fish"]).parent.mkdir(parents=True, exist_ok=True)
    yield sandbox.home
    (sandbox.home / RC_FILES["fish"]).unlink(missing_ok=True)
    (sandbox.home / ".bashrc").unlink(missing_ok=True)
    (sandbox.home / ".zshrc").write_text("")


@pytest.fixture
def mamba(sandbox, home):
    """The variables with which `micromamba activate lab` works in a terminal."""
    root = sandbox.project / "mamba"
    env = {"MAMBA_ROOT_PREFIX": str(root)}
    shutil.copy("/etc/skel/.bashrc", home)
    for words in [["create", "--offline", "--yes", "--name", "lab"], ["shell", "init", "--shell", "bash"]]:
        subprocess.run(
            [need("micromamba"), *words], env={**sandbox.env, **env}, check=True, capture_output=True
        )
    (tool := root / "envs/lab/bin/labtool").parent.mkdir(exist_ok=True)
    tool.write_text("#!/bin/sh\necho in $CONDA_DEFAULT_ENV; cat")
    tool.chmod(0o700)
    return env


def test_rc_makes_activate_work_and_its_absence_is_explained(cli, mamba):
    command = "micromamba activate lab && labtool"
    assert "--rc" in cli("run", "--", command, env=mamba, code=1).stderr
    assert cli("run", "--rc", "--", command, env=mamba).stdout == "in lab\n"
    done = cli("run", "--rc", "--capture", "--", command, env=mamba, input="data")
    assert (done.stdout, done.stderr) == ("in lab\ndata", "")


def test_setup_runs_first_in_the_same_shell(cli, sandbox, mamba):
    actions = f"""
        own = {{ setup = '{HOOK}; micromamba activate lab', command = "labtool; false; echo on" }}
        short = {{ setup = "micromamba activate lab", command = "labtool" }}
    """
    sandbox.write("jupyter-sessions.toml", f"[actions]\n{actions}")
    assert cli("run", "own", env=mamba).stdout == "in lab\non\n"
    assert cli("run", "--rc", "short", env=mamba).stdout == "in lab\n"


@pytest.mark.slow
@pytest.mark.parametrize("options", [["--shell=bash"], ["--shell=zsh"], ["--shell=dash"], ["--rc"]])
def test_a_failed_step_of_the_setup_keeps_the_command_from_running(cli, sandbox, options):
    need(options[0].partition("=")[2] or "bash")
    sandbox.write("jupyter-sessions.toml", '[actions.job]\nsetup = "(exit 3)\\ntrue"\ncommand = "touch ran"')
    cli("run", *options, "job", code=3)
    assert not (sandbox.project / "ran").exists()


@pytest.mark.slow
@pytest.mark.parametrize("shell", ["bash", "fish"])
def test_what_runs_first_stays_out_of_the_data(cli, sandbox, home, shell):
    need(shell)
    (home / RC_FILES[shell]).write_text("echo Welcome; cat")
    sandbox.write("jupyter-sessions.toml", '[actions.job]\nsetup = "echo loading; cat"\ncommand = "cat"')
    done = cli("run", "--rc", "--shell", shell, "--capture", "job", input="data")
    assert (done.stdout, done.stderr) == ("data", "Welcome\nloading\n")


@pytest.mark.slow
@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_an_rc_file_cannot_make_a_command_that_did_not_run_succeed(cli, home, shell):
    need(shell)
    run, file = ["run", "--tty", "--rc", "--shell", shell, "--"], home / f".{shell}rc"
    file.write_text("alias hi='echo hello'\nexec sh\n")
    assert cli(*run, "hi").stdout == "hello\n"
    assert "no\n" not in cli(*run, "echo ${UNSET:?}\necho no", code=1).stdout
    file.write_text("exit 0\n")
    assert "did not run" in cli(*run, "true", code=1).stdout


@pytest.mark.slow
def test_a_fish_configuration_that_runs_another_shell_fails_the_command(cli, home):
    need("fish")
    run, file = ["run", "--rc", "--shell", "fish", "--capture", "--"], home / RC_FILES["fish"]
    file.write_text("status is-interactive; and alias hi='echo hello'\n")
    assert cli(*run, "read name; hi $name; exit 3", input="you\n", code=3).stdout == "hello you\n"
    file.write_text("exec sh\n")
    assert "did not run" in cli(*run, "true", code=1).stderr


@pytest.mark.slow
@pytest.mark.parametrize("shell", RC_FILES)
def test_an_rc_file_changes_neither_the_folder_nor_a_given_variable(cli, sandbox, home, shell):
    need(shell)
    (home / RC_FILES[shell]).write_text("export STAGE=dev OTHER=rc; cd ~\n")
    options = ["--rc", "--shell", shell, "--env", "STAGE=it's $prod"]
    done = cli("run", *options, "--", "pwd; printenv STAGE OTHER")
    assert done.stdout.splitlines() == [str(sandbox.project), "it's $prod", "rc"]


@pytest.mark.slow
@pytest.mark.parametrize(("shell", "ask"), [("bash", "read -p"), ("fish", "read -P")])
def test_a_command_under_rc_can_be_stopped_and_prompts(cli, sandbox, shell, ask):
    need(shell)
    command = f"{ask} 'Name: ' x; echo got $x; sleep 600; touch no"
    cli("start", "--rc", "--shell", shell, "--name", "job", "--", command)
    cli("wait", "job", "--text", "Name:")
    cli("send", "job", "me")
    cli("wait", "job", "--text", "got me")
    assert "stopped" in cli("stop", "job").stdout
    assert not (sandbox.project / "no").exists()
