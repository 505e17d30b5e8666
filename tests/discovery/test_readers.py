"""What each tool's file lists."""

import json

import pytest

from tests.discovery.samples import OWN, SAMPLES, ids, project_of, refusal


def descriptions(project):
    return {action.id: action.description for action in project.actions}


def test_make_lists_rules_and_nothing_that_only_looks_like_one(tmp_path):
    makefile = """\
URL = http://example.test:80
A ::= x
export B := $(subst a:b,c,d)
LONG = one \\
  fake: two
define TEMPLATE
inner: thing
endef
ifeq ($(A),x:y)
guarded:
else
other:
endif
vpath %.c src:lib
.PHONY: a b
a b: c ; @echo x=y
\techo in: recipe
twice::
twice:: more
grouped.csv pair.csv &: raw.csv
only-a-setting: DEBUG = 1
%.o: %.c
%:
\t@:
$(NAME) plain: $(SOURCES:.c=.o)
build\\:lib:
export:
main.o _helper:
.venv: requirements.txt
"""
    project = project_of(tmp_path, {"Makefile": makefile})
    expected = "guarded other a b twice grouped.csv pair.csv plain build:lib export"
    assert ids(project) == expected.split()
    assert project.problems == []
    assert project.resolve("_helper").command == "make _helper"
    assert project.resolve(".venv").command == "make .venv"
    assert refusal(project.resolve, ".PHONY").code == "ACTION_NOT_FOUND"


def test_make_descriptions_come_from_above_or_inline(tmp_path):
    makefile = (
        "## Above\n.PHONY: a\na:\nb: a ## Inline\n## c: Named\nc:\n"
        "##@ Section\nd:\n# Plain\ne:\n## Far\n\nf:\ng: X = 1 ## Setting\ng:\n"
    )
    project = project_of(tmp_path, {"Makefile": makefile})
    assert list(descriptions(project).values()) == ["Above", "Inline", "Named", "", "", "", "Setting"]


def test_make_follows_includes_once(tmp_path):
    files = {
        "Makefile": "include mk/*.mk $(OTHER)\n-include absent.mk Makefile\nall:\n",
        "mk/a.mk": "include mk/a.mk\n.RECIPEPREFIX = >\ndocs:\n>echo no: target\n",
    }
    project = project_of(tmp_path, files)
    assert (ids(project), project.problems) == (["all", "docs"], [])


def test_make_reports_a_recipe_indented_with_spaces(tmp_path):
    project = project_of(tmp_path, {"Makefile": "all:\n    echo hello\n"})
    assert [(problem.line, "tab" in problem.message) for problem in project.problems] == [(2, True)]


def test_listing_runs_nothing(tmp_path):
    files = {
        "Makefile": "X := $(shell touch ran)\nY != touch ran\na:\n",
        "justfile": "x := `touch ran`\nb:\n",
        "noxfile.py": f"import nox\nopen({str(tmp_path / 'ran')!r}, 'w')\n@nox.session\ndef c(session): ...",
        "mise.toml": "[tasks.d]\ndescription = \"{{exec(command='touch ran')}}\"",
        "Taskfile.yml": "vars: {X: {sh: touch ran}}\ntasks: {e: 'echo {{.X}}'}",
    }
    assert ids(project_of(tmp_path, files)) == ["a", "b", "c", "d", "e"]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({}, "npm run dev -- --open"),
        ({"web/yarn.lock": ""}, "yarn run dev --open"),
        ({"web/bun.lock": ""}, "bun run dev --open"),
        ({"pnpm-lock.yaml": ""}, "pnpm run dev --open"),
        ({"pnpm-lock.yaml": "", "web/package-lock.json": ""}, "npm run dev -- --open"),
        ({"package.json": '{"packageManager": "yarn@4.1.0", "scripts": {}}'}, "yarn run dev --open"),
        ({"package.json": '{"devEngines": {"packageManager": {"name": "bun"}}}'}, "bun run dev --open"),
    ],
)
def test_scripts_run_with_the_projects_package_manager(tmp_path, files, command):
    project = project_of(tmp_path, {"web/package.json": '{"scripts": {"dev": "vite"}}', **files})
    action = project.resolve("web/dev")
    assert (action.command_line(["--open"]), action.tool) == (command, command.split()[0])
    assert action.cwd == tmp_path / "web"


def test_lifecycle_hooks_are_hidden_and_take_no_name(tmp_path):
    names = ["build", "prebuild", "postinstall", "prepare", "install", "preview", "prettier", "//"]
    package = json.dumps({"scripts": dict.fromkeys(names, "true")})
    project = project_of(tmp_path, {"package.json": package, "Makefile": "install:\n"})
    assert ids(project) == ["install", "build", "preview", "prettier"]
    assert project.resolve("install").source == "make"
    assert project.resolve("npm:install").command == "npm run install"


def test_procfile_processes_are_services_with_a_port_if_they_read_one(tmp_path):
    project = project_of(tmp_path, {"Procfile": f"# Hi\n{SAMPLES['Procfile']}release: migrate\noops\n"})
    assert [(action.id, action.port, action.background) for action in project.actions] == [
        ("web", "auto", True),
        ("worker", None, True),
        ("release", None, False),
    ]
    assert [problem.line for problem in project.problems] == [5]


@pytest.mark.parametrize(("env", "port"), [({}, "auto"), ({"PORT": "8000"}, None)])
def test_a_procfile_process_that_has_no_port_gets_one(tmp_path, env, port):
    assert project_of(tmp_path, {"Procfile": "web: node app.js"}).resolve("web").adapted(env).port == port


def test_single_quotes_are_literal_in_the_env_file_of_a_procfile_but_not_in_ours(tmp_path):
    files = {
        "Procfile": "web: a\nworker: b",
        ".env": "X=1\nSINGLE='a${X}b'\n# It's = fine\nexport SPACED = '${X}'\nDOUBLE=\"'${X}'\"\n",
        OWN: "[actions]\nworker.env_file = '.env'",
    }
    web, worker = (action.environment() for action in project_of(tmp_path, files).actions)
    assert web == {"X": "1", "SINGLE": "a${X}b", "SPACED": "${X}", "DOUBLE": "'1'"}
    assert worker == {"X": "1", "SINGLE": "a1b", "SPACED": "1", "DOUBLE": "'1'"}


def test_procfile_keeps_the_port_of_its_env_file(tmp_path):
    web = project_of(tmp_path, {"Procfile": SAMPLES["Procfile"], ".env": "PORT=5000\n"}).resolve("web")
    assert (web.port, web.environment()) == (None, {"PORT": "5000"})


def test_each_further_process_of_a_procfile_adds_100_to_the_port(tmp_path):
    files = {
        "Procfile": "web: a\napi: b $PORT\nadmin: c",
        ".env": "PORT=5000",
        OWN: "actions.admin.env.PORT = 1",
    }
    actions = [action.adapted(action.environment()) for action in project_of(tmp_path, files).actions]
    assert [action.launch([], {})[1]["PORT"] for action in actions] == ["5000", "5100", "1"]
    assert actions[1].launch([], {"PORT": "81"})[1]["PORT"] == "81"


@pytest.mark.parametrize(("name", "base"), [("pixi.toml", ""), ("pyproject.toml", "tool.pixi.")])
def test_pixi_lists_features_and_says_what_cannot_run(tmp_path, name, base):
    manifest = f"""
[{base}tasks]
all = {{ depends-on = ["test"] }}
_private = "true"
[{base}target.win-64.tasks]
all = "dir"
installer = "iscc"
[{base}target.unix.tasks]
clean = "rm -r out"
[{base}feature.test.tasks]
test = {{ cmd = "pytest", description = "Test it" }}
[{base}feature.spare.tasks]
spare = "true"
[{base}environments]
ci = {{ features = ["test"] }}
"""
    project = project_of(tmp_path, {name: manifest})
    assert {action.id: action.problem for action in project.actions} == {
        "all": None,
        "installer": "It is only for win-64.",
        "clean": None,
        "test": None,
        "spare": 'Its feature "spare" is in no environment. Add it to [environments].',
    }
    test = project.resolve("test")
    assert (test.command_line(["-k", "a b"]), test.description) == ("pixi run test -k 'a b'", "Test it")
    assert refusal(test.command_line, ["it's"]).code == "ARGUMENTS_REFUSED"
    assert project.resolve("all").needs == ()


def test_poe_lists_groups_and_includes(tmp_path):
    files = {
        "pyproject.toml": '[tool.poe]\ninclude = [{ path = "more.toml" }]\ntasks = { a = "x", _b = "y" }\n'
        '[tool.poe.groups.ci.tasks]\nc = { cmd = "z", help = "Help" }\n',
        "more.toml": 'include = "more.toml"\n[tasks]\na = "hidden by the first"\nd = ["a", "c"]\n',
        "api/poe_tasks.json": '{"tasks": {"e": "w"}}',
    }
    assert descriptions(project_of(tmp_path, files)) == {"a": "x", "c": "Help", "d": "a; c", "api/e": "w"}


@pytest.mark.parametrize(
    ("variable", "folder"),
    [("GIT_DIR", "lib"), ("GIT_ROOT", "."), ("CONF_DIR", "lib/api"), ("ROOT", "lib/api")],
)
def test_a_poe_include_may_start_from_one_of_its_variables(tmp_path, variable, folder):
    files = {
        ".git/HEAD": "",
        "lib/.git": "gitdir: ../.git/modules/lib",
        "lib/api/pyproject.toml": f"tool.poe.include = '${{POE_{variable}}}/shared.yaml'",
        f"{folder}/shared.yaml": "tasks:\n  lint: ruff check",
    }
    assert descriptions(project_of(tmp_path, files)) == {"lib/api/lint": "ruff check"}


def test_openchamber_actions_answer_to_id_and_name(tmp_path):
    generated = "3f2b8c1e-0a4d-4e6f-9b7a-5c1d2e3f4a5b"
    entries = [
        {"id": "dev", "name": "Dev server", "command": "vite"},
        {"id": generated, "name": "Lint all", "command": "ruff check"},
        {"id": "exe", "name": "Pack", "command": "iscc", "platforms": ["windows"]},
        {"id": "slip", "name": "Slip", "comand": "true"},
        7,
    ]
    project = project_of(tmp_path, {".openchamber/project.json": json.dumps({"projectActions": entries})})
    assert ids(project) == ["dev", "Lint all", "exe", "slip"]
    assert project.resolve("Dev server") is project.resolve("dev")
    assert project.resolve(generated).command == "ruff check"
    assert project.resolve("exe").problem == "It is only for windows."
    assert '"command" is missing' in project.resolve("slip").problem
    assert len(project.problems) == 2
