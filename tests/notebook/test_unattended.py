"""Commands that go wrong with `!`, `%%bash` or a stock terminal, in a kernel that allows no stdin."""

import pytest

from tests.support.kernels import Kernel
from tests.support.waiting import eventually, is_running


@pytest.fixture(scope="module")
def module_kernel(module_sandbox):
    return Kernel(module_sandbox, attended=False)


# Each wanted word is built by the command, so that it cannot come from an echo of the command itself.
SUCCESSES = {
    "an expected failure": ("%session run --expect-exit 4 -- echo lint-$((6*7)); exit 4", "lint-42"),
    "an unchecked failure": ("%session run --no-check -- exit 9", "exit code 9"),
    "a script that reads its input": ("%%session run\nwc -c\necho went-$((1+1))", "0\nwent-2"),
    "a prompt": ("%session run -- read -p 'Name? ' n || echo eof-$?", "eof-1"),
    "a prompt on /dev/tty": ("%session run -- read n </dev/tty || echo tty-eof-$?", "tty-eof-1"),
    "a prompt in a turn": ("%session exec -- read -p 'Name? ' n || echo turn-eof-$?", "turn-eof-1"),
    "a prompt during a wait": (
        "%session start --stdin --name ask -- read -p 'Name? ' n; true\n%session wait ask",
        "ask · succeeded",
    ),
    "a start whose job fails at once": ("%session start --name f -- false\nprint('went on')", "went on"),
    "braces and dollars": ("%session run -- v=3; echo ${v} 4 | awk '{print $1 * $2}'", "\n12"),
    "a Python name after a dollar": (
        "HOME = 'python'\n%session run -- test $HOME != python && expr 2 + 3",
        "\n5",
    ),
    "a last question mark": ("%session run -- touch f1; ls -1 f?", "\nf1"),
    "a question mark after an assignment": ("if True:\n    s = %session run -- touch g2; ls -1 g?", "\ng2"),
    "a question mark on a continued line": ("%session run -- touch h3; \\\n ls -1 h?", "\nh3"),
    "prompts in a script": ("%%session run\ncat <<'END'\n>>> 1 + 1\n... 2\nEND", ">>> 1 + 1\n... 2"),
    "an unclosed quote in a comment": ("%session run -- expr 3 + 4 # it's", "\n7"),
    "a character split in time": (
        r"%session run -- printf '\342\202'; sleep 0.1; printf '\254 \376!\n'",
        "€ �!",
    ),
    "the kernel's own variables": (
        '%session run -- echo "<$MPLBACKEND$FORCE_COLOR$CLICOLOR_FORCE$JPY_PARENT_PID>"',
        "<>",
    ),
    "no pager and no prompt from git": ("%session run -- echo $GIT_PAGER,$GIT_TERMINAL_PROMPT", "cat,0"),
    "a child that stays behind": ("%session run -- (trap '' HUP; exec sleep 300) & expr 8 + 1", "\n9"),
    "a tee that lags": ("%%session run\nexec > >(tee copy)\nseq 5000", "\n5000"),
    "a long line": ("%session run -- printf 'x%.0s' $(seq 5000)", "\n" + "x" * 5000),
    "pipes": ("%session run --no-tty -- test -t 1 || expr 5 + 5", "\n10"),
    "another shell": ("%session run --shell sh -- echo bash=$BASH_VERSION.", "bash=."),
}


@pytest.mark.slow
@pytest.mark.parametrize(("code", "shows"), SUCCESSES.values(), ids=SUCCESSES)
def test_cell_succeeds_with(kernel, code, shows):
    assert shows in kernel.run(code).shown


REDRAWS = {
    "a carriage return": r"for n in $(seq 30000); do printf '\r%s%% done' $n; done; echo",
    "cursor up": r"echo 29999% done; printf '\033[1A\033[2K%s\n' '30000% done'",
    "backspaces": r"printf '29999%% done\b\b\b\b\b\b\b\b\b\b\b30000\n'",
    "two bars at once": r"for n in $(seq 29000 30000); do printf 'a\n%s%% done\n\033[2A' $n; done",
}


@pytest.mark.parametrize("command", REDRAWS.values(), ids=REDRAWS)
def test_redrawn_line_is_saved_once_after(kernel, command):
    lines = kernel.run(f"%session run -- echo first; {command}").shown.splitlines()
    assert lines[1] == "first"
    assert [line for line in lines if "% done" in line] == ["30000% done"]


FAILURES = {
    "an exit code": ("%session run -- expr 20 + 1; exit $((70+7))", ["exit code 77", "21"]),
    "a signal": ("%session run -- kill -SEGV $$", ["SIGSEGV"]),
    "another code than the expected": ("%session run --expect-exit 1 -- true", ["1 was expected"]),
    "a failed step": ("%%session run\nls missing\necho next-$?", ["exit code 2"]),
    "a failed stage of a pipe": ("%%session run\nfalse | cat\necho next-$?", ["exit code 1"]),
    "a timeout that is caught": (
        "%session run --timeout 0.5 -- trap 'exit 0' INT TERM; while :; do sleep 0.05; done",
        ["timed out"],
    ),
    "a service that dies": (
        "%session start --ready-text serving -- expr 400 + 4; exit 1",
        ["before it was ready", "404"],
    ),
    "a service that ends well": ("%session start --ready-port auto -- true", ["before it was ready"]),
    "a prompt that ignores end of file": (
        "%session run -- while :; do read -p 'Sure? ' a </dev/tty; printf '\\r'; done",
        ['waiting for input at "Sure?"'],
    ),
    "a missing folder": ("%session run --cwd nowhere -- true", ["nowhere does not exist"]),
}


@pytest.mark.parametrize(("code", "says"), FAILURES.values(), ids=FAILURES)
def test_cell_fails_with_no_traceback_after(kernel, code, says):
    cell = kernel.execute(code)
    assert not cell.ok
    assert [part for part in says if part not in cell.error] == [], cell.text
    assert "Traceback" not in cell.text
    assert "next-" not in cell.text


def test_stdin_can_be_kept_open_for_send(kernel):
    kernel.run("%session start --stdin --name ask -- read a; echo got-$a")
    kernel.run("%session send ask it\n%session wait ask --text got-it")
    assert kernel.run("%session wait ask").shown.startswith("✔ ask · succeeded")


@pytest.mark.slow
def test_sessions_end_with_the_kernel_unless_kept(sandbox):
    kernel = Kernel(sandbox, attended=False)
    kernel.run("leased = %session start -- sleep 300\nkept = %session start --keep -- sleep 301")
    leased, kept = kernel.value("[leased.pid, kept.pid]")
    kernel.close()
    eventually(lambda: not is_running(leased), "the leased run to stop")
    assert is_running(kept)


@pytest.mark.slow
def test_lease_holds_while_the_kernel_lives_and_passes_to_a_restarted_run(sandbox):
    kernel = Kernel(sandbox, attended=False)  # Its first lease is still being taken at the restart.
    kernel.run("%session start --name again -- sleep 6\n%session restart again")
    assert "succeeded" in kernel.run("%session run -- sleep 6").shown
    assert "succeeded" in kernel.run("%session wait again").shown
