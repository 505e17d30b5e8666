"""Values of variables that the next host may need. They never reach a volume, or outlive a boot or container.

Each set is a file in shared memory. The folder of the store's sockets, which may be on a volume, has only a
link to it. Does blocking I/O.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import secrets
from collections import Counter
from pathlib import Path

from ..holder import takeover, tree
from . import migration
from .disk import write_private
from .record import Record

# macOS has no such folder, and empties /tmp as it starts.
MEMORY = Path("/dev/shm" if os.access("/dev/shm", os.W_OK) else "/tmp")


def prefix_of(folder: Path) -> str:
    """How the names of a store's files in `MEMORY` begin."""
    return f"jupyter-sessions-{_digest(f'{os.getuid()} {folder}')}-"


class Variables:
    def __init__(self, folder: Path) -> None:
        """Keep what an earlier host left in this boot and container, and erase the rest."""
        first = tree.look_up(1)
        self._folder = folder
        self._prefix = prefix_of(folder) + _digest(f"{tree.boot_id()} {first and first.started}")
        self._texts: dict[str, str] = {}  # By the link's name.
        self._files: dict[str, Path] = {}  # By text. Thousands of jobs usually share one.
        self._uses = Counter[str]()
        for link in [*folder.glob("*.env"), *folder.glob(takeover.FILE_NAME), *folder.glob("*.new")]:
            with contextlib.suppress(OSError):
                self._take(link)
        for file in set(MEMORY.glob(f"{prefix_of(folder)}*")) - set(self._files.values()):
            with contextlib.suppress(OSError):
                file.unlink()

    def _take(self, link: Path) -> None:
        if link.suffix == ".new" or not link.exists() or link.stat().st_uid != os.getuid():
            link.unlink()
        elif link.is_symlink() and link.readlink().name.startswith(self._prefix):
            text = link.read_text("utf-8", "replace")
            self._files.setdefault(text, link.readlink())
            self.put(link.name, text)
        elif not link.is_symlink() and (values := migration.variables(link)):
            self.put(link.name, values)
        else:
            link.unlink()

    def keep(self, record: Record) -> None:
        """Write the run's environment, or erase it once it is no longer to be kept. Raises OSError."""
        name, request = f"{record.run_id}.env", record.request
        if not record.keeps_env:
            self.drop(name)
        elif name not in self._texts:
            self.put(name, json.dumps({"env": request.env, "baseEnv": request.base_env}))

    def restore(self, record: Record) -> Record:
        """Give a stored run its environment back, if that is still there."""
        with contextlib.suppress(KeyError, ValueError):
            kept = json.loads(self._texts[f"{record.run_id}.env"])
            record.request = record.request.with_env(kept["env"], kept["baseEnv"])
        return record

    def put(self, name: str, text: str) -> None:
        """Make `name`, in the folder, lead to `text`. Raises OSError."""
        if text not in self._files:
            write_private(file := MEMORY / f"{self._prefix}-{secrets.token_hex(8)}", text)
            self._files[text] = file
        self._uses[text] += 1
        try:
            self._link(name, self._files[text])
        except OSError:
            self._release(text)
            raise
        if name in self._texts:
            self._release(self._texts[name])
        self._texts[name] = text

    def drop(self, name: str) -> None:
        if name in self._texts:
            with contextlib.suppress(OSError):
                (self._folder / name).unlink()
            self._release(self._texts.pop(name))

    def repair(self, *, links: bool) -> None:
        """Write deleted files again, as after a logout under systemd, and with `links`, the links too."""
        for text, file in list(self._files.items()):
            if not (file.exists() and file.stat().st_uid == os.getuid()):
                write_private(file := MEMORY / f"{self._prefix}-{secrets.token_hex(8)}", text)
                self._files[text], links = file, True
        for name, text in self._texts.items() if links else ():
            self._link(name, self._files[text])

    def _link(self, name: str, file: Path) -> None:
        link = self._folder / name
        if not (link.is_symlink() and link.readlink() == file):
            (draft := link.with_suffix(".new")).unlink(missing_ok=True)
            draft.symlink_to(file)
            draft.replace(link)

    def _release(self, text: str) -> None:
        self._uses[text] -= 1
        if not self._uses[text]:
            del self._uses[text]
            self._files.pop(text).unlink(missing_ok=True)


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:12]
