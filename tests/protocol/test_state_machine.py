"""Creates, deletes, restarts, exits, views and input in any order, with spawns that are slow or fail."""

import collections
import contextlib
import itertools

import psutil
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from tests.support.records import stored
from tests.support.steps import action
from tests.support.waiting import eventually

IDS = st.sampled_from("aabbc")
ACTIONS = st.sampled_from([None, "build", "build", "test"])
SLOW = st.sampled_from(["before", None, "after"])


class Machine(RuleBasedStateMachine):
    def __init__(self, host, sandbox, later, seen):
        super().__init__()
        self.host, self.api, self.sandbox, self.later, self.seen = host, host.api, sandbox, later, seen
        self.calls = []
        self.views = []  # Each a socket with one view, and its run.
        self.numbers = itertools.count()

    def begin(self, method, path, body=None, slow=None):
        """Go on once the request is answered, or may be waiting behind a held spawn."""
        spawns, admitted = self.host.spawns, self.host.host.admitted
        spawns.slow = slow
        self.calls.append(call := self.later(self.api.request, method, path, body))
        eventually(lambda: self.host.host.admitted > admitted)
        eventually(lambda: call.done() or spawns.held)

    def sessions(self):
        """Those that have started. One whose spawn fails is erased."""
        listed = self.api.get("sessions")["sessions"]
        return {each["sessionId"]: each for each in listed if each["hasStarted"]}

    @initialize()
    def start_with_two_watched_sessions(self):
        for key, action_id in (("a", "build"), ("b", None)):
            self.create(key, action_id, None)
            self.attach(key, resumes=True)
            self.type_twice(key)

    @rule(key=IDS, action_id=ACTIONS, slow=SLOW)
    def create(self, key, action_id, slow):
        fields = {"sessionId": key, "cwd": self.api.cwd, "shell": "sh", "grace": 0, "env": {"PS1": ""}}
        if action_id:
            fields["purpose"] = action(action_id)
        self.begin("POST", "create", fields, slow)

    @rule(key=IDS, by_force=st.booleans())
    def delete(self, key, by_force):
        self.begin(*(("POST", "force-kill", {"sessionId": key}) if by_force else ("DELETE", key)))

    @rule(key=IDS, keys=st.lists(IDS, min_size=2, max_size=3), action_id=ACTIONS, slow=SLOW)
    def stop_and_race_to_replace(self, key, keys, action_id, slow):
        self.begin("POST", f"{key}/stop")
        for each in keys:
            self.create(each, action_id, slow)

    @rule(key=IDS, slow=SLOW)
    def restart(self, key, slow):
        self.begin("POST", f"{key}/restart", slow=slow)

    @rule(key=IDS)
    def exit(self, key):
        self.begin("POST", f"{key}/input", {"input": "exit 3\r"})

    @rule(key=IDS, resumes=st.booleans())
    def attach(self, key, resumes):
        if session := self.sessions().get(key):
            socket = self.api.socket()
            self.views.append((socket, session["runId"]))
            socket.attach(session["runId"], q=0 if resumes else None)

    @rule(key=IDS)
    def type_twice(self, key):
        if session := self.sessions().get(key):
            run, seq = session["runId"], next(self.numbers)
            for _ in range(2):
                self.begin(
                    "POST",
                    f"{run}/input",
                    {"input": f"echo {seq} >> {run}; seq 99\r", "clientId": "c", "seq": seq},
                )

    @rule(index=st.integers(0, 3), fail=st.booleans())
    def release_a_spawn(self, index, fail):
        if held := self.host.spawns.held:  # Not a precondition, which must not depend on timing.
            self.host.spawns.release(index % len(held), fail=fail)

    @rule(fail=st.booleans())
    def settle(self, fail):
        def all_answered():
            self.release_a_spawn(0, fail)
            return all(call.done() for call in self.calls)

        eventually(all_answered, "every request to be answered")
        for call in self.calls:
            assert call.result().status < 500
            self.seen[call.result().json.get("code")] += 1
        self.calls.clear()
        # A shell may be exiting just now, so the two may differ for a moment.
        eventually(lambda: sorted(self.shells().values()) == self.running(), "one process for each session")

    def running(self):
        return sorted(each["runId"] for each in self.sessions().values() if each["status"] == "running")

    def shells(self):
        """By pid, the run of each process that a holder started."""
        processes, runs = self.sandbox.processes(), {}
        for process in processes:
            with contextlib.suppress(psutil.Error, KeyError):
                parent = process.parent()  # None if that has just ended.
                if parent and "jupyter-sessions-holder" in parent.cmdline():
                    runs[process.pid] = process.environ()["JUPYTER_SESSION_ID"]
        return runs

    @invariant()
    def an_action_has_one_run_and_a_process_has_a_record(self):
        actions = {}
        for pid, run in self.shells().items():
            try:
                record = stored(self.sandbox, run)
            except FileNotFoundError:
                assert not psutil.pid_exists(pid), "a process has no session"
                continue
            if action_id := record["request"]["purpose"].get("actionId"):
                other_pid, other_run = actions.setdefault(action_id, (pid, run))
                assert other_run == run or not (psutil.pid_exists(pid) and psutil.pid_exists(other_pid))

    def teardown(self):
        self.settle(fail=True)
        self.api.post("force-kill", cwd=self.api.cwd)
        assert self.shells() == {}
        for socket, run in self.views:
            with socket:
                self.check_stream(socket, run)
        for file in self.sandbox.project.iterdir():
            numbers = [int(word) for word in file.read_text().split()]
            assert numbers == sorted(set(numbers)), "an input was applied twice, or out of order"
            self.seen["typed"] += len(numbers)

    def check_stream(self, socket, run):
        if socket.frames[-1]["t"] != "error":
            assert socket.until("error")["fatal"]
        if len(socket.frames) == 1:  # It had left the list before the view came.
            return
        first, *events, _ = socket.frames
        qs = [frame["q"] for frame in (first, *events)]
        assert qs == sorted(set(qs)) and qs[-1] == self.api.get(f"sessions/{run}")["q"]
        assert "".join(frame.get("d", "") for frame in events) == self.api.output(
            run, format="raw", since=qs[0]
        )
        self.seen.update(frame["t"] for frame in events)


@pytest.mark.slow
def test_the_rules_hold_in_any_order(threaded, inside, later):
    host, seen = threaded(), collections.Counter()
    run_state_machine_as_test(
        lambda: Machine(host, inside, later, seen),
        settings=settings(
            max_examples=16,
            stateful_step_count=16,
            derandomize=True,
            database=None,
            deadline=None,
            phases=[Phase.generate],  # Real processes do not replay step for step, so it cannot shrink.
            suppress_health_check=list(HealthCheck),
        ),
    )
    assert seen.keys() >= {"output", "exit", "restarted", "typed", "SESSION_CONFLICT", "SPAWN_FAILED"}
