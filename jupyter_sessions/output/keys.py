"""Named keys, as xterm sends them."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ..wire.errors import did_you_mean
from ..wire.fields import invalid

_MODIFIERS = {"shift": 1, "alt": 2, "ctrl": 4}
_CHARACTERS = {"enter": "\r", "tab": "\t", "space": " ", "backspace": "\x7f", "escape": "\x1b"}
_CURSOR_KEYS = {"up": "A", "down": "B", "right": "C", "left": "D", "home": "H", "end": "F"}
_FIRST_FUNCTION_KEYS = {"f1": "P", "f2": "Q", "f3": "R", "f4": "S"}
_NUMBERED_KEYS = {
    "insert": 2,
    "delete": 3,
    "pageup": 5,
    "pagedown": 6,
    "f5": 15,
    "f6": 17,
    "f7": 18,
    "f8": 19,
    "f9": 20,
    "f10": 21,
    "f11": 23,
    "f12": 24,
}
_NAMES = [*_CHARACTERS, *_CURSOR_KEYS, *_FIRST_FUNCTION_KEYS, *_NUMBERED_KEYS]
_OTHER_NAMES = {"return": "enter", "esc": "escape", "del": "delete"}
_KEY = re.compile(r"((?:(?:shift|alt|ctrl)[-+])*)(.+)", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class KeyModes:
    """The key encodings that the program has turned on."""

    application_cursor: bool = False
    kitty: bool = False  # Keys that would be ambiguous are sent by their numbers.


def encode(key: str, modes: KeyModes) -> str:
    """Encode a key name or character, with any `ctrl-`, `alt-` and `shift-` prefixes. Raises ApiError."""
    found = _KEY.fullmatch(key)
    held, name = (found[1].lower(), found[2]) if found else ("", "")
    if len(name) > 1:
        name = re.sub("[-_ ]", "", name.lower())
        name = _OTHER_NAMES.get(name, name)
    bits = sum(bit for modifier, bit in _MODIFIERS.items() if modifier in held)
    if name in _NUMBERED_KEYS:
        return f"\x1b[{_NUMBERED_KEYS[name]}{f';{bits + 1}' if bits else ''}~"
    if letter := _CURSOR_KEYS.get(name) or _FIRST_FUNCTION_KEYS.get(name):
        is_short = modes.application_cursor or name in _FIRST_FUNCTION_KEYS
        return f"\x1b[1;{bits + 1}{letter}" if bits else f"\x1b{'O' if is_short else '['}{letter}"
    character = _CHARACTERS.get(name, name)
    if len(character) != 1:
        hint = did_you_mean(name, _NAMES) or f" Give one character, or one of: {', '.join(_NAMES)}."
        raise invalid("Invalid key", f'There is no key "{key[:40]}".{hint}')
    if modes.kitty and (bits > 1 or name == "escape" or (bits and name in _CHARACTERS)):
        return f"\x1b[{ord(character.lower()[0])}{f';{bits + 1}' if bits else ''}u"
    if "shift" in held:
        character = "\x1b[Z" if name == "tab" else character.upper()
    return "\x1b" * ("alt" in held) + (_control(key, character) if "ctrl" in held else character)


def _control(key: str, character: str) -> str:
    if len(character) == 1 and ("@" <= character <= "_" or "a" <= character <= "z"):
        return chr(ord(character) & 0x1F)
    if special := {" ": "\0", "\x7f": "\b", "/": "\x1f", "?": "\x7f"}.get(character):
        return special
    raise invalid("Invalid key", f'A terminal has no code for "{key[:40]}".')
