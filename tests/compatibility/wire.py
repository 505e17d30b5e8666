"""What a host answers: a line for each field of a reply or a frame, with its type, and for each refusal.

`python -m tests.compatibility.wire` prints the lines of this checkout's host.
"""

import re

from tests.support.hosts import Standalone
from tests.support.sandbox import Sandbox
from tests.support.steps import IDLE, action, prompted, try_create

PROJECT = """
[targets.far]
ssh = "far"
[actions]
gate = "read"
bad = "exit 4"
top = { command = "true", needs = ["gate"] }
doomed = { command = "true", needs = ["bad"] }
loop = { command = "true", needs = ["loop"] }
away = { command = "true", on = "far", env = { A = "1" } }
"""
TYPES = {dict: "object", list: "list", str: "text", int: "number", float: "number", bool: "flag"}


def fields(prefix, value):
    if value is not None:
        yield f"{prefix}: {TYPES[type(value)]}"
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{prefix}.{key}"
            yield from fields(f"{prefix}.{key}", item)
    elif isinstance(value, list):
        for item in value:
            yield from fields(f"{prefix}[]", item)


class Recorder:
    def __init__(self, api):
        self.api, self.lines = api, set()
        self._request, api.request = api.request, self.request

    def request(self, method, path, *args, **query):
        reply = self._request(method, path, *args, **query)
        words = "actions|create|force-kill|history|host|plans|sessions|shells|touch"
        route = re.sub(rf"^(?!(?:{words})\b)[^/]+|(?<=^plans/).+|(?<=^sessions/).+", ":id", path)
        if reply.status >= 400:
            body = reply.json
            self.lines.add(f"refusal {reply.status} {body['code']} {body['error']}")
            self.lines.update(fields(f"refusal {body['code']}", body))
        elif route == ":id/output":
            self.lines.update(
                f"reply GET {route} header {name}" for name in reply.headers if name[:2] == "X-"
            )
        else:
            self.lines.update(fields(f"reply {method} {route}", reply.json))
        return reply

    def note(self, frames):
        for frame in frames:
            self.lines.update(fields(f"frame {frame['t']}", frame))
            if frame["t"] == "error":
                self.lines.add(f"frame error {frame['code']} fatal={frame['fatal']}")


def use_sessions(api):
    command = "read; echo ready http://localhost:1/; read -p 'Name: '; exit 3"
    key = api.command(command, purpose=action(), port="auto")
    api.post(f"{key}/input", input="\r")
    screen = api.get(f"{key}/screen")
    while not screen["prompt"]:
        screen = api.get(f"{key}/screen", after=screen["version"], wait=0.1)
    api.get(f"sessions/{key}")
    api.get("sessions")
    api.post("touch", sessionIds=[key])
    api.post(f"{key}/resize", cols=90, rows=20)
    api.post(f"{key}/appearance", themeMode="dark")
    for mode in ("fail", "same"):
        try_create(api, purpose=action(), ifExists=mode)
    try_create(api, sessionId=key)
    api.request("POST", f"{key}/restart")
    api.request("POST", f"{key}/exec", {"command": "true"})
    api.post(f"{key}/input", input="me\r", clientId="c", seq=1)
    api.wait(key)
    for route in (
        f"sessions/{key}",
        "sessions",
        f"{key}/display",
        f"{key}/screen",
        "history",
        "host",
        "shells",
    ):
        api.get(route)
    api.output(key)
    api.request("POST", f"{key}/input", {"input": "late"})
    api.post(f"{api.post(f'{key}/rerun')['runId']}/stop")
    api.delete(key)
    shell = prompted(api)
    api.post(f"{shell}/exec", command="echo here")
    api.post(f"{shell}/interrupt")
    api.post(f"{shell}/restart")
    api.request("POST", f"{shell}/rerun")
    api.post("force-kill", sessionId=shell)


def use_actions(api):
    api.get("actions", cwd=api.cwd)
    api.get("actions", cwd=api.cwd, name="away")

    def run(name, until=lambda plan: plan["state"] != "waiting"):
        plan = api.post("actions/run", cwd=api.cwd, actionId=name)
        while not until(plan):
            plan = api.get(f"plans/{plan['planId']}", after=plan["version"], wait=20)
        return api.get(f"plans/{plan['planId']}")

    plan = run("top", lambda plan: plan["steps"][0]["runId"])
    api.get("plans")
    api.delete(f"plans/{plan['planId']}")
    run("doomed")
    run("gate")
    for body in (
        {"actionId": "typo"},
        {"actionId": "loop"},
        {"actionId": "top", "adoptOnly": True},
        {"command": "true", "on": "nowhere"},
        {"command": "true", "shell": "nosh"},
        {"command": "true", "runIn": "missing"},
        {"command": "true", "cols": 0},
        {"command": "true", "ready": {"regex": "("}},
    ):
        api.request("POST", "actions/run", {"cwd": api.cwd, **body})
    for method, path in (
        ("GET", "plans/none"),
        ("GET", "sessions/none"),
        ("GET", "create"),
        ("GET", "a/b/c"),
    ):
        api.request(method, path)


def use_frames(api):
    with api.socket() as socket:
        shell = prompted(api)
        socket.send("subscribe")
        socket.until("sessions")
        socket.attach(shell, cwd="/")
        socket.attach("none")
        socket.attach(shell, q=0)
        socket.attach(shell)
        socket.send("write", s=shell, d="printf '\\033[5n'\r", seq=1)
        socket.until("ack")
        socket.read_until("\x1b[5n")
        api.post(f"{shell}/restart")
        socket.until("restarted")
        api.post(f"{shell}/stop")
        socket.until("exit")
        socket.attach(shell)
        for kind, more in (("write", {"d": "late"}), ("write", {}), ("nonsense", {})):
            socket.send(kind, s=shell, **more)
            socket.until("error")
        api.delete(shell)
        socket.until("error")
        socket.attach(deaf := api.command(IDLE, stdin=False))
        socket.send("write", s=deaf, d="x", seq=2)
        socket.until("error")
        api.post("force-kill", sessionId=deaf)
        socket.until("error")
        socket.send("ping")
        socket.until("pong")
    return socket.frames


def wire(host):
    host.sandbox.write("jupyter-sessions.toml", PROJECT)
    recorder = Recorder(host.api)
    use_sessions(host.api)
    use_actions(host.api)
    recorder.note(use_frames(host.api))
    return recorder.lines


if __name__ == "__main__":
    sandbox = Sandbox()
    try:
        print(*sorted(wire(Standalone(sandbox).start())), sep="\n")
    finally:
        sandbox.close()
