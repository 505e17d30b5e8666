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

# In order of preference: the first to define a name gets it. A module's name is its source.
_ORDER = (
    *(make, just, npm, procfile, pixi, poe, vscode, openchamber),
    *(hatch, pdm, taskipy, tox, nox, mise, taskfile),
)
READERS: dict[str, Reader] = {module.__name__.rpartition(".")[2]: module.read for module in _ORDER}
SOURCE = re.compile(rf"(?:^|(?<=/))(?:{'|'.join(READERS)}):")  # The "make:" in a name.
