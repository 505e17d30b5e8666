import json
import signal
import subprocess

import pytest

from jupyter_sessions.ui.commands.verbs import VERBS, HelpWanted, parse
from tests.support.waiting import DEADLINE


def test_run_exits_as_the_command_did(cli):
    assert cli("run", "--tty", "--", "printf '\\033[31mred\\n'; exit 42", code=42).stdout == "red\n"
    cli("run", "--", "kill -TERM $$", code=143)
    cli("run", "--timeout", "0.1", "--", "sleep", "300", code=124)
    assert "ended as expected" in cli("run", "--expect-exit", "3", "--", "exit 3").stderr
    cli("run", "--expect-exit", "3", "--", "true", code=1)


@pytest.mark.slow
def test_a_wait_looks_only_at_what_followed_a_send(cli):
    cli(
        "start", "--name", "repl", "--ready-text", "PROMPT", "--", "echo PROMPT; read; read; echo PROMPT; cat"
    )
    cli("send", "repl", "one")
    assert "last input" in cli("wait", "repl", "--text", "PROMPT", "--timeout", "0.1", code=124).stderr
    cli("send", "repl", "two")
    cli("wait", "repl", "--text", "PROMPT")


def test_a_name_that_runs_in_two_folders_means_the_one_here_and_the_other_is_mentioned(cli, sandbox, api):
    sandbox.write("jupyter-sessions.toml", "")
    (sandbox.project / "below").mkdir()
    for folder in (".", "below"):
        cli("start", "--name", "twin", "--cwd", folder, "--", "cat")
    assert cli("stop", "twin").stdout.endswith("/below.\n")
    assert [each["endReason"] for each in api.get("sessions")["sessions"]] == ["stopped", None]


def test_a_turn_that_times_out_says_so(cli):
    assert "timed out" in cli("exec", "--timeout", "0.1", "--", "sleep 300", code=124).stderr


def test_several_words_are_an_argv_and_piped_input_reaches_it(cli):
    assert cli("run", "--", "echo", "a  b", "$HOME;").stdout == "a  b $HOME;\n"
    assert cli("run", "--", "sort | tr a-z A-Z", input="b\na").stdout == "A\nB\n"


def test_a_rerun_of_what_was_piped_to_a_terminal_has_echo(cli, sandbox, api):
    (file := sandbox.project / "data").write_text("piped\n")
    with file.open() as stdin:
        cli("run", "--tty", "--", "read", stdin=stdin)
    again = api.post(f"{api.get('sessions')['sessions'][0]['runId']}/rerun")["runId"]
    api.post(f"{again}/input", input="typed\r")
    api.wait(again)
    assert api.output(again) == "typed\n"


def test_piped_input_passes_the_needs_by(cli, sandbox):
    actions = "[actions]\nfirst = 'cat > first'\nlast = { command = 'cat > last', needs = ['first'] }"
    sandbox.write("jupyter-sessions.toml", actions)
    cli("run", "last", input="a\nb\n")
    assert [(sandbox.project / name).read_text() for name in ("first", "last")] == ["", "a\nb\n"]


def test_an_action_that_waits_for_its_needs_answers_to_each_spelling(cli, sandbox, api):
    sandbox.write("Makefile", "top:\n")
    sandbox.write("jupyter-sessions.toml", "[actions]\nslow = 'cat'\ntop.needs = ['slow']")
    api.post("actions/run", cwd=api.cwd, actionId="top")
    assert "waiting for slow" in cli("logs", "top", code=1).stderr
    cli("wait", "--timeout", "0", "top", code=124)
    assert cli("stop", "make:top").stdout == "top will not start.\n"


def test_mistakes_are_one_line(cli, sandbox):
    sandbox.write("Makefile", "build:\n\ttrue\n")
    assert 'Did you mean "build"?' in cli("run", "biuld", code=1).stderr
    assert 'Did you mean "list"?' in cli("lsit", code=2).stderr
    assert "needs a terminal" in cli("dashboard", code=2).stderr


@pytest.mark.parametrize("verb", VERBS)
def test_help_of(verb):
    with pytest.raises(HelpWanted, match=f"usage: jupyter sessions {verb} "):
        parse("jupyter sessions", [verb, "--help"])


def test_jupyter_finds_the_command(sandbox):
    help = subprocess.run(["jupyter", "sessions", "--help"], env=sandbox.env, capture_output=True, text=True)
    assert [verb for verb in VERBS if f"\n  {verb} " not in help.stdout] == []


def test_start_send_wait_logs_restart_and_close(cli, sandbox):
    sandbox.write(
        "jupyter-sessions.toml",
        "[actions.ask]\ncommand = 'echo hi; read a; echo got $a'\nready.text = \"hi\\n\"",
    )
    assert cli("start", "ask").stdout == "hi\n"
    cli("send", "ask", "two", "words")
    assert "succeeded" in cli("wait", "ask").stdout
    assert cli("logs", "ask", "-n", "1").stdout == "got two words\n"
    assert "ready" in cli("restart", "ask").stderr
    assert "needs a terminal" in cli("attach", "ask", code=2).stderr
    nobody = {"stdin": subprocess.DEVNULL, "start_new_session": True}
    assert "end of file" in cli("send", "--secret", "ask", code=2, **nobody).stderr
    assert "terminals/ask_" in cli("open", "ask").stdout
    cli("wait", "ask", "--timeout", "0", code=124)
    assert [each["status"] for each in json.loads(cli("list", "--json").stdout)["sessions"]] == ["running"]
    assert json.loads(cli("actions", "--json").stdout)["actions"][0]["id"] == "ask"
    cli("close", "a*")
    assert json.loads(cli("history", "--json").stdout)["events"][0]["event"] == "closed"


def test_exec_gives_the_turns_output_and_code(cli):
    cli("shell", "work")
    cli("exec", "work", "--", "cd /")
    assert cli("exec", "work", "--", "pwd; (exit 6)", code=6).stdout == "/\n"


def test_exec_prints_as_it_goes_and_passes_an_interrupt_on(cli, sandbox):
    with popen(sandbox, "exec", "--", "echo early; sleep 600") as process:
        assert process.stdout.readline() == "early\n"
        process.send_signal(signal.SIGINT)
        assert process.wait(DEADLINE) == 130
    assert cli("exec", "--", "read answer || echo nobody").stdout == "nobody\n"


def popen(sandbox, *args):
    options = {
        "stdin": subprocess.DEVNULL,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.PIPE,
        "text": True,
    }
    return subprocess.Popen(["jupyter-sessions", *args], env=sandbox.env, cwd=sandbox.project, **options)


def test_logs_follow_goes_on_from_the_last_lines_to_the_end(cli, sandbox):
    cli("start", "--name", "job", "--ready-text", "3", "--", "seq 3; read -s; seq 4 5")
    with popen(sandbox, "logs", "job", "-f", "-n", "1") as following:
        assert following.stdout.readline() == "3\n"
        cli("send", "job")
        assert following.stdout.read() == "4\n5\n"


def test_ctrl_c_stops_a_run_and_a_hang_up_leaves_it(sandbox, standalone):
    for number, code, status in [(signal.SIGHUP, 129, "running"), (signal.SIGINT, 130, "exited")]:
        with popen(sandbox, "run", "--name", number.name, "--", "echo up; sleep 300") as run:
            assert run.stdout.readline() == "up\n"
            run.send_signal(number)
            assert run.wait() == code
        assert standalone.api.get("sessions")["sessions"][-1]["status"] == status


def test_what_a_run_prints_as_it_is_stopped_is_shown(sandbox, standalone):
    with popen(
        sandbox, "run", "--", "trap 'echo saved; exit' INT; echo up; while :; do sleep 0.01; done"
    ) as run:
        assert run.stdout.readline() == "up\n"
        run.send_signal(signal.SIGINT)
        assert run.stdout.read().endswith("saved\n") and "Stopping" in run.stderr.read()


def test_a_program_that_is_given_as_an_action_gets_a_hint(cli):
    assert "jupyter sessions run -- ls -l`" in cli("run", "ls", "-l", code=1).stderr


def test_doctor_names_the_host_and_what_to_fix(cli, sandbox, standalone):
    assert f"standalone host (pid {standalone.process.pid}" in cli("doctor").stdout
    sandbox.write("package.json", "{")
    assert "fix  package.json" in cli("doctor", code=1).stdout
