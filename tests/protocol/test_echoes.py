"""A wait matches what the program printed, and never the echo of what was sent."""

import random
import sys

import pytest

from jupyter_sessions.output.echoes import MAX_SENT_CHARS, Echoes, Sent, remember
from tests.support.waiting import eventually, need

GATE = "until [ -e go ]; do sleep 0.02; done"
SH_LINE = f"touch began; {GATE}; echo DONE # and more"
PYTHON_LINE = f"import os; _ = os.system('touch began; {GATE}'); print('DONE') # and more"
EDITORS = {
    "bash": ("PS1='go> ' bash --norc", SH_LINE),
    "dash": ("PS1='go> ' sh", SH_LINE),
    "zsh": ("PS1='go> ' zsh -f", SH_LINE),
    "fish": (
        "fish -N -C 'function fish_prompt; echo -n \"go> \"; end'",
        "touch began; while not test -e go; sleep 0.02; end; echo DONE # and more",
    ),
    "ipython": (f"{sys.executable} -m IPython --no-banner --quick", PYTHON_LINE),
    "python": (f"{sys.executable} -qic 'import sys; sys.ps1 = \"go> \"'", PYTHON_LINE),
}


def matches(api, key, **pattern):
    return api.post(f"{key}/wait", timeout=0, **pattern)["matched"]


def is_printed_only_after_the_gate(api, folder, key, since):
    eventually((folder / "began").exists)
    eventually(lambda: "more" in api.output(key, format="raw"))
    for pattern in [{"text": "DONE"}, {"text": "DONE", "since": since}, {"regex": r"D\w+E\b"}]:
        for screen in (False, True):
            assert not matches(api, key, **pattern, screen=screen), api.output(key, format="raw")
    (folder / "go").touch()
    assert api.wait(key, "DONE", screen=True)["match"] == "DONE"
    return api.wait(key, "DONE", since=since)["match"] == "DONE"


@pytest.mark.slow
@pytest.mark.parametrize("cols", [200, 40])
@pytest.mark.parametrize("program", EDITORS)
def test_the_echo_at_a_prompt_is_passed_over(api, folder, program, cols):
    if program in ("zsh", "fish"):
        need(program)
    command, line = EDITORS[program]
    key = api.command(command, cols=cols)
    api.wait(key, "In [" if program == "ipython" else "go>")
    since = api.post(f"{key}/input", input=f"{line}\r")["q"]
    assert is_printed_only_after_the_gate(api, folder, key, since)


@pytest.mark.parametrize("program", ["bash", "dash", "python"])
def test_both_echoes_of_a_line_that_was_typed_ahead_are_passed_over(api, folder, program):
    command, line = EDITORS[program]
    key = api.command(f"until [ -e begin ]; do sleep 0.02; done; {command}")
    since = api.post(f"{key}/input", input=f"{line}\r")["q"]
    (folder / "begin").touch()
    assert is_printed_only_after_the_gate(api, folder, key, since)


@pytest.mark.parametrize(
    "parts", [["echo one\r", f"{SH_LINE}\r"], [f"echo one\r{SH_LINE}\r"], [SH_LINE, "\r"]]
)
def test_the_echo_of_several_lines_or_sends_is_passed_over(api, folder, parts):
    key = api.command(EDITORS["bash"][0])
    api.wait(key, "go>")
    since, *_ = [api.post(f"{key}/input", input=part)["q"] for part in parts]
    assert is_printed_only_after_the_gate(api, folder, key, since)


@pytest.mark.parametrize(
    ("command", "options", "wanted"),
    [
        ("echo 'go>'; cat", {}, "words"),
        ("stty -echo; echo 'go>'; cat", {}, "two words"),
        ("echo 'go>'; cat", {"tty": False}, "two words"),
        ("echo 'go>'; read a; echo got $a", {}, "got two words"),
        ("stty raw -echo; echo 'go>'; read -n1 a; echo ${a}ea", {}, "tea"),
    ],
)
def test_what_a_program_prints_of_its_input_is_matched(api, command, options, wanted):
    key = api.command(command, **options)
    api.wait(key, "go>")
    api.post(f"{key}/input", input="two words\n")
    assert api.wait(key, wanted)["match"] == wanted


def test_on_the_screen_an_earlier_answer_does_not_count_for_a_line_that_is_sent_again(api, folder):
    key = api.command(EDITORS["bash"][0])
    api.wait(key, "go>")
    api.post(f"{key}/input", input="echo DONE\r")
    api.wait(key, "DONE\ngo>")
    since = api.post(f"{key}/input", input=f"{SH_LINE}\r")["q"]
    api.wait(key, "go> touch", screen=True)
    assert not matches(api, key, text="DONE", screen=True)
    (folder / "go").touch()
    assert api.wait(key, "DONE", screen=True)["q"] > since


def test_what_is_typed_into_a_full_screen_program_is_matched_on_its_screen(api):
    key = api.command(r"printf '\033[?1049hgo>'; read a; sleep 600")
    api.wait(key, "go>")
    api.post(f"{key}/input", input="two words\n")
    assert api.wait(key, "words", screen=True)["match"] == "words"


def test_no_part_of_an_echo_is_taken_for_output_however_it_arrives():
    line = "make; echo DONE; true"
    for seed in range(200):
        rng = random.Random(seed)
        cut = rng.randrange(1, len(line))
        wrapped = line[:cut] + rng.choice(["", " \r", "\r\n", "\x1b[32m"]) + line[cut:]
        log = f"busy\r\n{line}\r\n{'noise DONE!' * rng.randrange(2)}\r\n$ {wrapped}".encode()
        seen = log[: rng.randrange(log.rindex(b"$ ") + 3, len(log) + 1)].removesuffix(b"\n")
        assert Echoes([Sent(6, line, True)], 0, seen).covers("m", ""), seen
        assert not Echoes([Sent(6, line, True)], 0, log + b"\r\nDONE").covers("DONE", "")


def test_only_the_latest_input_is_remembered():
    sends = []
    for offset in range(500):
        sends = remember(sends, offset, "x" * offset * 100, is_typed_ahead=False)
        assert sends[-1].offset == offset and sum(len(each.text) for each in sends) <= MAX_SENT_CHARS


def test_the_next_host_knows_the_last_input_and_its_echo(sandbox, standalone):
    api = standalone.api
    key = api.command(EDITORS["bash"][0])
    api.wait(key, "go>")
    since = api.post(f"{key}/input", input=f"{SH_LINE}\r")["q"]
    standalone.stop()
    standalone.start()
    assert api.get(f"sessions/{key}")["inputQ"] == since
    assert is_printed_only_after_the_gate(api, sandbox.project, key, since)
