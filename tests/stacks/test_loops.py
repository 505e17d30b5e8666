"""The experiment that tells a run's own writes from a person's saves, on a simulated clock."""

import itertools
import random

import pytest

from jupyter_sessions.host.schedule.watching.loops import Loop, Round


def edit(into, *paths, **more):
    return Round(frozenset(paths or ["a"]), frozenset(), int(into * 1000), **more)


def rounds_until_rest(rounds):
    loop = Loop()
    for count, each in enumerate(itertools.islice(rounds, 100), 1):
        loop.pause_after(each)
        if loop.files:
            return count
    return None


@pytest.mark.parametrize("points", [[0], [0.1, 0.3], [600], [0, 5]])
def test_a_write_that_moves_with_the_start_is_a_loop(points):
    assert rounds_until_rest(map(edit, itertools.cycle(points))) <= 6


def test_a_write_at_the_end_is_a_loop_however_long_the_run_takes():
    assert rounds_until_rest(edit(seconds, is_at_its_end=True) for seconds in itertools.count()) == 5


def test_only_a_change_at_the_loops_point_is_the_runs_own_until_it_loops_at_another():
    loop = Loop()
    for _ in range(5):
        loop.pause_after(edit(10))
    assert loop.is_own("a", 0, 10_000) and loop.is_own("a", 59_000, 60_000)
    assert not loop.is_own("a", 10_000, 60_000) and not loop.is_own("b", 0, 0)
    for _ in range(5):
        loop.pause_after(edit(60))
    assert loop.is_own("a", 10_000, 60_000) and loop.is_own("a", 0, 10**9)


def test_an_edit_beside_the_last_round_of_a_loop_gets_its_run():
    assert rounds_until_rest([*[edit(0)] * 4, edit(0, "a", "b")]) is None


@pytest.mark.parametrize("pace", [0.3, 0.5, 1, 1.3, 2, 3, 3.3, 4, 5, 10, 120])
def test_a_steady_pace_of_saves_is_no_loop(pace):
    dice, loop, start = random.Random(1), Loop(), 0
    for save in (count * pace + dice.uniform(0, 0.2) for count in range(1, 2000)):
        if save < start:  # It came while nothing ran.
            loop.rule_out()
            start = save + 0.15
        else:
            start = save + dice.uniform(0.15, 0.4) + loop.pause_after(edit(save - start))
        assert not loop.files
