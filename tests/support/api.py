"""Plain clients for the HTTP routes and the WebSockets, which share no code with the product's own."""

import http.client
import json
import socket
from dataclasses import dataclass
from urllib.parse import urlencode

import websocket

from .waiting import DEADLINE


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    content: bytes

    @property
    def json(self):
        return json.loads(self.content)

    @property
    def text(self):
        return self.content.decode()


class Api:
    """`address` is a port on loopback, or the path of a unix socket."""

    def __init__(self, address, cwd, base_url="/", token=None):
        self.address, self.cwd, self.base_url = address, str(cwd), base_url
        self.headers = {"Authorization": f"token {token}"} if token else {}
        self.host = f"127.0.0.1:{address}" if isinstance(address, int) else "localhost"

    def connect(self):
        if isinstance(self.address, int):
            connection = socket.create_connection(("127.0.0.1", self.address), DEADLINE)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return connection
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(DEADLINE)
        try:
            connection.connect(str(self.address))
        except OSError:
            connection.close()
            raise
        return connection

    def request(self, method, path, body=None, headers=None, **query):
        """`path` is under api/terminal/, or if it starts with a slash, under the base URL."""
        path = self.base_url + (path[1:] if path.startswith("/") else f"api/terminal/{path}")
        if not isinstance(body, bytes) and method == "POST":
            body = json.dumps(body or {}).encode()
        connection = http.client.HTTPConnection(self.host)
        connection.sock = self.connect()
        try:
            url = f"{path}?{urlencode(query)}" if query else path
            connection.request(method, url, body, self.headers if headers is None else headers)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def _ok(self, *args, **query):
        reply = self.request(*args, **query)
        assert reply.status < 300, (reply.status, reply.text)
        return reply

    def get(self, path, **query):
        return self._ok("GET", path, **query).json

    def post(self, path, **body):
        return self._ok("POST", path, body).json

    def delete(self, path, **query):
        return self._ok("DELETE", path, **query).json

    def output(self, key, **query):
        return self._ok("GET", f"{key}/output", **query).text

    def command(self, command, **fields):
        """Create a command session, and return its id."""
        fields = {"cwd": self.cwd, "mode": "command", "command": command, "rcFiles": False, **fields}
        return self.post("create", **fields)["sessionId"]

    def shell(self, **fields):
        return self.post("create", **{"cwd": self.cwd, **fields})["sessionId"]

    def wait(self, key, text=None, **fields):
        """Wait for the text or, with none, for the exit."""
        reply = self.post(f"{key}/wait", text=text, timeout=DEADLINE - 5, **fields)
        assert reply["matched"] if text or "regex" in fields else reply["exited"], (reply, self.output(key))
        return reply

    def websocket(self, path, **options):
        options.setdefault("header", self.headers)
        url = f"ws://{self.host}{self.base_url}{path}"
        return websocket.create_connection(
            url, DEADLINE, socket=self.connect(), skip_utf8_validation=True, **options
        )

    def socket(self, **options):
        return Socket(self.websocket("api/terminal/ws", **options))

    def panel(self, name):
        return StockSocket(self.websocket(f"terminals/websocket/{name}"))


class Socket:
    """The version 3 WebSocket. `frames` has all that were received after the hello."""

    def __init__(self, connection):
        self.connection, self.frames = connection, []
        assert self.receive()["t"] == "hello"
        self.frames.clear()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.connection.shutdown()

    def send(self, kind, **fields):
        self.connection.send_binary(b"\x01" + json.dumps({"t": kind, "v": 3, **fields}).encode())

    def receive(self):
        message = self.connection.recv()
        if not message:
            raise ConnectionError("The host closed the WebSocket")
        assert message[:1] == b"\x01"
        self.frames.append(json.loads(message[1:]))
        return self.frames[-1]

    def until(self, kind):
        while (frame := self.receive())["t"] != kind:
            pass
        return frame

    def attach(self, key, **fields):
        """The snapshot, the `resumed` or the error."""
        self.send("attach", s=key, **fields)
        while (frame := self.receive()).get("s") != key or frame["t"] not in ("snapshot", "resumed", "error"):
            pass
        return frame

    def text(self, key=None):
        """The history and output so far."""
        frames = (frame for frame in self.frames if key in (None, frame.get("s")))
        return "".join(frame.get("history", "") + frame.get("d", "") for frame in frames)

    def read_until(self, text, key=None):
        while text not in self.text(key):
            self.receive()
        return self.text(key)


class StockSocket:
    """terminado's WebSocket, as JupyterLab's own terminal panel speaks it."""

    def __init__(self, connection):
        self.connection, self.text, self.kinds = connection, "", []

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.connection.shutdown()

    def send(self, *message):
        self.connection.send(json.dumps(message))

    def receive(self):
        kind, *content = json.loads(self.connection.recv())
        self.kinds.append(kind)
        self.text += content[0] if kind == "stdout" else ""
        return kind

    def read_until(self, text):
        while text not in self.text:
            self.receive()
        return self.text
