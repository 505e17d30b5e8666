"""Unattended, a program that works behind a screen which polls for `q` looks like an editor."""

import sys

import pytest

SCREEN = """
import os, select, sys, time, tty
keys = os.open("/dev/tty", os.O_RDONLY)
tty.setcbreak(keys)
print("\\x1b[?1049hworking; q quits", flush=True)
try:
    while not os.path.exists("go"):
        if select.select([keys], [], [], 0.2)[0]:
            os.read(keys, 1)
except KeyboardInterrupt:
    time.sleep(1)
    open("saved", "w").close()
"""


@pytest.fixture
def screen(kernel):
    kernel.run(f"import os, pathlib; pathlib.Path('screen.py').write_text({SCREEN!r})")
    return f"{sys.executable} screen.py"


@pytest.mark.slow
def test_it_gets_its_grace_and_the_error_says_how_to_let_it_run(kernel, screen):
    assert "`run --stdin`" in kernel.execute(f"%session run -- {screen}", attended=False).error
    assert kernel.value("os.path.exists('saved')")


@pytest.mark.slow
@pytest.mark.parametrize("cell", ["%session run --stdin -- {}", "%session start --stdin --name s -- {}"])
def test_the_advice_lets_it_run(kernel, screen, cell):
    kernel.run(
        "import threading; pathlib.Path('go').unlink(True); threading.Timer(8, open, ['go', 'w']).start()"
    )
    wait = "\n%session wait s --timeout 60" * ("start" in cell)
    assert "succeeded" in kernel.run(cell.format(screen) + wait, attended=False).shown


def test_a_wait_in_a_cell_does_not_match_the_echo_of_what_was_sent(kernel):
    kernel.run("%session start --name term --grace 0 --stdin --ready-text 'go>' -- PS1='go> ' bash --norc")
    kernel.run("%session send term sleep 1; touch built; echo ALL_DONE\n%session wait term --text ALL_DONE")
    assert kernel.value("__import__('os').path.exists('built')")
    kernel.run("%session stop term")
