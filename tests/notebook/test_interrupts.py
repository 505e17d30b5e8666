"""Interrupts, restarts and prompts, in a kernel where somebody can type."""

import re

import pytest

from tests.support.kernels import Kernel
from tests.support.waiting import eventually, is_running

GATED = "echo pid $$; until [ -e go ]; do sleep 0.05; done; echo done"
BEGUN = "touch begun; sleep 600"


def begin_and_see(kernel, code, text="\npid "):
    cell = kernel.begin(code)
    kernel.until(lambda: text in cell.shown)
    return cell


def pid_in(cell):
    return int(cell.shown.partition("\npid ")[2].split()[0])


def test_interrupt_stops_the_run_that_the_cell_started_and_aborts_the_cell(kernel):
    cell = begin_and_see(kernel, f"%session run --name job -- {GATED}\nprint('went on')")
    kernel.manager.interrupt_kernel()
    assert kernel.finish(cell).error == 'KeyboardInterrupt: "job" was stopped.'
    assert not is_running(pid_in(cell))
    assert "went on" not in cell.shown
    kernel.until(lambda: "job · stopped" in cell.shown)


def test_interrupt_only_detaches_from_an_adopted_run_or_a_wait(kernel):
    kernel.run(f"job = %session start --name job -- {GATED}")
    adopting = begin_and_see(kernel, f"%session run --name job -- {GATED}")
    kernel.manager.interrupt_kernel()
    assert "goes on running" in kernel.finish(adopting).error
    waiting = begin_and_see(kernel, "print('waiting', flush=True)\n%session wait job", "waiting")
    kernel.manager.interrupt_kernel()
    assert kernel.finish(waiting).reply["ename"] == "KeyboardInterrupt"
    assert kernel.value("job.status") == "running"


def test_interrupt_cancels_a_plan_and_stops_its_need(kernel):
    actions = f'[actions]\nslow = "{GATED}"\ntop = {{ command = "touch ran", needs = ["slow"] }}'
    (kernel.project / "jupyter-sessions.toml").write_text(actions)
    cell = begin_and_see(kernel, "%session run top")
    kernel.manager.interrupt_kernel()
    kernel.finish(cell)
    ends = kernel.value("{s.name: s.end_reason for s in js.list_sessions()}")
    assert ends == {"slow": "stopped", "top": "stopped"} and not (kernel.project / "ran").exists()


def test_interrupt_ends_a_turn_and_leaves_the_shell_usable(kernel):
    cell = begin_and_see(kernel, f"%%session exec\n{GATED}")
    kernel.manager.interrupt_kernel()
    assert "interrupted" in kernel.finish(cell).error
    assert kernel.run("%session exec -- echo again").shown.endswith("\nagain")


def test_interrupt_ends_a_turn_that_python_began(kernel):
    kernel.run("shell = js.shell()")
    cell = kernel.begin("shell.exec('touch begun; sleep 600')")
    eventually((kernel.project / "begun").exists)
    kernel.manager.interrupt_kernel()
    assert "interrupted" in kernel.finish(cell).error
    assert kernel.value("shell.exec('echo again').output") == "again\n"


@pytest.mark.slow
def test_restart_stops_nothing_and_run_all_adopts(sandbox, standalone):
    kernel = Kernel(sandbox)
    code = f"%session run --name job -- {GATED}"
    pid = pid_in(begin_and_see(kernel, code))
    kernel.restart()
    assert is_running(pid)
    again = begin_and_see(kernel, code)
    sandbox.write("go", "")
    assert kernel.finish(again).ok
    assert pid_in(again) == pid


@pytest.mark.parametrize(
    "code",
    [
        f"%session run --name job -- {BEGUN}",
        pytest.param(f"%session exec -- {BEGUN}", marks=pytest.mark.slow),
    ],
)
def test_a_kernels_shutdown_says_in_one_line_that_the_job_goes_on(sandbox, standalone, code):
    kernel = Kernel(sandbox)
    kernel.run(
        "import jupyter_sessions.ui.notebook.kernel as ours; ours.RESTART_SECONDS = 30"
    )  # We may stall.
    cell = kernel.begin(code)
    eventually((sandbox.project / "begun").exists)
    kernel.manager.interrupt_kernel()
    kernel.manager.request_shutdown()
    kernel.until(lambda: cell.error)
    assert re.fullmatch(r"KeyboardInterrupt: .* goes on running\.", cell.error)


def test_interrupting_a_wait_in_python_shows_no_traceback(kernel):
    kernel.run(f"job = %session start --name job -- {GATED}")
    kernel.run("import os, signal, threading")
    cell = kernel.begin("threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start(); job.wait()")
    assert kernel.finish(cell).error == 'KeyboardInterrupt: "job" was not stopped.'


def test_prompt_is_asked_in_the_kernels_input_box_and_masked_without_echo(kernel):
    cell = kernel.begin("%session run -- read -p 'Name? ' n; read -s -p 'Key: ' k; echo; echo $n ${#k}")
    assert kernel.question() == {"prompt": "Name? ", "password": False}
    kernel.client.input("Ada")
    assert kernel.question() == {"prompt": "Key: ", "password": True}
    kernel.client.input("hunter2")
    assert kernel.finish(cell).shown.endswith("\nAda 7")
    assert "hunter2" not in cell.text


def test_pythons_own_prompt_is_seen_though_it_polls(kernel):
    cell = kernel.begin("""%session run -- python -c "import readline; print(input('Count: ') * 2)" """)
    assert kernel.question() == {"prompt": "Count: ", "password": False}
    kernel.client.input("4")
    assert kernel.finish(cell).shown.endswith("\n44")


def test_question_is_withdrawn_when_the_run_ends(kernel):
    cell = kernel.begin(
        "%session run -- (read -p 'Never? ' a </dev/tty) & until [ -e go ]; do sleep 0.05; done"
    )
    assert kernel.question()["prompt"] == "Never? "
    (kernel.project / "go").touch()
    assert kernel.finish(cell).ok
