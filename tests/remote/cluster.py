"""A host beside a real Slurm, and what its tests do."""

import contextlib
import json

import psutil
import pytest

from tests.remote.daemons import SLURM_TARGETS, Slurm
from tests.support.hosts import ForkedStandalone
from tests.support.steps import details
from tests.support.waiting import eventually, need

OUTLIVES_SRUN = "trap '' HUP; echo pid $$.; exec sleep 600"
EXITS_ON_TERM = "trap 'exit 0' TERM; echo up; while :; do sleep 0.05; done"


@pytest.fixture(scope="module")
def slurm(module_sandbox):
    return Slurm(module_sandbox)


@pytest.fixture(scope="module")
def host(module_sandbox, slurm):
    module_sandbox.write("jupyter-sessions.toml", SLURM_TARGETS)
    return ForkedStandalone(module_sandbox, slurm.env).start()


@pytest.fixture
def api(host, slurm):
    yield host.api
    host.api.post("force-kill", cwd=host.api.cwd)
    eventually(lambda: not slurm.run("squeue", "--noheader"), "the queue to empty")
    assert "Traceback" not in host.log


def target(host, *options):
    """The fields of a create that runs with these options for srun."""
    file = host.sandbox.write("own/jupyter-sessions.toml", f"[targets.own]\nslurm = {json.dumps(options)}")
    return {"on": "own", "project": str(file.parent)}


def kill_wrapper_and_srun(api, key):
    wrapper = psutil.Process(details(api, key)["pid"])
    for process in [wrapper, *wrapper.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


def path_with(sandbox, **preambles):
    """An environment in which each of these programs runs some shell code first."""
    for name, code in preambles.items():
        sandbox.write(f"bin/{name}", f'#!/bin/sh\n{code}\nexec {need(name)} "$@"\n').chmod(0o700)
    return {"PATH": f"{sandbox.project}/bin:{sandbox.env['PATH']}"}


def let_it_start(slurm, job):
    slurm.run("scontrol", "update", f"JobId={job}", "StartTime=now")
