import tempfile
from dataclasses import replace

import pyte
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jupyter_sessions.output import reading
from jupyter_sessions.output.log import Dropped, LogReader, LogWriter
from jupyter_sessions.output.notices import dropped_notice
from jupyter_sessions.output.rows import to_text
from jupyter_sessions.output.screen import Screen
from jupyter_sessions.output.urls import find_urls, through_proxy

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)


def log_of(folder, data, cap=2**30):
    writer, reader = LogWriter(str(folder), cap), LogReader(str(folder))
    writer.append(data)
    writer.close()
    reader.refresh()
    return reading.Extent(reader, 0, reader.end, 80, 24)


def on_screen(data, cols=80, rows=24):
    screen = Screen(cols, rows)
    screen.feed(data, final=True)
    return to_text(screen.take_all())


EDITS = [
    "ab",
    "xyz",
    "\r",
    "\r\n",
    "\b",
    *(f"\x1b[{code}" for code in ["A", "2B", "3C", "D", "4G", "2;3H", "K", "1K", "2K", "J", "2X", "P", "2@"]),
]


@seeded
@given(st.lists(st.sampled_from(EDITS), max_size=20).map("".join))
def test_screen_agrees_with_a_terminal_emulator(text):
    terminal = pyte.Screen(80, 60)
    pyte.Stream(terminal).feed(text)
    ours = on_screen(text.encode(), 80, 60).splitlines()
    assert "\n".join(map(str.rstrip, ours)).rstrip() == "\n".join(map(str.rstrip, terminal.display)).rstrip()


@pytest.mark.parametrize(
    ("data", "text"),
    [
        ("x" * 200 + "\r\ny", "x" * 200 + "\ny\n"),
        ("x" * 80 + "\r\ny", "x" * 80 + "\ny\n"),
        ("a" + "二" * 50, "a" + "二" * 50 + "\n"),
        ("old" * 40 + "\r\n\x1b[2A\x1b[Jnew", "new\n"),
        ("a\tb", "a\tb\n"),
        ("step 9\tloss 1\rstep 10\tloss 2", "step 10 loss 2\n"),
        ("before\r\n\x1b[?1049heditor\x1b[?1049lafter", "before\nafter\n"),
    ],
    ids=["long line", "full row", "wide characters", "wrapped redraw", "tab", "redrawn tab", "full screen"],
)
def test_rendering_of(data, text):
    assert on_screen(data.encode()) == text


LINES = [
    b"plain\r\n",
    b"\x1b[32mgreen\x1b[0m\r\n",
    b"\r\n",
    b"1%\r2%\r\n",
    b"up\r\n\x1b[A\x1b[2Kredrawn\r\n",
    b"open",
]
LOGS = st.lists(st.tuples(st.sampled_from(LINES), st.sampled_from([1, 2, 40])), max_size=8).map(
    lambda runs: b"".join(line * count for line, count in runs)
)


@seeded
@given(LOGS, st.integers(1, 60))
def test_text_and_tail_agree_with_the_screen(data, count):
    with tempfile.TemporaryDirectory() as folder:
        extent, whole = log_of(folder, data), on_screen(data)
        assert "".join(reading.as_text(extent)) == whole
        assert reading.tail(extent, count, 2**20).text == "".join(whole.splitlines(keepends=True)[-count:])


def test_tail_reaches_past_a_progress_bar_of_megabytes(tmp_path):
    bar = b"".join(b"\rstep %d" % n for n in range(400_000))
    tail = reading.tail(log_of(tmp_path, b"header\r\n" + bar + b"\r\ndone\r\n"), 10, 256 * 1024)
    assert (tail.text, tail.omitted_lines) == ("header\nstep 399999\ndone\n", 0)


def test_tail_reaches_past_a_nested_bar(tmp_path):
    bar = b"".join(b"\r\n\rinner %d\x1b[A" % n for n in range(200_000))
    tail = reading.tail(log_of(tmp_path, b"header\r\nouter" + bar + b"\r\n\r\n"), 10, 256 * 1024)
    assert tail.text == "header\nouter\ninner 199999\n"


def test_a_bar_below_the_rows_that_scroll_stays_out_of_the_lines(tmp_path):
    """As apt draws it."""
    steps = b"".join(b"step %d\r\n\x1b7\x1b[24;0fProgress: [####]\x1b8" % n for n in range(500))
    extent = log_of(tmp_path, b"\x1b7\x1b[0;23r\x1b8" + steps + b"\x1b7\x1b[0;24r\x1b8\x1b[J")
    lines = [f"step {n}\n" for n in range(500)]
    assert "".join(reading.as_text(extent)) == "".join(lines)
    assert reading.tail(extent, 5, 2**20).text == "".join(lines[-5:])


@pytest.mark.parametrize("is_recorded", [True, False])
@pytest.mark.parametrize("rows", [10, 40])
def test_no_line_is_lost_when_the_height_changes_after_an_editor(tmp_path, rows, is_recorded):
    before, after = ([f"{word} {n}\n" for n in range(60)] for word in ("before", "after"))
    editor = "\x1b[?1049h\x1b[1;24r\x1b[24;1H:q\x1b[?1049l"
    first = ("".join(before) + editor).encode()
    extent = log_of(tmp_path, first + "".join(after).encode())
    extent = replace(extent, rows=rows, earlier_sizes=[(len(first), 80, 24)] * is_recorded)
    assert (
        "".join(reading.as_text(extent)) == reading.tail(extent, 200, 2**20).text == "".join(before + after)
    )


def test_tail_of_an_endless_line_is_its_end_and_counts_the_rest(tmp_path):
    tail = reading.tail(log_of(tmp_path, "é".encode() * 500_000), 10, 1001)
    assert (tail.text, tail.omitted_bytes) == ("é" * 500 + "\n", 999_000)


def test_cap_keeps_the_newest_and_the_text_says_what_it_dropped(tmp_path):
    data = b"".join(b"%d\r\n" % n for n in range(10_000))
    extent = log_of(tmp_path, data, cap=8192)
    start = extent.log.start()
    assert 7168 <= sum(file.stat().st_size for file in tmp_path.iterdir()) <= 8192
    assert extent.log.read(start, extent.end) == data[start:]
    with pytest.raises(Dropped):
        extent.log.read(start - 1, start + 1)
    notice, *lines = "".join(reading.as_text(extent)).splitlines()
    assert notice == dropped_notice(start)
    assert lines == [str(n) for n in range(10_000 - len(lines), 10_000)]


@pytest.mark.parametrize(
    ("text", "urls"),
    [
        ("Serving on (http://0.0.0.0:8000/) ...", ["http://localhost:8000/"]),
        ("at http://[::]:80/a?b=c.\n", ["http://localhost:80/a?b=c"]),
        ("see https://example.org/docs and http://box:3000 \n", ["http://box:3000"]),
        ("http://user:secret@localhost:1/ http://localhost:99999/ \n", []),
        ("not yet whole: http://localhost:51", []),
    ],
)
def test_urls_in(text, urls):
    assert find_urls(text) == urls


def test_only_local_http_goes_through_the_proxy():
    assert through_proxy("http://127.0.0.1:5173/a?b#c", "/user/u/") == "/user/u/proxy/5173/a?b#c"
    assert through_proxy("http://box:5173/", "/user/u/") == "http://box:5173/"
