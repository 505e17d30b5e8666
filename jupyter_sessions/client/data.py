"""Exact data: a run's whole input on its way to the host, and its captured streams on their way back."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import io
import os
import secrets
from collections.abc import Iterator
from typing import IO, Any

from ..wire.errors import not_captured, not_whole
from ..wire.limits import DATA_BLOCK_BYTES
from . import blocking
from .errors import UsageError
from .run import Run
from .transport import Endpoint

Input = str | bytes | bytearray | memoryview | os.PathLike[str] | IO[bytes]


def upload(endpoint: Endpoint, source: Input) -> dict[str, Any]:
    """Upload a run's input, and return the request fields that refer to it."""
    key, digest, offset = secrets.token_hex(16), hashlib.sha256(), 0
    for block in _blocks(source):
        hashing = blocking.in_background(functools.partial(digest.update, block), "session-digest")
        endpoint.put(f"host/inputs/{key}", block, offset=offset)
        blocking.result_of(hashing)
        offset += len(block)
    if not offset:
        endpoint.put(f"host/inputs/{key}", b"")
    return {"inputId": key, "inputDigest": digest.hexdigest()}


def _blocks(source: Input) -> Iterator[bytes | memoryview]:
    try:
        if isinstance(source, str | bytes | bytearray | memoryview):
            data = source.encode(errors="surrogateescape") if isinstance(source, str) else source
            whole = memoryview(data).cast("B")
            yield from (whole[at : at + DATA_BLOCK_BYTES] for at in range(0, len(whole), DATA_BLOCK_BYTES))
        elif isinstance(source, os.PathLike) or hasattr(source, "readline"):
            with (
                open(source, "rb")
                if isinstance(source, os.PathLike)
                else contextlib.nullcontext(source) as file
            ):
                while block := blocking.call(lambda: file.read(DATA_BLOCK_BYTES)):
                    yield from _blocks(block)
                if block is None:
                    raise BlockingIOError("it is a non-blocking file, and has not ended")
        else:
            hint = " For a DataFrame, give its `to_csv()`." * hasattr(source, "to_csv")
            raise UsageError(
                f"The input must be text, bytes, a Path or a file, not a {type(source).__name__}.{hint}"
            )
    except (OSError, UnicodeError, TypeError) as error:
        raise UsageError(f"The input could not be read: {error}.") from None


def block_of(run: Run, name: str, offset: int, wait: float = 0) -> tuple[bytes, bool]:
    """Fetch a block of a captured stream. Returns the block, and whether it is the last."""
    data, headers = run.endpoint.fetch(
        "GET", f"{run.id}/stream", query={"name": name, "offset": offset, "wait": wait}
    )
    return data, headers["X-Last"] == "1"


def whole_stream(run: Run, name: str) -> bytes:
    if not run.state["capture"]:
        raise not_captured(run.name)
    if run.refresh().exit is None:
        raise not_whole(run.name, name, "the run has not ended. Wait for it first")
    whole, is_last = io.BytesIO(), False  # Unlike a join, it never holds the data twice.
    while not is_last:
        block, is_last = block_of(run, name, whole.tell())
        whole.write(block)
    return whole.getvalue()
