"""Reading metrics and their curves from a log, with no host."""

import io
import math
import os
import shutil
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from tqdm import tqdm

from jupyter_sessions.display.sweeps import sparkline
from jupyter_sessions.holder import curves, metrics
from jupyter_sessions.host.metrics import NO_MATCH, NOT_YET, metric_of
from jupyter_sessions.output import log as logs
from jupyter_sessions.output.notices import unwritten_notice
from jupyter_sessions.store import retention
from jupyter_sessions.wire.metrics import pattern_for, value_of

ANY = r"loss[ =](\S+)"


class Job:
    """A log, and its one metric."""

    def __init__(self, folder, regex=None, cap=1 << 30, cols=100):
        folder.mkdir()
        self.folder, self.log = folder, logs.LogWriter(str(folder), cap, keeps_unread=True)
        self.source = {
            "folder": str(folder),
            "patterns": {"loss": regex or pattern_for("loss")},
            "cols": cols,
        }

    def read(self, text="", *, ended=True, **facts):
        """Print the text, and return the value or why there is none."""
        self.log.append(text.encode())
        self.log.close()
        facts = {"end": self.log.end, "isFinal": ended, "hasExited": ended, "unwritten": 0, **facts}
        self.reading = metrics.read({**self.source, **facts})
        metric = metric_of(self.reading, "loss", has_ended=ended)
        return metric.why_missing or metric.value


@pytest.fixture
def job(tmp_path):
    before = signal.signal(signal.SIGVTALRM, metrics._time_out)
    yield lambda *args, **options: Job(tmp_path / str(len(list(tmp_path.iterdir()))), *args, **options)
    signal.signal(signal.SIGVTALRM, before)


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("loss 0.1", 0.1),
        ("loss=1e-3, epoch 3", 0.001),
        ("loss: 95%", 95),
        ('{"loss": 0.1, "val_loss": 7}', 0.1),
        ("{'loss': '0.25'}", 0.25),
        ("loss = -.5.", -0.5),
        ("loss=0.5,acc=3", 0.5),
        ("- loss: 1,234.5 - acc: 2", 1234.5),
        ("loss tensor(0.75, grad_fn=<Mean>)", 0.75),
        ("loss=np.float64(1.e-05)", 1e-5),
        ("\x1b[1mloss\x1b[0m \x1b[32m3\x1b[0m", 3),
        ("loss -Infinity", float("-inf")),
        ("loss 1\n{'loss': Array(0.25, dtype=float32)}", 0.25),
        ("loss 1\nloss: tf.Tensor(0.25, shape=(), dtype=float32)", 0.25),
        ("loss 1\nloss: tensor([0.25], grad_fn=<Add>)", 0.25),
        ("loss 1\nloss [2.5e-01]", 0.25),
        ("loss 1\n│    loss    │    0.25    │", 0.25),
        ("loss 1\n|    loss    | 2.5e-01  |", 0.25),
        ("loss 1\nepoch loss | 3 of 5 done\nloss [2]", 1),
        ("loss 1\n\rTest loss:  50%|█████     | 1/2 [00:01<00:01]\rTest loss: 3it [00:01, 3it/s]", 1),
        ("loss 1\n/p/fit.py:3: RuntimeWarning: overflow\n  loss = 0.5 * error**2", 1),
        ('loss 1\n  File "/p/fit.py", line 3, in fit\n    loss = 0.5 / count', 1),
        ("<string>:3: RuntimeWarning: overflow\n  loss = 0.5", 0.5),
        *((f"loss 1\nloss: {text}", metrics.NOT_A_NUMBER) for text in ["None", "null", "N/A", "[0.1 0.2]"]),
        *((line, NO_MATCH) for line in ["val_loss=1", "val/loss 1", "losses 1", "loss2 1", "loss\n1"]),
        ("loss information", NO_MATCH),
        *((f"loss 1\nloss {text}", metrics.NOT_A_NUMBER) for text in ["1.2k", "0,5", "12:30", "1.2.3"]),
        ("loss 1\n│ loss 3.45… │", metrics.CUT),
    ],
)
def test_a_name_finds_its_whole_word_and_then_a_number(job, line, value):
    assert job().read(f"{line}\n") == value


@pytest.mark.parametrize(
    ("text", "value"),
    [("9.5%", 9.5), ("10.5,", 10.5), ("1,234", 1234), ("(3e-5)]", 3e-5), ("−2", -2)],  # noqa: RUF001
)
def test_a_number_is_read_as_people_write_it(text, value):
    assert (value_of(text), type(value_of(text))) == (value, type(value))


@pytest.mark.parametrize("text", ["adam,", "0,123", "1,23", "7e812", "12ms", ""])
def test_any_other_text_stays_as_it_is(text):
    assert value_of(text) == text


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.floats(allow_nan=False), st.sampled_from(["{!r}", "{:e}", "{:.3g}", "{:,.2f}"]))
def test_a_printed_float_is_read_back(number, form):
    text = form.format(min(number, 1e300))
    assert value_of(f"{text},") in (float(text.replace(",", "")), f"{text}," * (number < -1e308))


def test_a_regex_that_takes_part_of_a_number_gives_none(job):
    assert job(r"loss ([\d.]+)").read("loss 3.45e-5\n") == metrics.PART
    assert job(r"loss (\d+)").read("loss 1,234\n") == metrics.PART
    assert job(r"loss (\d+)\.\d+").read("loss 3.45\n") == 3
    assert job(r"loss ([\d.]+)").read("loss 12ms\nloss 95%\n") == 95


@pytest.mark.parametrize("regex", [None, ANY])
def test_no_width_of_a_real_progress_bar_gives_a_wrong_value(job, regex):
    found = set()
    for width in range(30, 110):
        out = io.StringIO()
        with tqdm(total=2, desc="Epoch 1 of the run", ncols=width, file=out, mininterval=0) as bar:
            bar.set_postfix_str("loss=9.5")
            bar.set_postfix_str("shape=[3], acc=0.5, loss=3.45e-5")
        found.add(job(regex, cols=400).read(out.getvalue()))
    assert found == {3.45e-5, metrics.CUT, NO_MATCH}


@pytest.mark.parametrize("cols", [100, 101])
def test_a_number_at_the_terminals_edge_is_not_trusted(job, cols):
    line = ("#" * 90 + " loss=3.45e-5")[:100]
    assert job(cols=cols).read(f"loss=7\n{line}\n") == metrics.CUT
    assert job(cols=cols).read(f"{line}\nloss=7\n") == 7
    assert job(cols=None).read(f"{line}\n") == 3.45


def test_half_of_a_number_is_never_a_metric(job):
    one = job(ANY)
    assert one.read("loss 0.", ended=False) == NOT_YET
    assert one.read("3\rloss 0.2", ended=False) == 0.3
    assert one.read("5") == 0.25
    assert (one.reading["metrics"]["loss"]["points"], one.reading["lines"][-1]) == ([0.3, 0.25], "loss 0.25")
    assert job().read("loss 1\nloss 3.45", hasExited=False) == metrics.CUT


def test_a_long_series_keeps_its_shape_in_bounded_room(job):
    one = job()
    assert one.read("".join(f"loss {n}\r\n" for n in range(50_000))) == 49_999
    series = one.reading["metrics"]["loss"]
    assert len(series["points"]) <= metrics.POINTS
    assert sparkline(series["last"], series["points"]) == "▁▂▃▃▄▅▆▇██"


def test_a_metric_is_never_cut_by_a_long_line(job):
    assert job().read("x" * (metrics.BLOCK_BYTES - 8) + " loss 123456\n") == 123456


def test_the_cap_takes_no_value_read_or_unread(job):
    one, flood = job(cap=4096), "chatter\n" * 2000
    assert one.read(f"loss 9\n{flood}", ended=False) == 9
    assert one.read(flood, ended=False) == 9
    assert one.read(f"loss 8\n{flood}") == 8
    assert (
        sum(path.stat().st_size for path in one.folder.iterdir() if path.suffix in (".log", ".unread"))
        <= 4096
    )


def test_unread_output_is_bounded_and_a_value_before_the_gap_is_not_the_last(job, monkeypatch):
    monkeypatch.setattr(logs, "MAX_UNREAD_BYTES", 2048)
    one = job(cap=4096)
    assert one.read("loss 9\n", ended=False) == 9
    one.log.append(b"loss 8\n" + b"chatter\n" * 2000)
    assert sum(path.stat().st_size for path in one.folder.glob("*.unread")) <= 2048
    assert one.read(ended=False) == metrics.LOST
    assert one.read("loss 7\n") == 7


def test_a_value_before_output_that_a_full_disk_lost_is_not_the_last(job):
    one = job()
    assert one.read("loss 9\n", ended=False) == 9
    assert one.read(ended=False, unwritten=5000) == metrics.LOST
    rest_of_val_loss = "loss 2\n"
    assert (
        one.read(f"\r\n{unwritten_notice(5000)}\r\n{rest_of_val_loss}", ended=False, unwritten=5000)
        == metrics.LOST
    )
    assert one.read("loss 1\n", unwritten=5000) == 1
    assert job().read("loss 9\n", unwritten=7) == metrics.LOST


# Curves

LOST, _, CUT, PART, NO_NUMBER, FULL = metrics.REASONS
LOST_LINES = f"\r\n{unwritten_notice(9)}\r\n"


def file_of(one):
    return Path(curves.path_of(str(one.folder), "loss"))


def curve(one, text="", **facts):
    """Print the text, and return each value so far, or why it is missing."""
    one.read(text, **facts)
    data = b"".join(curves.read(str(file_of(one)), one.reading["curves"].get("loss", 0), 3))
    return [metrics.REASONS[code] or value for value, code in curves.POINT.iter_unpack(data)]


def outline(one, parts):
    one.read(outline=("loss", parts))
    return one.reading["outline"]


@settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.floats(), max_size=20), st.integers(1, 40), st.sampled_from(["\n", "\r", "\r\n", ", "]))
def test_each_value_is_kept_once_however_the_output_arrives(job, values, size, between):
    one, text = job(cols=None), "".join(f"loss {value!r}{between}" for value in values)
    for start in range(0, len(text), size):
        one.read(text[start : start + size], ended=False)
    assert list(map(repr, curve(one))) == list(map(repr, values))


@pytest.mark.parametrize(
    ("regex", "line", "why"),
    [
        (None, "loss 1.2k", NO_NUMBER),
        (None, f"loss {2**53 + 1}", NO_NUMBER),
        (None, "│ loss 3.45… │", CUT),
        (None, "loss 3.45".rjust(100), CUT),
        (None, "50%| 1/2 [00:01<00:01, 1it/s, loss=3.45", CUT),
        (r"\sloss (\S+)", "loss 3.45".rjust(100), CUT),
        (ANY, "loss unknown", NO_NUMBER),
        (r"loss ([\d.]+)", "loss 3.45e-5", PART),
    ],
)
def test_a_value_in_doubt_keeps_its_step_and_says_why(job, regex, line, why):
    assert curve(job(regex), f" loss 1\n{line}\nloss 3\n") == [1, why, 3]


def test_a_frame_of_a_bar_that_lost_the_whole_value_is_no_silent_hole(job):
    bar = "50%| 1/2 [00:01<00:01, 1it/s, {}\r"
    frames = map(bar.format, ["loss=1]", "accuracy=0.5, lo", "loss=3]", "accuracy=0.5, lo"])
    assert curve(job(), "".join(frames)) == [1, CUT, 3, CUT]


def test_the_half_line_of_a_killed_job_is_no_value(job):
    assert curve(job(), "loss 1\nloss 0.2", hasExited=False) == [1, CUT]


def test_lost_output_shows_where_it_was_and_spares_the_values_before_it(job):
    assert curve(job(), f"loss 1\nloss 2\nloss 0.{LOST_LINES}5\nloss 7\n") == [1, 2, CUT, LOST, 7]
    assert curve(job(), f"{LOST_LINES}\nloss 7\n") == [LOST, 7]
    assert curve(job(), "loss 1\n", unwritten=5) == [1, LOST]


def test_a_curve_outlasts_the_cap_and_then_the_log(job):
    one = job(cap=4096)
    assert curve(one, "".join(f"loss {n}\n" for n in range(5000))) == list(range(5000))
    retention.drop_output(one.folder, is_failure=False)
    assert curve(one) == list(range(5000))


@pytest.mark.parametrize("tail", [b"", bytes(14)])
def test_a_file_that_a_power_cut_spoiled_gives_no_wrong_value(job, tail):
    curve(one := job(), "loss 1\nloss 2.1\nloss 3\n")
    file_of(one).write_bytes(file_of(one).read_bytes()[:13] + tail)
    assert curve(one) == [1, LOST, LOST]


def test_a_reader_that_died_before_it_noted_its_place_repeats_nothing(job):
    curve(one := job(), "loss 1\n", ended=False)
    before = (one.folder / metrics.FILE_NAME).read_bytes()
    curve(one, "loss 2\n", ended=False)
    (one.folder / metrics.FILE_NAME).write_bytes(before)
    assert curve(one, "loss 3\n") == [1, 2, 3]


def test_another_regex_on_a_reused_job_leaves_the_first_curve_alone(job):
    curve(first := job(), "loss 1 acc 5\n")
    second = job(r"acc (\d)")
    shutil.rmtree(second.folder)
    shutil.copytree(first.folder, second.folder, copy_function=os.link)
    assert (curve(second, end=first.log.end), curve(first)) == ([5], [1])


def test_a_curve_past_its_limit_says_so_and_the_last_value_is_still_right(job, monkeypatch):
    monkeypatch.setattr(metrics, "MAX_STEPS", 2)
    assert curve(one := job(), "loss 1\nloss 2\nloss 3\nloss 4\nloss 5\n") == [1, 2, FULL]
    assert one.read() == 5


def test_many_values_on_one_line_are_not_too_slow(job):
    assert curve(job(), "loss=1," * 50_000 + "\n") == [1] * 50_000


def test_an_outline_keeps_the_ends_a_spike_and_each_kind_of_break(job):
    odd = {1234: "900", 2500: "0", 3000: "nan", 3001: "inf", 3002: "-inf", 3003: "1.2k"}
    curve(one := job(), "".join(f"loss {odd.get(n, 2 + math.sin(n))}\n" for n in range(5000)))
    points = outline(one, 10)
    assert len(points) <= 26 and (points[0][0], points[-1][0]) == (0, 4999)
    kept = {(1234, 900), (2500, 0), (3000, "nan"), (3001, "inf"), (3002, "-inf"), (3003, None)}
    assert kept <= set(points) and points == sorted(points)


def test_a_short_curve_is_its_own_outline(job):
    one = job()
    assert outline(one, 10) == []
    curve(one, "loss 3\nloss 0\nloss 1\n")
    assert outline(one, 10) == [(0, 3), (1, 0), (2, 1)]
