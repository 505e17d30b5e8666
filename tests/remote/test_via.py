"""Targets that any command leads to."""

import json
import os
import sys
from urllib.parse import urlsplit

import psutil
import pytest

from jupyter_sessions.host.backends.ssh.command import RELAY, Command
from jupyter_sessions.host.backends.ssh.diagnosis import diagnose
from tests.remote.container import Container, need_root
from tests.remote.steps import SAVES_ON_CTRL_C, SERVE, fetch, until_ready, until_state
from tests.support.hosts import ForkedStandalone
from tests.support.steps import details, output_of, try_create
from tests.support.waiting import need


@pytest.fixture(scope="module")
def host(module_sandbox):
    return ForkedStandalone(module_sandbox).start()


@pytest.fixture
def api(host):
    yield host.api
    host.api.post("force-kill", cwd=host.api.cwd)
    assert "Traceback" not in host.log


def target(host, via, **keys):
    lines = (f"{key} = {json.dumps(value)}" for key, value in {"python": sys.executable, **keys}.items())
    host.sandbox.write(
        "jupyter-sessions.toml", "\n".join(["[targets.box]", f"via = {json.dumps(via)}", *lines])
    )


@pytest.fixture(scope="module")
def shared_container(module_sandbox):
    return Container(module_sandbox)


@pytest.fixture
def container(host, shared_container):
    target(host, shared_container.via, cwd="/work")
    return shared_container


def cut_the_connection(host):
    (carrier,) = (each for each in psutil.Process(host.process.pid).children() if RELAY in each.cmdline())
    carrier.kill()


def test_a_command_and_a_shell_run_in_the_container(api, container):
    key = api.command('cat index.html; echo " $SEED"; exit 7', on="box", env={"SEED": "a b"})
    assert (api.wait(key)["exitCode"], api.output(key)) == (7, "inside a b\n")
    shell = api.shell(on="box", shell="bash", rcFiles=False)
    assert api.post(f"{shell}/exec", command="echo $HOSTNAME $PWD")["output"] == "runc /work\n"
    assert details(api, shell)["remote"]["detail"] == "box"
    assert api.post("targets/check", cwd=api.cwd, on="box") == {"problems": [], "warnings": []}


def test_a_port_of_the_container_is_reached_under_its_own_number(api, container):
    service = until_ready(api, api.command(SERVE, on="box", ready={"port": "auto"}))
    assert urlsplit(service["urls"][0]).port == service["port"]
    assert fetch(service["urls"][0]) == b"inside"


def test_a_job_outlives_the_connection_and_this_host(api, host, container):
    key = api.command(f"head -n1; {SAVES_ON_CTRL_C}", on="box", tty=False, grace=25)
    cut_the_connection(host)
    assert api.post(f"{key}/input", input="once\n")["delivered"]
    api.wait(key, "working")
    host.kill()
    host.start()
    assert api.post(f"{key}/stop")["exitCode"] == 0
    assert api.output(key) == "once\nworking\nsaved\n"


def test_a_container_that_stops_is_named_and_its_job_is_lost_once_it_is_back(api, container):
    key = api.command("cat", on="box")
    container.stop()
    until_state(api, key, "disconnected", "The container of box is not running")
    assert try_create(api, on="box").json["code"] == "CONTAINER_NOT_RUNNING"
    container.start()
    assert output_of(api, "echo back", on="box") == "back\n"
    assert api.wait(key)["endReason"] == "lost"


def test_a_container_without_that_python_says_so(api, host, container):
    target(host, container.via, python="/no/python")
    assert try_create(api, on="box").json["code"] == "NOT_INSTALLED"


@pytest.mark.slow
def test_a_container_that_shares_home_and_tmp_runs_the_job_itself(api, host):
    """As `apptainer exec IMAGE`, which also makes a new container each time."""
    need_root()
    (mount := host.sandbox.project / "image").mkdir()
    enter = 'mount -t tmpfs none image && cp version image && exec "$@"'
    target(host, [need("unshare"), "--mount", "sh", "-c", enter, "sh"])
    host.sandbox.write("version", "first\n")
    earlier = api.command("cat image/version; read; cat image/version", on="box", echo=False)
    api.wait(earlier, "first")
    host.sandbox.write("version", "second\n")
    host.kill()
    host.start()
    assert output_of(api, "cat image/version", on="box") == "second\n"
    api.post(f"{earlier}/input", input="\n")
    assert api.wait(earlier)["exitCode"] == 0
    assert api.output(earlier) == "first\nfirst\n" and not any(mount.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "image", "is_warned"),
    [("apptainer", "x.sif", True), ("singularity", "x.sif", True), ("apptainer", "instance://box", False)],
)
def test_an_image_in_place_of_an_instance_gets_a_warning(api, host, program, image, is_warned):
    host.sandbox.write(program, '#!/bin/sh\nshift 3; exec "$@"').chmod(0o700)  # A stand-in.
    target(host, [f"./{program}", "exec", "--nv", image])
    warnings = api.post("targets/check", cwd=api.cwd, on="box")["warnings"]
    assert any(f"{program} instance start" in each for each in warnings) == is_warned


def test_via_runs_in_the_project_and_python_may_be_in_the_home_folder(api, host):
    host.sandbox.write("enter", '#!/bin/sh\nWHERE=inside exec "$@"').chmod(0o700)
    os.symlink(sys.prefix, host.sandbox.home / "my env")
    target(host, ["./enter"], python="~/my env/bin/python")
    assert output_of(api, "echo $WHERE", on="box") == "inside\n"


@pytest.mark.parametrize(
    ("via", "advice"),
    [
        (["no-such-runtime", "--env", "TOKEN=secret"], "no-such-runtime: No such file"),
        (["env", "TOKEN=secret", "sh", "-c", 'exec "$@" </dev/null', "sh"], "with their input (-i)"),
    ],
)
def test_a_via_that_cannot_work_says_why_and_quotes_no_argument(api, host, via, advice):
    target(host, via)
    refusal = try_create(api, on="box").json
    assert refusal["code"] == "VIA_FAILED" and advice in refusal["message"]
    assert "secret" not in refusal["message"]


@pytest.mark.parametrize(("via", "keys"), [([], {}), ("docker exec", {}), (["env"], {"ssh": "box"})])
def test_a_via_that_is_no_command_or_comes_with_ssh_is_refused(api, host, via, keys):
    target(host, via, **keys)
    assert "via" in api.get("actions", cwd=api.cwd)["problems"][0]
    assert try_create(api, on="box").status >= 400


def test_an_action_shows_its_via_for_approval(api, host):
    target(host, ["env"])
    with open(host.sandbox.project / "jupyter-sessions.toml", "a") as file:
        file.write('\n[actions.build]\ncommand = "true"\non = "box"')
    assert api.get("actions", cwd=api.cwd, name="build")["actions"][0]["target"]["via"] == ["env"]


@pytest.mark.parametrize(
    ("said", "code"),
    [
        ("Error response from daemon: container 4f2a is not running", "CONTAINER_NOT_RUNNING"),
        ("Error response from daemon: No such container: box", "CONTAINER_NOT_RUNNING"),
        ("Error: can only create exec sessions on running containers", "CONTAINER_NOT_RUNNING"),
        ('Error from server (NotFound): pods "box" not found', "CONTAINER_NOT_RUNNING"),
        ("error: cannot exec into a container in a completed pod", "CONTAINER_NOT_RUNNING"),
        ("FATAL:   no instance found with name box", "CONTAINER_NOT_RUNNING"),
        ('FATAL:   "python3": executable file not found in $PATH', "NOT_INSTALLED"),
        ("dial unix /run/docker.sock: connect: no such file or directory", "VIA_FAILED"),
        ("Cannot connect to the Docker daemon. Is the docker daemon running?", "VIA_FAILED"),
    ],
)
def test_other_runtimes_words_are_understood(said, code):
    failure = diagnose(Command("box", ("runtime",), "python3", "/"), 1, said)
    assert failure.code == code and said in failure.message


@pytest.mark.slow
def test_info_has_the_folder_variables_and_code_that_the_job_had_there(api, host, sandbox):
    def write(text):
        return [each.write("fit.py", text) for each in (sandbox, host.sandbox)]

    write("")
    there = {**sandbox.env, "ONLY_THERE": "1"}
    target(
        host, ["env", "-i", *(f"{name}={value}" for name, value in there.items())], cwd=str(sandbox.project)
    )
    api.wait(key := api.command("python fit.py", on="box", baseEnv={"ONLY_HERE": "1"}))
    info = api.get(f"{key}/info")
    assert (info["cwd"], info["codeFiles"]) == (str(sandbox.project), ["fit.py"])
    assert "ONLY_THERE" in info["inheritedNames"] and "ONLY_HERE" not in info["inheritedNames"]

    def is_reused():
        reply = api.post("actions/run", cwd=api.cwd, command="python fit.py", on="box", once=True)
        api.wait(reply["runId"])
        return reply["reused"]

    assert [is_reused(), is_reused(), write("1") and is_reused()] == [False, True, False]
