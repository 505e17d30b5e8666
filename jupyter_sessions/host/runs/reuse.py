"""The one rule of reuse, for a run, a need or a job.

The last run of the same command and parameters will do if it succeeded, with the same code and sources,
its outputs are as it left them, and each variable that the command or its code mentions has the same value.
"""

from __future__ import annotations

import asyncio
import contextlib
import functools
import os
import re
import stat
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ... import globs
from ...holder import results
from ...project.files import MAX_BYTES
from ...store.record import Code, Record
from ...store.saved_code import digest_of
from ...wire.create import CreateRequest
from ...wire.errors import ApiError, some_of
from ..code.folders import as_launched
from ..code.versions import asked_for
from ..core import Runtime
from . import joining
from .admission import Index, admit

ON_A_TARGET = "Its files are on its target, so an earlier run is never reused."
SAMPLES, SAMPLE_BYTES = 16, 4096  # What is read of a large source.
OTHER_WORK = "its command or settings differ from those of the last run"


async def find(runtime: Runtime, new: Record, needs: Iterable[Record] = ()) -> Record | None:
    """An earlier run that will do in place of `new`. If there is none, `new` gets a notice of why.

    `needs` are those of its needs that name files, if they have yet to be run.
    """
    request, sessions = new.request, runtime.sessions
    if new.has_files_elsewhere and request.names_files:
        new.notices += (ON_A_TARGET,)
        return None
    if (earlier := admit(request, Index(earlier=sessions.same_command(request, new.job))).run) is None:
        named = sessions.alike(request, new.job.base_name if new.job else None)
        reason = why_another(request, (each.record for each in named))
    else:
        reason = await asyncio.to_thread(Check(runtime, new).why_stale, new, earlier)
        for need in () if reason else needs:
            if not (done := await find(runtime, need)) or done.started_at > earlier.started_at:
                reason = f"its need {need.request.name} is not as it was"
        if not reason:
            return earlier
    new.notices += (f"Run again, since {reason}.",) if reason else ()
    return None


def why_another(request: CreateRequest, earlier: Iterable[Record]) -> str | None:
    """Why the last of these runs that started, if any did, is not even a candidate."""
    if (last := next((each for each in earlier if each.has_started), None)) is None:
        return None
    if not joining.is_same_work(last, request):
        return OTHER_WORK
    return "its input cannot be compared" if last.succeeded else "the last run did not succeed"


def note_sources(runtime: Runtime, record: Record) -> None:
    """Note the sources of a run that is about to start. Does blocking I/O."""
    request = as_launched(record)
    stamps = _stamps(request.cwd, request.sources or ())
    with contextlib.suppress(OSError):  # With no stamps, the run is just never reused.
        record.sources = runtime.versions.saved.put_table(stamps)
    if (reason := _unreadable(stamps)) and not any(reason in each for each in record.notices):
        record.notices += (f"It cannot be reused, since {reason}.",)


class Check:
    """Compares earlier runs with the files as they are now, for a run or a sweep that is starting.

    Its methods do blocking I/O, and read each pattern once, however many jobs have it.
    """

    def __init__(self, runtime: Runtime, starting: Record) -> None:
        self._runtime, self._loop, sessions = runtime, asyncio.get_running_loop(), runtime.sessions
        self._stamps, self._table = functools.cache(_stamps), functools.cache(runtime.versions.saved.table)
        self._words = functools.cache(self._find_words)
        self._on_target: dict[Code, str | None] = {}
        needs = (
            sessions.runs.get(key) for key in (starting.schedule.steps.values() if starting.schedule else ())
        )
        self._needs = [sessions.shared_by(need).record for need in needs if need]

    def why_stale(self, new: Record, earlier: Record, env_of: Record | None = None) -> str | None:
        """Why `earlier` will not do, as a clause. `env_of` has its environment, if it is a sweep's job."""
        for need in self._needs:
            if need.request.names_files and need.exit and need.exit.at > earlier.started_at:
                return f"{need.request.name} has run again"
        return (
            self._changed_outputs(new, earlier)
            or self.changed_inputs(new, earlier)
            or self._changed_variables(new, earlier, env_of or earlier)
            or _unreadable(self._stamps(as_launched(new).cwd, new.request.sources or ()))
        )

    def changed_inputs(self, new: Record, earlier: Record) -> str | None:
        return self.changed_sources(new, earlier) or self._changed_code(new, earlier)

    def changed_sources(self, new: Record, earlier: Record) -> str | None:
        if not (sources := new.request.sources):
            return None
        if not (before := self._table(earlier.sources)):
            return "the sources of the last run are not known"
        cwd = as_launched(new).cwd
        now, is_left_out = self._stamps(cwd, sources), globs.left_out(cwd, sources)
        changed = {path for path in now | before if now.get(path) != before.get(path)}
        noted = results.read(str(self._runtime.store.folder(earlier.run_id)))
        edited = {path for path in noted["edited"] if not is_left_out(path)}  # It may have been put back.
        own = _own_outputs(cwd, sources, new, noted if earlier.exit else None) if changed or edited else set()
        return _changed(changed - own) or _changed(edited - own, " during the last run")

    def _changed_code(self, new: Record, earlier: Record) -> str | None:
        if (code := earlier.code) is None:
            return "the code of the last run is not known"
        if earlier.is_far:
            return self._changed_on_target(earlier, code)
        project, before = self._runtime.versions.project(new.request), self._table(code.id)
        try:
            now = (
                new.code
                if new.snapshot and new.code
                else project.version(asked_for([new.request], new.origin)).code
            )
        except OSError as error:
            return f"its code cannot be saved ({error.strerror})"
        # A job has the code of its whole sweep, so `before` may have files that are no concern of this one.
        changed = {path for path, digest in self._table(now.id).items() if before.get(path) != digest}
        changed |= {path for path in before if not os.path.exists(f"{project.root}/{path}")}
        changed |= {path for path in code.unsaved if not os.path.exists(f"{project.root}/{path}")}
        for path in now.unsaved:  # One that the last run made cannot have been its input.
            since = earlier.started_at if path in code.unsaved or not earlier.exit else earlier.exit.at
            with contextlib.suppress(OSError):
                if os.stat(f"{project.root}/{path}").st_mtime_ns // 10**6 > since:
                    changed.add(path)
        is_left_out = globs.left_out(new.request.cwd, new.request.sources)
        changed, edited = (
            {path for path in each if not is_left_out(f"{project.root}/{path}")}
            for each in (changed, code.edited)
        )
        reason = _changed(changed) or _changed(edited, " during the last run")
        may_be_output = any(path.endswith(".json") for path in changed | edited)
        return reason and reason + " (if the run writes that, name it in --generates)" * may_be_output

    def _changed_on_target(self, earlier: Record, code: Code) -> str | None:
        if code not in self._on_target:
            asking = self._runtime.far.code_now(earlier.handle, self._runtime.launch(earlier))
            try:
                is_same = asyncio.run_coroutine_threadsafe(asking, self._loop).result() == code.id
                self._on_target[code] = None if is_same else "its code on the target changed"
            except ApiError as error:
                self._on_target[code] = f"its target cannot compare the code ({error.message.rstrip('.')})"
        return self._on_target[code]

    def _changed_outputs(self, new: Record, earlier: Record) -> str | None:
        if earlier.dir and not earlier.has_files_elsewhere and not os.path.isdir(earlier.dir):
            return f"{os.path.relpath(earlier.dir, new.request.cwd)} is missing"
        theirs = as_launched(replace(earlier, request=new.request))
        cwd, is_left_out = theirs.cwd, globs.left_out(theirs.cwd, theirs.generates)
        folder = str(self._runtime.store.folder(earlier.run_id))
        noted = results.read(folder)["generated"] if theirs.generates else {}
        for pattern in globs.wanted(theirs.generates):
            if not any(globs.matches(cwd, pattern)):
                return f"{pattern} is missing"
            if pattern not in noted:
                return "the outputs of the last run are not known"
            before, now = (
                {path: stamp for path, stamp in each.items() if not is_left_out(path)}
                for each in (noted[pattern], results.outputs(cwd, pattern))
            )
            if missing := sorted(before.keys() - now.keys()):
                return f"{some_of(missing, 3)} {'is' if len(missing) == 1 else 'are'} missing"
            if reason := _changed({path for path in before or now if now[path] != before.get(path)}):
                return reason
        return None

    def _changed_variables(self, new: Record, earlier: Record, env_of: Record) -> str | None:
        if not (names := set(joining.differing(new.request, env_of))):
            return None
        command = "\n".join([new.request.command or "", *(new.request.setup or ())])
        root = self._runtime.versions.project(new.request).root
        mentioned = self._words(root, earlier.code).union(re.findall(r"\w+", command))
        return _changed({f"${name}" for name in names & mentioned})

    def _find_words(self, root: str, code: Code | None) -> frozenset[str]:
        """A file that was not saved is read where it is. It is known by now to be unchanged."""
        scripts = {path: "" for path in code.unsaved if not path.endswith(".json")} if code else {}
        words: set[bytes] = set()
        for path, key in (scripts | self._table(code.id if code else None)).items():
            with contextlib.suppress(OSError):
                data = self._runtime.versions.saved.get(key) or Path(root, path).read_bytes()
                words.update(re.findall(rb"\w+", data))
        return frozenset(word.decode() for word in words)


def _changed(names: set[str], when: str = "") -> str | None:
    return f"{some_of(sorted(names), 3)} changed{when}" if names else None


def _own_outputs(cwd: str, sources: tuple[str, ...], new: Record, noted: results.Results | None) -> set[str]:
    """The generated files, which do not count as sources unless a pattern matches nothing else."""
    generates = new.request.generates or ()
    made = noted["generated"] if noted else {each: globs.files(cwd, each) for each in generates}
    is_left_out = globs.left_out(cwd, generates)
    generated = {path for each in generates for path in made.get(each, ()) if not is_left_out(path)}
    matched = (globs.files(cwd, pattern) for pattern in globs.wanted(sources) if generated)
    return generated.difference(*(paths for paths in matched if paths <= generated))


def _stamps(cwd: str, patterns: tuple[str, ...]) -> dict[str, str | None]:
    """A stamp of each source. None is a pattern that matches nothing, or a file that cannot be read."""
    stamps: dict[str, str | None] = {}
    is_left_out = globs.left_out(cwd, patterns)
    for pattern in globs.wanted(patterns):
        found = {path: _stamp(Path(cwd, path)) for path in globs.files(cwd, pattern) if not is_left_out(path)}
        stamps.update(found or {pattern: None})
    return stamps


def _stamp(path: Path) -> str | None:
    try:
        found = path.stat()
        stamp = f"{found.st_size} {found.st_mtime_ns}"  # Not its ctime, which a chown or a mount changes.
        if not stat.S_ISREG(found.st_mode):
            return stamp
        with open(path, "rb", buffering=0) as file:
            if found.st_size <= MAX_BYTES:
                return digest_of(file.readall())
            # Files from one archive may well have the same size and time, and `cp -p` keeps both.
            starts = (n * (found.st_size - SAMPLE_BYTES) // (SAMPLES - 1) for n in range(SAMPLES))
            samples = b"".join(os.pread(file.fileno(), SAMPLE_BYTES, start) for start in starts)
        return f"{stamp} {digest_of(samples)}"
    except OSError:
        return None


def _unreadable(stamps: dict[str, str | None]) -> str | None:
    paths = [path for path, stamp in stamps.items() if stamp is None]
    return f"no file can be read at {some_of(paths, 3)}" if paths else None
