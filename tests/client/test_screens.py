import re

import psutil
import pytest

import jupyter_sessions as js
from tests.support.cli import Cli
from tests.support.steps import started
from tests.support.waiting import eventually

MENU = """
import curses

def menu(window):
    at = 0
    while True:
        for row, word in enumerate(["red", "green", "blue"]):
            window.addstr(row, 0, ("* " if row == at else "  ") + word)
        if window.getch() != curses.KEY_DOWN:
            return at
        at += 1

print("chose", curses.wrapper(menu))
"""


@pytest.fixture(autouse=True)
def host(inside, standalone):
    inside.write("menu.py", MENU)


def test_a_menu_is_read_and_driven():
    menu = js.start(command="python menu.py", quiet=True)
    menu.wait_for("* red", screen=True)
    menu.press("down", "down")
    assert menu.wait_for(re.compile(r"^\* (\w+)\n?\Z"), screen=True) == "* blue"
    assert menu.screen() == "  red\n  green\n* blue"
    with pytest.raises(js.SessionTimeout, match=r"(?s)\* red.*\* blue"):
        menu.wait_for("* red", 0, screen=True)
    with pytest.raises(js.ApiError, match='Did you mean "enter"'):
        menu.press("down", "entre")
    menu.press("enter")
    assert menu.wait().screen() == "chose 2"


def test_the_verbs_do_the_same(inside):
    cli = Cli(inside)
    cli("start", "--name", "menu", "--rows", "40", "--", "python menu.py; stty size")
    cli("wait", "--screen", "--text", "* red", "menu")
    cli("send", "--key", "down", "--key", "enter", "menu")
    cli("wait", "menu")
    assert cli("screen", "menu").stdout == "chose 1\n40 80\n"
    assert "needs --text" in cli("wait", "--screen", "menu", code=2).stderr


def test_a_long_line_is_given_whole():
    job = js.run(command="head -c 5000000 /dev/zero | tr '\\0' x; echo; echo end", quiet=True)
    assert job.output(lines=2) == "x" * 5_000_000 + "\nend\n"


def test_a_checkpoint_is_made_while_nobody_looks(inside, standalone):
    """The cap then drops the output that it was made from."""
    standalone.stop()
    inside.configure(SessionsApp={"max_log_bytes": 1_000_000})
    api = standalone.start().api
    bar = "yes 'a frame' | head -c 700000 | tr '\\n' '\\r'"
    key = started(api, f"echo first; {bar}; echo ready; read; {bar}; echo second; read")
    host = psutil.Process(standalone.process.pid)
    eventually(lambda: any("libghostty" in each.path for each in host.memory_maps()), "the emulator to load")
    api.post(f"{key}/input", input="\r")
    api.wait(key, "second")
    assert "first" not in api.output(key) and "first" in api.get(f"{key}/snapshot")["history"]
