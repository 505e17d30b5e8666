"""Reading and forging the records of a sandbox's first store."""

import json


def record_file(sandbox, run):
    return sandbox.sessions / "stores/0/live" / f"{run}.jsonl"


def stored(sandbox, run):
    """A run's record as JSON, with each change applied."""
    body = {}
    for line in record_file(sandbox, run).read_text().splitlines():
        body = change if "format" in (change := json.loads(line)) else body | change
    return {name: value for name, value in body.items() if value is not None}


def all_stored(sandbox):
    paths = sandbox.sessions.glob("stores/0/live/*.jsonl")
    return {path.stem: stored(sandbox, path.stem) for path in paths if path.stat().st_size}


def store(sandbox, run, body):
    record_file(sandbox, run).write_text(json.dumps(body))
