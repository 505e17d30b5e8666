"""A shell's own options and status, from one turn to the next."""

import subprocess

import pytest

from tests.support.waiting import need


@pytest.fixture(params=["bash", "zsh"])
def key(api, request):
    need(request.param)
    return api.shell(shell=request.param)


@pytest.fixture
def turn(api, key):
    def turn(command, **fields):
        reply = api.post(f"{key}/exec", command=command, **fields)
        return reply["exitCode"], reply["output"]

    return turn


FAILURES = [
    "(exit 3)",
    "inner() { (exit 3); echo no; }; outer() { inner; echo no; }; for n in 1 2; do outer; echo no; done",
    "(sh -c 'exit 3'; echo no)",
    "x=$(exit 3)",
    "set -o pipefail; (exit 3) | cat",
    "echo '(exit 3); echo no' > lib; . ./lib",
    "eval '(exit 3)'",
]


def test_a_failure_under_set_e_ends_the_turn_and_not_the_shell(turn):
    assert turn("kept=yes; set -e; echo begun; false; echo no") == (1, "begun\n")
    for failure in FAILURES:
        assert turn(f"{failure}\necho no") == (3, ""), failure
    assert turn("false && true") == (1, "")
    assert turn("false || echo handled; if false; then :; fi; echo $kept") == (0, "handled\nyes\n")
    assert turn("set +e; false; echo on") == turn("false; echo on") == (0, "on\n")


def test_an_interrupt_under_set_e_keeps_the_shell_and_the_option(turn):
    assert turn("kept=yes; set -e; sleep 600; echo no", timeout=0.3)[0] == 130
    assert turn("echo $kept; false; echo no") == (1, "yes\n")


def test_strict_mode_from_a_sourced_file_keeps_the_shell(turn, folder):
    (folder / "env.sh").write_text("set -euo pipefail\nexport V=kept\n")
    assert turn("source ./env.sh") == (0, "")
    assert turn("grep -q absent env.sh") == (1, "")
    assert turn("echo $V") == (0, "kept\n")
    turn("set +e")
    assert turn("source ./env.sh; false; echo no") == (1, "")
    assert turn("echo $V") == (0, "kept\n")


def test_the_users_own_error_trap_runs_and_the_shell_stays(turn):
    header = "kept=yes; set -e; trap 'echo trapped $?' ERR; trap 'echo left' EXIT; "
    for first in (header, "", ""):
        assert turn(f"{first}(exit 3); echo no") == (3, "trapped 3\n")
    assert turn("trap - ERR; false; echo no") == (1, "")
    assert turn("echo $kept; type trap | grep -c builtin") == (0, "yes\n1\n")


@pytest.mark.parametrize("strict", ["", "set -e; "])
def test_the_users_trap_stays_out_of_a_substitution_in_bash(api, strict):
    key = api.shell(shell="bash")
    for first in (f"{strict}trap 'echo failed' ERR; ", ""):
        reply = api.post(f"{key}/exec", command=f'{first}echo "<$(grep -c x /dev/null)>"')
        assert reply["output"] == "<0>\n"


def test_without_set_e_the_users_traps_are_as_in_any_shell(api, key, turn):
    for script in [
        "f() { trap 'echo left' EXIT; trap 'echo failed' ERR; }; (f; echo after)",
        "trap 'echo status ${PIPESTATUS[*]}$pipestatus' ERR; true | false; f() { false; echo in; }; f",
    ]:
        shell = api.get(f"sessions/{key}")["shell"]
        assert turn(script)[1] == subprocess.run([shell, "-c", script], capture_output=True, text=True).stdout


def test_a_functions_own_trap_stays_its_own_in_bash(api):
    key = api.shell(shell="bash")
    api.post(f"{key}/exec", command=". /dev/null")
    reply = api.post(f"{key}/exec", command="f() { trap 'return 7' ERR; false; }; f; echo $?")
    assert (reply["exitCode"], reply["output"]) == (0, "7\n")


def test_a_trap_from_before_set_e_still_runs(turn):
    turn("kept=yes; trap 'echo trapped ${PIPESTATUS[*]}$pipestatus' ERR")
    assert turn("set -e; true | false; echo no") == (1, "trapped 0 1\n")
    assert turn("echo $kept") == (0, "yes\n")


def test_set_x_traces_the_users_commands_alone(turn):
    for command, code in [
        ("set -x; true one", 0),
        ("true one", 0),
        ("set -e; false one", 1),
        ("true one", 0),
    ]:
        status, output = turn(command)
        traced = [line.partition(" ")[2] for line in output.splitlines()]
        assert (status, traced) == (code, command.removeprefix("set -x; ").split("; ")), output
    turn("set +x")
    assert turn("true") == (0, "")


@pytest.mark.parametrize(("shell", "status"), [("bash", "$?"), ("zsh", "$?"), ("fish", "$status")])
def test_the_last_status_carries_over(api, shell, status):
    need(shell)
    key = api.shell(shell=shell)
    api.post(f"{key}/exec", command="sh -c 'exit 7'")
    assert [api.post(f"{key}/exec", command=f"echo {status}")["output"] for _ in range(2)] == ["7\n", "0\n"]


def test_the_last_status_carries_over_under_strict_options(turn):
    turn("set -ex; (exit 7)")
    assert turn("echo $?")[1].endswith("\n7\n")


def test_fish_traces_the_users_commands_alone(api):
    need("fish")
    key = api.shell(shell="fish")
    for command in ["set -g fish_trace 1; true one", "true one"]:
        output = api.post(f"{key}/exec", command=command)["output"]
        assert [line.lstrip("-> ") for line in output.splitlines()] == ["true one"]
