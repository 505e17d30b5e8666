"""Folders as requests give them. They are compared as real paths."""

from __future__ import annotations

import os
from pathlib import Path

from ..wire.errors import ApiError


def real_path(root: Path, path: str) -> str:
    is_in_home = path.partition("/")[0] == "~"
    try:
        return os.path.realpath(root / (os.path.expanduser(path) if is_in_home else path))
    except (OSError, ValueError):
        raise ApiError(400, "Invalid working directory", "BAD_REQUEST", "That is not a valid path.") from None


def real_folder(root: Path, path: str) -> str:
    real = real_path(root, path)
    try:
        os.stat(os.path.join(real, "."))  # It fails for a file, and for a folder that we may not enter.
    except OSError as error:
        if isinstance(error, FileNotFoundError):
            code, message = "TERMINAL_CWD_MISSING", f"The folder {real} does not exist."
        else:
            code, message = "TERMINAL_CWD_INVALID", f"{real} is not a folder to run in: {error.strerror}."
        raise ApiError(400, "Invalid working directory", code, message) from None
    return real
