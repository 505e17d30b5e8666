"""The requests and replies for the code that a run saw."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypedDict

from .create import ENV, NAME, PATH
from .fields import wire


@dataclass(frozen=True)
class DiffRequest:
    other: str | None = wire(NAME, "The id of the run to compare it with. Default: the project as it is now.")
    base_env: Mapping[str, str | None] | None = wire(ENV, "The caller's environment, to find its Python.")
    python_folder: str | None = wire(PATH, "With `baseEnv`: a folder to put first on PATH.")


class Diff(TypedDict):
    """A line for each setting or package that differs, and then a unified diff. It is empty if none does."""

    text: str


@dataclass(frozen=True)
class CheckoutRequest:
    folder: str = wire(PATH, "A new or empty folder.", "", missing="folder is required")


class CheckedOut(TypedDict):
    """`notes` says what the folder lacks."""

    folder: str
    notes: list[str]
