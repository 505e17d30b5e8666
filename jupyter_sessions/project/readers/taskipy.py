"""The tasks of `[tool.taskipy.tasks]`."""

from __future__ import annotations

from collections.abc import Iterator

from .. import values
from ..action import Definition
from ..arguments import why_no_room
from ..folder import Folder
from .programs import with_taskipy

_TABLE = ("tool", "taskipy", "tasks")


def read(folder: Folder) -> Iterator[Definition]:
    if document := folder.configuring("taskipy"):
        with document.reporting(*_TABLE):
            tasks = values.table_at(document.data, *_TABLE)
            for name, task in tasks.items():
                when, _, what = name.partition("_")
                if document.accepts_name(*_TABLE, name):
                    yield folder.action(
                        name,
                        ["task", name],
                        description=values.summary(task, "help", "cmd"),
                        problem=document.unreadable_by("taskipy", reads_bom=False),
                        why_no_args=why_no_room(task.get("cmd") if isinstance(task, dict) else task),
                        hidden=when in ("pre", "post") and what in tasks,
                        adapt=with_taskipy,
                    )
