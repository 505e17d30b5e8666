"""How little Slurm's controller is asked."""

import asyncio
import selectors
import types
from concurrent.futures import ThreadPoolExecutor

import pytest

from jupyter_sessions.host.backends.slurm import pace
from jupyter_sessions.host.backends.slurm.queue import Cluster
from tests.remote.cluster import EXITS_ON_TERM, api, host, let_it_start, path_with, slurm, target
from tests.remote.steps import until_state
from tests.support.steps import details
from tests.support.waiting import eventually

__all__ = ["api", "host", "slurm"]


@pytest.fixture
def squeue(sandbox):
    """`env` has an squeue that notes each call, and `calls()` counts them."""
    (log := sandbox.root / "calls").touch()
    env = path_with(sandbox, squeue=f"echo >> {log}")
    return types.SimpleNamespace(env=env, calls=lambda: len(log.read_text()))


class SkippingSelector(selectors.SelectSelector):
    """Time passes at once."""

    now = 0

    def select(self, timeout=None):
        self.now += timeout
        return []


def times_asked(work):
    clock, asked = SkippingSelector(), []
    loop = asyncio.SelectorEventLoop(clock)
    loop.time = lambda: clock.now

    async def run(*argv):
        asked.append(clock.now)
        return []

    cluster = Cluster({}, "")
    cluster._run = run
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.run(work(cluster))
    return asked


def test_jobs_that_keep_coming_share_one_question_whose_pause_grows_to_30_seconds():
    async def wait(cluster, after):
        await asyncio.sleep(after)
        with cluster.watching(lambda jobs: None):
            await asyncio.sleep(130 - after)

    async def sweep(cluster):
        await asyncio.gather(*(wait(cluster, second) for second in range(100)))

    assert times_asked(sweep) == [1, 3, 7, 15, 31, 61, 91, 121]


def test_jobs_that_are_to_be_cancelled_share_a_question_a_second():
    async def cancel(cluster, after):
        await asyncio.sleep(after)
        await cluster.jobs()

    async def burst(cluster):
        await asyncio.gather(*(cancel(cluster, number / 32) for number in range(64)))

    assert times_asked(burst) == [0, 1, 2]


def test_the_wrappers_pause_grows_to_30_seconds_and_is_forgotten_after_a_lull(tmp_path, monkeypatch):
    now, asked = [1000], []
    clock = types.SimpleNamespace(time=lambda: now[0], sleep=lambda pause: now.append(now.pop() + pause))
    monkeypatch.setattr(pace, "time", clock)
    for lull in [0, *[0.5] * 7, 100, 0.5]:
        clock.sleep(lull)
        pace.shared_answer(str(tmp_path / "answers"), lambda: asked.append(now[0] - 1000) or [])
    assert asked == [0, 1, 3, 7, 15, 31, 61, 91, 191, 192]


@pytest.mark.parametrize("tty", [True, False])
def test_an_end_that_srun_shows_takes_no_question(api, slurm, squeue, tty):
    there = {"on": "cluster", "tty": tty, "env": squeue.env}
    stopped, cancelled = (api.command(EXITS_ON_TERM, grace=0, **there) for _ in range(2))
    good, bad = (api.command(f"echo up; read; exit {code}", **there) for code in (0, 3))
    for key in (stopped, cancelled, good, bad):
        api.wait(key, "up")
    before = squeue.calls()
    api.post(f"{stopped}/stop")
    slurm.run("scancel", details(api, cancelled)["remote"]["jobId"])
    for key in (good, bad):
        api.post(f"{key}/input", input="\n")
    reasons = [api.wait(key)["endReason"] for key in (stopped, cancelled, good, bad)]
    assert reasons == ["stopped", "stopped", "exited", "exited"]
    assert squeue.calls() == before and slurm.jobs() == []


def test_the_id_the_start_and_the_end_come_though_squeue_never_answers(api, slurm, sandbox):
    key = api.command("cat", on="held", env=path_with(sandbox, squeue="exit 1"))
    let_it_start(slurm, until_state(api, key, "queued", "job ")["jobId"])
    until_state(api, key, "running")
    api.post(f"{key}/input", input="\x04")
    assert api.wait(key)["exitCode"] == 0


def test_a_quiet_srun_still_shows_a_cancellation(api, host, slurm):
    key = api.command(EXITS_ON_TERM, **target(host, "--quiet"))
    api.wait(key, "up")
    slurm.run("scancel", details(api, key)["remote"]["jobId"])
    assert api.wait(key)["endReason"] == "stopped"


def test_an_end_that_srun_hides_is_asked_for(api, host, slurm, sandbox):
    there = {"tty": False, **target(host, "--quiet", f"--output={sandbox.root}/%j.out")}
    keys = [api.command(EXITS_ON_TERM, **there) for _ in range(slurm.CPUS)]
    eventually(lambda: sum("up" in out.read_text() for out in sandbox.root.glob("*.out")) == len(keys))
    slurm.run("scancel", *slurm.jobs())
    assert [api.wait(key)["endReason"] for key in keys] == ["stopped"] * len(keys)


def test_those_who_wait_for_the_same_question_get_its_answer(tmp_path):
    asked = []

    def ask(_=None):
        return pace.shared_answer(str(tmp_path / "answers"), lambda: asked.append(1) or [str(len(asked))])

    assert ask() == ["1"]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ask, range(8))) == [["2"]] * 8
