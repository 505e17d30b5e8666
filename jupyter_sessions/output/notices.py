"""The lines that stand where output is missing."""

DROPPED = r"\[([\d,]+) earlier bytes were dropped: the log is at its size limit\]"
UNWRITTEN = r"\[([\d,]+) bytes of output are missing here: "


def dropped_notice(count: int) -> str:
    return f"[{count:,} earlier bytes were dropped: the log is at its size limit]"


def unwritten_notice(count: int) -> str:
    return f"[{count:,} bytes of output are missing here: the log could not be written. Is the disk full?]"
