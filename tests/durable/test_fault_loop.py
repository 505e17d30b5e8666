"""The host is killed at seeded moments during a create, a flood, input, a stop and a restart."""

import contextlib
import http.client
import random
import threading
import time

import psutil
import pytest
from websocket import WebSocketException

from tests.support.steps import IDLE, action, details, ending, prompted, python, started
from tests.support.waiting import eventually

GONE = (OSError, http.client.HTTPException, WebSocketException)
KILLS = 4
# For each line typed, it prints 2,000 more numbers.
COUNTER = python("""
import itertools, sys
print("ready"); numbers = itertools.count()
for line in sys.stdin:
    print(*itertools.islice(numbers, 2000), f"<{line.strip()}>", sep="\\n")
""")


def kill_during(host, work, delay):
    """Run `work`, kill the host `delay` seconds into it, and start another."""
    timer = threading.Timer(delay, host.kill)
    timer.start()
    with contextlib.suppress(*GONE):
        work()
    timer.join()
    host.start()


def runs_with_a_process(sandbox):
    runs = []
    for process in sandbox.processes():
        with contextlib.suppress(psutil.Error, KeyError):
            runs.append(process.environ()["JUPYTER_SESSION_ID"])
    return sorted(runs)


def assert_one_process_for_each_session(host):
    def they_agree():
        running = [
            each["runId"] for each in host.api.get("sessions")["sessions"] if each["status"] == "running"
        ]
        return sorted(running) == runs_with_a_process(host.sandbox)

    eventually(they_agree, "one process for each running session")
    assert host.api.get("host")["problems"] == [] and "Traceback" not in host.log


def test_a_create_that_is_retried_after_a_kill_starts_one_process(standalone, sandbox):
    api, chance, names = standalone.api, random.Random(1), []

    def create(name):
        return api.command(f"echo x >> {name}; echo ready; {IDLE}", purpose=action(name))

    def create_many():
        for _ in range(20):
            names.append(f"job{len(names)}")
            create(names[-1])

    for _ in range(KILLS):
        kill_during(standalone, create_many, chance.uniform(0.03, 0.12))
        for name in names:
            api.wait(key := create(name), "ready")
            assert ((sandbox.project / name).read_text(), details(api, key)["shell"]) == ("x\n", "bash")
    assert_one_process_for_each_session(standalone)


def test_a_flood_is_seen_once_and_retried_input_is_applied_once(standalone):
    api, chance = standalone.api, random.Random(2)
    key = started(api, COUNTER, tty=False)
    q, sent, acknowledged, received = 0, 0, 0, []

    def converse(limit):
        nonlocal q, sent, acknowledged
        with api.socket() as socket:
            assert socket.attach(key, q=q)["t"] == "resumed"
            seq = acknowledged  # What was not acknowledged is sent again.
            while acknowledged < limit or not "".join(received[-9:]).endswith(f"<{limit}>\n"):
                while seq < min(limit, acknowledged + 5):
                    seq += 1
                    sent = max(sent, seq)
                    socket.send("write", s=key, d=f"{seq}\n", clientId="c", seq=seq)
                frame = socket.receive()
                if frame["t"] == "ack":
                    acknowledged = frame["seq"]
                else:
                    assert frame["q"] > q
                    q = frame["q"]
                    received.append(frame["d"])
                    time.sleep(0.002)  # A reader that lags, so that a kill finds frames on their way.

    for _ in range(KILLS):
        kill_during(standalone, lambda: converse(sent + 60), chance.uniform(0.01, 0.08))
    converse(sent + 1)
    blocks = (
        "".join(f"{n}\n" for n in range(seq * 2000, seq * 2000 + 2000)) + f"<{seq + 1}>\n"
        for seq in range(sent)
    )
    assert "".join(received) == "ready\n" + "".join(blocks)


@pytest.mark.slow
@pytest.mark.parametrize("verb", ["stop", "restart"])
def test_a_stop_or_a_restart_that_is_retried_after_a_kill_leaves_no_stray_process(standalone, verb):
    api, chance = standalone.api, random.Random(3)
    for _ in range(KILLS - 1):
        keys = [prompted(api) if verb == "restart" else started(api, f"echo ready; {IDLE}") for _ in range(4)]

        def do_all(keys=keys):
            return [api.post(f"{key}/{verb}") for key in keys]

        kill_during(standalone, do_all, chance.uniform(0.002, 0.03))
        assert_one_process_for_each_session(standalone)
        expected = (None, 2, "stopped") if verb == "stop" else (None, None, None)
        assert [ending(reply) for reply in do_all()] == [expected] * 4
    assert_one_process_for_each_session(standalone)
