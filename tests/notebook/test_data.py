"""Variables as streams, and what a cell says of its shell."""

import pytest

from tests.support.waiting import need


def test_variables_go_in_and_out(kernel):
    cell = kernel.run(
        'fruit = "pear\\né\\napple\\n"\n%session run --in fruit --out ordered --err said -- sort; echo hm >&2'
    )
    assert kernel.value("[ordered, said]") == ["apple\npear\né\n", "hm\n"]
    assert "apple" in cell.shown


def test_in_takes_a_local_variable(kernel):
    kernel.run("def shout(text):\n    s = %session run --in text -- tr a-z A-Z\n    return s.stdout.decode()")
    kernel.run("assert [shout('a'), shout('b')] == ['A', 'B']")


def test_a_failure_still_fills_its_variables_and_a_refusal_leaves_no_stale_one(kernel):
    assert not kernel.execute("%%session run --out got --err why\necho part; echo bad >&2; false").ok
    assert kernel.value("[got, why]") == ["part\n", "bad\n"]
    (kernel.project / "jupyter-sessions.toml").write_text(
        '[actions]\nno = "false"\njob = {command = "echo", needs = "no"}'
    )
    assert not kernel.execute("%session run --out got job").ok
    assert kernel.value("'got' in globals()") is False
    for line, is_ok in [("--no-check job", True), ("--cwd absent -- true", False)]:
        assert kernel.execute(f"got = 'old'\n%session run --out got {line}").ok is is_ok
        assert kernel.value("'got' in globals()") is False


def test_bytes_that_are_not_text_are_said_to_be_replaced(kernel):
    assert "not UTF-8" in kernel.run("%session run --out got -- printf '\\377'").shown


@pytest.mark.parametrize(
    ("line", "says"),
    [("run --in nowhere", "no variable"), ("run --out 1x", "cannot be"), ("start --out x", "need `run`")],
)
def test_a_wrong_variable_is_refused_before_anything_runs(kernel, line, says):
    assert says in kernel.execute(f"%session {line} -- touch ran").error
    assert not (kernel.project / "ran").exists()


@pytest.mark.parametrize("attended", [True, False])
def test_the_end_of_a_shell_is_said_and_so_is_the_new_one(kernel, attended):
    lines = ["true", "exit", "true", "true"]
    shown = [kernel.run(f"%session exec -- {line}", attended=attended).shown for line in lines]
    assert [("has ended" in each, "new shell" in each) for each in shown] == [
        (False, False),
        (True, False),
        (False, True),
        (False, False),
    ]


@pytest.mark.slow
@pytest.mark.parametrize("verb", ["run", pytest.param("exec", marks=pytest.mark.slow)])
def test_an_editor_does_not_hang_unattended(kernel, verb):
    need("vim")
    assert (
        "nobody can type" in kernel.execute(f"%session {verb} -- vim -u NONE notes.txt", attended=False).error
    )


@pytest.mark.slow
def test_a_job_that_only_has_its_terminal_in_raw_mode_is_left_to_finish(kernel):
    kernel.run("%session run -- stty raw </dev/tty; sleep 6", attended=False)
