"""With each real tool: an argument arrives or the run is refused, and a task that was skipped fails."""

import json
import sys

import pytest

from jupyter_sessions.wire.errors import ApiError
from tests.discovery.samples import output_of, program, project_of, run

pytestmark = pytest.mark.slow

PROJECT = "[project]\nname = 'sample'\nversion = '1'\n"

# Every task calls ./work, which writes down its arguments. Those named "takes..." hand theirs on.
FILES = {
    "nox": {
        "noxfile.py": """
import nox

def work(session, *args): session.run("./work", *args, external=True)
def helper(session): work(session, *session.posargs)

@nox.session(python=False)
def takes(session): work(session, *session.posargs)
@nox.session(python=False)
def takes_by_helper(session): helper(session)
@nox.session(python=False, name="takes-by-notice")
def notice(session): session.notify("takes")
@nox.session(python=False)
def publish(session):
    "It has no posargs."
    work(session, "takes")
@nox.session(python=False)
def fixed(session): session.notify("takes", posargs=[])
"""
    },
    "tox": {
        "tox.ini": """
[tox]
no_package = true
envlist = takes, factor
[testenv]
allowlist_externals = ./work
commands =
    takes: ./work {posargs}
    factor: ./work
[shared]
commands = ./work []
[testenv:takes-shared]
commands = {[shared]commands}
[testenv:clean]
commands = ./work
"""
    },
    "poe": {
        "pyproject.toml": """
[tool.poe]
executor.type = "simple"
[tool.poe.tasks]
takes = "./work"
takes-ref.ref = "takes"
takes-extra.shell = "./work $POE_EXTRA_ARGS"
takes-step = ["takes-extra"]
shell.shell = "./work"
ref.ref = "shell"
steps = ["takes"]
both.parallel = ["takes"]
declared = { shell = "./work", args = ["name"] }
switch = { control.expr = "1", switch = [{ cmd = "./work" }] }
"""
    },
    "mise": {
        "mise.toml": """
[tasks]
takes = "./work\\n"
takes-last.run = ["true", "./work"]
takes-program = '''#!/bin/sh
./work "$@"'''
group.depends = ["takes"]
steps.run = [{ task = "takes" }]
comment = "./work # All of it"
template = "./work {{config_root}} # All of it"
takes-template = "./work {{arg(name='words', var=true)}} # All of it"
declared = { run = "./work", usage = 'flag "--name"' }
"""
    },
    "pixi": {
        "pixi.toml": """
[workspace]
channels = []
platforms = ["linux-64", "linux-aarch64", "osx-64", "osx-arm64"]
[tasks]
takes = "./work"
group.depends-on = ["takes"]
"""
    },
    "pdm": {
        "pyproject.toml": PROJECT
        + """
[tool.pdm.scripts]
takes.shell = "./work"
takes-placed.shell = "./work {args}\\n"
lines.shell = "./work\\n"
comment.shell = "./work # All of it"
takes-step.composite = ["takes"]
step.composite = ["comment"]
"""
    },
    "taskipy": {"pyproject.toml": '[tool.taskipy.tasks]\ntakes = "./work"\nlines.cmd = "./work\\n"'},
    "npm": {
        "package.json": json.dumps(
            {
                "scripts": {
                    "takes": "./work",
                    "takes-inner": "true && npm run takes",
                    "takes-dashes": "npm run takes --",
                    "comment": "./work # All of it",
                }
            }
        )
    },
    "task": {"Taskfile.yml": "version: '3'\ntasks: {takes: './work {{.CLI_ARGS}}', clean: ./work}"},
    "just": {"justfile": "takes *args:\n  ./work {{args}}\nclean:\n  ./work"},
    "hatch": {
        "pyproject.toml": PROJECT,
        "hatch.toml": """
[envs.default]
skip-install = true
matrix = [{ kind = ["a"] }]
scripts = { takes = "./work {args}", clean = "./work" }
""",
    },
}


def fails(action, *args):
    try:
        return run(action, *args).returncode != 0
    except ApiError as error:
        return error.code == "ARGUMENTS_REFUSED"


@pytest.mark.parametrize("tool", FILES)
def test_an_argument_arrives_or_nothing_is_done(root, tool):
    program(root / "work", 'echo "$@" >> done')
    project, done = project_of(root, FILES[tool]), root / "done"
    assert (project.actions[0].id, project.problems) == ("takes", [])
    for action in project.actions:
        if action.id.startswith("takes"):
            output_of(action, "--dry-run")
            assert done.read_text() == "--dry-run\n", action.id
        else:
            assert fails(action, "--dry-run") and fails(action, "--", "--dry-run"), action.id
            assert not done.exists(), action.id
            output_of(action)
        done.unlink()


def test_a_tool_gets_its_own_options_where_the_task_takes_no_arguments(root):
    program(root / "work", "echo worked")
    project = project_of(root, FILES["tox"] | FILES["nox"] | FILES["poe"])
    assert "worked" not in output_of(project.resolve("tox:clean"), "--notest")
    assert "It has no posargs" in output_of(project.resolve("nox:publish"), "--list")
    assert output_of(project.resolve("declared"), "--name", "x").endswith("worked\n")


def test_a_hatch_matrix_fails_if_it_skips_every_environment(root):
    config = f"""
[envs.default]
skip-install = true
scripts = {{ go = "echo went", bad = "exit 3" }}
[envs.none]
matrix = [{{ python = ["3.98", "3.99"] }}]
[envs.some]
matrix = [{{ python = ["3.99", "3.{sys.version_info.minor}"] }}]
"""
    project = project_of(root, {"pyproject.toml": PROJECT, "hatch.toml": config})
    skipped = run(project.resolve("none:go"))
    assert (skipped.returncode, "Skipped 2 incompatible" in skipped.stderr) == (1, True)
    assert output_of(project.resolve("some:go")).count("went") == 1
    assert run(project.resolve("some:bad")).returncode == 3


def test_a_nox_session_fails_if_every_variant_is_skipped(root):
    noxfile = """
import nox
nox.options.error_on_missing_interpreters = False

@nox.session(python=False)
def none(session): session.skip("not here")
@nox.session(python="3.99")
def future(session): ...
@nox.session(python=False)
@nox.parametrize("number", [1, 2])
def some(session, number):
    if number == 1: session.skip()
    print(*session.posargs)
@nox.session(python=False)
@nox.parametrize("number", [1, 2])
def bad(session, number): assert number == 1
"""
    project = project_of(root, {"noxfile.py": noxfile})
    assert [run(project.resolve(name)).returncode for name in ("none", "future", "bad")] == [1, 1, 1]
    assert output_of(project.resolve("some"), "a b") == "a b\n"


def test_a_tox_environment_that_is_skipped_fails(root):
    config = "[tox]\nno_package = true\nskip_missing_interpreters = true\n[testenv:py399]\n"
    project = project_of(root, {"tox.ini": f"{config}[testenv:win]\nplatform = win32"})
    assert [run(action).returncode for action in project.actions] == [1, 1]


def test_a_task_whose_commands_are_all_for_another_platform_cannot_run(root):
    windows = "{cmd: dir, platforms: [windows]}"
    files = {
        "Taskfile.yml": f"version: '3'\ntasks: {{a: [{windows}], b: [{windows}, echo b]}}",
        "mise.toml": "tasks.c.run_windows = 'dir'\ntasks.d = { run_windows = 'dir', run = 'ls' }",
    }
    project = project_of(root, files)
    assert [project.resolve(name).problem for name in "abcd"] == ["It is only for windows.", None] * 2


def test_a_task_that_only_calls_those_for_another_platform_cannot_run(root):
    tasks = (
        "win: {platforms: [windows], cmds: [dir]}, a: [task: win], b: {deps: [a]}, c: {deps: [b, d]}, d: ls"
    )
    project = project_of(
        root, {"Taskfile.yml": f"version: '3'\ntasks: {{{tasks}, e: {{deps: [win], cmd: ls}}}}"}
    )
    problems = [project.resolve(name).problem for name in "abcde"]
    assert problems == ["It only runs tasks that are for another platform."] * 2 + [None] * 3


def test_task_exits_with_the_status_of_its_command(root):
    project = project_of(root, {"Taskfile.yml": "version: '3'\ntasks: {a: exit 3}"})
    assert run(project.resolve("a")).returncode == 3
