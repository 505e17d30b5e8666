"""Noting the version of the code that a run starts with.

The code itself is noted before the start, which takes one `stat` for each of its files while they are
unchanged. To find the other changes, git looks at every tracked file, so that happens beside the start.
"""

from __future__ import annotations

import asyncio
import contextlib
import functools
import os
import threading
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from string import Template
from typing import Any

from ...project.code import contents, interpreter
from ...project.code.repository import Repository
from ...project.code.rule import Asked, Finder, Found
from ...project.code.stamps import stamp
from ...store.record import Code, Commit, Record
from ...store.saved_code import NOT_SAVED, SavedCode, digest_of
from ...store.store import Store
from ...tasks import Changes, Tasks
from ...wire.create import CreateRequest
from ...wire.errors import some_of
from ...wire.states import Mode
from ..backends import environment
from ..registry import Registry
from ..session import Session

MAX_PROJECTS, MAX_COMMANDS = 16, 64  # How many are remembered.
GIT_SHARE = 0.03  # Of the time, during a flood of runs in a large repository.
GIT_BURST_SECONDS = 30  # That share is taken over this long, so a few runs in a row never wait for it.
NEW_CODE_SECONDS = 1  # How long a run of edited code waits for git, lest the next edit come first.
INFO_SECONDS = 30
MIN_EDIT_MS = 50  # A shorter run is not worth a second look at its files.


@dataclass(frozen=True)
class Version:
    code: Code
    found: Found


def asked_for(requests: Iterable[CreateRequest], origin: Mapping[str, Any] | None) -> Asked:
    """What decides the code of a run, or of all the jobs of a sweep."""
    texts, generates, sources = dict[str, None](), dict[str, None](), dict[str, None]()
    for request in requests:
        given = {name: value for name, value in (request.env or {}).items() if value}
        command = "\n".join([*(request.setup or ()), request.command or ""])
        texts.update(dict.fromkeys([Template(command).safe_substitute(given), *given.values()]))
        generates.update(dict.fromkeys(request.generates or ()))
        sources.update(dict.fromkeys((request.on and request.sources) or ()))
    env = environment.of_request(request)
    names = sorted({*interpreter.VARIABLES, *given, *Template(command).get_identifiers()} & env.keys())
    source = origin.get("source") if origin else None
    variables = tuple((name, env[name]) for name in names)
    return Asked(request.cwd, tuple(texts), variables, tuple(generates), source, tuple(sources))


def with_source(code: Code, request: CreateRequest) -> Code:
    """A Python job's source is no file, but the lines of its command after the first."""
    source = (request.command or "").partition("\n")[2].encode(errors="replace")
    return replace(code, source=digest_of(source)) if request.call_id else code


def python_of(found: Found) -> dict[str, Any] | None:
    python = found.python
    return {"path": python.path, "version": python.version, "packages": python.packages} if python else None


class Project:
    """What is known of one project. Its methods do blocking I/O."""

    def __init__(self, root: str, saved: SavedCode) -> None:
        self.root, self._saved, self._lock = root, saved, threading.Lock()
        self._finder: Finder | None = None
        self._versions: dict[Asked, Version] = {}
        self._table = functools.lru_cache(MAX_COMMANDS)(saved.table)
        self._digests: dict[str, str] = {}
        self.commit: Commit | None = None  # As git last gave it.
        self.has_new_code = False  # Since then.
        self.waiting: dict[str, tuple[Record, int]] = {}  # For git, each with its start in epoch nanoseconds.
        self.git_is_due = 0.0

    @property
    def finder(self) -> Finder:
        if self._finder is None or not self._finder.repository.stamps.are_unchanged():
            repository = Repository(self.root)
            self._finder, self._versions, self._digests = Finder(repository, self._saved.put), {}, {}
            self.commit = Commit(repository.head, is_dirty=True) if repository.is_readable else None
            self.has_new_code = True
        return self._finder

    def version(self, asked: Asked) -> Version:
        """The code as it is now, which this saves. Raises OSError."""
        with self._lock:
            finder = self.finder
            known = None if asked.sources else self._versions.get(asked)  # A glob may match a new file.
            if known and known.found.stamps.are_settled and known.found.stamps.are_unchanged():
                return known
            found = finder.find(asked)
            python, marks = python_of(found), contents.marks(self.root, found.unsaved)
            code = Code(
                id=self._saved.put_table(found.files),
                unsaved=tuple(sorted(found.unsaved)),
                marks=self._saved.put_table(marks) if marks else None,
                is_tracked=finder.repository.tracked
                >= {*found.files, *filter(_is_own_program, found.unsaved)},
                import_folders=tuple(each for each in found.import_folders if each != self.root),
                python=self._saved.put_table(python) if python else None,
            )
            self.has_new_code |= not found.files.items() <= self._digests.items()
            self._digests.update(found.files)
            if len(self._versions) >= MAX_COMMANDS:
                self._versions.clear()
            self._versions[asked] = version = Version(code, found)
            return version

    def digests(self, paths: Iterable[str]) -> dict[str, str | None]:
        """Some files as they are now, which this saves. None is one that is gone, or cannot be saved."""
        found: dict[str, str | None] = dict.fromkeys(paths)
        with self._lock, contextlib.suppress(OSError):
            finder = self.finder
            for path in found:
                if now := stamp(f"{self.root}/{path}"):
                    found[path] = finder.file(path, now).digest
        return found

    def changed(self, code: Code) -> tuple[str, ...]:
        """Those files of a version that now differ from it."""
        files = self._table(code.id)
        return tuple(path for path, digest in self.digests(files).items() if digest != files[path])

    def edited(self, code: Code, since: int, until: int) -> tuple[str, ...]:
        """Its programs and settings that were last written between two times, in epoch milliseconds."""
        unsaved = (path for path in code.unsaved if not path.endswith(".json"))  # That may be an output.
        stamps = {path: stamp(f"{self.root}/{path}") for path in (*self._table(code.id), *unsaved)}
        changed = self.changed(code)  # For these the ctime counts too, since rsync sets an old mtime.
        times = {path: found[2 : 4 if path in changed else 3] for path, found in stamps.items() if found}
        return tuple(path for path in times if any(since < each // 10**6 <= until for each in times[path]))

    def commits(self, starts: list[tuple[Record, int]]) -> list[Commit | None]:
        """Ask git, and give each run its commit with the other changes, which this saves. Raises OSError."""
        with self._lock:
            finder, self.has_new_code = self.finder, False
        if (status := finder.repository.status()) is None:
            return [record.commit for record, _ in starts]
        head, paths = status
        changes, times = dict[str, str | None].fromkeys(paths), {}
        for path in paths:
            if found := stamp(whole := os.path.join(self.root, path)):
                is_text = not (
                    path.endswith(".ipynb") or os.path.islink(whole) or b"\0" in (finder.read(path) or b"\0")
                )
                changes[path], times[path] = (
                    (is_text and finder.file(path, found).digest) or NOT_SAVED,
                    found[3],
                )
        table = functools.cache(self._saved.table)

        @functools.cache
        def commit(late: tuple[str, ...], code: str | None, before: str | None) -> Commit:
            """A file that was edited after the start is unknown, unless it is code, which was noted then."""
            seen = changes | dict.fromkeys(late, NOT_SAVED)
            for path in set(late).intersection(table(code)).difference(table(before)) if before else ():
                del seen[path]
            return Commit(head, bool(seen), self._saved.put_table(seen))

        self.commit = commit((), None, None)
        return [
            commit(
                tuple(path for path in times if times[path] > at),
                record.code and record.code.id,
                record.commit.changes,
            )
            if record.commit and record.commit.id == head
            else record.commit
            for record, at in starts
        ]


def _is_own_program(path: str) -> bool:
    return not (path.startswith("../") or path.endswith(".json"))


def _may_have_edits(record: Record) -> bool:
    if record.has_files_elsewhere:
        return "edited" in record.handle
    is_long = record.exit is not None and record.exit.at - record.started_at > MIN_EDIT_MS
    is_due = record.code is not None and not record.code.edited
    return is_long and is_due and record.has_started and not (record.snapshot or record.sweep)


class Versions:
    def __init__(self, store: Store, sessions: Registry, tasks: Tasks) -> None:
        self._sessions, self._tasks, self._noted = sessions, tasks, Changes()
        self.saved = SavedCode(store.paths.data / "code", store.batches)
        self._projects = functools.lru_cache(MAX_PROJECTS)(lambda root: Project(root, self.saved))

        self.purge_lock = asyncio.Lock()
        sessions.observers.append(self._observe)

    def _observe(self, run: Session, what: str) -> None:
        if what == "exit" and _may_have_edits(run.record):
            self._tasks.start(self.note_edits(run))

    async def note_edits(self, run: Session) -> None:
        """A run may have read an edit that came after its start, even one that has since been undone."""
        record = run.record
        if not (_may_have_edits(record) and (code := record.code) and (exit := record.exit)):
            return
        if record.is_far:
            edited = tuple(record.handle.pop("edited"))
        else:
            project = self.project(record.request)
            edited = await asyncio.to_thread(project.edited, code, record.started_at, exit.at)
        if edited and record.code is code:
            record.code = replace(code, edited=edited)
            if record.job_of or record.is_far:
                record.notices += (f"{some_of(edited, 3)} changed{' there' * record.is_far} while it ran.",)
            run.changed("record")

    def project(self, request: CreateRequest) -> Project:
        return self._projects(request.root)

    def forget(self) -> None:
        """Have each run from now on save its code anew, since some is being erased."""
        self.saved.in_use.clear()
        self._projects.cache_clear()

    def as_now(self, record: Record) -> Record:
        """A copy of a run, with the code and commit that it would have now. Does blocking I/O."""
        project = self.project(record.request)
        version = project.version(asked_for([record.request], record.origin))
        files = (
            project.digests(self.saved.table(record.code.id if record.code else None)) | version.found.files
        )
        key = self.saved.put_table({path: digest for path, digest in files.items() if digest})
        code = replace(version.code, id=key)
        if record.is_far and record.code:  # The target is not asked.
            code = replace(code, python=record.code.python, there=record.code.there)
        now = replace(record, code=code, commit=project.commit)
        return replace(now, commit=project.commits([(now, time.time_ns())])[0])

    async def note(self, record: Record, asked: Asked | None = None) -> None:
        """Give a run that is starting its code and commit."""
        if record.request.mode is not Mode.COMMAND:
            return
        project, asked = self.project(record.request), asked or asked_for([record.request], record.origin)
        try:
            code = with_source((await asyncio.to_thread(project.version, asked)).code, record.request)
            record.code = replace(code, python=None) if record.is_far else code  # Its target will say.
        except OSError as error:
            record.notices += (f"Its code could not be saved: {error.strerror}.",)
        await self.note_commit(record)

    async def mark_again(self, record: Record) -> dict[str, str | None]:
        """Note the unsaved files of a run that is starting, and whose code was noted earlier."""
        if not (record.code and record.code.unsaved):
            return {}
        project, key = self.project(record.request), None
        with contextlib.suppress(OSError):
            asked = asked_for([record.request], record.origin)
            key = (await asyncio.to_thread(project.version, asked)).code.marks
            record.code = replace(record.code, marks=key)
        return await asyncio.to_thread(self.saved.table, key)

    async def note_commit(self, record: Record) -> None:
        project = self.project(record.request)
        if (commit := project.commit) is None or (record.has_files_elsewhere and not record.request.snapshot):
            return
        is_new, record.commit = project.has_new_code, commit
        if not project.waiting:
            self._tasks.start(self._ask_git(project))
        project.waiting[record.run_id] = record, time.time_ns()
        if is_new:
            await self.until_noted(record, NEW_CODE_SECONDS)

    async def note_far(self, record: Record) -> None:
        """Keep what a target has said of a run as it started it. Outside a snapshot, its commit counts."""
        if (there := record.handle.pop("code", None)) and record.code:
            keys = ["cwd", "inheritedNames"]
            if not record.snapshot:
                keys += ["dirty", "changedFiles", "unsavedFiles"]
                record.commit = None if there["dirty"] is None else Commit(there["commit"], there["dirty"])
            with contextlib.suppress(OSError):
                key = await asyncio.to_thread(self.saved.put_table, {each: there[each] for each in keys})
                record.code = replace(record.code, there=key)

    async def until_noted(self, record: Record, timeout: float = INFO_SECONDS) -> None:
        project = self.project(record.request)
        await self._noted.until(lambda: record.run_id not in project.waiting, timeout)

    async def _ask_git(self, project: Project) -> None:
        while project.waiting:
            await asyncio.sleep(project.git_is_due - time.monotonic())
            starts, began = list(project.waiting.values()), time.monotonic()
            try:
                commits = await asyncio.to_thread(project.commits, starts)
            except OSError:  # The disk is full.
                commits = [
                    each.commit and replace(each.commit, is_dirty=True, changes=None) for each, _ in starts
                ]
            spent = time.monotonic() - began
            project.git_is_due = (
                max(project.git_is_due, began - GIT_BURST_SECONDS) + min(spent, 1) / GIT_SHARE
            )
            for (record, _), commit in zip(starts, commits, strict=True):
                del project.waiting[record.run_id]
                is_news, record.commit = commit != record.commit, commit
                if is_news and (run := self._sessions.find(record.run_id, unlisted=True)):
                    run.record.commit = commit
                    run.changed("record")
            self._noted.notify()
