import re

import pytest

import jupyter_sessions as js
from tests.support.cli import Cli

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


@pytest.mark.slow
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


def test_modes_outlast_a_flood_that_passes_the_cap(inside, standalone):
    standalone.stop()
    inside.configure(SessionsApp={"max_log_bytes": 1_000_000})
    standalone.start()
    opening = r"stty -icanon; printf '\033[?1h%20000s'; echo set; read"
    job = js.start(command=f"{opening}; seq 500000; echo end; head -c3 | od -c", quiet=True)
    job.wait_for("set")
    job.send("")
    job.wait_for("end")
    job.press("down")
    assert "033   O   B" in job.wait().output(lines=2)
