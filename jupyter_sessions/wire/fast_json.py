"""JSON on the path of every keystroke and every byte of output.

orjson refuses a lone surrogate, as in a path that is not UTF-8 or a paste cut in two; json takes those.
"""

from __future__ import annotations

import json
from typing import Any

import orjson


def dumps(value: object) -> bytes:
    try:
        return orjson.dumps(value)
    except TypeError:
        return json.dumps(value).encode()


def loads(data: bytes) -> Any:
    try:
        return orjson.loads(data)
    except ValueError:
        return json.loads(data.decode())
