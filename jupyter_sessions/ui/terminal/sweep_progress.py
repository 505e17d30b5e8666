"""A sweep in a terminal or a pipe: its progress on standard error, and then its table."""

from __future__ import annotations

import os
import sys

from ...client.front_end import Until
from ...client.run import Run
from ...client.sweep import table_of
from ...display.options import DisplayOptions
from ...display.sweeps import headline
from .viewer import is_terminal

REDRAW_SECONDS, LINE_SECONDS = 0.25, 10  # In a terminal, and in a pipe.


def follow_sweep(run: Run, display: DisplayOptions, until: Until | None) -> None:
    redraws = is_terminal(sys.stderr)
    pace, shown = REDRAW_SECONDS if redraws else LINE_SECONDS, None
    table = table_of(run, plain=display.plain, limit=0)
    try:
        while (state := table["session"])["phase"] != "ended" and not (until and until(state)):
            line, counts = headline(state, plain=display.plain), state["sweep"]["counts"]
            if redraws and not display.quiet:
                cols = os.get_terminal_size(sys.stderr.fileno()).columns or 80
                print(f"\r{line[: cols - 1]}\x1b[K", end="", file=sys.stderr, flush=True)
            elif counts != shown and not display.quiet:
                print(line, file=sys.stderr, flush=True)
            shown, table = (
                counts,
                table_of(run, plain=display.plain, after=table, limit=0, pace=pace, wait=30),
            )
    finally:
        print("\r\x1b[K" * bool(redraws and shown), end="", file=sys.stderr, flush=True)
    if state["phase"] != "ended" and not display.quiet:
        print(headline(state, plain=display.plain), *state["label"]["remarks"], sep="\n", flush=True)
    elif not display.quiet:
        print(table_of(run, plain=display.plain, limit=display.table_rows)["data"]["text/plain"], flush=True)
