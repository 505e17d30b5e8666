"""xterm.js itself, headless, and random programs to give it."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.support.waiting import need

HERE = Path(__file__).parent


def shown_by_xterm(*cases):
    """For each (cols, rows, text, ...): its screen, scrollback, cells' looks, cursor and modes."""
    if not (HERE.parents[1] / "frontend/node_modules/@xterm/headless").exists():
        pytest.skip("xterm.js is not installed: run `npm ci` in frontend/")
    given = json.dumps([{"cols": cols, "rows": rows, "writes": writes} for cols, rows, *writes in cases])
    node = [need("node"), HERE / "xterm.mjs"]
    return json.loads(subprocess.run(node, input=given, stdout=subprocess.PIPE, text=True, check=True).stdout)


def csi(code):
    return f"\x1b[{code}"


def step(rng, cols, rows, *, is_full_screen, wide):
    """One thing that a program does.

    A row that is full to its last column is followed by text or a return, as in a real program: terminals
    disagree on what an edit does there.
    """
    n, word = rng.randint(1, 3), "".join(rng.choices("abcdefgh é", k=rng.choice([1, 3, 8, cols, cols + 5])))
    place = csi(f"{rng.randint(1, rows)};{rng.randint(1, cols)}H")
    top = rng.randint(1, rows - 2)
    choices = [
        *[f"{word}\r\n"] * 6,
        *[f"{word}\r"] * 2,
        f"{word}{place}",
        f"\r{wide * rng.randint(1, cols)}\r\n" if rng.random() < 0.5 else "\r\n\r\n",
        place,
        csi(f"{n}{rng.choice('ABCD')}"),
        csi(f"{rng.randint(1, cols)}{rng.choice('G`')}"),
        csi(rng.choice(["K", "1K", "2K", "J", f"{n}X", f"{n}P", f"{n}@"])),
        csi(rng.choice(["0", "0", "1", "4", "7", "31", "38;5;99", "44", "48;2;1;2;3"]) + "m"),
        csi(f"?{rng.choice([1, 25, 1004, 2004])}{rng.choice('hl')}"),
        f"\r={csi(f'{n}b')}\r",
        f"\r{csi('4h')}new{csi('4l')}",
        f"{csi('?7l')}{word}\r{csi('?7h')}",
        "\x1b(0lqk\x1b(B\r",
        f"\x1b7{place}x\x1b8",
        f"\r\t\t{csi('Z')}tab\r",
    ]
    if is_full_screen:
        choices += [
            csi(f"{top};{rng.randint(top + 1, rows)}r"),
            csi("r"),
            csi("2J"),
            "\r" + csi(f"{n}{rng.choice('STLM')}"),
            f"{csi('H')}\x1bM",
        ]
    return rng.choice(choices)


def program(rng, cols, rows, steps=60, wide="界"):
    parts, is_full_screen = [], False
    for _ in range(steps):
        if rng.random() < 0.04:
            is_full_screen = not is_full_screen
            parts.append(
                csi("0m") + (csi("?1049;1002h") if is_full_screen else csi("r") + csi("?1049;1002l"))
            )
        parts.append(step(rng, cols, rows, is_full_screen=is_full_screen, wide=wide))
    return "".join(parts)
