"""A setting that takes a time."""

from __future__ import annotations

from typing import Any

from traitlets import Float, TraitError

from .wire import times


class TimeTrait(Float):  # type: ignore[type-arg]  # Colab's traitlets has no generic traits.
    """A number of `unit`, or a text with a unit of its own, such as "2h"."""

    def __init__(self, default: float | None, *, unit: str = "s", help: str) -> None:
        super().__init__(default, allow_none=True, min=0, help=help)
        self.allow_none, self._unit = default is None, unit

    def validate(self, obj: Any, value: Any) -> Any:
        return super().validate(obj, self.from_string(value) if isinstance(value, str) else value)

    def from_string(self, s: str) -> float | None:
        if self.allow_none and s == "None":
            return None
        try:
            return times.parse(s, self._unit) / times.UNITS[self._unit]
        except ValueError as error:
            raise TraitError(f"{self.name}: {error}.") from None
