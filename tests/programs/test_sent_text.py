"""No front end's wait matches the echo of what was sent."""

import pytest

import jupyter_sessions as js
from tests.programs.test_mcp import connected, on_a_loop
from tests.support.cli import Cli

LINE = "until [ -e go ]; do sleep 0.02; done; echo DONE"


@pytest.fixture
def shell(inside):
    return {"command": "PS1='go> ' bash --norc", "name": "term", "ready_text": "go>"}


@pytest.mark.slow
def test_in_python_and_on_the_command_line(sandbox, shell):
    term, cli = js.start(**shell, grace=0, quiet=True), Cli(sandbox)
    term.send(LINE)
    with pytest.raises(js.SessionTimeout):
        term.wait_for("DONE", 0.5)
    cli("wait", "term", "--text", "DONE", "--timeout", "0", code=124)
    sandbox.write("go", "")
    cli("wait", "term", "--text", "DONE")
    assert term.wait_for("DONE", 0) == "DONE"


@on_a_loop
async def test_through_mcp(sandbox, shell):
    async with connected() as agent:
        await agent("start", **shell)
        await agent("send", name="term", text=LINE, timeout=0.5)
        assert "no match" in await agent("wait", name="term", text="DONE", timeout=0.5)
        sandbox.write("go", "")
        assert "no match" not in await agent("wait", name="term", text="DONE", ignore_prompt=True)
