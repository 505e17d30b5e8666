"""Logins that fail, and what a host owes to a machine that it cannot reach."""

import json
import sys

import pytest

from jupyter_sessions.host.backends.ssh import batch
from tests.remote.daemons import Sshd
from tests.remote.steps import far_runs, until_state
from tests.support.cli import Cli
from tests.support.hosts import ForkedStandalone
from tests.support.records import record_file
from tests.support.steps import details, try_create
from tests.support.waiting import eventually, need


@pytest.fixture(scope="module")
def sshd(far):
    """It offers passwords, and its logins have tcsh."""
    tcsh = f'ForceCommand exec {need("tcsh")} -fc "$SSH_ORIGINAL_COMMAND"'
    return Sshd(far, config=f"PasswordAuthentication yes\nLogLevel VERBOSE\n{tcsh}")


@pytest.fixture(scope="module")
def host(module_sandbox):
    return ForkedStandalone(module_sandbox).start()


def target(host, sshd, name, *args, destination="box", config="", python=sys.executable):
    """The fields of a create on a target whose ssh has these arguments, and this configuration first."""
    file = host.sandbox.write(f"{name}/config", f"{config}\n{(sshd.folder / 'ssh_config').read_text()}")
    keys = {"ssh": destination, "ssh_args": ["-F", str(file), *args], "python": python}
    lines = (f"{key} = {json.dumps(value)}" for key, value in keys.items())
    host.sandbox.write(f"{name}/jupyter-sessions.toml", "\n".join(["[targets.gpu]", *lines]))
    return {"on": "gpu", "project": str(file.parent)}


JUMPS = {
    "one jump": "Host box\nProxyJump stranger",
    "two jumps": "Host box\nProxyJump middle\nHost middle\nProxyJump stranger",
    "a command": "Host box\nProxyCommand ssh -qF {config} -W %h:%p stranger",
    "hushed": "LogLevel QUIET\nControlPath {config}.%n\nControlPersist 1\nHost box\nProxyJump stranger",
}


@pytest.mark.parametrize("way", JUMPS)
def test_a_jump_host_that_refuses_the_key_gets_no_password(host, sshd, way):
    name = way.replace(" ", "-")
    config = JUMPS[way].format(config=host.sandbox.project / name / "config")
    refusal = try_create(host.api, **target(host, sshd, name, config=config)).json
    assert refusal["code"] == "SSH_REFUSED" and "Permission denied (publickey,password)" in refusal["message"]
    log = (sshd.folder / "log").read_text()
    assert "Failed publickey" in log and "Failed password" not in log and "Failed none" not in log


def test_a_jump_host_that_takes_the_key_leads_on(host, sshd):
    there = target(host, sshd, "jump", "-J", "middle")
    assert host.api.wait(host.api.command("true", **there))["exitCode"] == 0


@pytest.mark.parametrize(
    ("args", "config"), [(["-q"], ""), (["-oLogLevel=QUIET"], ""), ([], "LogLevel QUIET")]
)
def test_a_quiet_ssh_still_shows_a_refusal(host, sshd, args, config):
    there = target(host, sshd, "quiet", *args, destination="stranger", config=config)
    assert try_create(host.api, **there).json["code"] == "SSH_REFUSED"


def test_only_sshs_own_q_is_dropped():
    given = ["-Cq", "-l", "-q", "-qpq", "gate", "-q", "nc", "-q", "0"]
    assert batch.with_errors_shown(given)[2:] == ["-C", "-l", "-q", "-pq", "gate", "nc", "-q", "0"]


@pytest.mark.parametrize("python", ["/no/python", "python0", "~/no/python"])
def test_tcshs_word_for_a_missing_python_is_understood(host, sshd, python):
    refusal = try_create(host.api, **target(host, sshd, "tcsh", python=python)).json
    assert refusal["code"] == "NOT_INSTALLED" and "Command not found" in refusal["message"]


@pytest.mark.parametrize("how", ["stop", "force-kill"])
@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_stop_that_is_owed_survives_this_host(host, sshd, far_api, how, end):
    api = host.api
    run = details(api, api.command("cat", name="owed", **target(host, sshd, "owed")))["runId"]
    with sshd.down():
        until_state(api, run, "disconnected")
        api.request("POST", f"{run}/stop") if how == "stop" else api.post("force-kill", sessionId=run)
        record = record_file(host.sandbox, run)
        stored = '"stopping"' if how == "stop" else '"lost"'
        eventually(lambda: stored in record.read_text(), "the record to be written")
        getattr(host, end)()
    assert far_runs(far_api, "owed")[0]["status"] == "running"
    host.start()
    eventually(lambda: not far_runs(far_api, "owed"), "it to be closed there")
    assert api.wait(run)["endReason"] == ("stopped" if how == "stop" else "lost")
    eventually(
        lambda: not any((host.sandbox.sessions / "stores/0/owed").iterdir()), "the debt to be forgotten"
    )


def test_doctor_checks_each_target(sandbox, standalone, sshd):
    targets = [sshd.target("good"), sshd.target("locked", host="stranger")]
    targets += [sshd.target("lost", more='cwd = "~/nowhere"')]
    sandbox.write("jupyter-sessions.toml", "".join(targets))
    good, locked, lost = (
        line for line in Cli(sandbox)("doctor", code=1).stdout.splitlines() if "Target" in line
    )
    assert good == 'ok   Target "good" can be used'
    assert locked.startswith('fix  Target "locked"') and "ssh-copy-id" in locked
    assert lost.startswith('fix  Target "lost"') and "/nowhere is not a folder there" in lost
