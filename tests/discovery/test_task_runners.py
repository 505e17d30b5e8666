"""hatch, pdm, taskipy, tox, nox, mise, Task and pixi: our list beside the tool's, and a run through it."""

import json
import os
import subprocess

import pytest

from tests.discovery.samples import ids, output_of, program, project_of, refusal, write
from tests.support.waiting import need

ARGS = ["--flag", "a b", "it's", "$(echo x)", "*", "é"]
SHOWN = "".join(f"[{arg}]" for arg in ARGS)
PROJECT = "[project]\nname = 'sample'\nversion = '1'\n"


def told_by(root, tool, *args):
    return subprocess.check_output([need(tool), *args], cwd=root, stdin=subprocess.DEVNULL, text=True)


def descriptions(project):
    assert project.problems == []
    return {action.id: action.description for action in project.actions}


HATCH = """
[tool.hatch.envs.default]
skip-install = true
[tool.hatch.envs.default.scripts]
show = "printf '[%s]' {args}"
again = ["- false", "show"]
_helper = "true"
[tool.hatch.envs.docs]
extra-scripts.build = "echo built"
[tool.hatch.envs.lint]
detached = true
scripts.all = "true"
[tool.hatch.envs.hatch-test]
scripts.run = "pytest"
"""


def test_hatch_lists_each_environments_own_scripts(root):
    project = project_of(root, {"pyproject.toml": HATCH})
    assert ids(project) == ["show", "again", "docs:build", "lint:all", "test"]
    assert project.resolve("test").command == "hatch test"
    assert project.resolve("docs:show").command == "hatch run docs:show"
    assert refusal(project.resolve, "lint:show").code == "ACTION_NOT_FOUND"
    assert ids(project_of(root, {"hatch.toml": "envs.default.scripts.only = 'x'"})) == ["only"]


@pytest.mark.slow
def test_hatch_gets_arguments_where_it_would_not_drop_or_misread_them(root):
    project = project_of(root, {"pyproject.toml": PROJECT + HATCH})
    assert "no {args}" in refusal(project.resolve("docs:build").command_line, ["x"]).message
    assert refusal(project.resolve("show").command_line, ["{root}"]).code == "ARGUMENTS_REFUSED"
    assert output_of(project.resolve("again"), *ARGS, HATCH_ENV="lint").endswith(SHOWN)


@pytest.mark.slow
def test_pdm_lists_scripts_without_hooks_and_gets_arguments(root):
    scripts = """
[tool.pdm.scripts]
_.env = { A = "1" }
show = { cmd = ["printf", "[%s]"], help = "Show them" }
pre_show = "printf first"
post_install = "true"
pre_flight = { shell = "true" }
all = { composite = ["show", "pre_flight"] }
"""
    project = project_of(root, {"pyproject.toml": PROJECT + scripts})
    assert descriptions(project) == {"show": "Show them", "pre_flight": "true", "all": "show; pre_flight"}
    assert output_of(project.resolve("show"), *ARGS) == f"first{SHOWN}"


@pytest.mark.slow
def test_taskipy_and_task_each_get_their_own_program_and_arguments(root):
    files = {
        "pyproject.toml": "[tool.taskipy.tasks]\npre_show = 'printf py'\nshow = \"printf '[%s]'\"",
        "Taskfile.yml": "version: '3'\ntasks:\n  show: printf go; printf '[%s]' {{.CLI_ARGS}}",
    }
    project = project_of(root, files)
    assert ids(project) == ["show", "taskfile:show"]
    folders = [each for each in os.get_exec_path() if os.path.exists(f"{each}/task")]
    if len(set(map(os.path.realpath, folders))) < 2:
        pytest.skip("taskipy and go-task are not both installed")
    for order in (folders, folders[::-1]):
        path = os.pathsep.join([*order, os.defpath])
        assert [output_of(each, *ARGS, PATH=path) for each in project.actions] == [f"py{SHOWN}", f"go{SHOWN}"]


@pytest.mark.slow
def test_a_task_gets_arguments_through_a_variable(root):
    files = {
        "Taskfile.yml": """
            version: '3'
            vars: {ARGS: '{{.CLI_ARGS}}'}
            includes: {in: {taskfile: more.yml, vars: {REST: '{{.ARGS}}'}}}
            tasks:
              test: 'echo got {{.ARGS}}'
              clean: 'true'
              check: {deps: [clean], cmds: [{task: 'in:test'}]}
              image: {deps: [clean], cmd: 'echo {{.TAG}} {{.BUILD_ARGS}}'}
        """,
        "more.yml": "version: '3'\ntasks: {test: 'echo got {{.REST}}'}",
    }
    project = project_of(root, files)
    for name in ("test", "in:test", "check"):
        assert output_of(project.resolve(name), "clean") == "got clean\n"
    assert output_of(project.resolve("image"), "TAG=v2") == "v2\n"


@pytest.mark.parametrize(
    ("more", "reads"),
    [
        ("env: {ARGS: '{{.CLI_ARGS}}'}\ntasks: {t: ./script}", True),
        ("includes: {in: in.yml}\ntasks: {t: 'echo {{.INNER}}'}", True),
        ("tasks: {t: {desc: No CLI_ARGS, deps: ['w:x']}, 'w:*': echo, u: 'echo {{.CLI_ARGS}}'}", False),
        ("tasks: {t: {deps: ['{{.WHICH}}']}, u: 'echo {{.CLI_ARGS}}'}", False),
        (
            "tasks: {t: {deps: ['w:x']}, 'w:*': {cmds: [{task: v}]}, u: {aliases: [v], cmd: .CLI_ARGS}}",
            True,
        ),
        ("tasks: {t: [{for: {var: CLI_ARGS}, cmd: 'echo {{.ITEM}}'}]}", True),
    ],
)
def test_which_task_reads_its_arguments(root, more, reads):
    project = project_of(root, {"Taskfile.yml": more, "in.yml": "vars: {INNER: '{{.CLI_ARGS}}'}"})
    assert project.resolve("t").command_line(["x"]) == f"task --exit-code t {'-- x' if reads else 'x'}"


def test_a_taskfile_is_not_handed_to_taskipy(root):
    action = project_of(root, {"Taskfile.yml": "tasks: {a: b}"}).resolve("a")
    env = {"PATH": str(program(root / "bin/task", "# from taskipy.cli import main").parent)}
    assert "Install go-task" in action.adapted(env).problem
    program(root / "bin/go-task", "")
    assert action.adapted(env).command == "go-task --exit-code a"


TASKFILES = {
    "Taskfile.dist.yaml": """
version: '3'
x-windows: &windows {platforms: [windows]}
includes:
  docs: ./docs
  again: {taskfile: docs/Taskfile.yml, excludes: [default]}
  flat: {taskfile: more.yml, flatten: true}
  inner: {taskfile: more.yml, internal: true}
  absent: {taskfile: absent.yml, optional: true}
tasks:
  on: {desc: Switch on, aliases: [up], cmds: ['echo {{.WHO}}']}
  3.10: [echo a, echo b]
  helper: {internal: true, cmd: 'true'}
  installer: {<<: *windows, cmd: iscc}
  'greet:*': 'echo {{index .MATCH 0}}'
""",
    "docs/Taskfile.yml": "version: '3'\ntasks: {default: echo docs, serve: echo serving}",
    "more.yml": "version: '3'\ntasks: {extra: echo extra}",
}


@pytest.mark.slow
def test_our_list_of_tasks_is_that_of_task(root):
    project = project_of(root, TASKFILES)
    assert list(descriptions(project).values())[:2] == ["Switch on", "echo a; echo b"]
    assert project.resolve("installer").problem == "It is only for windows."
    assert project.resolve("docs").id == "docs:default"
    assert output_of(project.resolve("up"), "WHO=me") == "me\n"
    assert output_of(project.resolve("taskfile:greet:you")) == "you\n"
    theirs = json.loads(told_by(root, project.resolve("on").adapted(os.environ).tool, "--list-all", "--json"))
    ours = [action.id for action in project.actions if action.cwd == root]
    assert sorted([*ours, "greet:*"]) == sorted(task["name"] for task in theirs["tasks"])


TOX_INI = """
[tox]
no_package = true
envlist = py3{11-12}-{a, b}, show  # A comment
    {,un}pinned
[testenv:show]
description = Show them in {env_name}
allowlist_externals = printf
commands = printf [%s] {posargs}
[testenv:{lint,fix}-all]
[flake8]
"""
TOX_TOML = """
env_list = [
  "3.12",
  { product = [{ prefix = "py3", start = 11, stop = 12 }, ["a", "b"]], exclude = ["py311-b"] },
]
env.types.description = "Check types"
"""


@pytest.mark.parametrize("files", [{"tox.ini": TOX_INI}, {"tox.toml": TOX_TOML}], ids=["ini", "toml"])
@pytest.mark.slow
def test_our_list_of_environments_is_that_of_tox(root, files):
    assert ids(project_of(root, files)) == told_by(root, "tox", "list", "--no-desc").split()


@pytest.mark.parametrize(
    ("files", "names"),
    [
        ({"setup.cfg": "[tox:tox]\nenv_list = a, {env:B}, c{10-}\n[testenv:.pkg]"}, ["a"]),
        ({"setup.cfg": "not tox's, and not INI", "tox.toml": "env_list = ['a']"}, ["a"]),
        ({"pyproject.toml": "tool.tox.legacy_tox_ini = '''\n[testenv:a]\n'''"}, ["a"]),
        ({"pyproject.toml": "[tool.tox.env.a]"}, ["a"]),
        ({"tox.ini": "[testenv]\ncommands = pytest"}, ["py"]),
        ({"tox.ini": "[flake8]"}, []),
    ],
)
def test_tox_is_read_from_each_of_its_files(root, files, names):
    assert list(descriptions(project_of(root, files))) == names


@pytest.mark.slow
def test_tox_gets_arguments(root):
    action = project_of(root, {"tox.ini": TOX_INI}).resolve("show")
    assert action.description == "Show them in show"
    assert f"\n{SHOWN}" in output_of(action, *ARGS)


NOXFILE = '''
import nox
from nox import session

@nox.session(python=False)
def show(session):
    """Show them.

    Not this."""
    print("".join(f"[{arg}]" for arg in session.posargs), end="")

@session(name="type-check", python=False)
@nox.parametrize("strict", [1], ids=["strict"])
def types(session, strict):
    print("strict", strict)

if True:
    @nox.session(python="3.99")
    def future(session): ...

def helper(session): ...
'''


@pytest.mark.slow
def test_our_list_of_sessions_is_that_of_nox(root):
    project = project_of(root, {"noxfile.py": NOXFILE})
    assert descriptions(project) == {"show": "Show them.", "type-check": "", "future": ""}
    assert {each["name"] for each in json.loads(told_by(root, "nox", "--list", "--json"))} == {*ids(project)}


@pytest.mark.slow
def test_nox_gets_arguments_and_the_name_of_one_variant(root):
    project = project_of(root, {"noxfile.py": NOXFILE})
    assert output_of(project.resolve("show"), *ARGS) == SHOWN
    assert output_of(project.resolve("nox:type-check(strict)")) == "strict 1\n"


@pytest.mark.slow
def test_a_nox_session_whose_python_is_missing_does_not_succeed(root):
    with pytest.raises(AssertionError, match=r"3\.99 not found"):
        output_of(project_of(root, {"noxfile.py": NOXFILE}).resolve("future"))


@pytest.mark.slow
def test_our_list_of_tasks_is_that_of_mise_and_it_gets_arguments(root):
    program(root / "mise-tasks/db/migrate.sh", '#MISE description="Migrate"\n#MISE alias="m"')
    program(root / ".mise/tasks/docs/_default", "")
    files = {
        "mise.toml": "[tasks]\nshow = 'false'\nhelper = { run = 'true', hide = true }",
        "mise.local.toml": "tasks.show = { run = \"printf '[%s]'\", description = 'Show them' }",
        "mise-tasks/README": "",
    }
    project = project_of(root, files)
    assert descriptions(project) == {"show": "Show them", "db:migrate": "Migrate", "docs": ""}
    assert project.resolve("m").command == "mise run db:migrate"
    assert sorted(ids(project)) == [
        each["name"] for each in json.loads(told_by(root, "mise", "tasks", "--json"))
    ]
    assert output_of(project.resolve("show"), "--help", *ARGS) == f"[--help]{SHOWN}"


@pytest.mark.slow
def test_we_and_mise_prefer_the_same_of_its_files(root):
    names = ["mise", ".mise", ".rtx", ".config/mise", "mise/config", ".mise/config", ".config/mise/config"]
    names += [".config/mise/mise", ".config/mise/conf.d/a", ".config/mise/conf.d/b"]
    files = [f"{name}{end}.toml" for name in names for end in ("", ".local") if name + end != ".rtx.local"]
    write(root, {name: f"tasks.t = {{ run = 'true', description = '{name}' }}" for name in files})
    for _ in files:
        (task,) = json.loads(told_by(root, "mise", "tasks", "--json"))
        assert descriptions(project_of(root, {})) == {"t": task["description"]}
        (root / task["description"]).unlink()


def test_the_includes_of_mise_replace_its_task_folders(root):
    program(root / "mise-tasks/usual", "")
    program(root / "scripts/deploy", "")
    files = {"mise.toml": "task_config.includes = ['scripts', 'tasks.toml']", "tasks.toml": "lint = 'ruff'"}
    assert ids(project_of(root, files)) == ["deploy", "lint"]


@pytest.mark.slow
def test_pixi_is_told_the_environment_where_it_would_ask(root):
    manifest = """
[workspace]
channels = []
platforms = ["linux-64", "linux-aarch64", "osx-64", "osx-arm64", "win-64"]
[tasks]
base = "echo $PIXI_ENVIRONMENT_NAME"
replaced = "echo $PIXI_ENVIRONMENT_NAME"
[feature.test.tasks]
test = "echo $PIXI_ENVIRONMENT_NAME"
picked = { cmd = "echo $PIXI_ENVIRONMENT_NAME", default-environment = "new" }
[feature.old.tasks]
replaced = "false"
[feature.windows]
platforms = ["win-64"]
[environments]
windows = ["windows", "test"]
old = ["old", "test"]
new = { features = ["test"], no-default-feature = true }
"""
    project = project_of(root, {"pixi.toml": manifest})
    assert sorted(ids(project)) == sorted(
        ["base", "picked", "replaced", "default:replaced", "old:replaced", "test", "old:test", "new:test"]
    )
    assert [descriptions(project)[name][:4] for name in ("replaced", "old:replaced")] == ["echo", "fals"]
    assert project.resolve("base").command == "pixi run base"
    ran_in = {name: output_of(project.resolve(name)).strip() for name in ("replaced", "new:test", "picked")}
    assert ran_in == {"replaced": "default", "new:test": "new", "picked": "new"}
    assert refusal(project.resolve("test").adapted, {}).extra["candidates"] == ["old:test", "new:test"]
    assert project.resolve("test").adapted({"PIXI_ENVIRONMENT_NAME": "new"}).command == "pixi run -e new test"


@pytest.mark.parametrize(("installed", "used"), [(["jlpm", "yarn"], "yarn"), (["jlpm"], "jlpm")])
def test_a_yarn_project_runs_with_jlpm_where_there_is_no_yarn(root, installed, used):
    for name in installed:
        program(root / "bin" / name, f'echo {name} "$@"')
    (root / "bin/bash").symlink_to(need("bash"))
    write(root, {"yarn.lock": ""})
    action = project_of(root, {"package.json": '{"scripts": {"dev": "x"}}'}).resolve("dev")
    for each in (action, action.adapted({})):  # With `--rc` or on a target, only the run's shell can tell.
        assert output_of(each, "a", PATH=str(root / "bin")) == f"{used} run dev a\n"
