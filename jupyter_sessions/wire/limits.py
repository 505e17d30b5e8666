"""Sizes that both sides of the wire must agree on."""

MAX_COMMAND_CHARS = 65_536
MAX_INPUT_BYTES = 1024 * 1024
DATA_BLOCK_BYTES = 4 * 1024 * 1024  # The most of an upload or a captured stream in one request.
MAX_ASKED_HISTORY_BYTES = 4 * 1024 * 1024  # The most history that a client may ask for.
MAX_HISTORY_LINES = 10_000  # Lines of scrollback, not counting the screen.
MAX_HISTORY_BYTES = 512 * 1024
MAX_COLS = 1000
MAX_ROWS = 500
MAX_TABLE_ROWS = 1000
MAX_NAME_CHARS = 128
MAX_SECONDS = 10 * 365 * 86400  # Far longer than any job, and well inside what a timer can hold.
# The longest input, with every character escaped as \u00XX, and room for the other fields.
MAX_MESSAGE_BYTES = 7 * MAX_INPUT_BYTES


def parts_of(text: str) -> list[str]:
    """Split a paste into parts that each fit in one input, even at 4 bytes a character."""
    size = MAX_INPUT_BYTES // 4
    return [text[start : start + size] for start in range(0, len(text), size)]
