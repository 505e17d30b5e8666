"""A cell's output as text and HTML: a record that reads well with no kernel and no extension.

Styles are inline, and only such as survive JupyterLab's sanitiser. No colour is set but an accent, so the
page's theme shows through, and each accent can be read on both white and black.
"""

from __future__ import annotations

import json
import re
import shlex
import time
from collections.abc import Sequence
from html import escape
from typing import Any

from ..store.paths import short_path
from ..wire.replies import Wire
from . import colours, status
from .options import DisplayOptions
from .status import SYMBOLS, Status

DEFAULT_BYTES = 56 * 1024  # The budget for text and HTML as JSON, to keep a cell under 64 KiB.

Span = Sequence[Any]  # Text, foreground, background and flags.
Bundle = dict[str, Any]

GREY = "#888888"
TONES = {"good": "#1f9d55", "bad": "#e5484d", "live": "#2b87e3", "waiting": "#b8860b", "quiet": GREY}
_PALETTE = [
    *("#777777", "#e5484d", "#1f9d55", "#b8860b", "#2b87e3", "#c052c0", "#1b9aaa", "#999999"),
    *(GREY, "#f0565b", "#23a95d", "#c4900e", "#4596ec", "#cf62cf", "#1fa7b8", None),
]
_FLAGS = {
    "b": "font-weight:bold",
    "d": f"color:{GREY}",
    "i": "font-style:italic",
    "u": "text-decoration:underline",
    "s": "text-decoration:line-through",
}
NO_MATH = 'class="tex2jax_ignore mathjax_ignore"'  # Keeps text between dollar signs from becoming a formula.
_PRE = (
    "margin:4px 0 0 0;padding:0;border:0;background:transparent;"
    "white-space:pre-wrap;word-break:break-all;line-height:1.3;"
    "font-family:Menlo,Consolas,'DejaVu Sans Mono',monospace"  # nbconvert's page would give it the text font.
)
_GENERATED_NAME = re.compile(r".*-[0-9a-f]{6}")


def _colour(value: int | str | None) -> str | None:
    return _PALETTE[value] if isinstance(value, int) else value


def _span(text: str, foreground: int | str | None, background: int | str | None, flags: str) -> str:
    colour, behind = _colour(foreground), "#dddddd" if background == 15 else _colour(background)
    if "r" in flags:
        colour, behind = None, colour or GREY
    if behind and not isinstance(foreground if "r" not in flags else None, str):
        colour = colours.black_or_white_on(behind)
    elif isinstance(foreground, str) and not behind:
        colour = colours.for_any_page(foreground)
    rules = [_FLAGS[flag] for flag in flags if flag in _FLAGS]
    rules += [f"color:{colour}"] * bool(colour) + [f"background-color:{behind}"] * bool(behind)
    text = escape(" " * len(text) if "h" in flags else text, quote=False)
    return f'<span style="{escape(";".join(rules))}">{text}</span>' if rules else text


def _text(line: Sequence[Span]) -> str:
    return "".join(span[0] for span in line).rstrip(" ")


def _html(line: Sequence[Span]) -> str:
    return "".join(_span(*span) for span in line)


def _grey(text: str) -> str:
    return f'<span style="color:{GREY}">{escape(text)}</span>'


def link(text: str, href: str) -> str:
    if not re.match(r"https?://|/(?![/\\])", href):
        return escape(text)
    style = f'style="color:{TONES["live"]}"'  # Inside a widget, a link has no colour of its own.
    return f'<a href="{escape(href)}" target="_blank" rel="noopener noreferrer" {style}>{escape(text)}</a>'


def _fit(lines: list[Sequence[Span]], budget: int) -> tuple[list[Sequence[Span]], int]:
    """The last lines that fit, and how many characters were cut from the first of them."""
    kept: list[Sequence[Span]] = []
    for line in reversed(lines):
        budget -= (cost := len(json.dumps([_text(line), _html(line)])) + 24)
        if budget >= 0:
            kept.append(line)
        elif kept:
            break
        else:  # The last line alone is too long. Without its colours, its end can stay.
            text = _text(line)
            end = text[-(budget + cost) // 2 :]
            while len(json.dumps([end, escape(end)])) > budget + cost:
                end = end[len(end) // 8 + 1 :]
            return [[(end, None, None, "")]], len(text) - len(end)
    return kept[::-1], 0


def _body(screen: Wire, display: DisplayOptions) -> tuple[str, list[Sequence[Span]]]:
    """Return a note on what was left out, and the lines to show."""
    if display.quiet:
        return "", []
    everything = screen["lines"]
    lines, cut = _fit(everything, DEFAULT_BYTES) if display.tail is None else (everything, 0)
    shed = everything[: len(everything) - len(lines)]
    size = screen["omittedBytes"] + cut + sum(len(_text(line)) + 1 for line in shed)
    count = None if screen["omittedLines"] is None or cut else screen["omittedLines"] + len(shed)
    if not (count if count is not None else size):
        return "", lines
    amount = (
        f"{status.size(size)} of earlier output"
        if count is None
        else f"{count:,} earlier line{'s' * (count > 1)}"
    )
    hint = "" if display.plain else f" See them with: %session logs {shlex.quote(screen['session']['name'])}"
    return f"… {amount} left out.{hint.replace('them', 'it') if count is None or count == 1 else hint}", lines


def run_output(
    screen: Wire, display: DisplayOptions, state: Status | None = None, seconds: float | None = None
) -> Bundle:
    """Render a run as a MIME bundle. A turn passes its own `state` and `seconds`."""
    session = screen["session"]
    is_running = session["status"] == "running"
    state = state or status.status_of(session)
    if screen["prompt"] and state.tone == "live" and (session["mode"] == "command" or seconds is not None):
        state = Status("waiting for input", "waiting") if state.word == "running" else state
    hides_name = display.plain and _GENERATED_NAME.fullmatch(session["name"])
    name = "" if hides_name else status.printable(session["name"])
    facts = [state.detail, display.note]
    links = list(zip(session["urls"], session["links"], strict=True))[:3] if is_running else []
    if not display.plain:
        elapsed = status.seconds_of(session, screen["now"]) if seconds is None else seconds
        where = f"on {session['on']}" if session["on"] else short_path(session["cwd"])
        spent = status.duration(elapsed) * session["hasStarted"]
        if spent and state.tone in ("live", "waiting"):  # A saved notebook is read long after.
            spent += time.strftime(" as of %Y-%m-%d %H:%M", time.localtime(screen["now"] / 1000))
        facts += [spent, "" if seconds is not None else where]
    facts = [status.printable(fact) for fact in facts if fact]
    omitted, lines = _body(screen, display)
    remarks = status.remarks(session, plain=display.plain, is_reused=bool(display.note))
    notes = [*map(status.printable, remarks), *filter(None, [omitted])]

    if (
        state.word == "waiting for input"
        and session["stdin"]
        and display.is_kernel_free
        and not display.plain
    ):
        notes.insert(0, status.printable(f"Answer with: %session send {shlex.quote(session['name'])} TEXT"))

    symbol, accent = SYMBOLS[state.tone], TONES[state.tone]
    heading = " · ".join(filter(None, [name, state.word, *facts, *(url for url, _ in links)]))
    parts = [
        *([f"<b>{escape(name)}</b>"] if name else []),
        f'<span style="color:{accent}">{state.word}</span>',
        *map(_grey, facts),
        *(link(*each) for each in links),
    ]
    rows = [*map(_grey, notes), *map(_html, lines)]
    html = (
        f'<div {NO_MATH} style="border-left:3px solid {accent};padding:2px 0 2px 10px">'
        f'<div><span style="color:{accent}">{symbol}</span> {_grey(" · ").join(parts)}</div>'
        # A parser drops a newline that follows <pre>, so a first line that is blank needs the span.
        + (f'<pre style="{_PRE}"><span></span>{chr(10).join(rows)}</pre>' if rows else "")
        + "</div>"
    )
    return {
        "text/plain": "\n".join([f"{symbol} {heading}", *notes, *map(_text, lines)]),
        "text/html": html,
    }
