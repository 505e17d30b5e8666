import hashlib
import os
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import psutil
import pytest

from tests.remote.steps import (
    IGNORES_SIGNALS,
    SAVES_ON_CTRL_C,
    SERVE,
    far_host,
    far_run,
    far_runs,
    fetch,
    outage,
    pid_of,
    run_python,
    runs,
    until_ready,
    until_state,
)
from tests.support.hosts import ForkedStandalone, free_port
from tests.support.records import store, stored
from tests.support.steps import details, python
from tests.support.waiting import eventually, is_running


@pytest.fixture(scope="module")
def host(module_sandbox, sshd):
    bare = module_sandbox.write("bare-python", f'#!/bin/sh\nexec {sys.executable} -I -S "$@"')
    bare.chmod(0o700)
    targets = [
        sshd.target("gpu"),
        sshd.target("mapped", more='cwd = "~/my project"'),
        sshd.target("lost", more='cwd = "~/nowhere"'),
        sshd.target("stranger", host="stranger"),
        sshd.target("unknown", host="unknown"),
        sshd.target("no-python", python="/no/python"),
        sshd.target("bare", python=bare),
        sshd.target("closed").replace('["-F"', f'["-p", "{free_port()}", "-F"'),
    ]
    module_sandbox.write("jupyter-sessions.toml", "".join(targets))
    module_sandbox.write("site/index.html", "here")
    return ForkedStandalone(module_sandbox, {"HOSTS_SECRET": "1"}).start()


@pytest.fixture
def api(host):
    yield host.api
    host.api.post("force-kill", cwd=host.api.cwd)
    assert "Traceback" not in host.log


@pytest.mark.sample
def test_it_runs_there_with_its_bytes_and_its_exit_code(api, far, far_api):
    key = api.command(r"""printf '%s\377\n' "$HOME"; read; exit 7""", on="gpu", name="train")
    api.wait(key, str(far.home))
    assert details(api, key)["remote"]["state"] == "running"
    assert details(api, key)["memoryBytes"] > 0
    assert far_run(far_api, "train")["status"] == "running"
    api.post(f"{key}/input", input="\r")
    assert api.wait(key)["exitCode"] == 7
    raw = api.request("GET", f"{key}/output", format="raw").content
    assert raw == bytes(far.home) + b"\xff\r\n\r\n"
    eventually(lambda: not far_api.get("sessions")["sessions"], "the far list to empty")


def test_only_the_variables_that_the_user_gave_are_sent(api):
    here = {"baseEnv": {"KERNELS_SECRET": "1"}, "pythonFolder": "/kernels/python", "env": {"SEED": "it's 1"}}
    key = api.command("env", on="gpu", tty=False, **here)
    api.wait(key)
    output = api.output(key)
    assert "SEED=it's 1\n" in output
    assert "SECRET" not in output and "/kernels/python" not in output
    assert f"\nPATH={os.path.dirname(sys.executable)}:" in f"\n{output}"


def test_the_targets_folder_stands_for_the_project(api, far):
    plan = api.post("actions/run", cwd=f"{api.cwd}/site", command="pwd", on="mapped")
    api.wait(plan["runId"])
    assert api.output(plan["runId"]) == f"{far.home}/my project/site\n"


@pytest.mark.parametrize(
    ("target", "code", "advice"),
    [
        ("stranger", "SSH_REFUSED", "ssh-copy-id"),
        ("unknown", "SSH_HOST_KEY", "accept the key"),
        ("no-python", "NOT_INSTALLED", "Install jupyter-sessions there"),
        ("bare", "NOT_INSTALLED", "No module named"),
        ("closed", "SSH_FAILED", "Connection refused"),
        ("lost", "TERMINAL_CWD_MISSING", 'Set the target\'s "cwd"'),
    ],
)
def test_a_start_that_cannot_work_says_what_to_do(api, target, code, advice):
    reply = api.request("POST", "create", {"cwd": api.cwd, "on": target, "sessionId": "never"})
    assert (reply.status, reply.json["code"]) == (400, code)
    assert advice in reply.json["message"]
    assert api.request("GET", "sessions/never").status == 404


def test_it_leaves_the_master_and_the_forwards_to_the_users_own_logins(api, host, sshd):
    config, master = sshd.folder / "shared_config", sshd.folder / "master"
    config.write_text(f"""{(sshd.folder / "ssh_config").read_text()}
        ControlMaster auto
        ControlPath {master}
        LocalForward 127.0.0.1:{sshd.port} 127.0.0.1:{sshd.port}
        ExitOnForwardFailure yes
    """)
    host.sandbox.write("shared/jupyter-sessions.toml", sshd.target("gpu").replace("ssh_config", config.name))
    assert api.wait(api.command("true", on="gpu", project=f"{api.cwd}/shared"))["exitCode"] == 0
    assert not master.exists()


@pytest.mark.sample
def test_a_view_resumes_with_no_gap_after_a_dropped_connection(api, sshd, far_api, gate):
    key = api.command(f"seq 1000; {gate.wait}; seq 1001 50000; exit 3", on="gpu", name="count")
    with api.socket() as view:
        view.attach(key)
        view.read_until("1000\r\n")
        with sshd.down():
            until_state(api, key, "disconnected")
            gate.open()
            far_api.wait(far_run(far_api, "count")["runId"])
            assert details(api, key)["status"] == "running"
        assert view.until("exit")["exitCode"] == 3
        assert view.text().split() == [str(number) for number in range(1, 50001)]


def test_input_and_a_stop_wait_for_the_connection(api, sshd):
    typed_in, stopped = api.command("cat", on="gpu", tty=False), api.command("cat", on="gpu")
    with api.socket() as view:
        with outage(api, sshd):
            until_state(api, typed_in, "disconnected")
            refusal = api.request("POST", f"{stopped}/stop").json
            view.send("write", s=typed_in, d="once\n", clientId="me", seq=1)
        assert refusal["code"] == "STOP_FAILED" and "Connection refused" in refusal["message"]
        assert view.until("ack")["duplicate"] is False
    api.wait(typed_in, "once\n")
    assert api.wait(stopped)["endReason"] == "stopped"


@pytest.mark.parametrize("meanwhile", ["nothing", "the next job starts"])
def test_an_interrupt_waits_for_the_connection(api, sshd, far_api, gate, meanwhile):
    key = api.shell(on="gpu", shell="bash", rcFiles=False, grace=0.1, name="turn")
    gate.path.unlink(missing_ok=True)
    command = f"sh -c 'echo at $0; {gate.wait}' first; sh -c 'echo at $0; exec sleep 600' next"
    with ThreadPoolExecutor() as pool:
        turn = pool.submit(api.post, f"{key}/exec", command=command)
        api.wait(key, "at first")
        with outage(api, sshd):
            until_state(api, key, "disconnected")
            assert api.post(f"{key}/interrupt") == {"interrupted": True, "ended": False}
            if meanwhile != "nothing":
                gate.open()
                far_api.wait(far_run(far_api, "turn")["runId"], "at next")
        assert turn.result()["exitCode"] == 130


def test_force_kill_gives_up_a_machine_that_is_gone(api, sshd, far_api):
    run = details(api, api.command("cat", on="gpu", name="orphan"))["runId"]
    with outage(api, sshd):
        until_state(api, run, "disconnected")
        api.post("force-kill", sessionId=run)
    assert details(api, run)["endReason"] == "lost"
    eventually(lambda: not far_runs(far_api, "orphan"), "it to be closed there")


def test_a_start_that_a_drop_cuts_short_says_so_and_leaves_nothing_there(api, host, sshd, far_api):
    piped = host.sandbox.write("piped/python", f'#!/bin/sh\n{sys.executable} "$@" | cat\n')
    piped.chmod(0o700)
    host.sandbox.write("piped/jupyter-sessions.toml", sshd.target("gpu", python=piped))
    there = {"on": "gpu", "project": str(piped.parent)}
    api.wait(api.command("true", **there))
    shell = next(each for each in psutil.Process(sshd.process.pid).children(True) if runs(each, piped))
    (replies := next(each for each in shell.children() if each.name() == "cat")).suspend()
    with ThreadPoolExecutor() as pool:
        start = pool.submit(api.request, "POST", "create", {"cwd": api.cwd, "name": "unheard", **there})
        started = eventually(lambda: far_runs(far_api, "unheard"), "it to start there")[0]
        with sshd.down():
            replies.kill()
            refusal = start.result().json
    assert refusal["code"] == "SSH_FAILED" and started["sessionId"] in refusal["message"]
    eventually(lambda: not far_runs(far_api, "unheard"), "it to be closed there")


def test_a_restart_that_a_drop_cuts_short_leaves_no_second_shell_there(api, sshd, far_api):
    key = api.shell(on="gpu", shell="bash", rcFiles=False, grace=100, name="twice")
    old = far_run(far_api, "twice")["runId"]
    api.post(f"{key}/input", input="trap 'echo hung $0' HUP; echo set $0; while :; do sleep 0.05; done\r")
    api.wait(key, regex=r"set \S*bash")
    with ThreadPoolExecutor() as pool:
        restart = pool.submit(api.request, "POST", f"{key}/restart")
        api.wait(key, regex=r"hung \S*bash")
        with outage(api, sshd):
            assert restart.result().json["code"] == "STOP_FAILED"
    eventually(lambda: [each["runId"] for each in far_runs(far_api, "twice")] == [old], "one shell there")


def test_a_new_host_goes_on_from_the_same_byte_and_input_is_applied_once(api, host, far_api, gate):
    key = api.command(f"head -n1; {gate.wait}; echo meanwhile; cat", on="gpu", tty=False, name="kept")
    api.post(f"{key}/input", input="first\n", clientId="me", seq=1)
    api.wait(key, "first")
    host.kill()
    gate.open()
    far_api.wait(far_run(far_api, "kept")["runId"], "meanwhile")
    host.start()
    assert api.post(f"{key}/input", input="first\n", clientId="me", seq=1)["duplicate"]
    api.post(f"{key}/input", input="second\n", clientId="me", seq=2)
    api.wait(key, "second\n")
    assert api.output(key) == "first\nmeanwhile\nsecond\n"


def test_another_login_node_is_not_taken_for_the_jobs_end(api, host, far_api):
    run = details(api, api.command("cat", on="gpu", name="astray"))["runId"]
    host.stop()
    record = stored(host.sandbox, run)
    record["handle"].update(machine="login2", farRun="0" * 24)
    store(host.sandbox, run, record)
    host.start()
    until_state(api, run, "disconnected", "but this runs on login2")
    assert "login2" in api.request("POST", f"{run}/stop").json["message"]
    far_api.delete(far_run(far_api, "astray")["runId"])


def test_an_idle_shell_outlives_the_far_hosts_shutdown(api, far):
    key = api.shell(on="gpu", shell="bash", rcFiles=False)
    api.post(f"{key}/exec", command="x=kept")
    (stopped := far_host(far)).terminate()
    eventually(lambda: not is_running(stopped.pid), "the far host to end")
    assert api.post(f"{key}/input", input="")["delivered"]
    assert api.post(f"{key}/exec", command="echo $x")["output"] == "kept\n"


def test_it_outlives_the_far_host_too(api, far):
    key = api.command("cat", on="gpu", tty=False)
    far_host(far).kill()
    assert api.post(f"{key}/input", input="still\n")["delivered"]
    api.wait(key, "still\n")
    assert api.output(key) == "still\n"


def test_what_the_far_cap_dropped_is_marked_once(api, host, far_api, gate):
    key = api.command(f"echo first; {gate.wait}; seq 900000; cat", on="gpu", tty=False, name="flood")
    api.wait(key, "first")
    host.kill()
    gate.open()
    far_api.wait(far_run(far_api, "flood")["runId"], "900000")
    host.start()
    api.wait(key, "900000\n")
    host.kill()
    host.start()
    api.post(f"{key}/input", input="last\n")
    api.wait(key, "last\n")
    first, _, notice, _, *numbers, last = api.output(key, format="raw").splitlines()
    assert (first, last) == ("first", "last") and "bytes of output are missing" in notice
    assert numbers == [str(number) for number in range(int(numbers[0]), 900001)]


@pytest.mark.sample
def test_stop_timeout_and_force_kill_act_there(api):
    polite, late = api.command(SAVES_ON_CTRL_C, on="gpu", grace=25), api.command("cat", on="gpu", timeout=0.1)
    pid = pid_of(api, stubborn := api.command(IGNORES_SIGNALS, on="gpu", grace=100))
    api.wait(polite, "working")
    assert api.post(f"{polite}/stop")["endReason"] == "stopped"
    assert "saved" in api.output(polite)
    assert api.wait(late)["endReason"] == "timeout"
    api.post("force-kill", sessionId=stubborn)
    assert not is_running(pid)


def test_a_terminal_query_gets_one_answer_between_the_two_hosts(api):
    key = api.command(
        r"stty raw -echo; printf '\033[5n'; head -c4 >/dev/null; echo asked; head -c1", on="gpu"
    )
    api.wait(key, "asked")
    api.post(f"{key}/input", input="X")
    api.wait(key)
    assert api.output(key, format="raw").endswith("asked\nX")


def test_a_password_prompt_is_seen(api):
    key = api.command("read -s -p 'Code: '", on="gpu")
    prompt = eventually(lambda: api.get(f"{key}/screen")["prompt"])
    assert (prompt["text"], prompt["secret"]) == ("Code: ", True)


def test_a_shell_takes_turns_and_restarts(api, host, far, far_api):
    key = api.shell(on="gpu", shell="bash", rcFiles=False, name="sh")
    assert api.post(f"{key}/exec", command="x=$HOME; (exit 3)")["exitCode"] == 3
    api.post(f"{key}/resize", cols=100, rows=30)
    assert api.post(f"{key}/exec", command="echo $x; stty size")["output"] == f"{far.home}\n30 100\n"
    turn = api.post(f"{key}/exec", command="sleep 600", timeout=0.2)
    assert (turn["timedOut"], turn["exitCode"]) == (True, 130)
    api.post(f"{key}/input", input="", clientId="me", seq=5)
    api.post(f"{key}/restart")
    assert api.post(f"{key}/input", input="x=again\r", clientId="me", seq=5)["duplicate"]
    host.stop()
    host.start()
    assert api.post(f"{key}/exec", command='echo "[$x]"')["output"] == "[]\n"
    assert [each["name"].partition("@")[0] for each in far_api.get("sessions")["sessions"]] == ["sh"]
    api.post(f"{key}/input", input="sleep 600\r")
    eventually(lambda: details(api, key)["busy"], "the far job to be seen")


def test_a_program_that_took_the_shells_place_makes_it_busy(api):
    key = api.shell(on="gpu", shell="bash", rcFiles=False)
    api.post(f"{key}/input", input="exec cat\r")
    eventually(lambda: details(api, key)["busy"], "the far job to be seen")


@pytest.mark.parametrize("ready", [{"port": "auto"}, {"url": "http://localhost:$PORT/"}, {"text": "/) ..."}])
@pytest.mark.sample
def test_a_services_port_is_forwarded(api, ready):
    service = until_ready(api, api.command(SERVE, on="gpu", port="auto", ready=ready))
    url = service["urls"][0]
    assert urlsplit(url).port != service["port"]  # On one machine, that is the service's own.
    assert fetch(f"{url}site/index.html") == b"here"
    api.post(f"{service['runId']}/stop")
    eventually(lambda: not can_connect(url), "the forward to close")


def can_connect(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(url).port)) == 0


def test_a_forward_keeps_its_url_and_carries_large_bodies_side_by_side(api, host, sshd):
    body = os.urandom(3_000_000)
    (host.sandbox.project / "big").write_bytes(body)
    key = api.command(SERVE, on="gpu", ready={"port": "auto"})
    urls = until_ready(api, key)["urls"]
    host.kill()
    host.start()
    assert until_state(api, key, "running") and details(api, key)["urls"] == urls
    with (
        socket.create_connection(("127.0.0.1", urlsplit(urls[0]).port)) as stalled,
        ThreadPoolExecutor() as pool,
    ):
        stalled.sendall(b"GET /big HTTP/1.0\r\n\r\n")
        assert all(got == body for got in pool.map(fetch, [f"{urls[0]}big"] * 3))


def test_a_forward_passes_a_half_close_on(api):
    digest = python(
        "import hashlib, os, socket; s = socket.create_server(('127.0.0.1', int(os.environ['PORT'])));"
        "c, _ = s.accept(); c.sendall(hashlib.sha256(c.makefile('rb').read()).digest()); c.close(); input()"
    )
    url = until_ready(api, api.command(digest, on="gpu", ready={"port": "auto"}))["urls"][0]
    body = os.urandom(3_000_000)
    with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as client:
        client.sendall(body)
        client.shutdown(socket.SHUT_WR)
        assert client.makefile("rb").read() == hashlib.sha256(body).digest()


def test_python_runs_a_shell_an_action_and_its_need_on_their_targets(host, api, far, sshd):
    actions = f"""
        [actions.web]
        command = "{SERVE}"
        on = "gpu"
        ready = {{ port = "auto" }}
        [actions.check]
        command = "echo $HOME"
        needs = ["web"]
    """
    host.sandbox.write("site/app/jupyter-sessions.toml", sshd.target("gpu") + actions)
    code = """if True:
        import jupyter_sessions as js
        assert js.shell("there", on="gpu").exec("echo $SSH_CONNECTION").output.startswith("127.0.0.1")
        print(js.run("check").output(), js.run("check", on="gpu").output(), js.get("web").url)
    """
    here, there, url = run_python(host, "-c", code, cwd="site/app").split()[-3:]
    assert (here, there) == (str(host.sandbox.home), str(far.home))
    assert b"jupyter-sessions.toml" in fetch(url)
    api.post("force-kill", cwd=f"{api.cwd}/site/app")
