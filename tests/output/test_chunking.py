"""However the bytes are cut, every reader gives the same result, in bounded memory."""

import itertools
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jupyter_sessions.output import queries, replay
from jupyter_sessions.output.plain import PlainText
from jupyter_sessions.output.rows import Lines
from jupyter_sessions.output.screen import Screen

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=300)

QUERIES = [
    b"\x1b[c",
    b"\x1b[>0c",
    b"\x1b[6n",
    b"\x1b[?2031h",
    b"\x1b]11;?\x07",
    b"\x1b]10;?\x1b\\",
    b"\x1b[?7$p",
]
SEQUENCES = [
    b"\x1b[31m",
    b"\x1b[A",
    b"\x1b[2K",
    b"\x1b]0;t\xc3\xa9\x07",
    b"\x1bPq#0\x1b\\",
    b"\x1b(B",
    b"\x1b7",
]
CHARACTERS = [
    text.encode() for text in ["a", "bc", "é", "二", "😀", "\u0301", "\r", "\n", "\r\n", "\t", "\b"]
]
BROKEN = [b"\xff", b"\xe4\xba", b"\x80", b"\x1b", b"\x1b[", b"\x1b]", b"6", b"n", b"\\", b"\x07", b"\xf0\x9f"]

WELL_FORMED = st.lists(st.sampled_from(QUERIES + SEQUENCES + CHARACTERS), max_size=30)
ANYTHING = st.lists(
    st.sampled_from(QUERIES + SEQUENCES + CHARACTERS + BROKEN) | st.binary(max_size=3), max_size=30
)
CUTS = st.lists(st.integers(1, 7), min_size=1, max_size=8)


def chunks(data, sizes):
    position = 0
    for size in itertools.cycle(sizes):
        if position >= len(data):
            return
        yield data[position : position + size]
        position += size


def as_a_view_reads(data, sizes):
    held = b""
    for chunk in chunks(data, sizes):
        held += chunk
        end = replay.whole_end(held)
        yield held[:end]
        held = held[end:]
        assert len(held) <= replay.HOLD_BACK
    yield held


@pytest.mark.slow
@seeded
@given(ANYTHING.map(b"".join), CUTS)
def test_decoder_and_replay_filter(data, sizes):
    pieces = list(as_a_view_reads(data, sizes))
    assert "".join(map(replay.decode, pieces)) == data.decode(errors="replace")
    assert "".join(map(replay.replay, pieces)) == replay.replay(data)
    assert sum(len(queries.find(piece, 0)) for piece in pieces) == len(queries.find(data, 0))


@seeded
@given(st.from_regex(queries.QUERY, fullmatch=True))
def test_shortcut_misses_no_query_and_each_fits_what_is_held_back(query):
    assert queries.may_be_in(query)
    assert [replay.whole_end(query[:size]) for size in range(1, len(query))] == [0] * (len(query) - 1)


@seeded
@given(WELL_FORMED)
def test_replay_leaves_out_the_queries_and_nothing_else(parts):
    assert replay.replay(b"".join(parts)) == b"".join(part for part in parts if part not in QUERIES).decode()


@seeded
@given(WELL_FORMED, st.integers(0, 200))
def test_history_starts_between_characters_and_sequences(parts, cut):
    parts = [
        piece
        for part in parts
        for piece in ([part] if part[0] == 27 else [c.encode() for c in part.decode()])
    ]
    data, borders = b"".join(parts), [0, *itertools.accumulate(map(len, parts))]
    cut = min(cut, len(data))
    assert replay.whole_start(data, cut) == next(border for border in borders if border >= cut)


@seeded
@given(WELL_FORMED.map(b"".join), CUTS)
def test_plain_text(data, sizes):
    plain = PlainText()
    text = "".join(map(plain.feed, chunks(data, sizes))) + plain.feed(b"", final=True)
    assert text == PlainText().feed(data, final=True)
    assert "\x1b" not in text


def rendered(pieces, cols):
    screen = Screen(cols, 3)
    for piece in pieces:
        screen.resize(*piece) if isinstance(piece, tuple) else screen.feed(piece)
    screen.feed(b"", final=True)
    lines = Lines()
    lines.add(screen.take_all())
    return lines.finish()


@seeded
@given(WELL_FORMED.map(b"".join), CUTS, st.integers(2, 9))
def test_screen(data, sizes, cols):
    assert rendered(chunks(data, sizes), cols) == rendered([data], cols)


COMMANDS = st.builds(
    lambda numbers, final: b"\x1b[" + b";".join(b"%d" % n for n in numbers) + final.encode(),
    st.lists(st.sampled_from([0, 1, 2, 5, 38, 48, 300, 10**30]), max_size=5),
    st.sampled_from("ABCDEFGHJKLMPX@dfmrsu"),
)
SIZES = st.tuples(st.integers(1, 9), st.integers(1, 6))


@seeded
@given(
    st.lists(COMMANDS | SIZES | ANYTHING.map(b"".join) | st.sampled_from([b"\x1b[?1049h", b"\x1b[?1049l"])),
    st.integers(1, 9),
)
def test_screen_takes_any_bytes_and_lets_no_control_character_through(parts, cols):
    text = "".join(text for line in rendered(parts, cols) for text, _ in line)
    assert all(
        character == "\t" or not (character < " " or "\x7f" <= character <= "\x9f") for character in text
    )


def test_endless_sequence_or_line_takes_bounded_memory():
    tracemalloc.start()
    for start, block, count in [(b"\x1b]52;", b"A" * 65536, 300), (b"", b"x" * 16384, 100)]:
        plain, screen = PlainText(), Screen(80, 24)
        for data in [start, *[block] * count]:
            plain.feed(data)
            screen.feed(data)
            screen.take_passed()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_500_000
