"""The fast paths for text give what the screen alone gives, and what xterm.js shows."""

import random
from dataclasses import replace

import pytest

from jupyter_sessions.output import reading
from jupyter_sessions.output.redraws import without_dead_frames
from jupyter_sessions.output.screen import Screen
from tests.output.bars import BARS
from tests.output.test_reading import log_of, on_screen
from tests.output.xterm import csi, program, shown_by_xterm

COLS, ROWS = 20, 6
MOVES = ["\r\n", "\r\n", "\r\n", "\r", *map(csi, ["A", "1A", "2A", "3F", "B", "2B", "E", "G", "?25l", "31m"])]
ERASES = list(map(csi, ["K", "0K", "2K", "J"]))
ODD = [
    *["\n", "\t", "\b", "\x07", "\x1b7", "\x1b8", "\x1bM", "\x1b(0", "\x1b(B", "\x1b]0;a\rb\rc\r\x07"],
    *map(csi, ["9A", "9B", "0A", "1K", "2J", "3C", "2;3H", "2b", "S", "T", "L", "4h", "4l", "?7l", "?7h"]),
    *map(csi, ["2;4r", "r", "r", "?1049h", "?1049l", "?1049l"]),
]


def redrawing(rng, letters, odd=()):
    """Pieces such as bars are made of, in any order, with now and then something that is not."""
    parts = []
    for _ in range(rng.choice([10, 60, 200])):
        size = rng.choice(
            [0, 1, 3, 3, 8, 9, 9, COLS - 1, rng.choice([5, 5, 5, COLS, COLS + 1]) if odd else 5]
        )
        text = "".join(rng.choices(letters, k=size))
        piece = ["\r", *rng.choices(MOVES + ERASES, k=rng.randint(0, 3)), text]
        piece += rng.choices([csi("K"), csi("A"), csi("2B"), csi("0m"), "\r\n"], k=rng.choice([0, 0, 1, 2]))
        if odd and rng.random() < 0.05:
            piece.insert(rng.randint(0, len(piece)), rng.choice(odd))
        parts += piece + [f"\r\n{text}"] * rng.choice([0] * 30 + [ROWS - 1, ROWS + 1, 3 * ROWS])
    return "".join(parts)


@pytest.fixture
def text_of(tmp_path_factory, monkeypatch):
    def render(text, block=reading.BLOCK):
        monkeypatch.setattr(reading.blocks, "__defaults__", (block,))
        extent = replace(log_of(tmp_path_factory.mktemp("log"), text.encode()), cols=COLS, rows=ROWS)
        return "".join(reading.as_text(extent))

    return render


@pytest.mark.parametrize("seed", range(6))
def test_skipping_dead_frames_changes_no_text(text_of, seed):
    rng = random.Random(seed)
    for _ in range(40):
        letters = rng.choice(["ab 019", "a1█━é⠦", ["a", "7", "界", "e\u0301", "🚀", "x\x1b[1m"]])
        text = redrawing(rng, letters, ODD) + program(rng, COLS, ROWS, rng.choice([0, 0, 5]))
        assert text_of(text, rng.choice([97, 1000, 2**18])) == on_screen(text.encode(), COLS, ROWS), text


@pytest.mark.slow
def test_redrawn_text_is_what_xterm_shows(text_of):
    texts = [redrawing(random.Random(seed), "ab 019█") for seed in range(100)]
    for text, shown in zip(texts, shown_by_xterm(*((COLS, ROWS, text) for text in texts)), strict=True):
        ours = "\n".join(map(str.rstrip, text_of(text).split("\n")))
        assert ours.rstrip() == "\n".join(shown["scrollback"] + shown["screen"]).rstrip(), text


@pytest.mark.parametrize("cols", [100, 60], ids=["fitting", "wrapping"])
@pytest.mark.parametrize("kind", BARS)
def test_the_text_and_last_lines_of_real_bars(tmp_path, kind, cols):
    data = b"earlier\r\n" * 30 + BARS[kind](25).replace("\n", "\r\n").encode()
    extent, whole = replace(log_of(tmp_path, data), cols=cols), on_screen(data, cols)
    assert "".join(reading.as_text(extent)) == whole
    for count in (0, 1, 5, 20, 1000):
        last = whole.splitlines(keepends=True)[-count:] if count else []
        assert "".join(reading.last_lines(extent, count)) == "".join(last)


@pytest.mark.parametrize("kind", BARS)
def test_few_frames_of_real_bars_reach_the_screen(kind):
    data, screen, size = BARS[kind](60).replace("\n", "\r\n").encode(), Screen(100, 24), 0
    for part in without_dead_frames(data, screen):
        screen.feed(part)
        size += len(part)
    assert size < len(data) / 10


def test_a_move_up_reaches_lines_that_skipped_the_screen(text_of):
    text = "line\r\n" * 30 + csi("2A") + csi("3C") + "k\r\n" * ROWS
    assert text_of(text) == "line\n" * 28 + "link\nkine\n" + "k\n" * (ROWS - 2)


@pytest.mark.parametrize("ending", [csi("0m"), "\r50%\r" + csi("K"), f"a{csi('2B')}b", "a\fb\vc"])
def test_the_last_lines_are_counted_as_they_are_shown(tmp_path, ending):
    data = ("".join(f"{n}\r\n" for n in range(50)) + ending).encode()
    last = on_screen(data).splitlines(keepends=True)[-3:]
    assert "".join(reading.last_lines(log_of(tmp_path, data), 3)) == "".join(last)
