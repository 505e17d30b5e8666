"""One reader for each other tool. A reader takes a folder and yields actions under the tool's own names.

No reader runs anything, and none raises: what is wrong goes to the document that it is in.
"""

from __future__ import annotations

import re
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

# By source, in order of preference: the first to define a name gets it.
READERS: dict[str, Reader] = {
    "make": make.read,
    "just": just.read,
    "npm": npm.read,
    "procfile": procfile.read,
    "pixi": pixi.read,
    "poe": poe.read,
    "vscode": vscode.read,
    "openchamber": openchamber.read,
    "hatch": hatch.read,
    "pdm": pdm.read,
    "taskipy": taskipy.read,
    "tox": tox.read,
    "nox": nox.read,
    "mise": mise.read,
    "taskfile": taskfile.read,
}
SOURCE = re.compile(rf"(?:^|(?<=/))(?:{'|'.join(READERS)}):")  # The "make:" in a name.
