"""The kernel's input box opens once for each question, in whichever shell the cell runs."""

import pytest

from tests.support.kernels import Cell
from tests.support.waiting import DEADLINE


def test_a_prompt_in_a_subshell_gets_a_box(kernel):
    client = kernel.client
    client.control_channel.send(client.session.msg("create_subshell_request", {}))
    subshell = client.get_control_msg(timeout=DEADLINE)["content"]["subshell_id"]

    def begin(code):
        message = client.session.msg("execute_request", {"code": code, "silent": False, "allow_stdin": True})
        message["header"]["subshell_id"] = subshell
        client.shell_channel.send(message)
        return kernel.cells.setdefault(message["msg_id"], Cell(message["msg_id"]))

    cell = begin("%session run -- read -s -p 'Key: ' key; echo; echo length ${#key}")
    assert kernel.question() == {"prompt": "Key: ", "password": True}
    client.input("hunter2")
    assert kernel.finish(cell).shown.endswith("length 7")

    cell = begin("%session run -- (read -p Never: </dev/tty) & until [ -e go ]; do sleep 0.05; done")
    kernel.question()
    (kernel.project / "go").touch()
    assert kernel.finish(cell).ok and "no longer being asked" in cell.shown


WORKS_ON = {
    "echo on": "read -s -p 'Password: ' key; sleep 1.5",
    "echo left off": "stty -echo; read -p 'Password: ' key; sleep 1.5; stty echo",
    "ends at once": "read -s -p 'Password: ' key",
}


@pytest.mark.slow
@pytest.mark.parametrize("magic", ["%%session exec\n", "%session run --quiet -- "])
@pytest.mark.parametrize("command", WORKS_ON.values(), ids=WORKS_ON)
def test_an_answered_password_is_not_asked_for_again(kernel, magic, command):
    cell = kernel.begin(f"{magic}{command}; [ $key = hunter2 ]")
    assert kernel.question() == {"prompt": "Password: ", "password": True}
    kernel.client.input("hunter2")
    assert kernel.finish(cell).ok
    assert not kernel.client.stdin_channel.msg_ready()


@pytest.mark.parametrize("magic", ["%%session exec\n", "%session run --quiet -- "])
def test_a_second_question_with_no_text_gets_its_box(kernel, magic):
    cell = kernel.begin(f"{magic}read -s -p 'Password: ' a; read -s b; [ $a$b = onetwo ]")
    for text in ("one", "two"):
        assert kernel.question()["password"]
        kernel.client.input(text)
    assert kernel.finish(cell).ok
