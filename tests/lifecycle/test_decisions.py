"""`admit` and `after_exit`, as functions. Nothing here starts a process."""

import random
from dataclasses import replace

import pytest

from jupyter_sessions.host.runs.admission import Verdict, admit
from jupyter_sessions.host.runs.joining import fingerprint
from jupyter_sessions.host.schedule.after_exit import Why, after_exit
from jupyter_sessions.store.record import Job, Mark, Record, Schedule
from jupyter_sessions.wire.create import CreateRequest
from jupyter_sessions.wire.states import EndReason, Exit, Mode, Phase

BUILD = CreateRequest(cwd="/", project="/", name="build", mode=Mode.COMMAND, command="make", if_exists="same")
OTHER = replace(BUILD, command="make all")


def run(request=BUILD, phase=Phase.ENDED, code=0, reason=EndReason.EXITED, started_at=0, **fields):
    return Record(
        run_id="run",
        session_id="session",
        request=request,
        fingerprint=fingerprint(request, "run"),
        created_at=started_at,
        started_at=started_at,
        handle={"backend": "holder"},
        terminal_name="build",
        marks=[Mark(0, Exit(code, None, reason, started_at + 1))] if phase is Phase.ENDED else [],
        phase=phase,
        has_started=phase is not Phase.PENDING,
        **fields,
    )


@pytest.mark.parametrize(
    ("rivals", "earlier", "verdict"),
    [
        ([], [], Verdict.START),
        ([run()], [], Verdict.START),
        ([run(phase=Phase.RUNNING)], [], Verdict.JOIN),
        ([run(OTHER, Phase.RUNNING)], [], Verdict.REFUSE),
        ([run(phase=Phase.STOPPING)], [], Verdict.WAIT),
        ([run(phase=Phase.PENDING, schedule=Schedule(not_before=1))], [], Verdict.START),
        ([], [run()], Verdict.REUSE),
        ([], [run(OTHER, code=1), run()], Verdict.REUSE),
        ([], [run(code=1), run()], Verdict.START),
        ([], [run(reason=EndReason.STOPPED), run()], Verdict.START),
    ],
)
def test_what_becomes_of_a_request(rivals, earlier, verdict):
    assert admit(BUILD, rivals, earlier).verdict is verdict


def test_a_caller_never_gets_other_work_or_work_from_before_its_edit():
    rng = random.Random(1)
    for _ in range(2000):
        runs = [
            run(
                rng.choice([BUILD, OTHER]),
                rng.choice([Phase.RUNNING, Phase.STOPPING, Phase.ENDED]),
                rng.randrange(2),
                rng.choice(list(EndReason)),
                rng.randrange(10),
            )
            for _ in range(rng.randrange(4))
        ]
        since = rng.randrange(10)
        admission = admit(BUILD, runs, is_due=True, since=since)
        if shared := admission.run:
            assert shared.request is BUILD and shared.started_at >= since
            assert shared.phase is Phase.RUNNING or shared.exit.reason is EndReason.EXITED
        if admission.verdict is Verdict.START:
            assert all(each.exit for each in runs)


def test_a_failing_service_backs_off_four_times():
    service, failures, pauses = replace(BUILD, restart="on-failure"), 0, []
    while following := after_exit(run(service, code=1, failures=failures)):
        failures = following.failures
        pauses.append(following.pause_ms)
    assert pauses == [1000, 2000, 4000, 8000]


def test_a_watch_outlives_a_failure_and_nothing_follows_a_stop():
    assert after_exit(run(replace(BUILD, watch=("*.c",)), code=1)).why is Why.WATCH
    eager, job = replace(BUILD, watch=("*.c",), restart="on-failure"), Job(order=1, retries=2)
    assert after_exit(run(eager, code=1, job=job)).why is Why.RETRY
    assert after_exit(run(eager, code=1, job=job, reason=EndReason.STOPPED)) is None
    assert after_exit(run(eager, code=1, job=job, stop_grace=5)) is None
