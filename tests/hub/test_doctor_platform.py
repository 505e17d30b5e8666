import pwd
import sys

import pytest

from jupyter_sessions.ui.cli.doctor_platform import warnings

USER = "0::/user.slice/user-1000.slice"


@pytest.fixture
def system(tmp_path, monkeypatch):
    """A root folder with these files, and a systemctl that gives this KillMode."""
    for name in ("KUBERNETES_SERVICE_HOST", "container", "SLURM_JOB_ID", "JUPYTERHUB_SERVICE_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "platform", "linux")

    def make(files, kill_mode="control-group"):
        for name, text in {**files, "systemctl": f"#!/bin/sh\necho {kill_mode}"}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        (tmp_path / "systemctl").chmod(0o700)
        return tmp_path

    return make


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({".dockerenv": ""}, "container"),
        ({"proc/self/cgroup": "0::/kubepods.slice/pod1/cri-1.scope"}, "container"),
        ({"proc/self/cgroup": "0::/system.slice/jupyter-ada.service"}, "unit jupyter-ada.service"),
        ({"proc/self/cgroup": f"{USER}/user@1000.service/app.slice/lab.service"}, "unit lab.service"),
    ],
)
def test_it_names_what_would_end_the_sessions(system, files, said):
    [warning] = warnings(system(files))
    assert said in warning and "ends every session" in warning


@pytest.mark.parametrize(
    "group", [f"{USER}/session-3.scope", f"{USER}/user@1000.service/app.slice/vte.scope", ""]
)
def test_a_login_needs_no_warning(system, group):
    assert warnings(system({"proc/self/cgroup": group})) == []


def test_a_unit_that_spares_its_processes_needs_none(system):
    assert warnings(system({"proc/self/cgroup": "0::/system.slice/lab.service"}, "process")) == []


@pytest.mark.parametrize(
    ("name", "said"), [("JUPYTERHUB_SERVICE_PREFIX", "culled"), ("SLURM_JOB_ID", "job 12")]
)
def test_a_hub_and_a_batch_job_are_named(system, monkeypatch, name, said):
    monkeypatch.setenv(name, "12")
    monkeypatch.setenv("SLURMD_NODENAME", "node1")
    [warning] = warnings(system({}))
    assert said in warning


@pytest.mark.parametrize(
    ("user", "kills", "only", "spared", "warns"),
    [
        ("ada", "true", "0", "0", True),
        ("ada", "false", "0", "0", False),
        ("root", "true", "0", "0", False),
        ("ada", "true", "0", '2 "root" "ada"', False),
        ("ada", "false", '1 "ada"', "0", True),
        ("ada", "true", '1 "bob"', "0", False),
    ],
)
def test_it_warns_where_logind_kills_this_users_processes(
    system, monkeypatch, user, kills, only, spared, warns
):
    monkeypatch.setattr(pwd, "getpwuid", lambda uid: pwd.struct_passwd([user, *[""] * 6]))
    busctl = f"#!/bin/sh\nprintf '%s\\n' 'b {kills}' 'as {only}' 'as {spared}'"
    root = system({"proc/self/cgroup": f"{USER}/session-3.scope", "busctl": busctl})
    (root / "busctl").chmod(0o700)
    assert ["KillUserProcesses" in warning for warning in warnings(root)] == [True] * warns


def test_macos_is_told_what_a_stop_cannot_find(system, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    [warning] = warnings(system({}))
    assert "A stop misses" in warning
