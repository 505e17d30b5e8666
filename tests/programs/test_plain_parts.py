"""Reading a log as plain text in parts, with no host."""

import itertools
import tempfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jupyter_sessions.output import reading
from jupyter_sessions.output.log import LogReader, LogWriter
from jupyter_sessions.output.notices import dropped_notice
from jupyter_sessions.output.plain import PlainText

PIECES = ["a", "é", "日", "🌱", "\r", "\n", "\r\n", "\x1b[31m", "\x1b[2K", "\x1b]0;title\x07", "\x1bPq\x1b\\"]


def log_of(folder, data, cap=2**30):
    writer, log = LogWriter(str(folder), cap), LogReader(str(folder))
    writer.append(data)
    writer.close()
    log.refresh()
    return log


def in_parts(log, cuts):
    spans = itertools.pairwise(sorted({0, *cuts, log.end}))
    extents = (reading.Extent(log, start, end, 80, 24, is_final=end == log.end) for start, end in spans)
    return "".join(reading.as_plain(extent)[0] for extent in extents)


@given(st.lists(st.sampled_from(PIECES), max_size=30), st.sampled_from([b"", b"\xe6", b"\x1b["]))
def test_parts_give_the_same_text_wherever_they_are_cut(pieces, unfinished):
    data = "".join(pieces).encode() + unfinished
    with tempfile.TemporaryDirectory() as folder:
        assert in_parts(log_of(folder, data), range(len(data))) == PlainText().feed(data, final=True)


@pytest.mark.parametrize("cut", [5000, reading.CONTEXT_BYTES + reading.BLOCK + 8, 600_000])
def test_an_image_is_no_text_even_if_it_is_cut(tmp_path, cut):
    log = log_of(tmp_path, b"before \x1b]1337;File=" + b"A" * 700_000 + b"\x07after")
    assert in_parts(log, [cut]) == "before after"


def test_what_the_cap_took_is_counted_once_and_exactly(tmp_path):
    log = log_of(tmp_path, b"x" * 10_000, cap=4096)
    text, end = reading.as_plain(reading.Extent(log, 100, 200, 80, 24))
    assert (text, end) == (f"\n{dropped_notice(log.start() - 100)}\n", log.start())
