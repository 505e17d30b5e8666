import json
import sys
from pathlib import Path

import pytest

from tests.support.kernels import Kernel
from tests.support.waiting import need

VIEW = "application/vnd.jupyter-sessions.view+json"

ACTIONS = """
[actions]
build = "echo built"
"build:lib" = "echo lib"
serve = "echo up; sleep 300"
"""


@pytest.fixture
def project(kernel):
    (kernel.project / "jupyter-sessions.toml").write_text(ACTIONS)
    return kernel.project


def test_action_takes_its_arguments_as_text(kernel, project):
    cell = kernel.run("%session run build 'a  b' '$(touch x)' --flag  # a comment")
    assert cell.shown.splitlines()[1:] == ["built a  b $(touch x) --flag"]


def test_assignment_gives_the_session_and_the_output_shows_once(kernel, project):
    for code in ("s = %session run build", "%session run build", "%%session run\necho built"):
        assert [list(output["data"]) for output in kernel.run(code).outputs] == [
            ["text/plain", "text/html", VIEW]
        ]
    assert kernel.value("[s.name, s.succeeded, s.exit_code]") == ["build", True, 0]


def test_output_shows_once_in_the_cell_that_loads_the_extension(sandbox, standalone):
    kernel = Kernel(sandbox, loads_extension=False)
    cell = kernel.run("%load_ext jupyter_sessions\n%session run -- echo built")
    assert [list(output["data"]) for output in cell.outputs] == [["text/plain", "text/html", VIEW]]


def test_function_on_the_last_line_still_gets_its_session(kernel, project):
    cell = kernel.run("def go():\n    s = %session run --quiet build\n    return s.name\ngo()")
    assert cell.shown.endswith("\n'build'")


def test_live_view_is_told_which_exit_code_is_expected(kernel):
    assert kernel.run("%session run --expect-exit 3 -- exit 3").bundles(VIEW)[0]["expectedExit"] == 3


@pytest.mark.parametrize(
    ("code", "sentence"),
    [
        ("%session run biuld", 'Did you mean "build"'),
        ("%session logs biuld", 'Did you mean "build"'),
        ("%session stop build", "has no run on the list"),
        ("%session rnu build", 'Did you mean "run"?'),
        ("%session run --timout 3 build", 'Did you mean "--timeout"'),
        ("%session run --timeout soon build", '"soon" is not a number of seconds'),
        ("%session run --env NOVALUE build", "NAME=VALUE"),
        ("%session run", "Say what to run"),
        ("%session run build 'open", "a quote is not closed"),
        ("%%session run build\necho", "takes no action"),
        ("%%session list\necho", "use one %"),
        ("%session run --shell csh -- true", '"csh" is not available'),
        ("%session wait 'none-*'", "matches"),
        ("%session run --expand -- echo {undefined_name}", "NameError"),
    ],
)
def test_mistake_gets_one_sentence(kernel, project, code, sentence):
    cell = kernel.execute(code)
    assert sentence in cell.error
    assert len(cell.error.splitlines()) == 1


def test_broken_actions_file_is_named_with_its_line(kernel, project):
    (project / "jupyter-sessions.toml").write_text('[actions]\nbuild = "echo\n')
    error = kernel.execute("%session run build").error
    assert "jupyter-sessions.toml" in error
    assert "line 2" in error


def test_command_gets_the_kernels_folder_environment_and_python(kernel):
    cell = kernel.run("%env LATE=set\n%session run --env GIVEN=a=b -- pwd; echo $LATE $GIVEN; which python")
    python = str(Path(sys.executable).with_name("python"))
    assert cell.shown.splitlines()[-3:] == [str(kernel.project), "set a=b", python]


def test_rc_files_are_not_read(kernel, module_sandbox):
    (module_sandbox.home / "rc").write_text("echo from-rc")
    assert "from-rc" not in kernel.run("%session run --env BASH_ENV=~/rc -- true").shown


def test_expand_keeps_values_as_text(kernel):
    kernel.run("""evil = "a'b\\" $(touch x) `touch x`"; names = ['p q', 'r']; n = 2""")
    cell = kernel.run(
        "%session run --expand --name job-{n} -- printf '<%s>\\n' "
        """{evil} "{evil}" '{evil}' {names} ${n:-sh} {{}}"""
    )
    evil = """<a'b" $(touch x) `touch x`>"""
    assert cell.shown.splitlines()[1:] == [evil, evil, evil, "<p q>", "<r>", "<sh>", "<{}>"]
    assert "job-2" in cell.shown
    assert not (kernel.project / "x").exists()


def test_expand_sees_a_functions_variables(kernel):
    cell = kernel.run("def go(word):\n    %session run --expand -- echo {word * 2}\ngo('ab')")
    assert "\nabab" in cell.shown


def test_second_run_of_a_cell_adopts_and_other_arguments_need_replace(kernel, project):
    kernel.run("a = %session start serve\nb = %session start serve")
    assert kernel.value("a.run_id == b.run_id")
    refused = kernel.execute("%session start --env X=1 serve")
    assert "--replace" in refused.error
    kernel.run("c = %session start --replace --env X=1 serve\nd = %session start --name other serve")
    assert kernel.value("[a.end_reason, c.status, d.status]") == ["stopped", "running", "running"]


def test_once_shows_the_last_identical_success(kernel):
    code = "%session run --once --name train -- echo x >> runs; wc -l < runs"
    kernel.run(code)
    again = kernel.run(code)
    assert "from an earlier run" in again.shown
    assert again.shown.endswith("\n1")
    assert kernel.run(code.replace("--once", "--once --env SEED=2")).shown.endswith("\n2")


def test_once_runs_again_after_a_failure(kernel):
    code = "%session run --once --no-check -- echo x >> runs; wc -l < runs; false"
    assert [kernel.run(code).shown[-1] for _ in range(2)] == ["1", "2"]


def test_send_types_the_rest_of_the_line_and_wait_looks_after_it(kernel):
    kernel.run("%session start --name repl -- python -q")
    kernel.run("""%session send repl print("a  b" + 'c', 6*7)\n%session wait repl --text 'a  bc 42'""")
    kernel.run("%session send repl 'pass'")
    assert 'did not print "bc 42"' in kernel.execute("%session wait repl --text 'bc 42' --timeout 0.2").error


def test_secret_reaches_the_process_and_nothing_else(kernel):
    kernel.run("%session start --name login --ready-text Key: -- read -s -p Key: k; echo length ${#k}")
    cell = kernel.begin("%session send login --secret\n%session wait login\n%session logs login")
    assert kernel.question()["password"]
    kernel.client.input("hunter2")
    assert "length 7" in kernel.finish(cell).text
    assert "hunter2" not in json.dumps(cell.outputs)


def test_wait_stop_and_close_take_globs(kernel):
    kernel.run("for n in range(3):\n    %session start --expand --name seed-{n} -- exit {n}")
    assert "2 of 3 did not succeed: seed-1, seed-2" in kernel.execute("%session wait 'seed-*'").error
    kernel.run("%session start --name web-a -- sleep 300\n%session start --name web-b -- sleep 300")
    assert "still running after 0.1 s" in kernel.execute("%session wait web-a --timeout 0.1").error
    assert kernel.run("%session stop 'web-?'").shown.count("stopped") == 2
    kernel.run("%session close seed-* web-a")
    assert kernel.value("[s.name for s in js.list_sessions()]") == ["web-b"]


def test_logs_by_count_pattern_and_previous_run(kernel):
    kernel.run("%session run --name count -- seq 3\n%session run --name count -- seq 2000")
    assert kernel.run("%session logs count -n 2").shown == "1999\n2000\n"
    assert kernel.run("%session logs count --grep '^19.5' -n 2").shown == "1985\n1995\n"
    assert kernel.run("%session logs count --previous").shown == "1\n2\n3\n"
    first, *rest = kernel.run("%session logs count").shown.splitlines()
    assert "left out" in first
    assert rest == [str(n) for n in range(1001, 2001)]


def test_restart_reads_the_action_again(kernel, project):
    kernel.run("old = %session start serve")
    (project / "jupyter-sessions.toml").write_text(ACTIONS.replace("echo up", "echo changed"))
    kernel.run("new = %session restart serve\n%session wait serve --text changed")
    assert kernel.value("[old.end_reason, new.status, old.run_id != new.run_id]") == [
        "stopped",
        "running",
        True,
    ]


def test_turns_share_a_shell_and_fail_the_cell(kernel):
    kernel.run("%session shell lesson")
    kernel.run("%%session exec lesson\nmkdir sub && cd sub\nkept='a!'")
    cell = kernel.run("%%session exec lesson\nbasename $PWD; echo $kept")
    assert cell.shown.splitlines()[1:] == ["sub", "a!"]
    assert "exit code 3" in kernel.execute("%session exec lesson -- (exit 3)").error
    assert "timed out" in kernel.execute("%session exec lesson --timeout 0.2 -- sleep 300").error
    assert "succeeded" in kernel.run("%session exec -- true").shown


def test_tables_list_sessions_actions_and_history(kernel, project):
    assert "No sessions in this project" in kernel.run("%session").shown
    kernel.run("%session run build")
    assert kernel.run("%session").shown.splitlines()[1].split()[:2] == ["build", "succeeded"]
    assert "<td" in kernel.run("%session list").html
    assert "echo lib" in kernel.run("%session actions").shown
    events = [line.split()[3] for line in kernel.run("%session history build").shown.splitlines()[1:]]
    assert events == ["exited", "created"]


def test_watch_cannot_type_and_attach_can(kernel, project):
    kernel.run("%session start serve")
    views = [kernel.run(f"%session {verb} serve").bundles(VIEW)[0] for verb in ("watch", "attach")]
    assert [(view["readOnly"], view["finished"]) for view in views] == [(True, False), (False, False)]


def test_config_sets_defaults_and_an_option_overrides_them(kernel):
    try:
        kernel.run("%config SessionMagics.tail = 2\n%config SessionMagics.check = False")
        assert kernel.run("%session run -- seq 9; false").shown.splitlines()[2:] == ["8", "9"]
        assert not kernel.execute("%session run --check -- false").ok
    finally:
        kernel.run("%config SessionMagics.tail = None\n%config SessionMagics.check = True")


@pytest.mark.parametrize(("shell", "shows"), [("zsh", "is zsh."), ("sh", "is .")])
def test_the_default_shell_is_also_that_of_a_turn_if_it_can_take_one(kernel, shell, shows):
    need(shell)
    try:
        kernel.run(f"%config SessionMagics.default_shell = '{shell}'")
        assert shows in kernel.run("%session exec -- echo is $ZSH_NAME.").shown
    finally:
        kernel.run("%config SessionMagics.default_shell = None\n%session close shell")


def test_tab_completes_verbs_options_actions_and_sessions(kernel, project):
    kernel.run("%session run --name mine -- true")
    assert kernel.complete("%session st") == ["start", "stop"]
    assert kernel.complete("x = 1\ns = %session run bu") == ["build", "build:lib"]
    assert kernel.complete("%session run build:l") == ["lib"]
    assert kernel.complete("%session run --no-t") == ["--no-tty"]
    assert kernel.complete("%session logs mi") == ["mine"]


def test_help_lists_verbs_and_options(kernel):
    assert "dashboard" in kernel.run("%session --help").shown
    assert "--ready-port" in kernel.run("%session start --help").shown
    assert "Reached the standalone host" in kernel.run("%session doctor").shown
