"""Seeing to it that a target runs the code that is here: comparing its copy, and sending a snapshot."""

from __future__ import annotations

import asyncio
import os
import secrets
from dataclasses import replace
from typing import Any
from weakref import WeakValueDictionary

from ...project.code import contents
from ...project.code.repository import git
from ...project.code.rule import Asked
from ...store.record import Record
from ...store.saved_code import EXECUTABLE
from ...wire.errors import ApiError, some_of, spawn_failed
from ..backends.addresses import on_target
from ..backends.ssh import pieces
from ..backends.ssh.backend import UPLOAD_BYTES, SshBackend
from . import copies, folders
from .versions import Versions, asked_for

CODE_DIFFERS = "CODE_DIFFERS"
READ_HERE = "jupyter-sessions.toml"  # A target is given the command, and never reads its own copy of this.


class Targets:
    def __init__(self, versions: Versions, far: SshBackend) -> None:
        self._versions, self._far = versions, far
        self._locks = WeakValueDictionary[str, asyncio.Lock]()

    async def ask(self, record: Record, kind: str, folder: str, **given: Any) -> dict[str, Any]:
        """Make one of `copies.CALLS` about the target's counterpart of a folder here. Raises ApiError."""
        request, there = record.request, on_target(record.target, record.request, folder)
        if record.target and record.is_far:
            return await self._far.ask(record.target, request, kind, there, **given)
        there = os.path.join(request.root, os.path.expanduser(there))
        return await asyncio.to_thread(copies.answer, kind, there, **given)

    async def prepare(self, record: Record, asked: Asked | None = None) -> None:
        """Make ready for a start, or for all those of a sweep. Raises ApiError, as when the code differs."""
        if not (record.has_files_elsewhere and record.request.command):
            return
        if (code := record.code) is None:
            raise spawn_failed("its code could not be saved, so it cannot be compared with the target's")
        if _has_dir(record, asked) and not folders.keeps_dir_there(record):
            await asyncio.to_thread(folders.make, record.request.root, f"{record.request.root}/runs")
        saved, (theirs, found) = self._versions.saved, await self.compare(record, asked)
        marks = await asyncio.to_thread(saved.put_table, found["unsaved"]) if found["unsaved"] else None
        record.code = code = replace(code, marks=marks)
        unlike = await asyncio.to_thread(_unlike_ours, record.request.root, found["unsaved"])
        notices = (f"It has the target's {path}, which differs from yours." for path in unlike)
        record.notices = tuple(dict.fromkeys([*record.notices, *notices]))
        if record.is_far and found["python"]:
            record.code = code = replace(
                code, python=await asyncio.to_thread(saved.put_table, found["python"])
            )
        if not theirs:
            return
        if not record.request.any_code:
            raise refusal(record, theirs)
        files = await asyncio.to_thread(saved.table, code.id) | theirs
        key = await asyncio.to_thread(saved.put_table, {path: each for path, each in files.items() if each})
        record.code = replace(code, id=key, is_tracked=False)
        record.notices += (f"It runs the target's code, which differs in {some_of(sorted(theirs))}.",)

    async def refuse_other_code(self, record: Record, asked: Asked) -> None:
        """Compare for a run that will start later. If the target cannot say now, it is asked again then."""
        try:
            version = await asyncio.to_thread(self._versions.project(record.request).version, asked)
            theirs = await self.differences(replace(record, code=version.code), asked)
        except (ApiError, OSError):
            return
        if theirs:
            raise refusal(record, theirs)

    async def differences(self, record: Record, asked: Asked | None = None) -> dict[str, str | None]:
        """The target's digest of each file in which its code is not the run's. None is one that it lacks."""
        return (await self.compare(record, asked))[0]

    async def compare(
        self, record: Record, asked: Asked | None = None
    ) -> tuple[dict[str, str | None], dict[str, Any]]:
        """The differences, and all that the target said."""
        request, code, root = record.request, record.code, record.request.root
        assert code is not None
        asked = asked or asked_for([request], record.origin)
        ours = await asyncio.to_thread(self._versions.saved.table, code.id)
        inside = os.path.relpath(asked.cwd, root)
        question: dict[str, Any] = {
            "paths": list(ours),
            "snapshot": record.snapshot and os.path.relpath(record.snapshot, root),
            "has_dir": _has_dir(record, asked),
            "kept": [] if record.commit else None,  # Without git, a snapshot has only the code.
            "asked": {
                "cwd": asked.cwd if inside.split("/")[0] == ".." else inside,
                "texts": asked.texts,
                "generates": asked.generates,
                "sources": asked.sources,
                "env": {name: value for name, value in (request.env or {}).items() if value},
            },
        }
        found = await self.ask(record, "code", root, **question)
        if record.snapshot and found["files"] is None:
            async with self._locks.setdefault(record.snapshot, asyncio.Lock()):
                if not (await self.ask(record, "exists", record.snapshot))["exists"]:
                    await self._send(record, record.snapshot)
            found = await self.ask(record, "code", root, **question)
        if kept := await asyncio.to_thread(_found_in, root, found["deleted"]):  # Only git has let go of them.
            found = await self.ask(record, "code", root, **question | {"kept": kept})
        record.handle["root"] = found["root"]
        theirs = found["files"] or {}  # If the folder is missing, the start says so.
        return await asyncio.to_thread(_differing, root, ours, theirs, code.unsaved), found

    async def _send(self, record: Record, copy: str) -> None:
        root, token, place = record.request.root, secrets.token_hex(8), pieces.START
        snapshot, files = os.path.relpath(copy, root), await asyncio.to_thread(copies.listing, copy)
        lacking = set((await self.ask(record, "gather", root, snapshot=snapshot, files=files))["lacking"])
        while place:
            got = await asyncio.to_thread(pieces.read, copy, place, UPLOAD_BYTES, token, lacking)
            batch, data, place = got["pieces"], got["data"], got["next"]
            await self.ask(record, "add", root, snapshot=snapshot, batch=batch, data=data, is_last=not place)


def _has_dir(record: Record, asked: Asked | None) -> bool:
    texts = (*asked.texts, *asked.generates) if asked and record.sweep else ()
    return bool(record.dir) or any(map(folders.DIR.search, texts))


def _found_in(root: str, paths: list[str]) -> list[str]:
    return [path for path in paths if os.path.lexists(f"{root}/{path}")]


def _differing(
    root: str, ours: dict[str, str], theirs: dict[str, str | None], unsaved: tuple[str, ...]
) -> dict[str, str | None]:
    """What only the target takes for code does not differ if it is the same here, or git ignores it here."""
    here = contents.marks(root, theirs.keys() - ours.keys())
    here |= {path: digest.removesuffix(EXECUTABLE) for path, digest in ours.items()}
    return {
        path: digest
        for path, digest in theirs.items()
        if digest != here[path] and os.path.basename(path) != READ_HERE and path not in unsaved
        if path in ours or not git(root, "check-ignore", "--", path)
    }


def _unlike_ours(root: str, theirs: dict[str, str | None]) -> list[str]:
    """The unsaved files of the project that both ends have, with other bytes. Large ones are not read."""
    ours = contents.marks(root, (path for path in theirs if not path.startswith("../")))
    digests = (path for path in sorted(ours) if all((each[path] or "").isalnum() for each in (ours, theirs)))
    return [path for path in digests if ours[path] != theirs[path]][:3]


def refusal(record: Record, theirs: dict[str, str | None]) -> ApiError:
    def named(path: str) -> str:
        if theirs[path] is None:
            return f"{path} (missing there)"
        return path if os.path.exists(f"{record.request.root}/{path}") else f"{path} (only there)"

    names = list(map(named, sorted(theirs)))
    fix = "Bring its copy up to date" + ", or send yours with --snapshot" * (not record.snapshot)
    message = (
        f'The code on "{record.request.on}" is not what you have here. It differs in {some_of(names)}. '
        f"{fix}. --force runs what is there."
    )
    return ApiError(409, "Code differs", CODE_DIFFERS, message, files=sorted(theirs))
