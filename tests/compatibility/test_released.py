"""What a release has promised. The files beside this one are added to, and never changed."""

import json
import shutil
import socket
import threading
from pathlib import Path

import jupyter_sessions as js
from tests.compatibility.surface import surface
from tests.compatibility.wire import wire
from tests.support.hosts import Standalone
from tests.support.waiting import DEADLINE, eventually

HERE = Path(__file__).parent


def test_public_surface_is_as_pinned():
    assert surface() == (HERE / "public.txt").read_text().splitlines()


def test_every_released_reply_field_frame_and_refusal_is_still_given(standalone):
    assert sorted(set((HERE / "wire.txt").read_text().splitlines()) - wire(standalone)) == []


def test_every_released_error_code_is_still_in_use():
    """For those that no quick request brings about. The tests of their causes check their meaning."""
    source = "".join(path.read_text() for path in (HERE.parents[1] / "jupyter_sessions").rglob("*.py"))
    assert [code for code in (HERE / "codes.txt").read_text().split() if f'"{code}"' not in source] == []


def with_store(sandbox, name):
    shutil.copytree(HERE / name, sandbox.sessions / "stores" / "0")
    sandbox.configure(SessionsApp={"retention_days": 36500})


def by_name(api):
    return {session["name"]: session for session in api.get("sessions")["sessions"]}


def test_format_1_store_opens_whole(sandbox):
    with_store(sandbox, "format-1")
    api = Standalone(sandbox).start().api
    sessions = by_name(api)
    assert api.get("host")["problems"] == []
    assert {
        name: (each["endReason"], each["exitCode"], each["signal"]) for name, each in sessions.items()
    } == {
        "build": ("exited", 0, None),
        "web": ("stopped", None, 2),
        "shell": ("exited", 3, None),
        "unseen": ("exited", 7, None),  # Only its exit file says so.
        "running": ("lost", None, None),  # It is from another boot.
    }
    assert (sessions["web"]["readiness"], sessions["web"]["urls"]) == ("ready", ["http://localhost:8123/"])
    build = api.get(f"sessions/{sessions['build']['runId']}")
    assert (build["command"], api.output(build["runId"])) == ("cat result", "café ✓\n")
    assert api.output(build["previousRunId"]) == "first\n"
    assert api.output(sessions["running"]["runId"]) == "so far\n"
    with api.socket() as view:
        view.attach(sessions["shell"]["sessionId"], q=0)
        view.until("restarted")
        assert view.until("exit")["exitCode"] == 3
    events = api.get("history", actionId="build")["events"]
    assert [event["event"] for event in events] == ["exited", "created", "superseded", "exited", "created"]


def test_a_back_off_of_format_1_goes_on(sandbox):
    with_store(sandbox, "format-1")
    files = sandbox.sessions.glob("stores/0/runs/*/record.json")
    file = next(each for each in files if '"unseen"' in each.read_text())
    record, exit = json.loads(file.read_text()), json.loads(next(file.parent.glob("*.exit")).read_text())
    record["request"].update(restart="on-failure", cwd=str(sandbox.project), command="touch again")
    file.write_text(json.dumps({**record, "awaitsRerun": True, "marks": [{"offset": 0, "exit": exit}]}))
    Standalone(sandbox).start()
    eventually((sandbox.project / "again").exists)


def test_format_2_store_opens_whole(inside):
    """`leave_work.py` made it. Its machine has rebooted since, so what had not ended is lost."""
    with_store(inside, "format-2")
    api = Standalone(inside).start().api
    assert api.get("host")["problems"] == []
    runs = {each["name"]: each["runId"] for each in api.get("sessions")["sessions"]}
    packed = js.get(runs["packed"])
    assert (packed.succeeded, packed.stdout, packed.stderr) == (True, b"a\r\n\xff", b"warned\n")
    assert (js.queue("gpu").gpus, js.queue("gpu").paused) == (["1"], True)
    assert js.get(runs["held"]).wait(DEADLINE).end_reason == "lost"
    assert js.get("2c5d28527c02afae3bf86d32").succeeded  # The watch's first round.
    rates = js.get_sweep(runs["rates"]).wait(DEADLINE)
    assert [(row["RATE"], row["succeeded"], row["exit_code"], row["loss"]) for row in rates.rows()] == [
        (1, True, 0, 1.5),
        (2, False, 3, 2.5),
        (3, False, None, 3.5),
        (4, False, None, None),
        (5, False, None, None),
    ]
    assert [each.output() for each in rates.sessions[:3]] == [f"loss {n}.5\n" for n in (1, 2, 3)]


def test_holder_that_speaks_version_1_is_adopted(sandbox):
    """It stands in for a holder that the first release started, and knows only that release's messages."""
    with_store(sandbox, "format-1")
    records = [json.loads(path.read_text()) for path in sandbox.sessions.glob("stores/0/runs/*/record.json")]
    record = next(each for each in records if each["request"]["name"] == "running")
    (sandbox.sessions / "run/0").mkdir(parents=True)
    listener = sandbox.cleanup.enter_context(socket.socket(socket.AF_UNIX))
    listener.bind(str(sandbox.sessions / f"run/0/{record['handle']['token']}.holder"))
    listener.listen()
    heard = []

    def hold():
        with listener.accept()[0] as host, host.makefile("rw") as lines:

            def say(**message):
                print(json.dumps(message), file=lines, flush=True)

            memo = {"env": None, "baseEnv": None}
            process = {"pid": 2**30, "started": "1", "root": 2**30, "terminal": None, "shell": "bash"}
            say(type="hello", version=1, memo=memo, **process)
            say(type="output", end=8)
            for message in map(json.loads, lines):
                heard.append(message)
                if message["type"] == "write":
                    say(type="ack", id=message["id"], duplicate=False, last=message["seq"], error=None)
                elif message["type"] == "stop":
                    exit = {
                        "exitCode": 5,
                        "signal": None,
                        "endReason": "stopped",
                        "endedAt": 1,
                        "lostBytes": 0,
                    }
                    say(type="exit", end=8, ledger={"c": 4}, **exit)
                    return

    threading.Thread(target=hold, daemon=True).start()
    api, key = Standalone(sandbox).start().api, record["runId"]
    assert api.post(f"{key}/input", input="y", clientId="c", seq=4)["last"] == 4
    api.post(f"{key}/resize", cols=9, rows=8)
    assert api.post(f"{key}/stop", grace=1)["exitCode"] == 5
    needed = [
        {"type": "limit", "maxLogBytes": 2**28},
        {"type": "write", "data": "y", "client": "c", "seq": 4},
        {"type": "resize", "cols": 9, "rows": 8},
        {"type": "stop", "grace": 1},
    ]
    assert [need for need in needed if not any(need.items() <= each.items() for each in heard)] == []
