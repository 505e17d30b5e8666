"""The `cwd` and `within` of a query."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass
from pathlib import Path

from ....project.project import find_root
from ...folders import real_path
from ...session import Session
from ..host import Host


@dataclass(frozen=True)
class FolderFilter:
    folder: str | None
    projects: set[str]

    def accepts(self, cwd: str | None, project: str | None) -> bool:
        return self.folder in (None, cwd) and (not self.projects or project in self.projects)

    def has(self, session: Session) -> bool:
        return self.accepts(session.record.request.cwd, session.record.request.project)


async def folder_filter(host: Host, cwd: str | None, within: str | None) -> FolderFilter:
    root, projects = host.runtime.root, set()
    if within:
        start = real_path(root, within)
        projects = {start, real_path(root, str(await asyncio.to_thread(find_root, Path(start))))}
    return FolderFilter(cwd and real_path(root, cwd), projects)
