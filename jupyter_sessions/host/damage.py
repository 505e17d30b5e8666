"""Telling the user what a power cut took from the end of an ended run's log."""

from __future__ import annotations

from dataclasses import replace

from ..holder import torn
from ..store.record import Record
from ..wire.states import EndReason, Exit


def with_damage(folder: str, record: Record, exit: Exit) -> Exit:
    """Add what is missing to a run's exit and notices."""
    if not (damage := torn.mend(folder)):
        return exit
    if damage.lost:
        notice = f"A power cut or a crash of the machine took the last {damage.lost:,} bytes of its log."
    else:
        notice = (
            f"Its log ends in {damage.zeros:,} zero bytes, which a power cut can leave in place of output."
        )
    record.marks = [replace(mark, offset=min(mark.offset, damage.end)) for mark in record.marks]
    if notice in record.notices:
        return exit
    record.notices += (notice,)
    missing = damage.lost or damage.zeros * (exit.reason is EndReason.LOST)
    return replace(exit, lost_bytes=exit.lost_bytes + missing, unwritten_bytes=exit.unwritten_bytes + missing)


def note_damage(folder: str, record: Record) -> None:
    if record.exit and record.has_started:
        exit = with_damage(folder, record, record.exit)
        record.marks[-1] = replace(record.marks[-1], exit=exit)
