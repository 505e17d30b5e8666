import hashlib

import pytest

from tests.support.steps import IDLE, ending, python, refusal, started

MIB = 2**20
ECHO = "stty -echo; echo ready; cat"
DEAF = f"stty -icanon -echo; echo ready; {IDLE}"


def typed(api, key):
    """All that the command has been given."""
    api.post(f"{key}/input", input="end\r")
    api.wait(key, "end")
    return api.output(key).split()[1:-1]


@pytest.mark.sample
def test_input_is_applied_once_over_either_route(api):
    key = started(api, ECHO)

    def send(text, client, seq):
        reply = api.post(f"{key}/input", input=f"{text}\r", clientId=client, seq=seq)
        assert reply["delivered"]
        return reply["duplicate"], reply["last"]

    assert [send("a", "c", 0), send("again", "c", 0), send("b", "c", 5)] == [
        (False, 0),
        (True, 0),
        (False, 5),
    ]
    assert [send("late", "c", 3), send("c", "other", 3)] == [(True, 5), (False, 3)]
    with api.socket() as socket:
        for text, seq, duplicate in (("again", 5, True), ("d", 6, False)):
            socket.send("write", s=key, d=f"{text}\r", clientId="c", seq=seq)
            assert socket.until("ack") == {
                "t": "ack",
                "v": 3,
                "s": key,
                "seq": seq,
                "duplicate": duplicate,
                "last": seq,
            }
    assert send("again", "c", 6) == (True, 6)
    assert [send("e", "c", None), send("e", None, None)] == [(False, 6), (False, None)]
    assert typed(api, key) == list("abcdee")


def test_one_clients_writes_are_applied_in_order(api):
    key = started(api, ECHO)
    with api.socket() as socket:
        for seq in range(500):
            socket.send("write", s=key, d=f"{seq}\r", seq=seq)
        assert [socket.until("ack")["seq"] for _ in range(500)] == list(range(500))
    assert typed(api, key) == [str(seq) for seq in range(500)]


def test_the_last_256_clients_are_remembered(api):
    key = started(api, ECHO)
    with api.socket() as socket:

        def is_duplicate(client, seq=1):
            socket.send("write", s=key, d="", clientId=f"c{client}", seq=seq)
            return socket.until("ack")["duplicate"]

        assert not any(is_duplicate(client) for client in range(256))
        assert not is_duplicate(0, seq=2) and not is_duplicate(256)
        assert [is_duplicate(client) for client in (0, 2, 256, 1)] == [True, True, True, False]


def test_an_unread_paste_delays_no_other_session_and_ctrl_c_overtakes_it(api):
    deaf, other = started(api, DEAF), started(api, ECHO)
    with api.socket() as socket:
        socket.send("write", s=deaf, d="x" * MIB, seq=1)
        socket.send("write", s=other, d="heard\r", seq=1)
        assert socket.until("ack")["s"] == other
        assert typed(api, other) == ["heard"]
        api.post(f"{deaf}/input", input="\x03")
        expected = {"code": "WRITE_FAILED", "s": deaf, "seq": 1, "fatal": False}
        assert socket.until("error").items() >= expected.items()
    assert ending(api.wait(deaf)) == (None, 2, "exited")


def test_a_failed_write_can_be_retried_unless_a_later_one_was_applied(api, folder):
    command = "echo ready; until [ -e go ]; do sleep 0.02; done; tr -s x"
    key = started(api, command, tty=False)
    with api.socket() as socket:
        for seq in range(5):
            socket.send("write", s=key, d="x" * MIB, clientId="paste", seq=seq)
        assert socket.until("error").items() >= {"code": "WRITE_FAILED", "seq": 4}.items()
        for client in ("retries", "moves-on"):
            reply = api.post(f"{key}/input", input="x" * MIB, clientId=client, seq=1)
            assert (reply["delivered"], reply["duplicate"]) == (False, False) and "not reading" in reply[
                "reason"
            ]
        (folder / "go").touch()
        assert [socket.until("ack")["seq"] for _ in range(4)] == [0, 1, 2, 3]
    assert not api.post(f"{key}/input", input="x", clientId="retries", seq=1)["duplicate"]
    api.post(f"{key}/input", input="x", clientId="moves-on", seq=2)
    assert api.post(f"{key}/input", input="x", clientId="moves-on", seq=1)["duplicate"]


def test_a_write_to_a_closed_stdin_says_so(api):
    key = started(api, f"exec <&-; echo ready; {IDLE}", tty=False)
    reply = api.post(f"{key}/input", input="x")
    assert not reply["delivered"] and "closed" in reply["reason"]


@pytest.mark.parametrize(
    ("modes", "text"),
    [("icanon", "界" * 9000 + "\n"), ("icanon", "short line\n" * 9000), ("raw", "é" * (MIB // 2))],
    ids=["one long line", "many lines", "1 MiB raw"],
)
@pytest.mark.sample
def test_a_long_input_arrives_whole(api, modes, text):
    data = text.encode()
    digest = f"hashlib.md5(sys.stdin.buffer.read({len(data)})).hexdigest()"
    code = f"import hashlib, sys; print('ready'); print({digest})"
    key = started(api, f"stty -echo {modes}; {python(code)}")
    assert api.post(f"{key}/input", input=text)["delivered"]
    api.wait(key, hashlib.md5(data).hexdigest())


def test_bad_input_is_refused_and_the_session_goes_on(api):
    key = started(api, ECHO)
    too_long = "é" * (MIB // 2) + "x"
    for body in ({}, {"input": 7}, {"input": too_long}, {"input": "x", "seq": 1}, {"input": "x", "seq": -1}):
        assert refusal(api.request("POST", f"{key}/input", body))[0] == 400
    with api.socket() as socket:
        for data in (None, 7, too_long):
            socket.send("write", s=key, d=data)
            assert socket.until("error").items() >= {"code": "BAD_INPUT", "fatal": False}.items()
    assert typed(api, key) == []


def test_a_write_after_the_exit_is_refused(api):
    key = api.command("true")
    api.wait(key)
    reply = api.request("POST", f"{key}/input", {"input": "x"})
    assert (reply.status, reply.json["code"]) == (409, "NOT_RUNNING")
    with api.socket() as socket:
        socket.send("write", s=key, d="x", seq=1)
        assert socket.until("error").items() >= {"code": "NOT_RUNNING", "seq": 1, "fatal": False}.items()
