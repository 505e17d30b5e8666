"""A target is reached with its caller's environment. The host here has what an MCP client gives it."""

import subprocess
import sys

import pytest
from mcp import StdioServerParameters

from tests.programs.steps import on_a_loop
from tests.programs.test_mcp import connected
from tests.remote.daemons import spawn
from tests.remote.steps import until_state
from tests.support.cli import Cli
from tests.support.hosts import ForkedStandalone
from tests.support.waiting import eventually, need


@pytest.fixture
def needs_an_agent(sandbox, sshd):
    lines = (sshd.folder / "ssh_config").read_text().splitlines()
    config = sandbox.write("ssh_config", "\n".join(line for line in lines if "Identit" not in line))
    config.write_text(f"IdentityFile none\n{config.read_text()}")
    sandbox.write("jupyter-sessions.toml", sshd.target("gpu").replace(str(sshd.folder), str(sandbox.project)))
    sandbox.env.pop("SSH_AUTH_SOCK", None)


def start_agent(sandbox, sshd, name):
    path = sandbox.root / name
    agent = spawn(sandbox, [need("ssh-agent"), "-D", "-a", path], sandbox.root / "agent.log")
    env = {"SSH_AUTH_SOCK": str(path)}
    add = [need("ssh-add"), "-q", sshd.folder / "user"]
    eventually(lambda: subprocess.run(add, env=env, capture_output=True).returncode == 0, "the agent")
    return agent, env


@on_a_loop
async def test_the_persons_agent_is_used_by_a_host_that_an_mcp_client_started(sandbox, sshd, needs_an_agent):
    ours = {name: sandbox.env[name] for name in sandbox.env if name.startswith(("JUPYTER", "HOME", "PATH"))}
    server = StdioServerParameters(command="jupyter-sessions", args=["mcp"], env=ours, cwd=sandbox.project)
    async with connected(server) as agent:
        await agent("start", command="sleep 300")
    cli, (_, env) = Cli(sandbox), start_agent(sandbox, sshd, "agent")
    assert 'Target "gpu" can be used' in cli("doctor", env=env).stdout
    assert str(sshd.far.home) in cli("run", "--on", "gpu", "--", "echo $HOME", env=env).stdout
    assert "refused the login" in cli("run", "--on", "gpu", "--", "true", code=1).stderr


def test_a_run_is_reached_by_the_next_host_and_through_the_next_agent(sandbox, sshd, needs_an_agent):
    host, cli = ForkedStandalone(sandbox).start(), Cli(sandbox)
    agent, env = start_agent(sandbox, sshd, "first")
    cli("start", "--on", "gpu", "--name", "job", "--", "read; echo done", env=env)
    key = host.api.get("sessions")["sessions"][0]["runId"]
    host.stop()
    until_state(host.start().api, key, "running")

    agent.kill()
    host.stop()
    until_state(host.start().api, key, "disconnected", "refused")
    cli("run", "--on", "gpu", "--", "true", env=start_agent(sandbox, sshd, "second")[1])
    until_state(host.api, key, "running")
    cli("close", "job")
    eventually(lambda: not (sandbox.sessions / f"run/0/{key}.env").exists(), "its environment to be erased")


def test_callers_whose_variables_choose_different_machines_share_no_connection(sandbox, standalone):
    kubectl = sandbox.write("bin/kubectl", '#!/bin/sh\necho "$KUBECONFIG" >> logins\nexec "$@"')
    kubectl.chmod(0o755)
    sandbox.write("jupyter-sessions.toml", f"[targets.pod]\nvia = ['kubectl']\npython = '{sys.executable}'")
    for level, cluster in enumerate(["test", "live", "test"]):
        env = {"KUBECONFIG": cluster, "SHLVL": str(level), "PATH": f"{kubectl.parent}:{sandbox.env['PATH']}"}
        Cli(sandbox)("run", "--on", "pod", "--", "true", env=env)
    assert (sandbox.project / "logins").read_text().split() == ["test", "live"]
