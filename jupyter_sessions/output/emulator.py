"""A terminal emulator: libghostty-vt. All that we assume of that young library is in this file.

Importing it takes 0.4 s and 9 MB, so only a host does, and only once it has to.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from pyghostty import Terminal, ffi, lib
from pyghostty.core import init_sized

# Rows are taken away after each piece of output, so this only bounds what one piece can cost.
SCROLLBACK_ROWS = 30_000


class Cell(NamedTuple):
    has_text: bool  # Also true for the second half of a wide character.
    background: bytes = b""  # SGR parameters, if the cell was erased in a colour.
    is_second_half: bool = False
    is_filler: bool = False  # At a row's end, where a wide character had no room.


class Emulator:
    """One terminal, for one thread at a time. Row 0 is the screen's top; scrollback rows are negative."""

    def __init__(self, saved: bytes = b"") -> None:
        """Start fresh, or from the result of `save`. That format may change, so it is never stored."""
        self._terminal = Terminal(80, 24, SCROLLBACK_ROWS)
        if saved:
            decoder = ffi.new("GhosttySnapshotDecoder*")
            _check(lib.ghostty_snapshot_decoder_new_buf(ffi.NULL, decoder, saved, len(saved)))
            self._terminal.close()
            self._terminal._t = ffi.new("GhosttyTerminal*")
            result = lib.ghostty_snapshot_decoder_decode(decoder[0], self._terminal._t)
            lib.ghostty_snapshot_decoder_free(decoder[0])
            _check(result)
        self._handle, self._is_decoded = self._terminal._t[0], bool(saved)
        _check(
            lib.ghostty_terminal_set(self._handle, lib.GHOSTTY_TERMINAL_OPT_SCROLLBACK_MAX_BYTES, ffi.NULL)
        )
        no_room = ffi.new("uint64_t*", 0)
        lib.ghostty_terminal_set(self._handle, lib.GHOSTTY_TERMINAL_OPT_KITTY_IMAGE_STORAGE_LIMIT, no_room)

    def __enter__(self) -> Emulator:
        return self

    def __exit__(self, *error: object) -> None:
        if self._is_decoded:
            lib.ghostty_terminal_free(self._handle)
        else:
            self._terminal.close()

    def save(self) -> bytes:
        """Serialise the terminal. Do not call this in the middle of an escape sequence."""
        return _allocated(functools.partial(lib.ghostty_snapshot_encode_alloc, self._handle))

    def feed(self, data: bytes) -> None:
        self._terminal.feed(data)

    def resize(self, cols: int, rows: int) -> None:
        self._terminal.resize(cols, rows)

    @property
    def size(self) -> tuple[int, int]:
        return self._get("cols"), self._get("rows")

    @property
    def cursor(self) -> tuple[int, int]:
        """The cursor's column and row."""
        return self._get("cursor_x"), self._get("cursor_y")

    @property
    def is_about_to_wrap(self) -> bool:
        return bool(self._get("cursor_pending_wrap", "bool"))

    @property
    def is_full_screen(self) -> bool:
        return bool(self._get("active_screen", "int"))

    @property
    def is_in_a_sequence(self) -> bool:
        return not self._get("vt_ground", "bool")

    @property
    def scrollback_rows(self) -> int:
        return self._get("scrollback_rows", "size_t")

    @property
    def keyboard_flags(self) -> int:
        """The flags of kitty's keyboard protocol."""
        return self._get("kitty_keyboard_flags", "uint8_t")

    def has_mode(self, number: int, *, is_private: bool = True) -> bool:
        return bool(self._terminal.mode(number, ansi=not is_private))

    def text(self) -> str:
        return str(self._terminal.text())

    def drawing(self, first: int, last: int) -> bytes:
        """The bytes that draw these rows, with wrapped rows joined and trailing blank rows left out."""
        return self._format((0, first), (self.size[0] - 1, last))

    def drawing_in(self, row: int, start: int, end: int) -> bytes:
        return self._format((start, row), (end - 1, row))

    def wraps(self, row: int) -> bool:
        handle, wraps = ffi.new("GhosttyRow*"), ffi.new("bool*")
        _check(lib.ghostty_grid_ref_row(self._place(0, row), handle))
        _check(lib.ghostty_row_get(handle[0], lib.GHOSTTY_ROW_DATA_WRAP, wraps))
        return bool(wraps[0])

    def cells(self, row: int) -> Iterator[Cell]:
        place, cell = self._place(0, row), ffi.new("GhosttyCell*")
        for place.x in range(self.size[0]):
            lib.ghostty_grid_ref_cell(place, cell)
            yield _cell(cell[0])

    def pen(self) -> bytes:
        """The sequences that set the current colours and character sets."""
        cell = self._format((0, 0), (0, 0))  # The library gives settings only beside a drawing.
        return self._format((0, 0), (0, 0), "style", "charsets").removeprefix(cell).removeprefix(b"\x1b[0m")

    def region(self) -> tuple[int, int] | None:
        """The first and last rows of the scrolling region, or None if the whole screen scrolls."""
        found = re.search(rb"\x1b\[(\d+);(\d+)r", self._format((0, 0), (0, 0), "scrolling_region"))
        return (int(found[1]) - 1, int(found[2]) - 1) if found else None

    def tab_stops(self) -> list[int]:
        columns = re.findall(rb"(\d+)G\x1bH", self._format((0, 0), (0, 0), "tabstops"))
        return [int(column) - 1 for column in columns]

    def _format(self, start: tuple[int, int], end: tuple[int, int], *settings: str) -> bytes:
        selection, options = init_sized("GhosttySelection"), init_sized("GhosttyFormatterTerminalOptions")
        selection.start, selection.end = self._place(*start)[0], self._place(*end)[0]
        options.emit, options.unwrap, options.selection = lib.GHOSTTY_FORMATTER_FORMAT_VT, True, selection
        for name in settings:
            setattr(options.extra if hasattr(options.extra, name) else options.extra.screen, name, True)
        formatter = ffi.new("GhosttyFormatter*")
        _check(lib.ghostty_formatter_terminal_new(ffi.NULL, formatter, self._handle, options[0]))
        try:
            return _allocated(functools.partial(lib.ghostty_formatter_format_alloc, formatter[0]))
        finally:
            lib.ghostty_formatter_free(formatter[0])

    def _place(self, column: int, row: int) -> Any:
        if row < 0:
            return self._terminal.ref(column, self.scrollback_rows + row, "history")
        return self._terminal.ref(column, row)

    def _get(self, key: str, kind: str = "uint16_t") -> int:
        return int(self._terminal.get(key, kind))


@functools.lru_cache(maxsize=4096)
def _cell(value: int) -> Cell:
    def get(key: str, kind: str) -> Any:
        found = ffi.new(f"{kind}*")
        _check(lib.ghostty_cell_get(value, getattr(lib, f"GHOSTTY_CELL_DATA_{key}"), found))
        return found

    content, background = get("CONTENT_TAG", "int")[0], b""
    if content == lib.GHOSTTY_CELL_CONTENT_BG_COLOR_PALETTE:
        background = b"48;5;%d" % get("COLOR_PALETTE", "uint8_t")[0]
    elif content == lib.GHOSTTY_CELL_CONTENT_BG_COLOR_RGB:
        colour = get("COLOR_RGB", "GhosttyColorRgb")
        background = b"48;2;%d;%d;%d" % (colour.r, colour.g, colour.b)
    width = get("WIDE", "int")[0]
    is_second_half = width == lib.GHOSTTY_CELL_WIDE_SPACER_TAIL
    has_text = get("HAS_TEXT", "bool")[0] or is_second_half
    return Cell(has_text, background, is_second_half, width == lib.GHOSTTY_CELL_WIDE_SPACER_HEAD)


def _allocated(fill: Any) -> bytes:
    start, size = ffi.new("uint8_t**"), ffi.new("size_t*")
    _check(fill(ffi.NULL, start, size))
    try:
        return bytes(ffi.buffer(start[0], size[0])) if size[0] else b""
    finally:
        lib.ghostty_free(ffi.NULL, start[0], size[0])


def _check(result: int) -> None:
    if result:
        raise RuntimeError(f"libghostty-vt failed with code {result}")
