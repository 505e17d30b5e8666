"""Files as people save them give the same actions, and nothing on disk causes a hang or a traceback."""

import json
import os
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from jupyter_sessions.project.files import MAX_BYTES
from jupyter_sessions.project.project import Project
from jupyter_sessions.project.tree import MAX_SUBFOLDERS
from tests.discovery.samples import LONG_RUNS, OWN, SAMPLES, ids, project_of

SAVED_AS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-unmarked": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "loose-ends": lambda text: ("\n" + text.replace("\n", " \n").rstrip()).encode(),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_file_gives_the_same_actions_however_it_is_saved(tmp_path, name):
    clean = project_of(tmp_path, {name: SAMPLES[name]}).actions
    assert clean
    for form, save in SAVED_AS.items():
        project = project_of(tmp_path, {name: save(SAMPLES[name])})
        assert [replace(action, problem=None) for action in project.actions] == clean, form
        assert project.problems == [], form


@pytest.mark.parametrize(
    ("name", "form", "cause"),
    [
        ("Makefile", "utf-16", "UTF-16, which make"),
        ("package.json", "utf-16", "UTF-16, which npm"),
        ("justfile", "cr", "CR, which just"),
        ("pyproject.toml", "bom", "byte-order mark, which poe"),
    ],
)
def test_a_file_that_its_tool_would_refuse_says_so(tmp_path, name, form, cause):
    assert cause in project_of(tmp_path, {name: SAVED_AS[form](SAMPLES[name])}).actions[0].problem


@pytest.mark.parametrize(
    ("name", "content", "line", "cause"),
    [
        (OWN, SAMPLES[OWN].encode("cp1252"), 6, "Save it as UTF-8"),
        (OWN, "[actions]\na = \u201cx\u201d", 2, "curly quote"),
        (OWN, "a" + ".a" * 100_000 + " = 1", None, "nested"),
        (OWN, "a = " + "[" * 100_000, None, "nested"),
        (OWN, "a = " + "1" * 100_000, None, "digits"),
        (OWN, "[actions]\n-x = 'y'", 2, "cannot be a name"),
        ("package.json", "[" * 100_000, None, "nested"),
        ("package.json", "[]", 1, "object"),
        ("package.json", '{\n// Note\n"scripts": {}}', 2, "comments"),
        ("package.json", '{\n"scripts": []}', 2, '"scripts" must be'),
        ("justfile", "a:\n  b\nx := 'open\n", 3, "never closed"),
        ("justfile", "build\n  make\n", 1, '":"'),
        ("Makefile", "a:\n\0", 2, "NUL"),
        ("Makefile", "include a\n" * 1000, None, "limit of 200"),
        ("Makefile", " ".join(f"t{number}" for number in range(10_002)) + ":", None, "limit of 10,000"),
        ("justfile", "mod a\n" * 1000, None, "limit of 200"),
        ("package.json", '{"scripts": {"a": "b",}}', 1, "Remove the comma"),
        ("package.json", "", 1, "empty"),
        ("pixi.toml", "```toml\n[tasks]\n```", 1, "Markdown"),
        (".vscode/tasks.json", "[" * 100_000, None, "nested"),
        (".vscode/tasks.json", "// éééééééé\n{x\n\n}", 2, "not valid JSON"),
        ("Taskfile.yml", "- " * 100_000, None, "nested"),
        ("Taskfile.yml", "tasks:\n  a: b\n\tc: d", 3, "not tabs"),
        ("Taskfile.yml", "version:\u00a0'3'\ntasks:\n", 2, "no-break space"),
        ("Taskfile.yml", "tasks: \x01", None, "control character"),
        ("Taskfile.yml", "- a", 1, "keys and values"),
        ("Taskfile.yml", "includes: {a: .}", None, "leads back"),
        ("tox.ini", "envlist = a", 1, "[section]"),
        ("tox.ini", "[tox]\noops", 2, "key = value"),
        ("tox.ini", "[tox]\n[tox]", 2, "repeated"),
        ("tox.ini", "[tox]\nenvlist = " + "{a,b}" * 50, None, "10,000 names"),
        ("pyproject.toml", "\n[tool.tox]\nlegacy_tox_ini = 'oops'", 3, "INI"),
        ("noxfile.py", "import nox\ndef a(:", 2, "not valid Python"),
        ("noxfile.py", "a" + ".a" * 100_000, None, "nested"),
        ("pnpm-workspace.yaml", "packages: a", None, "list of text"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_broken_file_is_reported_with_its_line_and_cause(tmp_path, name, content, line, cause):
    (problem,) = project_of(tmp_path, {name: content}).problems
    assert (problem.file, problem.line) == (name, line)
    assert cause in problem.message


def test_what_is_not_a_small_regular_file_is_refused(tmp_path):
    os.mkfifo(tmp_path / "Makefile")
    (tmp_path / "justfile").mkdir()
    (tmp_path / "Procfile").symlink_to("Procfile")
    (tmp_path / "pixi.toml").symlink_to(os.devnull)
    with (tmp_path / "package.json").open("wb") as sparse:
        sparse.truncate(1000 * MAX_BYTES)
    messages = {problem.file: problem.message for problem in Project(tmp_path).problems}
    assert messages.pop("Procfile").startswith("It cannot be read")
    assert messages.pop("package.json") == "It is larger than the limit of 1,024 KiB."
    assert messages == dict.fromkeys(["Makefile", "justfile", "pixi.toml"], "It is not a regular file.")


def test_a_root_with_too_many_folders_says_so(tmp_path):
    for number in range(MAX_SUBFOLDERS + 1):
        (tmp_path / f"run{number}").mkdir()
    project = project_of(tmp_path, {"Makefile": "a:"})
    assert ids(project) == ["a"]
    assert "not searched" in project.problems[0].message


def check_sound(files):
    with tempfile.TemporaryDirectory() as folder:
        project = project_of(Path(folder), files)
    assert len(set(ids(project))) == len(project.actions)
    for action in project.actions:
        assert action.command or action.needs or action.problem
        assert b"\0" not in f"{action.id}{action.command}{action.description}{action.problem}".encode()
        assert project.problems or project.resolve(action.id) is action
    assert all(min(str(problem).encode()) >= ord(" ") for problem in project.problems)


FRAGMENTS = st.sampled_from([*"\"'`\\\n\t:=#[]{}(),.$@ ", "include ", "mod ", "import ", "alias ", "\\u0000"])
EDITS = st.lists(
    st.tuples(st.integers(0, 300), st.integers(0, 8), FRAGMENTS | st.text(max_size=3)), max_size=4
)


@pytest.mark.slow
@seed(1)
@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(EDITS)
def test_damaged_files_never_raise(edits):
    files = dict(SAMPLES)
    for place, length, fragment in edits:
        for name, text in files.items():
            start = place % len(text)
            files[name] = text[:start] + fragment + text[start + length :]
    check_sound(files)


KEYS = st.sampled_from(
    [
        *("label", "type", "command", "args", "options", "env", "cwd", "shell", "linux", "osx", "dependsOn"),
        *("script", "path", "value", "quoting", "id", "name", "platforms", "needs", "ready", "port", "regex"),
        *("url", "timeout", "restart", "on", "env_file", "ssh", "slurm", "tasks", "include", "groups"),
        *("feature", "target", "environments", "features"),
        *("scripts", "template", "envs", "env_list", "product", "exclude", "alias", "aliases", "includes"),
        *("taskfile", "cmds", "problemMatcher", "isBackground", "members", "packages"),
    ]
)
WORDS = st.sampled_from(["", "a", "shell", "npm", "auto", "~\0", "\ud800", "${file}", "${env:A}", "x" * 300])
VALUES = st.recursive(
    WORDS | st.booleans() | st.integers(-1, 70_000) | st.just(1.5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=5,
)


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {as_toml(item)}" for key, item in value.items()) + "}"
    return f"[{', '.join(map(as_toml, value))}]" if isinstance(value, list) else json.dumps(value)


@pytest.mark.slow
@seed(2)
@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.dictionaries(KEYS, VALUES, max_size=3))
def test_values_of_any_type_never_raise(entry):
    tasks = [
        {"label": kind, "type": kind, "command": "x", "script": "x", **entry} for kind in ("shell", "npm")
    ]
    tables = ("poe", "pixi", "hatch.envs.a", "pdm.scripts", "taskipy.tasks", "tox", "uv.workspace")
    check_sound(
        {
            OWN: f"actions.a = {as_toml({'command': 'x', **entry})}\ntargets.t = {as_toml(entry)}",
            "pyproject.toml": "".join(f"tool.{table} = {as_toml(entry)}\n" for table in tables),
            "mise.toml": f"tasks.a = {as_toml(entry)}\ntask_config = {as_toml(entry)}",
            "Taskfile.yml": json.dumps({"tasks": {"a": entry, **entry}, "includes": {"a": entry, **entry}}),
            "package.json": json.dumps({"scripts": entry, "devEngines": entry, "workspaces": entry}),
            ".vscode/tasks.json": json.dumps({"tasks": [entry, *tasks]}),
            ".openchamber/project.json": json.dumps({"projectActions": [{"id": "a", **entry}]}),
        }
    )


@pytest.mark.parametrize("name", SAMPLES)
def test_long_runs_of_one_thing_never_raise(name):
    """The `project_files` benchmark times them."""
    for text in LONG_RUNS:
        check_sound({name: text})
