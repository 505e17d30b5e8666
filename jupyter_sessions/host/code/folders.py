"""A run's own folder under `runs/` in its project: its `{dir}`, and its snapshot. Does blocking I/O.

Nothing that has been a run's is ever erased there.
"""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import shutil
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...project.code.repository import Repository
from ...store.record import Code, Record
from ...store.saved_code import SavedCode
from ...wire.create import CreateRequest
from ...wire.errors import ApiError
from ...wire.expand import expand
from ..backends import environment
from .seen import write_saved

DIR = re.compile(r"(?<![${\\])\{dir\}")
MAX_SNAPSHOT_BYTES = 256 * 1024**2
# `runs/` may have the user's own files too, so only our folders are ignored.
_IGNORED = f"/*-{'[0-9a-f]' * 8}/\n"
_NOT_LINKED = (".git", "__pycache__")


def own_folder(record: Record) -> str:
    """The folder of a run, or of the sweep that it is or belongs to."""
    name = record.request.name or ""
    key = record.job_of or (record.sweep.id if record.sweep else record.run_id)
    plain = re.sub(r"[^\w.-]+", "-", name.rpartition("-")[0] if record.job_of else name)
    return os.path.join(record.request.root, "runs", f"{plain.strip('.-')[:48] or 'run'}-{key[:8]}")


def dir_for(record: Record) -> str | None:
    """A new run's `{dir}`, if it asks for one."""
    request, job = record.request, record.job
    command = None if request.call_id else request.command  # A Python job's has its source, with f-strings.
    texts = [command, *(request.generates or ()), *(request.env or {}).values()]
    if record.sweep or not any(map(DIR.search, filter(None, texts))):
        return None
    below = f"/{job.number}" if job and job.sweep else "/output" * bool(request.snapshot)
    return own_folder(record) + below


def keeps_dir_there(record: Record) -> bool:
    return record.has_files_elsewhere and (record.target or {}).get("fetch") is False


def where_kept(folder: str | None, target: Mapping[str, Any] | None, handle: Mapping[str, Any]) -> str | None:
    """A run's `{dir}` as the user is told it: the target's own path, if it stays there."""
    if folder and "root" in handle and (target or {}).get("fetch") is False:
        return f"{handle['root']}/runs/{folder.rpartition('/runs/')[2]}"
    return folder


def as_launched(record: Record) -> CreateRequest:
    """A run's request, with its `{dir}` filled in, and moved to its snapshot. No I/O."""
    request, root = record.request, record.request.root

    def there(path: str) -> str:
        """A target has told us its folder by the time that the run starts."""
        return f"{record.handle.get('root', root)}{path[len(root) :]}"

    if record.dir:
        folder, setup = record.dir, request.setup
        if record.is_far or keeps_dir_there(record):
            folder = there(folder)
        if record.has_files_elsewhere:
            setup = (shlex.join(["mkdir", "-p", folder]), *(setup or ()))

        def filled(text: str) -> str:
            return DIR.sub(lambda _: folder, text)

        command, is_plain = request.command or "", shlex.quote(folder) == folder
        request = replace(
            request,
            command=filled(command) if is_plain else expand(command, lambda _: folder, only=["dir"]),
            generates=request.generates and tuple(map(filled, request.generates)),
            env={
                "dir": folder,
                **{name: text and filled(text) for name, text in (request.env or {}).items()},
            },
            setup=setup,
        )
    if copy := record.snapshot:

        def moved(path: str) -> str:
            return copy + path[len(root) :] if f"{path}/".startswith(f"{root}/") else path

        first = [copy, *map(moved, record.code.import_folders if record.code else ())]
        if record.has_files_elsewhere:  # Its own PYTHONPATH is known only once its setup has run.
            path = shlex.quote(os.pathsep.join(map(there, first)))
            line = f'export PYTHONPATH={path}"${{PYTHONPATH:+:$PYTHONPATH}}"'
            return replace(request, cwd=moved(request.cwd), setup=(*(request.setup or ()), line))
        given = environment.of_request(request).get("PYTHONPATH", "").split(os.pathsep)
        path = os.pathsep.join(dict.fromkeys(filter(None, [*first, *map(moved, given)])))
        request = replace(request, cwd=moved(request.cwd), env={**(request.env or {}), "PYTHONPATH": path})
    return request


def make(root: str, folder: str, pattern: str = _IGNORED) -> None:
    """Make a folder under `runs/`, which git ignores. Raises OSError."""
    os.makedirs(folder, exist_ok=True)
    with open(os.path.join(root, "runs", ".gitignore"), "a+", errors="replace") as file:
        file.seek(0)
        if f"\n{pattern}" not in (text := f"\n{file.read()}"):
            file.write(("\n" if text.strip() else "/.gitignore\n") + pattern)


def ignore(root: str, folder: str) -> None:
    """Have git ignore a folder that the user named, if it is under `runs/`. Raises OSError."""
    if folder.startswith(runs := f"{root}/runs/"):
        make(root, folder, "/" + re.sub(r"([*?[\\])", r"\\\1", folder.removeprefix(runs)) + "/\n")


def copy_project(root: str, tracked: frozenset[str], saved: SavedCode, code: Code, folder: str) -> None:
    """Copy the tracked files, and the code exactly as it was noted. Raises ApiError or OSError."""
    paths = [path for path in tracked if os.path.isfile(whole := f"{root}/{path}") or os.path.islink(whole)]
    sizes = {path: os.lstat(f"{root}/{path}").st_size for path in paths}
    if sum(sizes.values()) > MAX_SNAPSHOT_BYTES:
        largest = (
            f"{path} ({sizes[path] / 1024**2:,.0f} MiB)"
            for path in sorted(paths, key=sizes.__getitem__)[:-4:-1]
        )
        message = (
            f"A snapshot may copy {MAX_SNAPSHOT_BYTES // 1024**2} MiB, and git tracks "
            f"{sum(sizes.values()) / 1024**2:,.0f} MiB here. The largest files are {', '.join(largest)}. "
            "What git does not track is linked, and takes no room."
        )
        raise ApiError(400, "Snapshot is too large", "SNAPSHOT_TOO_LARGE", message)
    make(root, folder)
    for above in {os.path.dirname(path) for path in paths}:
        os.makedirs(f"{folder}/{above}", exist_ok=True)
    for path in paths:
        leaves = os.path.islink(whole := f"{root}/{path}") and not Path(whole).resolve().is_relative_to(root)
        if not leaves:  # A relative link out of the project would lead nowhere from the copy.
            shutil.copy2(whole, f"{folder}/{path}", follow_symlinks=False)
    for path, key in saved.table(code.id).items():
        if not os.path.isfile(copy := f"{folder}/{path}") or Path(copy).read_bytes() != saved.get(key):
            write_saved(saved, key, Path(folder), path)


def link_the_rest(source: str, copy: str, deleted: Collection[str] = ()) -> None:
    """Link whatever the copy lacks, but for `deleted`, which are relative paths."""
    holding = {str(above) for path in deleted for above in Path(path).parents}

    def link(folder: str) -> None:
        for name in set(os.listdir(f"{source}/{folder}")).difference(_NOT_LINKED):
            inside, whole = f"{copy}/{(path := folder + name)}", f"{source}/{folder}{name}"
            if not (os.path.lexists(inside) or path in deleted or path in holding):
                os.makedirs(f"{copy}/{folder}", exist_ok=True)
                with contextlib.suppress(FileExistsError):  # Another job of the sweep is starting too.
                    os.symlink(whole, inside)
            elif os.path.isdir(whole) and not (os.path.islink(inside) or os.path.isfile(inside)):
                link(f"{path}/")

    if os.path.isdir(source):
        link("")


def deleted_in(copy: str, repository: Repository) -> set[str]:
    """The plain files that a target's git tracks, and that a snapshot of the user's repository lacks."""
    lacking = (path for path in repository.tracked if not os.path.lexists(f"{copy}/{path}"))
    wholes = {path: f"{repository.root}/{path}" for path in lacking}
    return {path for path, whole in wholes.items() if os.path.isfile(whole) and not os.path.islink(whole)}
