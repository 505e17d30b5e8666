"""One reader for each other tool. A reader takes a folder and yields actions under the tool's own names.

No reader runs anything, and none raises: what is wrong goes to the document that it is in.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ..action import Definition
from ..folder import Folder
from . import (
    hatch,
    just,
    make,
    mise,
    nox,
    npm,
    openchamber,
    pdm,
    pixi,
    poe,
    procfile,
    taskfile,
    taskipy,
    tox,
    vscode,
)

Reader = Callable[[Folder], Iterable[Definition]]

# By source. Those of the first release keep their names where a later one has the same.
FIRST_READERS: dict[str, Reader] = {
    "make": make.read,
    "just": just.read,
    "npm": npm.read,
    "procfile": procfile.read,
    "pixi": pixi.read,
    "poe": poe.read,
    "vscode": vscode.read,
    "openchamber": openchamber.read,
}
LATER_READERS: dict[str, Reader] = {
    "hatch": hatch.read,
    "pdm": pdm.read,
    "taskipy": taskipy.read,
    "tox": tox.read,
    "nox": nox.read,
    "mise": mise.read,
    "taskfile": taskfile.read,
}
READERS = FIRST_READERS | LATER_READERS
