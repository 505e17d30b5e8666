"""The MCP server, through the SDK's own client."""

import asyncio
import contextlib
import os
import re
import signal
import subprocess
import sys
import urllib.request

import psutil
import pytest
from mcp import Client, StdioServerParameters
from mcp.types import Implementation

import jupyter_sessions as js
from jupyter_sessions.client.lookup import Scope
from jupyter_sessions.ui.mcp import replies
from jupyter_sessions.ui.mcp.server import Server
from tests.programs.steps import on_a_loop
from tests.support.cli import Cli
from tests.support.waiting import DEADLINE, is_running

pytestmark = pytest.mark.usefixtures("inside")

ACTIONS = """
[actions]
hello = "echo hello"
ask = "read -p 'Sure? ' answer; echo got $answer; [ $answer = y ]"
deploy = { command = "echo deployed", needs = ["ask"] }
web = { command = "python -m http.server $PORT --bind 127.0.0.1", port = "auto", ready = { port = "auto" } }
"""
MENU = """
import curses
def menu(screen, at=0):
    while True:
        for row, fruit in enumerate(["apple", "pear", "plum"]):
            screen.addstr(row, 0, f"{'*' if row == at else ' '} {fruit}")
        if (key := screen.getch()) == 10:
            return at
        at += key == curses.KEY_DOWN
print("chose", curses.wrapper(menu))
"""


@pytest.fixture
def sandbox(shared_sandbox):
    shared_sandbox.write("jupyter-sessions.toml", ACTIONS)
    return shared_sandbox


class Agent:
    def __init__(self, client):
        self.client = client

    async def __call__(self, tool, /, *, fails=False, **arguments):
        result = await self.client.call_tool(tool, arguments)
        (content,) = result.content
        assert result.is_error == fails and len(content.text) <= replies.MAX_CHARS, content.text
        return content.text


@contextlib.asynccontextmanager
async def connected(server=None, mode="auto", *, actions_only=False, read_only=False):
    """By default the server is in this process, which saves a second."""
    server = server or Server(Scope.here(), actions_only=actions_only, read_only=read_only)
    async with Client(server, client_info=Implementation(name="Helper", version="1"), mode=mode) as client:
        yield Agent(client)


def process(sandbox, *options):
    args = ["mcp", *options]
    return StdioServerParameters(command="jupyter-sessions", args=args, env=sandbox.env, cwd=sandbox.project)


def cursors(reply):
    return [int(each) for each in re.findall(r"cursor=(\d+)\]", reply)]


def output(reply):
    return reply.partition("Output:\n")[2].rpartition("\n[")[0] + "\n"


@on_a_loop
async def test_run_a_failing_test_and_read_the_failure(sandbox):
    sandbox.write(
        "test_sum.py", "import unittest as u\nclass T(u.TestCase):\n def test(s): s.assertEqual(1, 2)"
    )
    async with connected() as agent:
        reply = await agent("run", command="python -m unittest", name="tests")
        assert "tests · failed · exit code 1" in reply.splitlines()[0]
        assert "AssertionError: 1 != 2" in reply and reply.endswith("[End of output]")
        assert await agent("read", name="tests") == reply


@on_a_loop
async def test_start_a_server_wait_for_it_and_stop_it():
    async with connected() as agent:
        assert re.search(r"^web +python -m http.server", await agent("list_actions"), re.M)
        assert "web · ready" in await agent("start", action="web")
        web = js.get("web")
        pid = web.pid
        late = await agent("wait", name="web", text="GET /", timeout=0.1)
        assert "no match" in late and "the run goes on" in late
        waiting = asyncio.create_task(agent("wait", name="web", regex=r'GET /\S* HTTP\S+" \d+'))
        urllib.request.urlopen(web.url).close()
        assert 'Matched "GET / HTTP/1.1" 200"' in await waiting
        assert 'Joined "web"' in await agent("start", action="web")
        assert "web · stopped" in await agent("stop", name="web") and not is_running(pid)


@on_a_loop
async def test_answer_a_prompt():
    async with connected() as agent:
        assert 'waiting for input at "Sure?"' in await agent("run", action="ask", timeout=600)
        assert "Sure?" in await agent("wait", name="ask", timeout=600)
        assert "wait ran out" in await agent("wait", name="ask", ignore_prompt=True, timeout=0.5)
        reply = await agent("send", name="ask", text="y", timeout=DEADLINE)
        assert "ask · succeeded" in reply and output(reply) == "y\ngot y\n"


@pytest.mark.parametrize(
    ("answer", "state", "shown"), [("y", "succeeded", "deployed"), ("n", "not started", "got n")]
)
@on_a_loop
async def test_a_needs_prompt_and_its_failure_come_back(answer, state, shown):
    async with connected() as agent:
        reply = await agent("run", action="deploy", timeout=600)
        assert "deploy · pending" in reply and 'waiting for input at "Sure?"' in reply
        await agent("send", name="ask", text=answer)
        reply = await agent("wait", name="deploy")
        assert f"deploy · {state}" in reply and shown in output(reply)


@on_a_loop
async def test_drive_a_full_screen_menu(sandbox):
    sandbox.write("menu.py", MENU)
    async with connected() as agent:
        reply = await agent("run", command="python menu.py", name="menu", timeout=600)
        assert "waiting for" in reply and "* apple" in await agent("screen", name="menu")
        await agent("send", name="menu", keys=["down", "down"], timeout=DEADLINE)
        reply = await agent("wait", name="menu", text="* plum", screen=True, ignore_prompt=True)
        assert "Matched" in reply and "  apple\n  pear\n* plum" in await agent("screen", name="menu")
        assert "chose 2" in await agent("send", name="menu", keys=["enter"], timeout=DEADLINE)


@pytest.mark.slow
@on_a_loop
async def test_reconnect_and_go_on_reading(sandbox, api):
    async with connected(process(sandbox), "legacy") as agent:
        first = await agent("run", command="echo one; read -s; echo two; sleep 300", name="job")
        assert output(first) == "one\n"
        (server,) = [each for each in psutil.Process().children() if "mcp" in each.cmdline()]
        assert not [each for each in server.net_connections("all") if each.status == "LISTEN" or each.laddr]
    assert api.get("sessions")["sessions"][0]["startedBy"] == "Helper"
    async with connected(process(sandbox)) as agent:
        assert re.search(r"^job +running .* Helper ", await agent("list_sessions"), re.M)
        await agent("send", name="job", timeout=0)
        assert output(await agent("read", name="job", cursor=cursors(first)[0], timeout=DEADLINE)) == "two\n"
        assert "stopped" in await agent("stop", name="job")


@on_a_loop
async def test_a_long_output_has_its_start_its_end_and_a_cursor_to_the_rest():
    async with connected() as agent:
        reply = await agent("run", command="seq 20000", name="long")
        text, _, tail = re.split(r"(\[About .*\]\n)", output(reply))
        assert tail.split() == [str(n) for n in range(int(tail.split()[0]), 20_001)]
        while cursors(reply):
            reply = await agent("read", name="long", cursor=cursors(reply)[0])
            text += output(reply)
        assert text == "".join(f"{n}\n" for n in range(1, 20_001))
        assert "left out" in await agent("run", command="head -c 1000000 /dev/zero | tr '\\0' x")


@on_a_loop
async def test_no_call_outlasts_its_timeout():
    async with connected() as agent:
        command = "stty -echo; trap '' INT; echo deaf; sleep 300"
        assert "the run goes on" in await agent("run", command=command, name="job", timeout=0)
        await agent("wait", name="job", text="deaf")
        assert "not reading" in await agent(
            "send", name="job", text="line\n" * 40_000, timeout=0.3, fails=True
        )
        assert "job · stopping" in await agent("stop", name="job", timeout=0.3)
        assert "600" in await agent("wait", name="job", timeout=1e9, fails=True)


@on_a_loop
async def test_a_silent_host_is_an_error(shared_host, monkeypatch):
    async with connected() as agent:
        os.kill(shared_host.process.pid, signal.SIGSTOP)
        try:
            assert "suspended" in await agent("list_sessions", fails=True)
            monkeypatch.setattr("jupyter_sessions.ui.mcp.server.SLACK_SECONDS", 0.1)
            assert "did not answer in 0.1 s" in await agent("list_actions", fails=True)
        finally:
            os.kill(shared_host.process.pid, signal.SIGCONT)


@on_a_loop
async def test_the_users_run_can_be_read_and_no_more():
    theirs = js.start("ask")
    async with connected() as agent:
        assert "ask them to answer" in await agent("wait", name="ask")
        assert 'Joined "ask"' in await agent("start", action="ask")
        for tool in ("send", "stop"):
            assert "not started through this server" in await agent(tool, name=theirs.run_id, fails=True)
        assert "another name" in await agent("run", command="true", name="ask", fails=True)
        await agent("run", command="read", name="job")
        old = js.get("job").run_id
        again = js.get("job").restart()
        await agent("stop", name="job", fails=True)
        await agent("stop", name=old)
        assert theirs.status == again.status == "running"


@on_a_loop
async def test_it_is_confined_to_its_project(sandbox, tmp_path):
    (sandbox.project / "link").symlink_to(tmp_path)
    sandbox.write("inner/file", "")
    with contextlib.chdir(tmp_path):
        async with connected() as other:
            await other("run", command="echo secret; read", name="theirs")
        theirs = js.get("theirs")
    async with connected() as agent:
        assert "theirs" not in await agent("list_sessions")
        for tool in ("read", "screen", "wait", "send", "stop"):
            for name in (theirs.name, theirs.id, theirs.run_id):
                assert f'No session "{name}"' in await agent(tool, name=name, fails=True)
        for cwd in ("..", str(tmp_path), "link", "~", "\0"):
            assert "in the project" in await agent("run", command="ls", cwd=cwd, fails=True)
        assert output(await agent("run", command="ls", cwd="inner")) == "file\n"
        assert 'Did you mean "cwd"?' in await agent("run", command="ls", cdw="inner", fails=True)


@pytest.mark.slow
@on_a_loop
async def test_actions_only_refuses_commands_arguments_and_variables(sandbox):
    async with connected(process(sandbox, "--actions-only")) as agent:
        more = [{"args": ["x"]}, {"env": {"A": "1"}}, {"cwd": "."}]
        for given in [{"command": "true"}, *({"action": "hello", **each} for each in more)]:
            for tool in ("run", "start"):
                assert "--actions-only" in await agent(tool, **given, fails=True)
        assert js.list_sessions() == []
        assert output(await agent("run", action="hello")) == "hello\n"


@pytest.mark.slow
@on_a_loop
async def test_each_tool_says_what_it_may_do_and_read_only_offers_no_others(sandbox):
    reading = {"list_actions", "list_sessions", "list_results", "read", "screen", "wait"}
    async with connected() as agent:
        tools = (await agent.client.list_tools()).tools
    hints = {
        tool.name: (tool.annotations.read_only_hint, tool.annotations.destructive_hint) for tool in tools
    }
    assert hints == {
        **dict.fromkeys(reading, (True, False)),
        **dict.fromkeys(["run", "start", "send", "stop"], (False, True)),
    }
    async with connected(process(sandbox, "--read-only")) as agent:
        assert {tool.name for tool in (await agent.client.list_tools()).tools} == reading
        assert "Unknown tool" in await agent("run", command="true", fails=True)


@pytest.mark.slow
def test_it_ends_on_a_signal_while_its_input_is_open(sandbox):
    server = Cli(sandbox).begin("mcp", stdin=subprocess.PIPE)
    print('{"jsonrpc": "2.0", "id": 1, "method": "ping"}', file=server.stdin, flush=True)
    assert '"id":1' in server.stdout.readline()
    server.terminate()
    assert server.wait(DEADLINE) == -signal.SIGTERM


def test_without_the_sdk_it_says_what_to_install(monkeypatch):
    from jupyter_sessions.ui.mcp import serve

    monkeypatch.setitem(sys.modules, "mcp", None)
    with pytest.raises(js.SessionError, match=re.escape("pip install 'jupyter-sessions[mcp]'")):
        serve(Scope.here(), actions_only=False, read_only=False)


@on_a_loop
async def test_a_group_is_no_way_to_stop_the_users_service(sandbox):
    sandbox.write("jupyter-sessions.toml", ACTIONS + 'dev = { needs = ["web"] }')
    theirs = js.start("web")
    async with connected() as agent:
        await agent("start", action="dev")
        assert "web |" in await agent("read", name="dev")
        assert '"web" was not started through' in await agent("stop", name="dev", fails=True)
    assert theirs.status == "running"
