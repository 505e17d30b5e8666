"""What a metric's name stands for, and which texts are numbers. It uses the standard library alone."""

from __future__ import annotations

import math
import re

# Programs cut a line at the terminal's width. This has room for a progress bar with 16 metrics.
WIDE_COLS = 400
# Stretched across that width, a bar would push its numbers out of sight.
DEFAULT_ENV = {"TQDM_BAR_FORMAT": "{l_bar}{bar:20}{r_bar}"}
NAME = r"[A-Za-z_][A-Za-z0-9_./@-]{0,63}"
# A Python sweep's job prints its columns as JSON. No metric of the user's can have this name.
RETURNED, RETURNED_PATTERN = "*", r"^Returned (\{.*\})$"

# All that belongs to a printed number, with any unit: `3.45e-5`, `1,234`, `12:30` or `1.2k`.
NUMERAL = (
    r"[-+\u2212]?(?:\.?\d(?:\w|[-+.,:](?=\d)|\.(?=[eE][-+]?\d)|(?<=\d[eE])[-+])*|(?i:nan|inf(?:inity)?)\b)%?"
)
_NUMBER = re.compile(
    r"""[-+]?(?:
        (?P<whole>[1-9]\d{0,2}(?:,\d{3})+|\d+) (?P<rest>(?:\.\d*)?(?:e[-+]?\d+)?)
        | \.\d+(?:e[-+]?\d+)? | (?P<word>nan|inf(?:inity)?)
    )""",
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)
_DECIMAL = re.compile(r"-?[0-9]{1,99}\.[0-9]+")  # Most values, of which a curve may have millions.

Value = int | float | str


def pattern_for(name: str) -> str:
    """The regex for a metric that has none: its name as a whole word, and then a number."""
    word = re.escape(name)
    # The name leads, since a search for a literal is many times quicker. `val/loss` is another word.
    whole_word = rf"{word}(?<![\w./-]{word})"
    next_cell = r"[ \t]*[|│][ \t]*(?=\S+[ \t]*[|│])"
    separator = rf"""["']?(?:[ \t]*[:=][ \t]*|[ \t]+|{next_cell})"""
    opening = r"""(?:["']|(?:tf\.)?(?:[Tt]ensor|[Aa]rray)\(|np\.\w+\()?"""
    not_a_bar = r"(?!\d+%\||\d+it \[)"  # tqdm's own count, after a title that ends in the name.
    # These match too, or an earlier value would pass for the last. A list of one is its number.
    others = r"\[ ?-?\d+\.[-+\d., e]{0,200}\]|(?:None|null|N/A)\b"
    return f"{whole_word}{separator}{opening}{not_a_bar}({NUMERAL}|{others})"


def without_punctuation(text: str) -> str:
    """Drop the quotes, brackets and commas around a number. Any other text is left as it is."""
    bare = text.lstrip("\"'([{").rstrip("\"')]},;:.")
    return text if _as_number(bare) is None else bare


def value_of(text: str) -> Value:
    """The number that `text` shows, or else the text. `9.5%` is 9.5, and `1,234` is 1234."""
    number = float(text) if _DECIMAL.fullmatch(text) else _as_number(without_punctuation(text))
    return text if number is None else number


def _as_number(text: str) -> int | float | None:
    found = _NUMBER.fullmatch(text.replace("\u2212", "-").removesuffix("%"))
    if found is None:
        return None
    digits = found[0].replace(",", "")
    if found["whole"] and not found["rest"]:
        return int(digits)
    return float(digits) if found["word"] or math.isfinite(float(digits)) else None  # 7e812 is a hash.
