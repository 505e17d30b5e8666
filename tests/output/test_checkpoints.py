import random
from dataclasses import replace

import pytest

from jupyter_sessions.output import keys, reading
from jupyter_sessions.output.checkpoints import Checkpoint, Playback, advance
from jupyter_sessions.output.narrow import Narrowing
from tests.output.test_reading import log_of, on_screen
from tests.output.xterm import program, shown_by_xterm

COLS, ROWS = 20, 6
MIB = 1024 * 1024


def played(folder, data, *ends, cols=COLS, rows=ROWS, least_cols=0, **extent):
    """By way of a checkpoint at each of `ends`."""
    whole, checkpoint = replace(log_of(folder, data), cols=cols, rows=rows, **extent), Checkpoint(0, 0)
    for end in ends or [len(data)]:
        checkpoint = advance(checkpoint, Playback(replace(whole, end=end), least_cols, True), 2**40)
    return checkpoint


@pytest.mark.slow
def test_a_view_that_attaches_late_ends_as_one_that_saw_everything(tmp_path_factory):
    cases = []
    for seed in range(300):
        rng = random.Random(seed)
        data = program(rng, COLS, ROWS, wide="界" if seed % 2 else "w").encode()
        cut = rng.randint(0, len(data))
        if b"=" in data[max(0, cut - 5) : cut]:  # No state says which character a REP would repeat.
            cut = data.rindex(b"=", 0, cut)
        checkpoint = played(tmp_path_factory.mktemp("log"), data, rng.randint(0, cut), cut)
        late = checkpoint.history(MIB, 10_000).text, data[checkpoint.offset :].decode()
        cases += [(COLS, ROWS, data.decode()), (COLS, ROWS, *late)]
    shown = shown_by_xterm(*cases)
    for seed, (whole, late) in enumerate(zip(shown[::2], shown[1::2], strict=True)):
        if seed % 2:  # Terminals differ on the colour of what is left of a wide character.
            del whole["looks"], late["looks"]
        for each in (whole, late):  # Off the screen, the erased end of a wrapped line takes no row.
            each["scrollback"] = list(filter(None, each["scrollback"]))
        assert late == whole, seed


def test_the_saved_text_is_what_xterm_shows():
    programs = [program(random.Random(seed), COLS, ROWS, 25, wide="w") for seed in range(300)]
    programs = [text for text in programs if "\x1b7" not in text]
    shown = shown_by_xterm(*((COLS, ROWS, text) for text in programs))
    for text, expected in zip(programs, shown, strict=True):
        # Ours joins wrapped rows, and keeps what a full-screen program hides.
        ours = "".join(on_screen(text.encode(), COLS, ROWS).split())
        theirs = "".join("".join(expected["scrollback"] + expected["screen"]).split())
        assert ours.endswith(theirs) if expected["modes"]["buffer"] == "alternate" else ours == theirs, text


@pytest.mark.parametrize(
    ("printed", "text"),
    [
        ("<=\x1b[9b>", "<==========>"),
        ("world\r\x1b[4hhello \x1b[4l", "hello world"),
        ("\x1b(0lqqk\x1b(B \x1b)0\x0ex\x0fx", "┌──┐ │x"),
        ("a\x1b[5`b\x1b[12G\x1b[Zc", "a   b   c"),
        ("\x1b[?7l" + "x" * 100 + "y", "x" * 79 + "y"),
        ("\x1b7\x1b(0lqk\x1b8\x1b[4Cok", "┌─┐ ok"),
        ("a\r\x1bMb", "b\na"),
        ("a\x1b[Tb", " b\na"),
        ("a\x1b[Sb", "a\n b"),
        ("a\r\n\x1b[?1049;1heditor\x1b[?1049;1lb", "a\nb"),
    ],
)
def test_the_text_of(printed, text):
    assert on_screen(printed.encode()) == f"{text}\n"


@pytest.mark.parametrize("seed", range(40))
def test_the_short_cut_for_progress_bars_changes_no_text(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    pieces = [
        "\r",
        "\r",
        "\r",
        "\r\n",
        "█" * 9,
        "é1",
        "下载中",
        "long text",
        "x" * 50,
        "\x1b[K",
        "\x1b[2K",
        "\x1b[31m",
    ]
    nested = "\r\n\rinner 10%\x1b[A\r\n\rinner 9\x1b[A"
    data = "".join(rng.choices([*pieces, nested], k=1500)).encode()
    monkeypatch.setattr(reading.blocks, "__defaults__", (rng.choice([97, 1000, 2**18]),))
    assert "".join(reading.as_text(log_of(tmp_path, data))) == on_screen(data)


def test_every_line_outlasts_a_progress_bar(tmp_path):
    bar = b"".join(b"\r%d/5000" % step for step in range(5000))
    data = b"".join(bar + b"\r%19b\repoch %d\r\n" % (b"", epoch) for epoch in range(100)) + bar
    history = played(tmp_path, data, len(data) // 3, len(data)).history(MIB, 10_000)
    (shown,) = shown_by_xterm((COLS - 5, ROWS, history.text))
    assert shown["scrollback"] + shown["screen"] == [*(f"epoch {n}" for n in range(100)), "4999/5000"]
    assert not history.is_cut


@pytest.mark.parametrize(("count", "is_cut"), [(10_005, False), (10_006, True), (400_000, True)])
def test_ten_thousand_lines_are_kept_and_a_cut_is_said(tmp_path, count, is_cut):
    data = b"\x1b[31m" + b"".join(b"%d\r\n" % n for n in range(count))
    history = played(tmp_path, data).history(4 * MIB, 10_000)
    (shown,) = shown_by_xterm((COLS, ROWS, history.text))
    assert shown["scrollback"] + shown["screen"] == [*map(str, range(count - 10_005, count)), ""]
    assert history.is_cut == is_cut and shown["looks"][0].startswith("/1/")


@pytest.mark.parametrize("limit", [0, 10, 100, 5000])
def test_a_history_fits_its_limit_and_keeps_the_modes(tmp_path, limit):
    history = played(tmp_path, b"\x1b[?2004h" + "界é".encode() * 50_000 + b"\r\nend").history(limit, 10_000)
    assert len(history.text.encode()) <= limit and history.is_cut and "\ufffd" not in history.text
    assert "\x1b[?2004h" in history.modes + history.text and ("end" in history.text) == (limit >= 100)


def test_lines_that_the_program_erased_stay_erased(tmp_path):
    data = b"old\r\n" * 50 + b"\x1b[H\x1b[2J\x1b[3Jnew"
    assert "old" not in played(tmp_path, data, 250, len(data)).history(MIB, 10_000).text


def test_the_rest_of_a_long_string_is_not_shown(tmp_path):
    data = b"a\x1b]0;" + b"t" * 200_000 + b"\x07b"
    checkpoint = played(tmp_path, data, 1000, 150_000)
    (shown,) = shown_by_xterm((COLS, ROWS, checkpoint.history(MIB, 10).text, data[150_000:].decode()))
    assert shown["screen"][0] == "ab"


def test_a_bar_keeps_its_width_and_a_full_screen_program_gets_the_real_one(tmp_path):
    bar = b"\r" + b"=" * 30
    narrowed = {"earlier_sizes": [(0, 30, ROWS)], "least_cols": 30}
    assert played(tmp_path, bar * 9, **narrowed).visible_text() == "=" * 30
    (full := tmp_path / "full").mkdir()
    assert played(full, b"\x1b[?1049h" + bar, **narrowed).visible_text() == "=" * 20 + "\n" + "=" * 10


WIDE = "=" * 26


@pytest.mark.parametrize(
    ("frame", "rows"),
    [
        (f"\r{{:>3}} {WIDE}", [" 49 " + "=" * 16, "=" * 10]),
        (f"\r{WIDE}\r\x1b[K{{}}\r\r\n\x1b[A", ["49", ""]),
        (f"\r\x1b[2K{WIDE}\r\n{{:>3}} {WIDE}\r\x1b[A", ["=" * 20, "=" * 6, " 49 " + "=" * 16, "=" * 10]),
    ],
    ids=["a bar", "an erased bar", "two bars"],
)
def test_a_narrow_terminal_shows_the_last_frame_and_loses_no_text(frame, rows):
    narrowing, writes = Narrowing(), ["\r" + "x" * 25, "\r", "\n", *map(frame.format, range(50))]
    (shown,) = shown_by_xterm((COLS, 8, *(narrowing.fit(text, COLS) for text in writes)))
    assert shown["screen"] == ["x" * 20, "x" * 5, *rows, *[""] * (6 - len(rows))] and not shown["scrollback"]


def test_the_last_lines_are_found_behind_bars_of_any_depth(tmp_path):
    frames = b"\x1b[2Aone\r\ntwo\r\n" * 2000
    data = b"".join(b"epoch %d\r\n\r\n\r\n%b\x1b[2A\x1b[J" % (epoch, frames) for epoch in range(8))
    assert "".join(reading.last_lines(log_of(tmp_path, data), 3)) == "epoch 5\nepoch 6\nepoch 7\n"


@pytest.mark.parametrize(
    ("key", "modes", "typed"),
    [
        ("down", {}, "\x1b[B"),
        ("Down", {"application_cursor": True}, "\x1bOB"),
        ("ctrl-left", {"application_cursor": True}, "\x1b[1;5D"),
        ("ctrl-c", {}, "\x03"),
        ("Ctrl+C", {"kitty": True}, "\x1b[99;5u"),
        ("alt-x", {}, "\x1bx"),
        ("shift-tab", {}, "\x1b[Z"),
        ("page-down", {}, "\x1b[6~"),
        ("f1", {}, "\x1bOP"),
        ("-", {}, "-"),
        ("Q", {}, "Q"),
    ],
)
def test_the_encoding_of(key, modes, typed):
    assert keys.encode(key, keys.KeyModes(**modes)) == typed
