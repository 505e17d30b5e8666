"""Front ends that have only the kernel: an input box, or printed text."""

import sys
from subprocess import PIPE, STDOUT, run

import nbformat
import pexpect
import pytest

from jupyter_sessions.display import colours
from tests.support.waiting import DEADLINE

TWO_QUESTIONS = "read {} -p 'Keep a backup? ' a; read -p 'Delete everything? ' b; echo; echo a=$a b=$b."


def test_an_answer_reaches_only_the_prompt_that_it_was_typed_for(kernel, module_sandbox):
    cell = kernel.begin(f"%session run --name ask -- {TWO_QUESTIONS.format('')}")
    kernel.question()
    send = ["jupyter-sessions", "send", "ask", "elsewhere"]
    run(send, env=module_sandbox.env, cwd=kernel.project, check=True)
    kernel.until(lambda: "no longer being asked" in cell.shown)
    kernel.client.input("yes")
    assert kernel.question()["prompt"] == "Delete everything? "
    kernel.client.input("no")
    assert "a=elsewhere b=no." in kernel.finish(cell).shown and "was not sent" in cell.shown


def test_the_box_of_a_run_that_has_ended_answers_no_later_run(kernel):
    first = "%session run -- (read -p First: </dev/tty) & until [ -e go ]; do sleep 0.05; done"
    cell = kernel.begin(f"{first}\n%session run -- read -p Second: a; echo; echo got $a")
    stale = kernel.client.get_stdin_msg(timeout=DEADLINE)
    (kernel.project / "go").touch()
    kernel.question()
    kernel.client.stdin_channel.send(
        kernel.client.session.msg("input_reply", {"value": "yes"}, stale["header"])
    )
    kernel.question()
    kernel.client.input("no")
    assert kernel.finish(cell).shown.count("got no") == 1


def test_a_prompt_for_one_key_gets_one_key(kernel):
    cell = kernel.begin(f"%session run -- {TWO_QUESTIONS.format('-n1')}")
    for text in ("yes", "no"):
        kernel.question()
        kernel.client.input(text)
    assert kernel.finish(cell).shown.endswith("a=y b=no.")


def test_the_rest_of_an_answer_waits_until_its_first_key_has_been_read(kernel):
    slow = "stty -icanon; printf 'Keep? '; until read -t 0; do sleep 0.05; done; sleep 1; read -n1 a; echo"
    cell = kernel.begin(f"%session run -- {slow}; stty icanon; read -p 'Delete? ' b; echo a=$a b=$b.")
    for text in ("yes", "no"):
        kernel.question()
        kernel.client.input(text)
    assert kernel.finish(cell).shown.endswith("a=y b=no.")


def test_output_goes_on_while_the_box_is_open(kernel):
    cell = kernel.begin("%session run -- (until [ -e go ]; do sleep 0.05; done; echo later) & read; wait")
    kernel.question()
    (kernel.project / "go").touch()
    kernel.until(lambda: "later" in cell.shown)
    kernel.client.input("")
    assert kernel.finish(cell).ok


def test_a_started_run_shows_its_prompt_and_how_to_answer(kernel):
    cell = kernel.run("%session start --name ask -- sleep 0.5; read -p Name:")
    kernel.patience, patience = 15, kernel.patience  # Less than an idle display takes to look again.
    kernel.until(lambda: "%session send ask TEXT" in cell.shown)
    kernel.patience = patience
    assert "waiting for input" in cell.shown and " as of 20" in cell.shown


def test_a_published_page_is_the_same_each_time(kernel):
    kernel.run("%session run --name odd --expect-exit 3 -- exit 3")
    assert kernel.run("%session list --plain").shown.split("\n") == ["NAME  STATE", "odd   ended as expected"]
    assert kernel.run("%session watch --plain odd").shown == "✔ odd · ended as expected · exit code 3"
    assert "opens" in kernel.run("%session open odd", attended=False).shown
    assert "where 2 was expected" in kernel.execute("%session exec --expect-exit 2 -- true").error


def test_a_handle_says_that_its_run_was_replaced(kernel):
    kernel.run("web = js.start(command='echo http://localhost:9/; cat', name='web', ready_text='9/')")
    kernel.run("js.get('web').restart()")
    shown = kernel.run("print(web.url, web)").shown
    assert "None <Session 'web': stopped, replaced by a new run>" in shown and "js.get('web')" in shown


def test_a_dashboard_is_saved_as_a_table(kernel):
    kernel.run("%session run --name done -- true")
    cell = kernel.run("board = %session dashboard\nboard.close()")
    assert "done  succeeded" in cell.shown and "<table>" in cell.html


@pytest.mark.parametrize("colour", ["#ffff00", "#000080", "#eeeeee", "#000000", "#00ff00", "#0000ff"])
def test_a_colour_can_be_read_on_white_and_on_black(colour):
    light = colours.luminance(colours.for_any_page(colour)) + 0.05
    assert min(1.05 / light, light / (colours.luminance("#111111") + 0.05)) >= 3.5


SLOW = "%load_ext jupyter_sessions\n%session run --name slow -- echo one; sleep 0.5; echo $((1 + 1))nd"


@pytest.mark.slow
def test_papermill_logs_all_the_output_and_the_result(sandbox, standalone):
    nbformat.write(
        nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(SLOW)]), sandbox.project / "n.ipynb"
    )
    papermill = [
        sys.executable,
        "-m",
        "papermill",
        "--log-output",
        "-k",
        "python3",
        "-l",
        "python",
        "n.ipynb",
        "o.ipynb",
    ]
    log = run(papermill, env=sandbox.env, cwd=sandbox.project, stdout=PIPE, stderr=STDOUT, text=True).stdout
    assert "2nd" in log and "slow · succeeded" in log


UNTIL_HEARD = "import os, time\nwhile not os.path.exists('heard'): print('is', 'heard'); time.sleep(0.05)"


@pytest.mark.slow
def test_jupyter_console_shows_all_the_output_and_the_result(sandbox, standalone):
    console = pexpect.spawn(
        "jupyter-console",
        ["--simple-prompt"],
        env=sandbox.env,
        cwd=sandbox.project,
        timeout=DEADLINE,
        encoding="utf-8",
    )
    sandbox.cleanup.callback(console.close, force=True)
    # A new console misses the kernel's first messages. It would hang if one of those ended a cell.
    console.expect_exact("In [1]")
    console.sendline(f"exec({UNTIL_HEARD!r})")
    console.expect_exact("is heard")
    sandbox.write("heard", "")
    for number, line in enumerate(SLOW.split("\n"), 2):
        console.expect_exact(f"In [{number}]")
        console.sendline(line)
    console.expect_exact("2nd")
    console.expect_exact("slow · succeeded")
