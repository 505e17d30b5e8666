"""Arguments and variables reach the real tools and the real shell as they were given."""

import json
import shutil
import subprocess

import pytest

from jupyter_sessions.project.action import Definition
from tests.discovery.samples import OWN, ids, output_of, project_of, refusal, write

ARGS = ["--flag", "a b", "it's", "$(echo x)", "; echo y", "*", "é"]
SHOWN = "".join(f"[{arg}]" for arg in ARGS)

JUSTFILE = """\
set positional-arguments
set shell := [
  "bash",
  "-c",
]
import? 'absent.just'
import 'more.just'
mod docs
alias s := show
export BANNER := '''
fake: recipe
'''
url := "http://example.test"

# Not this line
# Show them
[no-cd]
@show *args:
    printf '[%s]' "$@"

    # inside: a body
[doc("From an attribute")]
serve host='a:b' port=("8" + "0"): show
    echo "it's {{host}}"

[private]
helper:
_other:
[windows]
clean:
    del out
[unix]
clean:
    rm out
"""
JUST_FILES = {"Justfile": JUSTFILE, "more.just": "extra:\n", "docs/mod.just": "html:\n    @echo built\n"}


def shell_action(root, command):
    return Definition("a", command, "jupyter-sessions", root)


def test_make_gets_variables(tmp_path):
    project = project_of(tmp_path, {"my app/Makefile": 'first:\nshow\\:it:\n\t@printf "[%s]" "$$WHO"\n'})
    assert output_of(project.resolve("my app/show:it"), "WHO=a b; it's") == "[a b; it's]"


def test_npm_gets_arguments_after_its_separator(tmp_path):
    project = project_of(tmp_path, {"package.json": json.dumps({"scripts": {"show:it": "printf '[%s]'"}})})
    assert output_of(project.resolve("show:it"), *ARGS).endswith(f"\n{SHOWN}")


def test_poe_gets_arguments(tmp_path):
    files = {"pyproject.toml": "[tool.poe]\nexecutor.type = 'simple'\ntasks.show = \"printf '[%s]'\"\n"}
    assert output_of(project_of(tmp_path, files).resolve("show"), *ARGS).endswith(SHOWN)


@pytest.mark.slow
def test_just_gets_arguments_and_module_paths(tmp_path):
    project = project_of(tmp_path, JUST_FILES)
    assert output_of(project.resolve("s"), *ARGS) == SHOWN
    assert output_of(project.resolve("docs::html")) == "built\n"


@pytest.mark.slow
def test_our_list_of_recipes_is_that_of_just(tmp_path):
    project = project_of(tmp_path, JUST_FILES)
    assert [action.description for action in project.actions[:2]] == ["Show them", "From an attribute"]
    assert project.problems == []
    assert project.resolve("clean").problem is None
    if not shutil.which("just"):
        pytest.skip("just is not installed")
    summary = subprocess.check_output(["just", "--summary"], cwd=tmp_path, text=True)
    assert sorted(ids(project)) == sorted(summary.split())


@pytest.mark.parametrize("name", ["Makefile", pytest.param("justfile", marks=pytest.mark.slow)])
def test_tools_do_run_a_file_saved_on_windows(tmp_path, name):
    project = project_of(tmp_path, {name: "\ufeffhello:\r\n\t@echo hi\r\n"})
    assert output_of(project.resolve("hello")) == "hi\n"


@pytest.mark.parametrize(
    "command",
    [
        "printf '[%s]'",
        "true\nprintf '[%s]'\n\n",
        "printf '[%s]' # it's a comment",
        "printf '[%s]';",
        "X=1 printf \\\n '[%s]' 2>&1",
        "printf $(echo '[%s]')",
        "true '$1' && printf '[%s]'",
        "say() { { true $1; }; }; function ask\n{ true $2; }; printf '[%s]'",
        'show() { printf "[%s]" "$@"; }; show "$@" | cat',
        "printf '[%s]' \"$@\" | cat",
        'for word in "$@"; do printf \'[%s]\' "$word"; done',
    ],
)
def test_a_shell_command_gets_arguments_as_words(tmp_path, command):
    assert output_of(shell_action(tmp_path, command), *ARGS) == SHOWN


@pytest.mark.parametrize(
    "command",
    [
        "",
        "sleep 1 &",
        "a |",
        "X=1",
        "X=$(a b)",
        "> out",
        "(a)",
        "# a",
        "if a; then b; fi",
        "cat <<E\nx\nE",
        "a 'b",
    ],
)
def test_arguments_never_become_a_command(tmp_path, command):
    action = shell_action(tmp_path, command)
    assert refusal(action.command_line, ["touch", "x"]).code == "ARGUMENTS_REFUSED"
    assert action.command_line([]) == command


@pytest.fixture
def with_env_file(tmp_path):
    own = '[actions.a]\ncommand = "true"\nenv_file = ".env"\nenv = { B = "ours", N = 1, T = true }\n'
    return project_of(tmp_path, {OWN: own}).resolve("a")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_env_lies_over_the_env_file(tmp_path, with_env_file, encoding):
    write(tmp_path, {".env": "export A='é x'\r\n# Note\r\nB=file\r\nC=${A}!\r\nBARE\r\n".encode(encoding)})
    assert with_env_file.environment() == {"A": "é x", "B": "ours", "C": "é x!", "N": "1", "T": "true"}
    assert "ours" not in repr(with_env_file)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "does not exist"),
        ({".env": "A=1\n\nTOKEN='hunter2\n"}, "line 3"),
        ({".env": b"TOKEN=hunter2\xff"}, "UTF-8"),
        ({".env": "A=hunter2\n" + "A=${A}${A}\n" * 60}, "grow past"),
        ({".env": "A=hunter2" + " " * 70_000 + "x"}, "64 KiB"),
    ],
)
def test_a_bad_env_file_is_named_but_not_quoted(tmp_path, with_env_file, files, cause):
    write(tmp_path, files)
    message = refusal(with_env_file.environment).message
    assert ".env" in message
    assert cause in message
    assert "hunter2" not in message
