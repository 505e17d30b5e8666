"""tasks.json, whose commands we put together ourselves."""

import json
import re

import pytest

from tests.discovery.samples import ids, output_of, program, project_of, refusal

TASKS = ".vscode/tasks.json"


def tasks_of(root, *tasks, **shared):
    return project_of(root, {TASKS: json.dumps({"version": "2.0.0", "tasks": tasks, **shared})})


def test_comments_and_trailing_commas_are_allowed_but_kept_inside_strings(tmp_path):
    text = '// Top\n{"tasks": [/* a\n" */ {"label": "a b", "type": "shell", "command": "x //y,] /*z*/",},],}'
    assert project_of(tmp_path, {TASKS: text}).resolve("a b").command == "x //y,] /*z*/"


def test_an_error_after_comments_has_its_own_line(tmp_path):
    project = project_of(tmp_path, {TASKS: '/* one\ntwo */\n{\n"tasks": [oops]}'})
    assert [problem.line for problem in project.problems] == [4]


@pytest.mark.parametrize(
    "task",
    [
        {"type": "shell", "command": "printf %s ${workspaceFolder}"},
        {"type": "shell", "command": "printf %s '${workspaceFolder}'"},
        {"type": "shell", "command": 'printf %s "${workspaceFolder}"'},
        {"type": "shell", "command": "printf", "args": ["%s", "${workspaceFolder}"]},
        {"type": "shell", "command": "printf", "args": ["%s", {"value": "${cwd}", "quoting": "weak"}]},
        {"type": "process", "command": "printf", "args": ["%s", "${workspaceFolder}"]},
        {"type": "shell", "command": 'printf %s "$HERE"', "options": {"env": {"HERE": "${workspaceFolder}"}}},
    ],
)
def test_a_folders_name_stays_text(tmp_path, task):
    root = tmp_path / 'it\'s a "$(echo x)" `echo y`; z'
    assert output_of(tasks_of(root, {"label": "t", **task}).resolve("t")) == str(root)


def test_shell_arguments_are_quoted_as_vscode_quotes_them(tmp_path):
    args = [
        "[%s]",
        "a b",
        "$WHO",
        "$WHO x",
        "'c d'",
        {"value": "$WHO y", "quoting": "weak"},
        "",
        "&&",
        "echo",
    ]
    action = tasks_of(tmp_path, {"label": "t", "type": "shell", "command": "printf", "args": args}).resolve(
        "t"
    )
    assert output_of(action, WHO="me") == "[a b][me][$WHO x][c d][me y][]\n"


def test_env_variables_are_those_of_the_run(tmp_path):
    task = {"label": "t", "type": "shell", "command": 'printf [%s] "${env:WHO}" "$BOTH" "${WHO}" $PLAIN'}
    project = tasks_of(
        tmp_path, {**task, "options": {"env": {"BOTH": "$x:${env:WHO}"}}}, options={"env": {"PLAIN": 1}}
    )
    assert output_of(project.resolve("t"), WHO="a b") == "[a b][$x:a b][a b][1]"


def test_a_variable_in_a_command_line_is_split_into_words_but_is_never_code(tmp_path):
    line = {
        "label": "line",
        "type": "shell",
        "command": "printf [%s] ${env:FLAGS} ${env:UNSET} '${env:FLAGS}'",
    }
    args = {"label": "args", "type": "shell", "command": "printf", "args": ["[%s]", "${env:FLAGS}"]}
    line, args = tasks_of(tmp_path, line, args).actions
    assert output_of(line, FLAGS="-a ;b") == "[-a][;b][-a ;b]"
    assert output_of(args, FLAGS="-a ;b") == "[-a ;b]"


@pytest.mark.parametrize("executable", ["${workspaceFolder}/my tools/bash", "${env:MY_SHELL}"])
def test_a_shells_path_may_have_variables(tmp_path, executable):
    shell = program(tmp_path / "my tools/bash", 'printf [%s] "$@"')
    task = {"label": "t", "type": "shell", "command": "a b", "options": {"shell": {"executable": executable}}}
    assert output_of(tasks_of(tmp_path, task).resolve("t"), MY_SHELL=str(shell)) == "[-c][a b]"


@pytest.mark.parametrize(
    ("matcher", "line"),
    [
        ({"background": {"beginsPattern": "Building", "endsPattern": "^Built in \\d+"}}, "Built in 5 s"),
        (["$eslint", {"background": {"endsPattern": {"regexp": "(?<what>\\w+) done"}}}], "bundle done"),
        ("$tsc-watch", "Found 0 errors. Watching for file changes."),
    ],
)
def test_a_background_task_is_ready_at_its_ends_pattern(tmp_path, matcher, line):
    task = {"command": "x", "problemMatcher": matcher}
    watch, once = tasks_of(
        tmp_path, {"label": "a", "isBackground": True, **task}, {"label": "b", **task}
    ).actions
    assert re.search(watch.ready.regex, line) and not re.search(watch.ready.regex, "Building")
    assert once.ready is None


def test_an_ends_pattern_that_python_cannot_read_is_pointed_out(tmp_path):
    matcher = {"background": {"endsPattern": "\\p{L}"}}
    project = tasks_of(
        tmp_path, {"label": "t", "command": "x", "isBackground": True, "problemMatcher": matcher}
    )
    assert (project.resolve("t").ready, project.resolve("t").problem) == (None, None)
    assert "Nothing waits for it" in project.problems[0].message


def test_a_file_of_comments_alone_is_empty(tmp_path):
    assert project_of(tmp_path, {TASKS: "// Nothing yet, café"}).problems == []


def test_this_platforms_section_wins(tmp_path):
    here = {"command": "right", "options": {"cwd": "${workspaceFolder}/sub"}}
    task = {"label": "t", "command": "wrong", "linux": here, "osx": here, "windows": {"command": "no"}}
    action = tasks_of(tmp_path, task).resolve("t")
    assert (action.command, action.cwd) == ("right", tmp_path / "sub")


def test_the_files_args_come_before_those_of_a_task_that_has_no_command(tmp_path):
    own = {"command": "other"}
    tasks = [{"label": "a", "args": ["up"]}, {"label": "b", **own}, {"label": "c", "linux": own, "osx": own}]
    project = tasks_of(tmp_path, *tasks, command="compose", args=["-f", "dev.yml"])
    assert [action.command for action in project.actions] == ["compose -f dev.yml up", "other", "other"]


def test_a_variable_in_cwd_is_that_of_the_run(tmp_path, monkeypatch):
    monkeypatch.setenv("WHERE", "hosts")
    (tmp_path / "callers").mkdir()
    action = tasks_of(tmp_path, {"label": "t", "command": "pwd", "options": {"cwd": "${env:WHERE}"}}).resolve(
        "t"
    )
    assert output_of(action, WHERE="callers") == f"{tmp_path}/callers\n"


def test_a_task_with_its_own_shell_runs_in_it(tmp_path):
    shell = {"executable": "bash", "args": ["-f", "-c"]}
    project = tasks_of(
        tmp_path, {"label": "t", "type": "shell", "command": "echo .*", "options": {"shell": shell}}
    )
    assert output_of(project.resolve("t")) == ".*\n"
    assert refusal(project.resolve("t").command_line, ["x"]).code == "ARGUMENTS_REFUSED"


def test_depends_on_finds_tasks_and_scripts_of_its_own_folder(tmp_path):
    tasks = [
        {"label": "all", "dependsOn": ["build", "npm: lint", {"type": "npm", "script": "dev"}]},
        {"label": "steps", "dependsOn": "build", "dependsOrder": "sequence"},
        {"label": "build", "type": "shell", "command": "tsc", "hide": True},
        {"type": "npm", "script": "dev", "isBackground": True},
    ]
    files = {
        f"web/{TASKS}": json.dumps({"tasks": tasks}),
        "web/package.json": '{"packageManager": "pnpm@9", "scripts": {"build": "x", "lint": "y"}}',
    }
    project = project_of(tmp_path, files)
    assert ids(project) == ["web/build", "web/lint", "web/all", "web/steps", "web/npm: dev"]
    assert [(action.command, action.background) for action in project.order(project.resolve("web/all"))] == [
        ("tsc", False),
        ("pnpm run lint", False),
        ("pnpm run dev", True),
        ("", False),
    ]
    assert project.resolve("web/steps").needs_in_order
    assert not project.resolve("web/all").needs_in_order


@pytest.mark.parametrize(
    ("task", "reason"),
    [
        ({"type": "shell", "command": "python ${file}"}, "${file}"),
        ({"command": "deploy", "args": ["${input:where}"]}, "${input:where}"),
        ({"type": "gulp", "task": "x"}, '"gulp"'),
        ({"windows": {"command": "dir"}}, "this platform"),
        ({"comand": "x"}, 'neither "command" nor'),
        ({"command": "x", "args": "y"}, '"args" must be a list'),
        ({"command": "a\0b"}, "NUL"),
    ],
)
def test_a_task_that_cannot_run_is_listed_with_the_reason(tmp_path, task, reason):
    bad, good = tasks_of(tmp_path, {"label": "bad", **task}, {"label": "good", "command": "true"}).actions
    assert reason in bad.problem
    assert good.problem is None


def test_labels_and_commands_may_be_as_people_paste_them(tmp_path):
    label = "\U0001f469\u200d\U0001f4bb Build"
    task = {"label": label.replace(" ", "\u00a0"), "type": "shell", "command": " make ", "args": ["all"]}
    assert tasks_of(tmp_path, task).resolve(label).command == "make all"
