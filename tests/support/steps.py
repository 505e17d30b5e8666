"""Small steps that many tests of a host take."""

import re
import shlex
import sys

import psutil

from .waiting import eventually

IDLE = "exec sleep 600"


def action(action_id="build", execution_id="first"):
    return {"type": "project-action", "actionId": action_id, "executionId": execution_id}


def try_create(api, command=IDLE, **fields):
    """The Reply, whether or not it is a refusal. With no command, it is a shell."""
    kind = {"mode": "command", "command": command} if command else {}
    return api.request("POST", "create", {"cwd": api.cwd, "rcFiles": False, **kind, **fields})


def refusal(reply):
    body = reply.json
    assert body["code"] and body["message"], body
    return reply.status, body["error"]


def python(code):
    return f"exec {shlex.join([sys.executable, '-I', '-S', '-u', '-c', code])}"


def output_of(api, command, **fields):
    key = api.command(command, **fields)
    api.wait(key)
    return api.output(key)


def started(api, command, **fields):
    """Start a command that prints "ready", and wait for that."""
    key = api.command(command, **fields)
    api.wait(key, "ready")
    return key


def prompted(api, **fields):
    """Start a shell, and wait until it has run a command."""
    key = api.shell(**{"shell": "bash", "rcFiles": False, **fields})
    api.post(f"{key}/input", input="printf 'at%s\\n' ease\r")
    api.wait(key, "atease")
    return key


def busy_shell(api, **fields):
    key = prompted(api, **fields)
    api.post(f"{key}/input", input="sh -c 'echo at$0; exec sleep 600' work\r")
    api.wait(key, "atwork")
    return key


def details(api, key):
    return api.get(f"sessions/{key}")


def listed(api, **query):
    return [session["sessionId"] for session in api.get("sessions", **query)["sessions"]]


def events(api, key):
    """Oldest first."""
    return [event["event"] for event in reversed(api.get("history", sessionId=key)["events"])]


def ending(reply):
    return reply["exitCode"], reply["signal"], reply["endReason"]


def printed_pids(api, key, count):
    """The numbers that a command prints as `pid=N.`, once there are that many."""

    def all_of_them():
        found = re.findall(r"pid=(\d+)\.", api.output(key))
        return len(found) >= count and [int(pid) for pid in found]

    return eventually(all_of_them, "the pids")


def holder_of(api, key):
    return psutil.Process(details(api, key)["pid"]).parent()
