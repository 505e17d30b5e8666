import os
import signal

import pytest

from tests.support.fixtures import patch_holders
from tests.support.hosts import Standalone
from tests.support.steps import details, ending, output_of, prompted, python, refusal, started, try_create
from tests.support.waiting import is_running, need

SHELLS = ["bash", "zsh", "fish", "sh", "dash"]


def environment(api, **fields):
    return dict(
        line.split("=", 1) for line in output_of(api, "/usr/bin/env", **fields).splitlines() if "=" in line
    )


def test_the_shells_are_listed(api):
    for shell in SHELLS:
        need(shell)
    shells = api.get("shells")
    assert [shell["id"] for shell in shells] == ["auto", *SHELLS]
    assert all(shell["name"] and shell["supportsLogin"] for shell in shells)


@pytest.mark.parametrize("shell", SHELLS)
def test_each_shell_runs_a_command_and_takes_typing(api, shell):
    need(shell)
    key = api.command("echo 'a  b'; exit 7", shell=shell, rcFiles=True)
    assert ending(api.wait(key)) == (7, None, "exited") and "a  b\n" in api.output(key)
    assert details(api, prompted(api, shell=shell))["shell"] == shell


@pytest.mark.slow
@pytest.mark.parametrize("shell", SHELLS)
def test_an_error_of_the_shells_own_fails_the_command(api, shell):
    need(shell)
    for fields in [{"rcFiles": False}, {"rcFiles": True}, {"rc": True}, {"tty": False}, {"script": True}]:
        for command in ["if then (", "cat </none", "true\necho 'open", f"# {'界' * 44_000}\nif then ("]:
            assert api.wait(api.command(command, shell=shell, **fields))["exitCode"], (fields, command[-12:])


@pytest.mark.parametrize("shell", SHELLS)
def test_an_error_of_the_shells_own_in_the_setup_keeps_the_command_from_running(api, folder, shell):
    need(shell)
    for setup in ["cat </none", ". ./no*/activate", "if then ("]:
        for rc in (False, True):
            assert api.wait(api.command("touch ran", shell=shell, setup=[setup], rc=rc))["exitCode"], setup
    assert api.wait(api.command("touch fine", shell=shell, setup=["true"]))["exitCode"] == 0
    assert (folder / "fine").exists() and not (folder / "ran").exists()


def test_rc_files_are_read_on_a_terminal_and_profiles_by_a_login_shell(api, folder):
    (folder / ".bashrc").write_text("RC=rc")
    (folder / ".bash_profile").write_text("PROFILE=profile")

    def read(**fields):
        return output_of(api, "echo [$RC$PROFILE]", env={"HOME": str(folder)}, **fields).split()[-1]

    assert read(rcFiles=None) == "[rc]"
    assert read(rcFiles=False) == read(rcFiles=None, tty=False) == "[]"
    assert read(rcFiles=None, loginShell=True) == "[profile]"


def test_without_rc_files_one_that_execs_another_shell_cannot_take_over(api, folder):
    (folder / ".bashrc").write_text("exec sh")
    assert output_of(api, "echo ran", env={"HOME": str(folder)}, rcFiles=False) == "ran\n"


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish", "dash"])
def test_a_command_too_long_for_an_argument_runs(api, shell):
    need(shell)
    assert output_of(api, f"printf %s {'界' * 44_000} | wc -c", shell=shell).split() == ["132000"]


def test_a_command_may_start_with_a_dash(api):
    assert api.wait(api.command("--version"))["exitCode"] == 127


def test_a_script_stops_at_its_first_failure(api):
    assert output_of(api, "echo one\nfalse | cat\necho two", script=True) == "one\n"


@pytest.mark.sample
def test_the_environment(api, shared_host):
    lost = dict.fromkeys(["ARGV0", "BASH_ENV", "NODE_CHANNEL_FD"], "1")
    env = environment(api, sessionId="one", env={**lost, "GIVEN": "a b", "LANG": None})
    expected = {"TERM": "xterm-256color", "COLORTERM": "truecolor", "GIVEN": "a b"}
    assert env.items() >= {**expected, "HOME": str(shared_host.sandbox.home)}.items()
    assert env["JUPYTER_SESSION_ID"] == details(api, "one")["runId"]
    assert env["JUPYTER_SESSIONS_SOCKET"] == api.get("host")["socket"]
    assert not env.keys() & {*lost, "LANG"}
    alone = environment(api, env={"GIVEN": "a b"}, inheritEnv=False)
    assert alone.items() >= expected.items() and "HOME" not in alone


def test_a_size_a_terminal_and_env_are_passed_on_only_when_given(api):
    given = {"COLUMNS": "250", "LINES": "7", "ENV": "prod", "TERM": "dumb"}
    assert environment(api, env=given).items() >= given.items()
    inherited = environment(api, baseEnv={**given, "PATH": os.environ["PATH"]})
    assert not inherited.items() & given.items()


@pytest.mark.parametrize(("theme", "value"), [("light", "0;15"), ("dark", "15;0")])
def test_the_theme_sets_colorfgbg(api, theme, value):
    assert environment(api, themeMode=theme)["COLORFGBG"] == value


@pytest.mark.parametrize("tty", [True, False])
def test_a_process_has_default_signals_and_none_of_the_hosts_files(api, tty):
    for name in ("PIPE", "XFSZ", "HUP", "INT", "TERM"):
        key = api.command(f"ulimit -c 0; kill -{name} $$; echo ignored", shell="sh", tty=tty)
        assert api.wait(key)["signal"], name
    code = "import os; print([fd for fd in range(3, 999) if os.path.exists(f'/dev/fd/{fd}')])"
    assert output_of(api, python(code), tty=tty) == "[]\n"


@pytest.mark.sample
def test_a_terminal_has_the_size_that_was_asked_for(api):
    assert (
        output_of(api, "test -t 0 -a -t 1 -a -t 2 && stty size < /dev/tty", cols=132, rows=43) == "43 132\n"
    )


@pytest.mark.parametrize("tty", [True, False])
def test_without_stdin_a_read_ends_at_once_and_input_is_refused(api, tty):
    key = started(api, "cat; echo ready; sleep 600", stdin=False, tty=tty)
    reply = api.post(f"{key}/input", input="x")
    assert not reply["delivered"] and "end of file" in reply["reason"]


def test_pipes_interleave_whole_lines(api):
    code = """
import os
assert not any(map(os.isatty, range(3)))
is_child = not os.fork()
for _ in range(300):
    for part in (b"e" if is_child else b"o") * 3 + b"\\n":
        os.write(1 + is_child, bytes([part]) * (1 if part == 10 else 700))
is_child or os.wait()
"""
    key = api.command(python(code), tty=False)
    assert api.wait(key)["exitCode"] == 0
    assert sorted(api.output(key, format="raw").split("\n")) == ["", *["e" * 2100] * 300, *["o" * 2100] * 300]


def test_a_prompt_on_a_pipe_shows_before_its_line_ends(api):
    key = api.command("printf 'Name? '; read name; echo hello $name >&2", tty=False)
    api.wait(key, "Name? ")
    api.post(f"{key}/input", input="you\n")
    api.wait(key, "hello you")


@pytest.mark.sample
def test_a_failed_start_names_the_cause_and_leaves_nothing(api, shared_host):
    before = set(os.listdir(shared_host.sandbox.sessions / "stores/0/runs"))
    reply = try_create(api, env={"TOO_LONG": "x" * 3_000_000})
    assert refusal(reply) == (400, "Failed to spawn terminal") and "too long" in reply.json["message"]
    api.request("DELETE", api.command("true"), purge=1)  # It answers once the store has caught up.
    assert set(os.listdir(shared_host.sandbox.sessions / "stores/0/runs")) == before


@pytest.mark.parametrize("backend", ["holder", "terminado"])
def test_a_command_that_cannot_be_kept_is_not_left_running(threaded, monkeypatch, tmp_path, backend):
    note_pid = f"open({str(tmp_path / 'pid')!r}, 'wb', 0).write(b'%d' % child.pid)"
    patch_holders(monkeypatch, f"main.HolderLoop = lambda _, child, *rest: {note_pid} and open('/no/such')")
    reply = try_create(threaded(backend=backend).api, mode="command", command="sleep 600", tty=False)
    assert "/no/such: No such file" in reply.json["message"]
    assert not is_running(int((tmp_path / "pid").read_text()))


@pytest.mark.parametrize("shell", ["sh", "dash"])
def test_an_error_ends_a_command_under_an_interactive_dash(api, shell):
    need(shell)
    assert api.wait(api.command(": ${UNSET:?}", shell=shell, rcFiles=True))["exitCode"] > 0


def test_a_shell_without_rc_files_leaves_the_history_whole(api, folder):
    (history := folder / ".bash_history").write_text("ls\n" * 3000)
    api.delete(prompted(api, env={"HOME": str(folder)}))
    assert history.read_text() == "ls\n" * 3000


@pytest.mark.parametrize("backend", ["holder", "terminado"])
def test_an_exit_is_seen_by_a_host_that_inherited_a_blocked_sigchld(sandbox, backend):
    sandbox.configure(SessionsApp={"backend": backend})
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
    try:
        api = Standalone(sandbox).start().api
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    assert api.wait(api.command("sleep 0.1; exit 3"))["exitCode"] == 3
