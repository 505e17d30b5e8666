"""An agent's long calls: their progress, and what is left when the client gives up."""

import asyncio
import contextlib
import json
import subprocess
from concurrent.futures import Future

import pytest

import jupyter_sessions as js
from jupyter_sessions.client import blocking
from jupyter_sessions.client.running import RunCall
from tests.programs.steps import on_a_loop
from tests.programs.test_mcp import connected, process
from tests.support.cli import Cli
from tests.support.waiting import DEADLINE, eventually

ACTIONS = """
[actions]
slow = "echo began >> log; trap 'sleep 0.5; echo ended >> log; exit' INT; echo up; sleep 300"
deploy = { command = "touch deployed", needs = ["slow"] }
"""


@pytest.fixture(autouse=True)
def project(inside, standalone):
    inside.write("jupyter-sessions.toml", ACTIONS)


async def until(check):
    return await asyncio.to_thread(eventually, check)


def ups():
    return [each for each in js.list_sessions() if each.status == "running" and "up" in each.output()]


async def cancel(call):
    call.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await call


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["auto", "legacy"])
@on_a_loop
async def test_a_cancelled_run_has_ended_before_its_retry_begins(inside, mode):
    async with connected(process(inside), mode) as agent:
        call = asyncio.create_task(agent("run", action="slow", timeout=600))
        await until(ups)
        await cancel(call)
        assert "Joined" not in await agent("run", action="slow", timeout=0)
        await until(ups)
    assert (inside.project / "log").read_text().split() == ["began", "ended", "began"]


@on_a_loop
async def test_a_cancelled_run_stops_its_need_even_if_the_client_then_leaves(inside):
    async with connected(process(inside)) as agent:
        call = asyncio.create_task(agent("run", action="deploy", timeout=600))
        (need,) = await until(ups)
        await cancel(call)
    assert need.wait().end_reason == "stopped"
    assert js.get("deploy").wait().end_reason == "stopped" and not (inside.project / "deployed").exists()


@on_a_loop
async def test_a_run_is_stopped_if_it_was_cancelled_before_the_host_answered(monkeypatch):
    ask, answered = RunCall.ask, Future()

    def ask_slowly(self, **fields):
        run = ask(self, **fields)
        blocking.result_of(answered)
        return run

    monkeypatch.setattr(RunCall, "ask", ask_slowly)
    async with connected(mode="legacy") as agent:
        call = asyncio.create_task(agent("run", action="slow", timeout=600))
        (run,) = await until(ups)
        await cancel(call)
        await agent("list_sessions")
        answered.set_result(None)
        assert await until(lambda: run.end_reason) == "stopped"


@pytest.mark.slow
@pytest.mark.parametrize("tool", ["run", "wait"])
@on_a_loop
async def test_a_call_reports_progress_and_its_cancellation_spares_an_earlier_run(inside, tool):
    reports = []

    async def note(progress, total, message):
        reports.append(progress)

    async with connected(process(inside)) as agent:
        await agent("run", action="slow", timeout=0)
        arguments = {"action" if tool == "run" else "name": "slow", "timeout": 600}
        call = asyncio.create_task(agent.client.call_tool(tool, arguments, progress_callback=note))
        await until(lambda: len(reports) > 1)
        await cancel(call)
        await agent("run", command="true")
    assert reports[0] < reports[1] and js.get("slow").status == "running"


@pytest.mark.slow
def test_a_run_outlives_a_connection_that_ends_during_its_call(inside):
    server = Cli(inside).begin("mcp", stdin=subprocess.PIPE)
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}}
    for message in [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "run", "arguments": {"action": "slow"}}},
    ]:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
    (run,) = eventually(ups)
    server.stdin.close()
    assert server.wait(DEADLINE) == 0 and run.status == "running"
