"""Reading metrics from a log, with no host."""

import io
import signal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tqdm import tqdm

from jupyter_sessions.display.sweeps import sparkline
from jupyter_sessions.holder import metrics
from jupyter_sessions.host.metrics import NO_MATCH, NOT_YET, metric_of
from jupyter_sessions.output import log as logs
from jupyter_sessions.output.notices import unwritten_notice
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
