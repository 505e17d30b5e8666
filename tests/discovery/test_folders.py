"""Which folders are searched, and what a name means as more is found."""

import json
import os

import pytest

from jupyter_sessions.project import tree
from jupyter_sessions.project.project import Project, load_project
from tests.discovery.samples import OWN, ids, output_of, project_of, refusal, write

CATCH_ALL = "help:\n.PHONY: help Makefile\n%: Makefile\n\t@echo made $@\n"
TOX = "[tox]\nenvlist = test"


def makefiles(*folders):
    return {f"{folder}/Makefile": "dev:" for folder in folders}


def seen_from(root, folder, files):
    write(root, {".git/HEAD": "", f"{folder}/notebook.ipynb": "", **files})
    return load_project(root / folder)


def test_the_projects_own_folders_are_searched_two_levels_down(tmp_path):
    files = makefiles("web", "a/b", "a/b/c", "node_modules", "web/node_modules", ".cache", "a/.cache", "a")
    assert ids(project_of(tmp_path, files)) == ["a/dev", "a/b/dev", "web/dev"]


@pytest.mark.parametrize("folder", ["{{ cookiecutter.name }}", "a/{{x}}", "{% if docs %}docs{% endif %}"])
@pytest.mark.parametrize("is_inside", [False, True])
def test_a_template_is_left_out(tmp_path, folder, is_inside):
    files = {f"{folder}/Makefile": "{% if x %}\nlint:\n{% endif %}", f"{folder}/docs/Makefile": "html:"}
    project = seen_from(tmp_path, folder if is_inside else ".", files)
    assert (project.actions, project.problems) == ([], [])


@pytest.mark.parametrize(
    "declaration",
    [
        {"package.json": json.dumps({"workspaces": ["libs/js/*", "!libs/js/old"]})},
        {"package.json": json.dumps({"workspaces": {"packages": ["./libs/js/{ui,gone}/"]}})},
        {"libs/package.json": json.dumps({"workspaces": ["js/ui", "../../*"]})},
        {"pnpm-workspace.yaml": "packages:\n  - 'libs/**'\n  - '!**/old/**'"},
        {"pyproject.toml": "[tool.uv.workspace]\nmembers = ['libs/*/*']\nexclude = ['libs/js/old']"},
    ],
)
def test_the_members_of_a_workspace_are_searched(tmp_path, declaration):
    write(tmp_path, makefiles("libs/js/ui", "libs/js/old", "libs/js/ui/node_modules/x", "other/js/ui"))
    (tmp_path / "libs/js/ui/loop").symlink_to(tmp_path / "libs")
    project = project_of(tmp_path, declaration)
    assert (ids(project), project.problems) == (["libs/js/ui/dev"], [])


def test_a_member_runs_with_the_package_manager_of_its_workspace(tmp_path):
    files = {"pnpm-workspace.yaml": "packages: [a/b/*]", "a/b/ui/package.json": '{"scripts": {"dev": "x"}}'}
    assert project_of(tmp_path, files).resolve("a/b/ui/dev").command == "pnpm run dev"


def test_a_folder_of_data_is_not_searched_further_but_its_own_actions_are_found(tmp_path, monkeypatch):
    monkeypatch.setattr(tree, "MAX_ENTRIES", 3)
    project = project_of(tmp_path, makefiles("data", "data/1", "data/2", "data/3"))
    assert (ids(project), project.problems) == (["data/dev"], [])
    assert project.resolve("data/2/dev").cwd == tmp_path / "data/2"


def test_too_many_folders_in_all_are_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(tree, "MAX_FOLDERS", 3)
    project = project_of(tmp_path, makefiles("a", "a/1", "a/2", "b"))
    assert ids(project) == ["a/dev", "a/1/dev", "b/dev"]
    assert "not searched" in project.problems[0].message


def test_a_name_is_looked_for_from_the_root_then_from_the_notebooks_folder_upwards(tmp_path):
    files = {"Makefile": "all:", "a/b/c/Makefile": "all:\nfit:\nplot:", "a/b/c/d/Makefile": "fit:"}
    project = seen_from(tmp_path, "a/b/c/d", files)
    assert ids(project) == ["all", "a/b/c/all", "a/b/c/fit", "a/b/c/plot", "a/b/c/d/fit"]
    names = ["all", "fit", "make:fit", "plot"]
    assert [project.resolve(name).id for name in names] == ["all", "a/b/c/d/fit", "a/b/c/d/fit", "a/b/c/plot"]
    assert 'Did you mean "plot"?' in refusal(project.resolve, "plto").message


def test_an_id_from_a_deep_folder_means_the_same_from_the_root(tmp_path):
    own = "[actions]\n'a/b/c/dev'.timeout = 5\nall = { command = 'x', needs = ['x/y/z/dev'] }"
    deep = seen_from(tmp_path, "a/b/c", {OWN: own, **makefiles("a/b/c", "x/y/z")}).resolve("dev")
    root = Project(tmp_path)
    assert (root.resolve(deep.id), deep.timeout) == (deep, 5)
    assert [action.id for action in root.order(root.resolve("all"))] == ["x/y/z/dev", "all"]


def test_a_name_does_not_lead_out_of_the_project(tmp_path):
    write(tmp_path, makefiles("other", "mine/a"))
    for name in ("../other/dev", "a/../../other/dev", f"{tmp_path}/other/dev"):
        assert refusal(Project(tmp_path / "mine").resolve, name).code == "ACTION_NOT_FOUND"


def test_a_need_does_not_depend_on_the_notebooks_folder(tmp_path):
    project = seen_from(tmp_path, "a", {OWN: "actions.all.needs = ['dev']", **makefiles("a")})
    assert refusal(project.order, project.resolve("all")).code == "ACTION_NOT_FOUND"


def test_a_broken_file_in_the_notebooks_folder_is_not_passed_over(tmp_path):
    project = seen_from(tmp_path, "a/b/c", {**makefiles("a"), "a/b/c/package.json": "{"})
    assert refusal(project.resolve, "dev").extra["file"] == "a/b/c/package.json"


def test_a_deep_folders_own_file_counts_from_the_root(tmp_path):
    own = "[actions]\nprep = 'x'\ndev.needs = ['prep']\ngo = { command = 'y', needs = ['make:pdf'] }"
    project = project_of(tmp_path, {f"a/b/{OWN}": own, "a/b/Makefile": f"dev:\n{CATCH_ALL}"})
    assert [action.id for action in project.order(project.resolve("a/b/dev"))] == ["a/b/prep", "a/b/dev"]
    assert project.order(project.resolve("a/b/go"))[0] is project.resolve("a/b/pdf")
    assert project.resolve("a/b/epub").command == "make epub"


@pytest.mark.parametrize("name", ["docs/html", "docs/make:html", "make:docs/html"])
def test_a_catch_all_takes_a_name_that_has_its_folder(tmp_path, name):
    project = project_of(tmp_path, {"docs/Makefile": CATCH_ALL})
    action = project.resolve(name)
    assert (ids(project), action.id, output_of(action)) == (["docs/help"], "docs/html", "made html\n")


def test_a_pattern_rule_takes_a_name_that_has_make_before_it(tmp_path):
    project = project_of(tmp_path, {"Makefile": "image/%:\n\t@echo $*\nfig-%.png: X = 1\nout-%.csv: %.py"})
    action = project.resolve("make:image/base")
    assert (action.id, output_of(action)) == ("make:image/base", "base\n")
    assert project.resolve("make:data/out-a.csv").command == "make data/out-a.csv"
    for name in ("image/base", "make:image/", "make:other", "make:fig-a.png", "npm:image/base"):
        assert refusal(project.resolve, name).code == "ACTION_NOT_FOUND"


@pytest.mark.parametrize("name", ["pdf", "nowhere/pdf", "docs/-k", "docs/A=1", "docs/", "make:"])
def test_a_catch_all_takes_no_bare_name_option_or_variable(tmp_path, name):
    project = seen_from(tmp_path, "docs", {"Makefile": CATCH_ALL, "docs/Makefile": CATCH_ALL})
    assert refusal(project.resolve, name).code == "ACTION_NOT_FOUND"


def test_the_nearest_catch_all_is_offered_and_takes_make_names(tmp_path):
    project = seen_from(tmp_path, "docs", {"Makefile": ".DEFAULT:\n\t@:", "docs/Makefile": CATCH_ALL})
    assert 'write "docs/pdf"' in refusal(project.resolve, "pdf").message
    assert project.resolve("make:pdf").id == "docs/pdf"
    assert Project(tmp_path).resolve("make:pdf").cwd == tmp_path


def test_a_catch_all_takes_no_name_that_another_file_has_or_may_have(tmp_path):
    files = {"a/package.json": '{"scripts": {"dev": "x"}}', "b/package.json": "{"}
    project = project_of(tmp_path, {**files, "a/Makefile": CATCH_ALL, "b/Makefile": CATCH_ALL})
    assert [project.resolve(name).id for name in ("make:a/dev", "make:b/dev")] == ["a/make:dev", "b/make:dev"]
    assert project.resolve("a/dev").source == "npm"
    assert refusal(project.resolve, "b/dev").code == "ACTIONS_FILE_BROKEN"


def test_sphinxs_html_is_listed_and_so_is_a_name_that_has_settings(tmp_path):
    makefile = "help:\n%: Makefile\n\t@$(SPHINXBUILD) -M $@ . _build"
    project = project_of(tmp_path, {"docs/Makefile": makefile, OWN: "actions.'docs/epub'.timeout = 5"})
    assert sorted(ids(project)) == ["docs/epub", "docs/help", "docs/html"]
    assert project.resolve("docs/epub").timeout == 5


IN_ORDER = {
    OWN: "actions.test = 'x'",
    "Makefile": "test:",
    "justfile": "test:",
    "package.json": '{"scripts": {"test": "x"}}',
    "Procfile": "test: x",
    "pixi.toml": "tasks.test = 'x'",
    "poe_tasks.yaml": "tasks: {test: x}",
    ".vscode/tasks.json": '{"tasks": [{"label": "test", "command": "x"}]}',
    ".openchamber/project.json": '{"projectActions": [{"id": "test", "command": "x"}]}',
    "hatch.toml": "envs.default.scripts.test = 'x'",
    "pyproject.toml": "tool.pdm.scripts.test = 'x'\ntool.taskipy.tasks.test = 'x'",
    "tox.ini": TOX,
    "noxfile.py": "@nox.session\ndef test(session): ...",
    "mise.toml": "tasks.test = 'x'",
    "Taskfile.yml": "tasks: {test: x}",
}


@pytest.mark.parametrize("folder", ["", "api/", "a/b/"])
def test_sources_win_a_name_in_one_order_in_every_folder(tmp_path, folder):
    write(tmp_path / folder, IN_ORDER)
    winners = []
    for name in IN_ORDER:
        project = Project(tmp_path)
        winners.append(project.resolve(f"{folder}test").source)
        assert all(project.resolve(action.id) is action for action in project.actions)
        (tmp_path / folder / name).unlink()
    order = (
        "jupyter-sessions make just npm procfile pixi poe vscode openchamber hatch pdm tox nox mise taskfile"
    )
    assert winners == order.split()


@pytest.mark.parametrize("justfile", ["alias test := check\ncheck:", "[private]\ntest:"])
def test_a_listed_action_wins_a_name_from_an_alias_or_a_helper(tmp_path, justfile):
    project = project_of(tmp_path, {"justfile": justfile, "tox.ini": TOX})
    assert [project.resolve(name).source for name in ("test", "just:test")] == ["tox", "just"]


def test_a_name_of_the_root_wins_over_a_folders(tmp_path):
    project = project_of(tmp_path, {"Makefile": "a/dev:", **makefiles("a")})
    assert [(action.id, action.command) for action in project.actions] == [
        ("a/dev", "make a/dev"),
        ("a/make:dev", "make dev"),
    ]


def test_needs_are_added_to_the_action_of_that_name_from_any_source(tmp_path):
    project = project_of(tmp_path, {"tox.ini": TOX, OWN: "[actions]\na = 'x'\ntest.needs = ['a']"})
    assert (project.resolve("test").command, project.resolve("test").needs) == ("tox -e test", ("a",))
    assert project.problems == []


@pytest.mark.parametrize(
    "folder", ["testdata", "testdata/a", "web/fixtures", "vendor/a", "tests/a", "examples/a"]
)
def test_samples_and_others_code_are_unlisted_but_run_if_named_or_from_inside(tmp_path, folder):
    files = {**makefiles("tests", folder), f"{folder}/package.json": "{"}
    project = seen_from(tmp_path, ".", files)
    assert (ids(project), project.problems) == (["tests/dev"], [])
    assert project.resolve(f"{folder}/dev").cwd == tmp_path / folder
    assert load_project(tmp_path / folder).resolve("dev").id == f"{folder}/dev"


def test_an_example_that_is_a_member_of_the_workspace_is_listed(tmp_path):
    files = {"pnpm-workspace.yaml": "packages: [examples/*]", **makefiles("examples/a")}
    assert ids(project_of(tmp_path, files)) == ["examples/a/dev"]


def test_running_an_action_of_the_root_looks_into_no_other_folder(tmp_path, monkeypatch):
    files = {**makefiles("web", "a/b"), "Makefile": "build:", OWN: "[actions]\nall.needs = ['build']"}
    write(tmp_path, {**files, "notebooks/a.ipynb": ""})
    scan, scanned = os.scandir, set()
    monkeypatch.setattr(os, "scandir", lambda path: scanned.add(path) or scan(path))
    project = load_project(tmp_path / "notebooks")
    assert [each.id for each in project.order(project.resolve("all"))] == ["build", "all"]
    assert scanned == {tmp_path}
    assert project.resolve("a/b/dev").cwd == tmp_path / "a/b"
    assert ids(project) == ids(Project(tmp_path)) == ["all", "build", "a/b/dev", "web/dev"]
