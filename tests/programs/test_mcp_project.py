"""Which folder an agent works in, wherever its client starts the server."""

import pytest
from mcp import StdioServerParameters

from tests.programs.steps import on_a_loop
from tests.programs.test_mcp import connected, output


def started_in(sandbox, folder, *options):
    args = ["mcp", *map(str, options)]
    return StdioServerParameters(command="jupyter-sessions", args=args, env=sandbox.env, cwd=folder)


@pytest.mark.parametrize(
    ("folder", "options", "cause"),
    [
        ("home", [], "Add --project"),
        ("/", [], "Add --project"),
        ("home", ["--project", "."], "Add --project"),
        ("project", ["--project", ""], "--project is empty"),
        ("project", ["--project", "${workspaceFolder}"], "${workspaceFolder} is not a folder"),
    ],
)
def test_it_does_not_serve_a_folder_that_nobody_chose(inside, monkeypatch, capsys, folder, options, cause):
    from jupyter_sessions.ui.cli.main import main

    (inside.root / "link").symlink_to(inside.home)
    monkeypatch.setenv("HOME", str(inside.root / "link"))
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.chdir(inside.root / folder)
    assert main(["mcp", *options]) == 2
    assert cause in capsys.readouterr().err


@on_a_loop
async def test_it_works_in_the_given_project_and_says_which(inside, standalone):
    site = inside.home / "my site"
    for folder in (site / "build", inside.home / "build", inside.home / ".git"):
        folder.mkdir(parents=True)
    (inside.home / "Makefile").write_text("clean:\n\trmdir build\n")
    (site / "Makefile").write_text("own:\n\t@true\n")
    async with connected(started_in(inside, inside.home, "--project", "~/my site")) as agent:
        tools = {tool.name: tool.description for tool in (await agent.client.list_tools()).tools}
        for told in (agent.client.instructions, tools["run"], tools["start"], await agent("list_actions")):
            assert str(site) in told
        assert "succeeded" in await agent("run", command="rmdir build")
        assert "in the project, ~/my site" in await agent("run", command="rmdir build", cwd="..", fails=True)
        assert "outside ~/my site" in await agent("run", action="clean", fails=True)
        assert "own" in (listed := await agent("list_actions")) and "clean" not in listed
        assert "succeeded" in await agent("run", action="own")
    assert (inside.home / "build").exists() and not (site / "build").exists()


@pytest.mark.slow
@on_a_loop
async def test_the_home_is_served_if_it_is_named(inside, standalone):
    async with connected(started_in(inside, inside.project, "--project", inside.home)) as agent:
        assert output(await agent("run", command="pwd")) == f"{inside.home}\n"
