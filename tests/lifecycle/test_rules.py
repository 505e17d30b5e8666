"""The table of phases and the scheduler, as functions. Nothing here starts a process."""

import random
from dataclasses import replace

import pytest

from jupyter_sessions.host import lifecycle
from jupyter_sessions.host.lifecycle import ACTIVE, TRANSITIONS, Event
from jupyter_sessions.host.runs.admission import Verdict
from jupyter_sessions.host.schedule.scheduler import Runs, decide
from jupyter_sessions.store.record import Mark, Record, Schedule
from jupyter_sessions.wire.create import CreateRequest
from jupyter_sessions.wire.service import Readiness
from jupyter_sessions.wire.states import EndReason, Exit, Phase


class World:
    def __init__(self):
        self.records = {}
        self.runs = Runs(self.records.get, self._rivals)

    def add(self, name, phase=Phase.PENDING, **schedule):
        key = f"run{len(self.records)}"
        self.records[key] = Record(
            run_id=key,
            session_id=name,
            request=CreateRequest(cwd="/", name=name, project="/"),
            fingerprint="",
            created_at=0,
            started_at=0,
            handle={"backend": "holder"},
            terminal_name=name,
            marks=[],
            phase=phase,
            schedule=Schedule(**schedule),
        )
        return self.records[key]

    def _rivals(self, run):
        return [
            each for each in self.records.values() if each.session_id == run.session_id and each is not run
        ]

    def next(self, now=0):
        """The first run that need not wait, and what becomes of it."""
        decided = ((run, decide(run, self.runs, now)) for run in self.records.values())
        return next((each for each in decided if each[1].verdict is not Verdict.WAIT), None)

    def move(self, now=0):
        found = self.next(now)
        return found and found[1].verdict


def end(run, code=0, reason=EndReason.EXITED):
    run.phase = lifecycle.after(run.phase, Event.END)
    run.marks.append(Mark(0, Exit(code, None, reason, 1)))


def test_every_phase_but_the_last_can_end():
    assert set(TRANSITIONS) == set(Phase)
    assert [phase for phase in Phase if not lifecycle.allows(phase, Event.END)] == [Phase.ENDED]


def test_a_stop_during_the_start_is_not_forgotten():
    stopping = lifecycle.after(Phase.STARTING, Event.STOP)
    assert lifecycle.after(stopping, Event.STARTED) is Phase.STOPPING


def test_only_a_restart_follows_the_end():
    assert TRANSITIONS[Phase.ENDED] == {Event.RESTART: Phase.STARTING}


@pytest.mark.parametrize(
    ("code", "reason", "move"),
    [
        (0, EndReason.EXITED, Verdict.NEED_MET),
        (1, EndReason.EXITED, Verdict.REFUSE),
        (0, EndReason.STOPPED, Verdict.REFUSE),
        (None, EndReason.LOST, Verdict.REFUSE),
    ],
)
def test_a_job_that_is_needed_must_succeed(code, reason, move):
    world = World()
    need = world.add("build", Phase.RUNNING)
    world.add("deploy", needs=(need.run_id,))
    assert world.move() is None
    end(need, code, reason)
    assert world.move() is move


def test_a_ready_service_that_is_stopping_meets_no_need():
    world = World()
    need = world.add("db", Phase.STOPPING)
    need.readiness = Readiness.READY
    world.add("web", needs=(need.run_id,))
    assert world.move() is None


def test_a_back_off_waits_for_its_time():
    world = World()
    world.add("web", not_before=1000)
    assert (world.move(999), world.move(1000)) == (None, Verdict.START)


@pytest.mark.parametrize(("phase", "move"), [(Phase.RUNNING, Verdict.JOIN), (Phase.STOPPING, None)])
def test_a_rival_is_joined_unless_it_is_stopping(phase, move):
    world = World()
    world.add("web", phase)
    world.add("web")
    assert world.move() is move


def test_a_waiting_record_keeps_its_schedule():
    waiting = World().add("deploy", needs=("build",))
    assert Record.from_json(waiting.to_json().encode()).schedule == waiting.schedule


@pytest.mark.parametrize("seed", range(20))
def test_any_order_of_events_keeps_the_rules(seed):
    rng, world, needs = random.Random(seed), World(), {}

    def settle(now):
        while found := world.next(now):
            run, decision = found
            other = decision.run
            if decision.verdict is Verdict.START:
                assert all(need.exit.succeeded for need in needs[run.run_id])
                assert now >= run.schedule.not_before
                run.phase = lifecycle.after(run.phase, Event.START)
            elif decision.verdict is Verdict.NEED_MET:
                left = tuple(key for key in run.schedule.needs if key != other.run_id)
                run.schedule = replace(run.schedule, needs=left)
            else:
                assert (
                    other.phase in (Phase.STARTING, Phase.RUNNING)
                    if other
                    else decision.error.code == "NEED_FAILED"
                )
                end(run, None, EndReason.STOPPED)
            names = [each.session_id for each in world.records.values() if each.phase in ACTIVE]
            assert len(names) == len(set(names))

    def active():
        return [each for each in world.records.values() if each.phase in ACTIVE]

    for now in range(200):
        if not active() or rng.random() < 0.3:
            recent = list(world.records.values())[-4:]
            wanted = rng.sample(recent, min(len(recent), rng.choice([0, 0, 1, 2])))
            after, due = tuple(each.run_id for each in wanted), now + rng.choice([0, 0, 5])
            needs[world.add(rng.choice("abcd"), needs=after, not_before=due).run_id] = wanted
        else:
            run = rng.choice(active())
            event = rng.choice(list(TRANSITIONS[run.phase]))
            if event is Event.END:
                end(run, rng.choice([0, 0, 1]))
            else:
                run.phase = lifecycle.after(run.phase, event)
        settle(now)
    settle(1000)
    while active():
        end(active()[0])
        settle(1000)
    assert {each.phase for each in world.records.values()} == {Phase.ENDED}
