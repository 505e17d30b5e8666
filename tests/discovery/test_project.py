"""The root, names, our own file, and the order of needs."""

import os

import pytest

from jupyter_sessions.project.action import Definition, Target
from jupyter_sessions.project.project import find_root, load_project
from jupyter_sessions.wire.service import Ready
from tests.discovery.samples import OWN, SAMPLES, ids, project_of, refusal, write

TWO_TESTS = {"Makefile": "test:\nbuild:\n", "package.json": '{"scripts": {"test": "jest"}}'}


@pytest.mark.parametrize(
    ("files", "root"),
    [
        ({}, "a/b"),
        ({".git/HEAD": ""}, ""),
        ({".git/HEAD": "", "a/.git": "gitdir: elsewhere"}, "a"),
        ({OWN: "", "a/.git/HEAD": ""}, ""),
        ({OWN: "", "a/pyproject.toml": "[tool.jupyter-sessions]"}, "a"),
        ({OWN: "", "a/pyproject.toml": "[tool.jupyter-sessions.actions]\nbroken"}, "a"),
        ({OWN: "", "a/pyproject.toml": "project.dependencies = ['jupyter-sessions']"}, ""),
    ],
)
def test_the_root_is_our_file_then_the_repository_then_the_folder(tmp_path, files, root):
    write(tmp_path, {"a/b/notebook.ipynb": "", **files})
    assert find_root(tmp_path / "a/b") == tmp_path / root


def test_files_planted_in_a_shared_folder_are_ignored(tmp_path, monkeypatch):
    planted = {OWN: "[actions]\na = 'x'", "Makefile": "b:", "sub/Makefile": "c:", ".git/HEAD": ""}
    write(tmp_path, {**planted, ".vscode/tasks.json": SAMPLES[".vscode/tasks.json"], "mine/n.ipynb": ""})
    if os.geteuid() == 0:
        for path in tmp_path.iterdir():
            os.chown(path, 12345, -1)
    else:
        monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    assert len(load_project(tmp_path / "mine").actions) == 5
    tmp_path.chmod(0o1777)
    assert find_root(tmp_path / "mine") == tmp_path / "mine"
    project = load_project(tmp_path)
    assert project.actions == []
    assert "another user" in str(project.problems[0])


def test_a_name_goes_to_the_preferred_tool_and_the_other_is_qualified(tmp_path):
    project = project_of(tmp_path, TWO_TESTS)
    assert ids(project) == ["test", "build", "npm:test"]
    assert project.resolve("make:test") is project.resolve("test")


@pytest.mark.parametrize("folder", ["", "api/"])
@pytest.mark.parametrize(
    "broken",
    [{"package.json": '{"scripts": {"test": "a",}}'}, {"pyproject.toml": "[tool.poe.tasks]\ntest ="}],
)
def test_a_name_does_not_pass_to_the_next_tool_while_a_preferred_file_is_broken(tmp_path, folder, broken):
    write(
        tmp_path / folder, {**broken, "Makefile": "tasks:", "tox.ini": "[tox]\nenvlist = test, lint, tasks"}
    )
    project = load_project(tmp_path)
    assert refusal(project.resolve, f"{folder}test").extra["file"] == folder + next(iter(broken))
    sources = [project.resolve(folder + name).source for name in ("tox:test", "lint", "tasks")]
    assert sources == ["tox", "tox", "make"]


def test_a_folder_and_a_tool_go_in_either_order(tmp_path):
    project = project_of(tmp_path, {f"web/{name}": text for name, text in TWO_TESTS.items()})
    assert project.resolve("npm:web/test") is project.resolve("web/npm:test")


def test_our_own_file_wins(tmp_path):
    project = project_of(tmp_path, {**TWO_TESTS, OWN: "[actions]\ntest = 'pytest'"})
    assert ids(project) == ["test", "make:test", "build", "npm:test"]
    assert project.resolve("test").command == "pytest"


def test_a_literal_name_comes_first_and_the_other_stays_in_reach(tmp_path):
    files = {**TWO_TESTS, OWN: "actions.test = 'a'", "package.json": '{"scripts": {"make:test": "b"}}'}
    project = project_of(tmp_path, files)
    assert project.resolve("make:test").command == "npm run make:test"
    assert project.resolve("./make:test").command == "make test"


def test_an_accent_matches_however_it_is_composed(tmp_path):
    project = project_of(tmp_path, {"cafe\u0301/Makefile": "run:"})
    assert project.resolve("caf\u00e9/run") is project.resolve("cafe\u0301/run")


@pytest.mark.parametrize(
    ("wrong", "right"), [("biuld", "build"), ("BUILD", "build"), ("dev", "frontend/dev")]
)
def test_a_wrong_name_gets_the_nearest(tmp_path, monkeypatch, wrong, right):
    monkeypatch.setenv("HOME", str(tmp_path))
    project = project_of(tmp_path / "site", {"Makefile": "build:", "frontend/Makefile": "dev:"})
    error = refusal(project.resolve, wrong)
    assert (error.status, error.code) == (404, "ACTION_NOT_FOUND")
    assert error.message == f'No action "{wrong}" in ~/site. Did you mean "{right}"?'


@pytest.mark.parametrize(("name", "base"), [(OWN, ""), ("pyproject.toml", "tool.jupyter-sessions.")])
def test_every_key_is_read(tmp_path, name, base):
    text = f"""
[{base}actions.web]
command = "serve"
description = "Serve"
cwd = "site"
env = {{ A = "1" }}
env_file = ".env"
needs = ["build"]
ready = {{ port = 8123, text = "up", regex = "u.", url = "http://localhost:$PORT/", timeout = 5 }}
restart = "on-failure"
timeout = 3600
grace = 0
on = "gpu"
[{base}targets.gpu]
ssh = "me@box"
ssh_args = ["-p", "22"]
python = "/env/python"
cwd = "~/project"
slurm = []
"""
    project = project_of(tmp_path, {name: text})
    assert project.actions == [
        Definition(
            id="web",
            command="serve",
            source="jupyter-sessions",
            cwd=tmp_path / "site",
            description="Serve",
            env={"A": "1"},
            env_file=tmp_path / ".env",
            needs=("build",),
            ready=Ready("up", "u.", 8123, "http://localhost:$PORT/", 5),
            port=8123,
            restart="on-failure",
            timeout=3600,
            grace=0,
            on="gpu",
        )
    ]
    assert project.target("gpu") == Target("gpu", "me@box", ("-p", "22"), "/env/python", "~/project", ())
    error = refusal(project.target, "gpus")
    assert (error.code, error.message.endswith('Did you mean "gpu"?')) == ("TARGET_NOT_FOUND", True)


@pytest.mark.parametrize(
    ("keys", "ready"),
    [
        ('port = "auto"', None),
        ('ready = { port = "auto" }', Ready(port="auto")),
        ('port = "auto"\nready = { timeout = 5 }', Ready(port="auto", timeout=5)),
        ('port = "auto"\nready = { text = "up" }', Ready(text="up")),
    ],
)
def test_an_automatic_port_may_be_written_in_either_place(tmp_path, keys, ready):
    action = project_of(tmp_path, {OWN: f"[actions.a]\ncommand = 'x'\n{keys}"}).resolve("a")
    assert (action.port, action.ready) == ("auto", ready)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("neds = []", 'Did you mean "needs"?'),
        ("env-file = '.env'", 'Did you mean "env_file"?'),
        ("ready = { prot = 1 }", 'Did you mean "port"?'),
        ("ready = 8000", "{ port = 8000 }"),
        ("ready = {}", '"text"'),
        ("ready = { regex = '(' }", "regular expression"),
        ("ready = { regex = 'a{99999999999999999999}' }", "regular expression"),
        ("ready = { regex = '\\p{L}' }", "regular expression"),
        ("ready = { url = 'localhost' }", "http://"),
        ("ready = { url = 'http://localhost:$PORT' }", "no port"),
        ("port = true", "65535"),
        ("timeout = nan", "seconds"),
        ("timeout = 0", "more than 0"),
        ("restart = 'always'", '"on-failure"'),
        ("env = { PYTHON = 3.10 }", "in quotes"),
        ("needs = [1]", "list of text"),
        ("on = 'gpu'", 'no target "gpu"'),
    ],
)
def test_a_wrong_key_spoils_only_its_action(tmp_path, line, cause):
    project = project_of(tmp_path, {OWN: f"[actions]\ngood = 'x'\n[actions.bad]\ncommand = 'x'\n{line}\n"})
    (problem,) = project.problems
    assert (problem.file, problem.line) == (OWN, 5)
    assert cause in problem.message
    assert [project.resolve(name).problem for name in ("good", "bad")] == [None, str(problem)]


@pytest.mark.parametrize("keys", ["", "shh = 'box'", "ssh = '-p 22 box'", "slurm = '--time=1'"])
def test_a_wrong_target_is_refused_with_its_line(tmp_path, keys):
    error = refusal(project_of(tmp_path, {OWN: f"[targets.t]\n{keys}"}).target, "t")
    assert (error.code, error.extra["line"]) == ("ACTIONS_FILE_BROKEN", 2 if keys else 1)


def test_an_entry_without_a_command_adds_settings_or_groups_needs(tmp_path):
    own = """
[actions]
"npm:test" = { timeout = 5 }
all = { needs = ["build", "npm:test"] }
test = { timeout = 5 }
biuld = { timeout = 5 }
"make:tset" = { needs = ["build"] }
"""
    project = project_of(tmp_path, {**TWO_TESTS, OWN: own})
    test = project.resolve("npm:test")
    assert (test.command_line(["x"]), test.source, test.timeout) == ("npm run test -- x", "npm", 5)
    assert [action.id for action in project.order(project.resolve("all"))] == ["build", "npm:test", "all"]
    assert (project.resolve("test").command, project.resolve("test").timeout) == ("make test", 5)
    assert "no other file defines it" in project.resolve("make:tset").problem
    assert 'Did you mean "build"?' in project.resolve("biuld").problem


def test_settings_for_an_action_in_a_broken_file_do_not_pass_for_a_group(tmp_path):
    own = "[actions]\na = 'x'\ndev = { needs = ['a'] }\nall = { command = '', needs = ['a'] }"
    project = project_of(tmp_path, {OWN: own, "package.json": "{"})
    assert "package.json" in project.resolve("dev").problem
    assert project.resolve("all").problem is None


def test_a_broken_file_hides_no_other(tmp_path):
    project = project_of(tmp_path, {"Makefile": "build:", "package.json": '{\n"scripts": {\n"dev" "vite"}}'})
    assert project.resolve("build").command == "make build"
    error = refusal(project.resolve, "dev")
    assert (error.status, error.code) == (400, "ACTIONS_FILE_BROKEN")
    assert "package.json, line 3: It is not valid JSON" in error.message


@pytest.mark.parametrize(
    "own", ["[actions]\nbuild = 'never closed", "\n[action]\nbuild = 'x'", "\nbuild = 'x'"]
)
def test_our_broken_file_holds_back_only_what_it_may_override(tmp_path, own):
    project = project_of(tmp_path, {OWN: own, "Makefile": "build:\nclean:"})
    assert ids(project) == ["build", "clean"]
    assert project.resolve("clean").command == "make clean"
    error = refusal(project.resolve, "make:build")
    assert (error.code, error.extra) == ("ACTIONS_FILE_BROKEN", {"file": OWN, "line": 2})


@pytest.mark.parametrize(
    ("files", "advice"),
    [
        ({"jupyter_sessions.toml": ""}, "Rename it"),
        ({"pyproject.toml": "[tool.jupyter_sessions]"}, "hyphen"),
        ({OWN: "", "pyproject.toml": "[tool.jupyter-sessions]"}, "is ignored"),
    ],
)
def test_settings_that_go_unread_are_pointed_out(tmp_path, files, advice):
    (problem,) = project_of(tmp_path, files).problems
    assert advice in problem.message


def needing(root, **needs):
    entries = (f"{name} = {{ command = 'x', needs = {list(wanted)} }}" for name, wanted in needs.items())
    return project_of(root, {OWN: "\n".join(["[actions]", *entries])})


def test_a_shared_need_comes_once_and_first(tmp_path):
    project = needing(tmp_path, a="bc", b="d", c=["jupyter-sessions:d"], d="")
    assert [action.id for action in project.order(project.resolve("a"))] == ["d", "b", "c", "a"]


def test_a_cycle_is_shown_as_a_path(tmp_path):
    project = needing(tmp_path, top="a", a="b", b="a")
    error = refusal(project.order, project.resolve("top"))
    assert error.code == "NEEDS_CYCLE"
    assert ": a → b → a." in error.message


def test_an_unknown_need_is_named_with_who_needs_it(tmp_path):
    project = needing(tmp_path, a="b", b=["biuld"], build="")
    message = refusal(project.order, project.resolve("a")).message
    assert message.startswith('"b" needs "biuld".')
    assert message.endswith('Did you mean "build"?')


def test_a_chain_may_be_longer_than_the_stack(tmp_path):
    project = needing(tmp_path, **{f"n{n}": [f"n{n - 1}"] if n else [] for n in range(3000)})
    assert project.order(project.resolve("n2999")) == project.actions


def test_a_discovered_action_in_a_folder_can_be_given_a_need(tmp_path):
    own = '[actions]\nbuild = "x"\n"frontend/dev" = { needs = ["build"], ready = { text = "Local:" } }'
    project = project_of(tmp_path, {OWN: own, "frontend/package.json": SAMPLES["package.json"]})
    assert project.problems == []
    assert [action.id for action in project.order(project.resolve("frontend/dev"))] == [
        "build",
        "frontend/dev",
    ]
