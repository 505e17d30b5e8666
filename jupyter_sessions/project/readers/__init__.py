"""One reader for each other tool. A reader takes a folder and yields actions under the tool's own names.

No reader runs anything, and none raises: what is wrong goes to the document that it is in.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ..action import Definition
from ..folder import Folder
from . import just, make, npm, openchamber, pixi, poe, procfile, vscode

READERS: tuple[Callable[[Folder], Iterable[Definition]], ...] = (
    make.read,
    just.read,
    npm.read,
    procfile.read,
    pixi.read,
    poe.read,
    vscode.read,
    openchamber.read,
)
