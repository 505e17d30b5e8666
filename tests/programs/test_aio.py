import asyncio
import contextlib
import inspect
import re
import ssl
import subprocess
import threading
from pathlib import Path

import pytest

import jupyter_sessions as js
from jupyter_sessions import aio
from tests.programs.steps import on_a_loop
from tests.support.hosts import Server
from tests.support.sandbox import Sandbox
from tests.support.waiting import DEADLINE, need

pytestmark = pytest.mark.usefixtures("inside")


@pytest.fixture
def sandbox(shared_sandbox):
    return shared_sandbox


def public(kind):
    return {name: member for name, member in vars(kind).items() if not name.startswith("_")}


def test_it_has_every_call_method_and_property_of_the_blocking_client():
    calls = {name for name in js.__all__ if inspect.ismethod(getattr(js, name))}
    assert calls == {name for name in aio.__all__ if inspect.iscoroutinefunction(getattr(aio, name))}
    for name in set(aio.__all__) - calls:
        ours, theirs = public(getattr(aio, name)), public(getattr(js, name))
        assert ours.keys() - {"refresh"} == theirs.keys()
        for member in filter(lambda each: callable(theirs[each]), theirs):
            assert list(inspect.signature(ours[member]).parameters) == list(
                inspect.signature(theirs[member]).parameters
            )


def test_the_client_never_sleeps_but_through_the_blocking_module():
    files = Path(js.__file__).parent.glob("client/*.py")
    sleepers = {file.stem for file in files if "time.sleep(" in file.read_text()}
    assert sleepers == {"blocking", "hosts", "leases"}  # The last two run on threads.


@on_a_loop
async def test_run_shows_output_and_gives_the_result(capsys):
    done = await aio.run(command="rev", input="abc\n", name="job")
    assert capsys.readouterr().out == "cba\n"
    assert (done.succeeded, done.stdout, done.stderr, done.missing_bytes) == (True, b"cba\n", b"", 0)
    (listed,) = await aio.list_sessions()
    assert listed == done == await aio.get("job") and repr(listed).startswith("<Session 'job': succeeded")
    with pytest.raises(js.SessionError, match="refresh"):
        _ = listed.stdout
    assert (await listed.refresh()).stdout == b"cba\n"


@on_a_loop
async def test_a_failure_carries_a_session_to_await():
    with pytest.raises(js.SessionFailed, match="exit code 3") as failure:
        await aio.run(command="echo why; exit 3")
    assert (failure.value.session.exit_code, await failure.value.session.output()) == (3, "why\n")
    with pytest.raises(js.SessionError, match="not captured"):
        _ = failure.value.session.stdout
    jobs = [await aio.start(command=f"read; exit {code}") for code in (0, 4)]
    await asyncio.gather(*(job.send("") for job in jobs))
    with pytest.raises(js.SessionFailed) as failure:
        await aio.wait_all(iter(jobs), check=True)
    assert failure.value.session is jobs[1] and [job.exit_code for job in jobs] == [0, 4]


@on_a_loop
async def test_properties_are_as_of_the_last_call(monkeypatch):
    job = await aio.start(command="echo http://localhost:1234/; read")
    await job.wait_for(re.compile(r"1234/\n"))
    js.get(job.id).stop()
    with monkeypatch.context() as patch:
        patch.setattr("jupyter_sessions.client.transport.Endpoint.connect", None)
        assert (job.status, job.url, job.pid > 0, job.duration > 0) == (
            "running",
            "http://localhost:1234/",
            True,
            True,
        )
    assert (await job.refresh()).end_reason == "stopped"
    await job.close(purge=True)
    assert job.end_reason == "stopped"


@on_a_loop
async def test_sends_keep_their_order_and_follow_gives_each_line():
    async with await aio.start(command="stty -echo; echo on; head -n 20") as job:
        await job.wait_for("on")
        await asyncio.gather(*(job.send(str(n)) for n in range(20)))
        assert [line async for line in job.follow()] == ["on", *map(str, range(20))]
        assert job.succeeded and (await job.read()).ended


@on_a_loop
async def test_a_turn_lets_other_tasks_run(inside):
    shell = await aio.shell()
    turn = asyncio.create_task(shell.exec("echo at-$((1)); until [ -e go ]; do sleep 0.05; done"))
    await shell.wait_for("at-1")
    inside.write("go", "")
    assert (await turn).output == "at-1\n"


@pytest.mark.slow
@on_a_loop
async def test_it_waits_on_200_runs_without_a_thread_for_each(api):
    threads = threading.active_count()
    jobs = await asyncio.gather(*(aio.start(command="exec sleep 300", name=f"job-{n}") for n in range(200)))
    waits = [asyncio.create_task(job.wait()) for job in jobs]
    await asyncio.gather(*(job.refresh() for job in jobs))  # These follow the waits' requests.
    assert not any(wait.done() for wait in waits) and threading.active_count() - threads <= 32
    await asyncio.gather(*(job.stop() for job in jobs))
    assert [job.end_reason for job in await asyncio.gather(*waits)] == ["stopped"] * 200


@on_a_loop
async def test_cancelling_a_call_leaves_its_run_alone():
    running = asyncio.create_task(aio.run(command="echo up; read; echo done", name="job", stdin=True))
    while not await aio.list_sessions():
        await asyncio.sleep(0.01)
    job = await aio.get("job")

    async def follow():
        return [line async for line in job.follow()]

    calls = [running, *map(asyncio.create_task, [job.wait(), job.wait_for("done"), follow()])]
    await job.wait_for("up")
    for call in calls:
        call.cancel()
    outcomes = await asyncio.gather(*calls, return_exceptions=True)
    assert [type(each) for each in outcomes] == [asyncio.CancelledError] * 4
    with pytest.raises(js.SessionTimeout):
        await job.wait(0.05)
    await job.send("")
    assert (await job.wait(DEADLINE)).succeeded


@pytest.mark.slow
@on_a_loop
async def test_both_clients_reach_a_server_over_tls(monkeypatch):
    sandbox = Sandbox()
    with contextlib.closing(sandbox):
        key, certificate = sandbox.root / "key.pem", sandbox.root / "certificate.pem"
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=localhost"
        subprocess.run([need("openssl"), *request.split(), "-keyout", key, "-out", certificate], check=True)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        server = Server(sandbox, f"--ServerApp.keyfile={key}", f"--ServerApp.certfile={certificate}")
        connect, context = server.api.connect, ssl.create_default_context()
        server.api.connect = lambda: context.wrap_socket(connect(), server_hostname="localhost")
        where, data = (f"https://localhost:{server.start().port}/", server.token), b"line\n" * 1_000_000
        assert js.Client(*where).run(command="cat", input=data, quiet=True).stdout == data
        client = aio.Client(*where)
        assert (await client.run(command="cat", input=data, quiet=True)).stdout == data
        job = await client.start(command="seq 50000")
        assert [int(line) async for line in job.follow()] == list(range(1, 50_001))
