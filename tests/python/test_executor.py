"""`js.Executor` as a `concurrent.futures.Executor`."""

import asyncio
import os
import signal
import threading
from concurrent import futures

import pytest

import jupyter_sessions as js
from jupyter_sessions.client.jobs import SubmitCall
from tests.python.steps import gated
from tests.support.waiting import DEADLINE, eventually

pytestmark = pytest.mark.usefixtures("here")


def test_a_call_runs_in_another_process_with_its_values_as_they_were(here):
    offsets = [10]
    with js.Executor(jobs=1, name="add") as pool:
        pool.submit(gated(here / "go"))
        future = pool.submit(lambda x, fn=1: ((x + offsets[0]) * fn, os.getpid(), os.getcwd()), 1, fn=2)
        offsets[0] = 0
        (here / "go").touch()
    value, pid, folder = future.result(0)
    assert (value, folder) == (22, str(here)) and pid != os.getpid()
    assert isinstance(future, futures.Future) and future.session.name == "add-2"
    assert js.get("add-2").result()[0] == 22


def test_only_a_job_that_has_not_started_can_be_cancelled(here):
    with js.Executor(jobs=1) as pool:
        first, second = pool.submit(gated(here / "go", 1)), pool.submit((here / "ran").touch)
        eventually(first.running)
        assert second.session.phase == "pending" and not second.running()
        assert (first.cancel(), second.cancel(), second.cancel()) == (False, True, True)
        assert futures.wait([first, second], 0).done == {second}
        (here / "go").touch()
    assert first.result() == 1 and not first.cancel() and not (here / "ran").exists()
    with pytest.raises(futures.CancelledError):
        second.result()


def test_a_cancel_that_races_the_start_either_prevents_the_job_or_leaves_it_whole(here):
    with js.Executor(jobs=2) as pool:
        pairs = [(each := pool.submit((here / str(n)).touch), each.cancel()) for n in range(8)]
    for n, (future, was_cancelled) in enumerate(pairs):
        assert (here / str(n)).exists() != was_cancelled and (was_cancelled or future.result() is None)


def test_shutdown_cancels_what_waits_and_takes_no_more(here):
    pool = js.Executor(jobs=1)
    first, *rest = [pool.submit(gated(here / "go", n)) for n in range(3)]
    eventually(first.running)
    pool.shutdown(wait=False, cancel_futures=True)
    assert all(each.cancelled() for each in rest) and not first.done()
    with pytest.raises(RuntimeError, match="after shutdown"):
        pool.submit(abs, 1)
    (here / "go").touch()
    pool.shutdown()
    assert first.result(0) == 0


def test_map_keeps_the_order_and_raises_in_place():
    with js.Executor(jobs=2) as pool:
        results = pool.map(divmod, [7, 9, 1], [2, 4, 0])
        assert [next(results), next(results)] == [(3, 1), (2, 1)]
        with pytest.raises(ZeroDivisionError):
            next(results)


def test_futures_are_seen_as_they_end_on_one_thread(here):
    async def awaited(future):
        return await asyncio.wrap_future(future)

    before = set(threading.enumerate())
    with js.Executor(jobs=3) as pool:
        jobs = [pool.submit(gated(here / str(n), n)) for n in range(3)]
        assert len(set(threading.enumerate()) - before) == 1
        ended = futures.as_completed(jobs, DEADLINE)
        for n in (2, 0):
            (here / str(n)).touch()
            assert next(ended).result() == n
        (here / "1").touch()
        assert futures.ThreadPoolExecutor().submit(asyncio.run, awaited(jobs[1])).result() == 1


def test_a_callback_may_submit(here):
    more = futures.Future()
    with js.Executor(jobs=1) as pool:
        first = pool.submit(gated(here / "go", -3))
        first.add_done_callback(lambda done: more.set_result(pool.submit(abs, done.result())))
        (here / "go").touch()
        assert more.result(DEADLINE).result(DEADLINE) == 3


def test_two_executors_of_one_name_share_no_job(here):
    with js.Executor(name="fit") as one, js.Executor(name="fit") as other:
        jobs = [pool.submit(gated(here / "go")) for pool in (one, other, one)]
        (here / "go").touch()
    assert [each.session.name for each in jobs] == ["fit-1", "fit-2", "fit-3"]


def test_an_exception_comes_back_as_itself():
    class Diverged(ValueError):
        def __init__(self, epoch, loss):
            super().__init__(f"loss {loss} at epoch {epoch}")
            self.epoch = epoch

    def fit():
        raise Diverged(3, 1e9)

    with js.Executor() as pool:
        error = pool.submit(fit).exception()
    assert (type(error), str(error), error.epoch) == (Diverged, "loss 1000000000.0 at epoch 3", 3)
    assert "raise Diverged(3, 1e9)" in str(error.__cause__)
    with pytest.raises(Diverged):
        js.get("fit-1").result()


def raise_a_lock():
    return lambda: (_ for _ in ()).throw(ValueError("no good", threading.Lock()))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda: os._exit(0), "failed with exit code 1"),
        (lambda: os._exit(3), "failed with exit code 3"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "137"),
        (lambda: [b"x" * 100_000, threading.Lock()], "result, a list, could not be stored"),
        (raise_a_lock(), "ValueError: ('no good'"),
    ],
)
def test_a_job_with_no_value_has_failed_and_says_why(function, words, shared_sandbox):
    with js.Executor() as pool:
        future = pool.submit(function)
    assert words in str(future.exception()) and not future.session.succeeded
    assert not list(shared_sandbox.sessions.glob("stores/0/logs/*/*.new"))


def test_a_stopped_job_is_a_failure_of_its_future(here):
    with js.Executor() as pool:
        future = pool.submit(gated(here / "never"))
        eventually(future.running)
        with pytest.raises(js.SessionTimeout):
            future.session.result(0)
        future.session.stop(grace=0)
    assert isinstance(future.exception(), js.SessionFailed) and "stopped" in str(future.exception())


@pytest.fixture(params=["at once", "after its end"])
def answered(request, monkeypatch):
    """When a submission returns. On a slow disk, a short job has ended by then."""
    submit = SubmitCall.submit

    def late(call, **fields):
        run = submit(call, **fields)
        eventually(lambda: run.details()["phase"] == "ended")
        return run

    if request.param != "at once":
        monkeypatch.setattr(SubmitCall, "submit", late)


@pytest.mark.slow
def test_a_future_has_the_value_of_the_last_attempt(here, answered):
    def third_time_lucky():
        (here / f"try-{(tries := len(list(here.glob('try-*'))) + 1)}").touch()
        assert tries == 3
        return tries

    with js.Executor(retries=2) as pool:
        future = pool.submit(third_time_lucky)
    assert future.result() == future.session.result() == 3


def test_what_cannot_be_sent_is_refused_by_name_before_anything_starts():
    lock = threading.Lock()
    with js.Executor() as pool:
        for call, name in [
            (lambda: pool.submit(lambda: lock), "lock"),
            (lambda: pool.submit(print, 1, lock), "Argument 2"),
            (lambda: pool.submit(print, file=lock), "file"),
        ]:
            with pytest.raises(js.SessionError, match=f"^{name} cannot be sent"):
                call()
    assert js.list_sessions() == []


@pytest.mark.slow
def test_futures_outlast_a_killed_host(sandbox, standalone, monkeypatch):
    sandbox.enter(monkeypatch)
    with js.Executor(jobs=1) as pool:
        jobs = [pool.submit(gated(sandbox.project / "go", n)) for n in range(2)]
        eventually(jobs[0].running)
        standalone.kill()
        (sandbox.project / "go").touch()
    assert [each.result() for each in jobs] == [0, 1]


def test_it_says_when_an_edit_has_come_between_its_calls(here, answered, capsys, monkeypatch):
    monkeypatch.syspath_prepend(here)

    def edit(size):
        import edited

        (here / "edited.py").write_text(f"SIZE = {size}")
        return edited.SIZE

    (here / "edited.py").write_text("SIZE = 1")
    with js.Executor(jobs=1, name="edit") as pool:
        assert list(pool.map(edit, [1, 20, 20, 20])) == [1, 1, 20, 20]
    assert (
        capsys.readouterr().err
        == '"edit-3" ran other code than an earlier call did. `diff` shows the edit.\n'
    )


def test_each_submit_of_a_function_is_a_new_job_unless_it_is_named(here):
    def trial(number):
        return number, os.getpid()

    js.queue("trials", slots=1, paused=True)
    jobs = [js.submit(trial, number, queue="trials") for number in (1, 1, 2)]
    assert js.submit(trial, 3, queue="trials", name="own") == js.submit(trial, 3, queue="trials", name="own")
    js.queue("trials", paused=False)
    assert [job.name for job in jobs] == ["trial", "trial.2", "trial.3"]
    assert len({job.result() for job in jobs}) == 3


def test_a_local_job_has_a_result_whatever_slurm_task_its_caller_is(here, monkeypatch):
    monkeypatch.setenv("SLURM_PROCID", "2")
    assert js.run(abs, -1).result() == 1


def test_a_call_that_is_reused_has_the_earlier_value(capsys):
    with js.Executor(once=True) as first, js.Executor(once=True) as second:
        assert first.submit(os.getpid).result() == second.submit(os.getpid).result()
    assert capsys.readouterr().err == ""
