"""What the client needs from the front ends, which depend on it. The package registers these on import."""

TYPE_CHECKING = False  # Every holder imports this file, and `typing` would slow its start.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

front_end: "Callable[[], Any]"  # The FrontEnd for whoever is looking now.
widget: "Callable[[Any], Any]"  # An ipywidget for a Run.
