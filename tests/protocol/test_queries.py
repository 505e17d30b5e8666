"""A program's questions to its terminal get one answer each, and a replay never asks them again."""

import pytest

from tests.support.steps import prompted, python, started
from tests.support.waiting import need

ATTRIBUTES = "\x1b[c"
FROM_THE_HOST, FROM_A_VIEW = "\x1b[?1;2c", "\x1b[?62;4c"


def asker(api, query, **fields):
    """It asks on a key. It says when it has heard something, and after a full stop, all that it heard."""
    code = f"""
import os, tty
tty.setraw(0); os.write(1, b"ready"); os.read(0, 1); os.write(1, {query.encode()!r})
typed = b""
while not typed.endswith(b"."):
    typed += os.read(0, 999); os.write(1, b"heard")
print("<" + typed[:-1].hex() + ">")
"""
    return started(api, python(code), **fields)


def answers(api, key):
    api.wait(key, "heard")
    api.post(f"{key}/input", input=".")
    return bytes.fromhex(api.wait(key, regex="<.*>")["match"][1:-1]).decode()


@pytest.mark.parametrize(
    ("query", "fields", "answer"),
    [
        (ATTRIBUTES, {}, FROM_THE_HOST),
        ("\x1b[5n", {}, "\x1b[0n"),
        ("\r\nab\x1b[6n", {}, "\x1b[2;3R"),
        ("\x1b]11;?\x07", {"themeMode": "light"}, "\x1b]11;rgb:ffff/ffff/ffff\x1b\\"),
        ("\x1b]11;?\x07", {"terminalBackground": "#102030"}, "\x1b]11;rgb:1010/2020/3030\x1b\\"),
        ("\x1b]10;?\x07", {"terminalForeground": "#abc"}, "\x1b]10;rgb:aaaa/bbbb/cccc\x1b\\"),
    ],
)
def test_with_no_view_the_host_answers(api, query, fields, answer):
    key = asker(api, query, **fields)
    api.post(f"{key}/input", input="!")
    assert answers(api, key) == answer


def test_appearance_changes_the_answer(api):
    key = asker(api, "\x1b]11;?\x07\x1b[?996n", themeMode="dark")
    api.post(f"{key}/appearance", themeMode="light", terminalBackground="#fafafa")
    api.post(f"{key}/input", input="!")
    assert answers(api, key) == "\x1b]11;rgb:fafa/fafa/fafa\x1b\\\x1b[?997;2n"


@pytest.mark.parametrize("options", [{"readOnly": True}, {}], ids=["read-only", "silent"])
def test_the_host_answers_for_a_view_that_does_not(api, options):
    key = asker(api, ATTRIBUTES)
    with api.socket() as socket:
        socket.attach(key, **options)
        api.post(f"{key}/input", input="!")
        api.wait(key, "heard")
        socket.send("write", s=key, d=FROM_A_VIEW, seq=1)  # Too late.
        socket.until("error" if options else "ack")
        assert answers(api, key) == FROM_THE_HOST


def test_of_many_views_one_answers(threaded, monkeypatch):
    monkeypatch.setattr("jupyter_sessions.host.scanner.VIEW_ANSWER_SECONDS", 100)
    host = threaded()
    api, key = host.api, asker(host.api, ATTRIBUTES)
    with api.socket() as first, api.socket() as second:
        first.attach(key)
        second.attach(key)
        api.post(f"{key}/input", input="!")
        for socket, typed in ((first, FROM_A_VIEW), (second, f"a{FROM_A_VIEW}b")):
            socket.read_until(ATTRIBUTES)
            socket.send("write", s=key, d=typed, seq=1)
            socket.until("ack")
        host.skip(100)
        assert answers(api, key) == f"{FROM_A_VIEW}ab"


def test_a_query_of_the_last_shell_is_not_answered_to_the_next(threaded, monkeypatch):
    monkeypatch.setattr("jupyter_sessions.host.scanner.VIEW_ANSWER_SECONDS", 100)
    host = threaded()
    api, key = host.api, prompted(host.api)
    with api.socket() as socket:
        socket.attach(key)
        api.post(f"{key}/exec", command=r"printf '\033[c'")
        api.post(f"{key}/restart", shell="sh")
        host.skip(100)
        api.post(f"{key}/input", input="echo $((6*7))\r")
        assert api.wait(key, regex="42|1;2c")["match"] == "42"


def test_a_replay_leaves_queries_out(api):
    queries = "\x1b[c\x1b[>c\x1b[5n\x1b[6n\x1b]10;?\x07\x1b]11;?\x1b\\\x1b[?2031h\x1b[?2031$p"
    printed = f"a{queries}\x1b[1mb"
    key = started(api, "stty -echo; " + python(f"print('ready'); input(); print({printed!r}, end='')"))
    with api.socket() as live, api.socket() as late:
        live.attach(key)
        api.post(f"{key}/input", input="\r")
        live.until("exit")
        assert late.attach(key)["history"] == "ready\r\na\x1b[1mb"
    assert live.text() == f"ready\r\n{printed}"
    assert "".join(frame.get("r", frame.get("d", "")) for frame in live.frames).endswith("a\x1b[1mb")


def test_fish_starts_with_nobody_watching(api):
    need("fish")
    key = api.shell(shell="fish")
    assert api.post(f"{key}/exec", command="math 6 x 7")["output"] == "42\n"
