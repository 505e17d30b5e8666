import json

import pytest
import websocket
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.steps import details, started

CODES = {"BAD_FRAME", "BAD_INPUT", "NOT_RUNNING", "WRITE_FAILED", "SESSION_NOT_FOUND", "CWD_MISMATCH"}
KINDS = ["hello", "attach", "detach", "write", "resize", "seen", "subscribe", "output"]
FIELDS = [
    "q",
    "cwd",
    "readOnly",
    "lease",
    "output",
    "window",
    "historyBytes",
    "d",
    "clientId",
    "seq",
    "cols",
    "rows",
]

ODD = [
    None,
    True,
    False,
    0,
    1,
    -1,
    80,
    1024,
    2**53,
    2**64,
    1.5,
    float("nan"),
    "",
    "/",
    "\0",
    "\ud800",
    [],
    {},
]
VALUES = st.sampled_from(ODD) | st.text(max_size=8) | st.sampled_from(["\x1b[0n", "\x1b[1;1R", "x" * 5000])
FRAMES = st.builds(
    lambda kind, key, fields: b"\x01" + json.dumps({"t": kind, "v": 3, "s": key, **fields}).encode(),
    st.sampled_from(KINDS),
    st.sampled_from(["running", "running", "running", "ended"]) | VALUES,
    st.dictionaries(st.sampled_from([*FIELDS, "t", "v"]), VALUES, max_size=3),
)


@pytest.mark.parametrize(
    "message",
    [
        *('{"t": "ping", "v": 3}', b'{"t": "ping", "v": 3}', b"\x02{}", b"\x01", b"\x01\xff", b"\x01[]"),
        *(b'\x01{"t": "ping"}', b'\x01{"t": "ping", "v": 2}', b'\x01{"t": "x", "v": 3}'),
        *(b'\x01{"t": "attach", "v": 3}', b'\x01{"t": "attach", "v": 3, "s": "x", "q": -1}'),
        b"\x01" + b"[" * 100_000,
    ],
    ids=lambda message: repr(message)[:50],
)
def test_a_bad_frame_is_refused_and_the_socket_goes_on(api, message):
    with api.socket() as socket:
        socket.connection.send(message, websocket.ABNF.OPCODE_TEXT if isinstance(message, str) else 2)
        error = socket.receive()
        assert (error["t"], error["code"], error["fatal"]) == ("error", "BAD_FRAME", False) and error[
            "message"
        ]
        socket.send("hello")
        socket.send("ping")
        assert socket.receive() == {"t": "pong", "v": 3}


def test_a_frame_past_the_limit_closes_only_its_own_socket(api):
    with api.socket() as socket, api.socket() as other:
        with pytest.raises((OSError, websocket.WebSocketException)):
            socket.connection.send_binary(b"\x01" + b" " * 8 * 2**20)
            socket.receive()
        other.send("ping")
        assert other.receive()["t"] == "pong"


@pytest.mark.slow
def test_no_frame_gets_more_than_an_error(api):
    started(api, r"stty raw -echo; printf 'ready\033[6n'; cat", sessionId="running")
    api.wait(api.command("echo ended", sessionId="ended"))

    @settings(
        max_examples=150,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(st.lists(FRAMES | st.binary(min_size=1, max_size=9).map(b"\x01".__add__), min_size=4, max_size=12))
    def send(messages):
        with api.socket() as socket:
            for message in messages:
                socket.connection.send_binary(message)
            socket.send("ping")
            socket.until("pong")
        assert {frame["code"] for frame in socket.frames if frame["t"] == "error"} <= CODES

    send()
    assert details(api, "running")["status"] == "running"
