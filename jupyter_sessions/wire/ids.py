"""The short id by which a run is shown. Wherever a run id is taken, so is this."""

SHORT_CHARS = 8


def short_id(run_id: str) -> str:
    """The start of a run's id. A job's keeps its number and attempt."""
    start, mark, rest = run_id.partition("_")
    return start[:SHORT_CHARS] + mark + rest
