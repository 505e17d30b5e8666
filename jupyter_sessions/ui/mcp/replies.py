"""What a tool answers: plain text of a bounded size, with a run's state first and its output last."""

from __future__ import annotations

import contextlib

from ...client import reading
from ...client.run import Run
from ...display import status
from ...wire.errors import ApiError
from ...wire.ids import short_id
from ...wire.replies import Wire
from .access import is_an_agents
from .watching import Outcome

HEAD_BYTES, TAIL_BYTES = 4_000, 10_000  # A failure is mostly explained at the end.
PAGE_BYTES = HEAD_BYTES + TAIL_BYTES
MAX_CHARS = 16_000  # The limit for any reply.
MAX_QUOTED_CHARS = 300


def clipped(text: str, limit: int = MAX_CHARS) -> str:
    if len(text) <= limit:
        return text
    kept = limit // 2 - 30
    return f"{text[:kept]}\n[{len(text) - 2 * kept:,} characters are left out]\n{text[-kept:]}"


def state_of(run: Run) -> str:
    line = status.one_line(run.state)
    return f"{clipped(line, 3 * MAX_QUOTED_CHARS)} · id {short_id(run.id)}"


def about(outcome: Outcome, since: int, notes: list[str], *, is_paged: bool) -> str:
    """Describe an outcome, with the run's output from the `q` in `since`."""
    run, shown, asks = outcome.run, outcome.shown, outcome.asks
    lines = [state_of(run), *notes]
    if outcome.match is not None:
        lines.append(f'Matched "{_quoted(outcome.match)}".')
    if shown is not run:
        lines.append(f"What follows is of its need: {state_of(shown.refresh())}")
    if asks:
        lines.append(_question(shown, asks))
    if shown.state["hasStarted"]:
        if is_paged and shown is run:
            lines.append(_page(run, since))
        elif asks and asks["waitsForKeys"] and (screen := _screen(shown)):
            lines.append(f"Its screen:\n{screen}")
        else:
            lines.append(_excerpt(shown, since if shown is run else 0))
    return "\n".join(lines)


def _screen(run: Run) -> str | None:
    """The visible screen, or None if the host has no emulator."""
    with contextlib.suppress(ApiError):
        return run.visible_text()
    return None


def _quoted(text: str) -> str:
    return status.printable(text.strip())[-MAX_QUOTED_CHARS:]


def _question(run: Run, screen: Wire) -> str:
    how = "Answer with send." if is_an_agents(run) else "It is the user's run: ask them to answer."
    prompt = screen["prompt"]
    if screen["waitsForKeys"] or prompt is None:
        return f"It is waiting for keys. {how}"
    at = f' at "{_quoted(prompt["text"])}"' if prompt["text"].strip() else ""
    hidden = ", which it will not show" * prompt["secret"]
    return f"It {'is' if prompt['certain'] else 'seems to be'} waiting for input{at}{hidden}. {how}"


def _excerpt(run: Run, since: int) -> str:
    """The output after `since`, or if that is long, its start and its end."""
    last_q = reading.part(run, since, limit=0)["lastQ"]
    if last_q - since <= PAGE_BYTES:
        return _page(run, since)
    head = reading.part(run, since, limit=HEAD_BYTES)
    start = max(head["q"], last_q - TAIL_BYTES)
    tail = reading.part(run, start, limit=TAIL_BYTES)
    text = head["text"] + tail["text"]
    if start > head["q"]:
        cut_line, newline, rest = tail["text"].partition("\n")
        is_cut = bool(newline and rest)
        size = status.size(start - head["q"] + len(cut_line) * is_cut)
        gap = f"[About {size} left out here. To read it: cursor={reading.cursor_at(run, head['q'])}]"
        text = f"{_ended(head['text'])}{gap}\n{rest if is_cut else tail['text']}"
    return f"Output:\n{_ended(text)}{_last_line(run, tail)}"


def _page(run: Run, since: int) -> str:
    """The next part, with nothing left out."""
    part = reading.part(run, since, limit=PAGE_BYTES)
    text = f"Output:\n{_ended(part['text'])}" if part["text"] else f"No {'new ' * bool(since)}output.\n"
    return text + _last_line(run, part)


def _ended(text: str) -> str:
    return text if text.endswith("\n") or not text else text + "\n"


def _last_line(run: Run, part: Wire) -> str:
    cursor, left = reading.cursor_at(run, part["q"]), part["lastQ"] - part["q"]
    if part["ended"]:
        return "[End of output]"
    return (
        f"[{left:,} more bytes follow: cursor={cursor}]" if left else f"[For what follows: cursor={cursor}]"
    )
