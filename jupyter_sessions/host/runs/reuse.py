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
from collections.abc import Callable, Coroutine, Hashable, Iterable
from concurrent import futures
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from ... import globs
from ...holder import results
from ...store.record import Code, Record
from ...wire.create import CreateRequest
from ...wire.errors import ApiError, host_closing, some_of
from ..code import copies
from ..code.folders import as_launched, keeps_dir_there
from ..code.versions import asked_for
from ..core import Runtime
from . import joining
from .admission import last_success

T = TypeVar("T")

OTHER_WORK = "its command or settings differ from those of the last run"
# A check's thread waits for the event loop, whose call to a target may need one of the loop's own threads.
_THREADS = futures.ThreadPoolExecutor(thread_name_prefix="session-reuse")


async def in_thread(work: Callable[..., T], *args: Any) -> T:
    """Run something that uses a `Check`."""
    return await asyncio.get_running_loop().run_in_executor(_THREADS, work, *args)


async def find(runtime: Runtime, new: Record, needs: Iterable[Record] = ()) -> Record | None:
    """An earlier run that will do in place of `new`. If there is none, `new` gets a notice of why.

    `needs` are those of its needs that name files, if they have yet to be run.
    """
    request, sessions = new.request, runtime.sessions
    if (earlier := last_success(request, sessions.same_command(request, new.job))) is None:
        named = sessions.named_like(request, new.job.base_name if new.job else None)
        reason = why_another(request, (each.record for each in named))
    elif any(
        (each["name"], each["cwd"]) == (request.name, request.cwd) and each["at"] > earlier.started_at
        for each in runtime.history.set_aside()
    ):
        reason = "the record of the last run is damaged"
    else:
        reason = await in_thread(Check(runtime, new).why_stale, new, earlier)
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


class Check:
    """Compares earlier runs with the files as they are now, for a run or a sweep that is starting.

    Its methods do blocking I/O, and read each pattern once, however many jobs have it.
    """

    def __init__(self, runtime: Runtime, starting: Record) -> None:
        self._runtime, self._loop, sessions = runtime, asyncio.get_running_loop(), runtime.sessions
        self._table = functools.cache(runtime.versions.saved.table)
        self._words = functools.cache(self._find_words)
        self._unreachable: str | None = None
        self._answers: dict[Hashable, Any] = {}
        needs = (
            sessions.runs.get(key) for key in (starting.schedule.steps.values() if starting.schedule else ())
        )
        self._needs = [sessions.shared_by(need).record for need in needs if need]

    def note_sources(self, record: Record) -> None:
        """Note the sources of a run that is about to start. Raises ApiError."""
        stamps = self._sources(record)
        with contextlib.suppress(OSError):  # With no stamps, the run is just never reused.
            record.sources = self._runtime.versions.saved.put_table(stamps)
        if (reason := _unreadable(stamps)) and not any(reason in each for each in record.notices):
            record.notices += (f"It cannot be reused, since {reason}.",)

    def _await(self, work: Coroutine[Any, Any, T]) -> T:
        answer = asyncio.run_coroutine_threadsafe(work, self._loop)
        while not futures.wait([answer], 1).done:
            if not self._loop.is_running():  # This thread would keep the host from exiting.
                raise host_closing()
        return answer.result()

    def _look(self, on: Record | None, kind: str, cwd: str, **given: Hashable) -> Any:
        """Look at the files that a run works on, or with None, at those here. Raises ApiError."""
        is_there = bool(on and on.has_files_elsewhere)
        if (key := (is_there, kind, cwd, *given.values())) not in self._answers:
            self._answers[key] = (
                self._await(self._runtime.targets.ask(on, kind, cwd, **given))
                if on and is_there
                else copies.answer(kind, cwd, **given)
            )[kind]
        return self._answers[key]

    def _sources(self, run: Record) -> dict[str, str | None]:
        if not (patterns := run.request.sources):
            return {}
        cwd = as_launched(run).cwd
        if not (run.snapshot and run.has_files_elsewhere):
            return dict(self._look(run, "stamps", cwd, patterns=patterns))
        # Its snapshot there is the copy that is here, linked to the rest of the target's project.
        copied = self._look(None, "stamps", cwd, patterns=patterns)
        linked = self._look(run, "stamps", run.request.cwd, patterns=patterns)
        both = {path: copied.get(path) or linked.get(path) for path in copied | linked}
        return {path: stamp for path, stamp in both.items() if stamp or (path in copied and path in linked)}

    def _files(self, run: Record, pattern: str) -> results.Outputs | None:
        """What a pattern matches, or None for nothing. A `{dir}` that has come home is looked at here."""
        request = as_launched(run)
        there = (request.env or {}).get("dir") or ""
        if run.dir and not keeps_dir_there(run) and pattern.startswith(there):
            found = self._look(None, "outputs", request.cwd, pattern=run.dir + pattern[len(there) :])
            return found and {there + path[len(run.dir) :]: stamp for path, stamp in found.items()}
        outputs: results.Outputs | None = self._look(run, "outputs", request.cwd, pattern=pattern)
        return outputs

    def why_stale(self, new: Record, earlier: Record, env_of: Record | None = None) -> str | None:
        """Why `earlier` will not do, as a clause. `env_of` has its environment, if it is a sweep's job."""
        for need in self._needs:
            if need.request.names_files and need.exit and need.exit.at > earlier.started_at:
                return f"{need.request.name} has run again"
        try:
            return self._unreachable or (
                self._changed_outputs(new, earlier)
                or self.changed_inputs(new, earlier)
                or self._changed_variables(new, earlier, env_of or earlier)
                or _unreadable(self._sources(new))
            )
        except ApiError as error:
            self._unreachable = f"its files on its target cannot be compared ({error.message.rstrip('.')})"
            return self._unreachable

    def changed_inputs(self, new: Record, earlier: Record) -> str | None:
        return self.changed_sources(new, earlier) or self._changed_code(new, earlier)

    def changed_sources(self, new: Record, earlier: Record) -> str | None:
        if not (sources := new.request.sources):
            return None
        if not (before := self._table(earlier.sources)):
            return "the sources of the last run are not known"
        now, is_left_out = self._sources(new), globs.left_out(as_launched(new).cwd, sources)
        changed = {path for path in now | before if now.get(path) != before.get(path)}
        noted = results.read(str(self._runtime.store.folder(earlier.run_id)))
        edited = {path for path in noted["edited"] if not is_left_out(path)}  # It may have been put back.
        own = self._own_outputs(new, noted if earlier.exit else None) if changed or edited else set()
        return _changed(changed - own) or _changed(edited - own, " during the last run")

    def _own_outputs(self, new: Record, noted: results.Results | None) -> set[str]:
        """The generated files, which do not count as sources unless a pattern matches nothing else."""
        generates = new.request.generates or ()
        made = noted["generated"] if noted else {each: self._files(new, each) or {} for each in generates}
        is_left_out = globs.left_out(as_launched(new).cwd, generates)
        generated = {path for each in generates for path in made.get(each, ()) if not is_left_out(path)}
        patterns = globs.wanted(new.request.sources) if generated else ()
        matched = (set(self._files(new, each) or ()) for each in patterns)
        return generated.difference(*(paths for paths in matched if paths <= generated))

    def _changed_code(self, new: Record, earlier: Record) -> str | None:
        if (code := earlier.code) is None:
            return "the code of the last run is not known"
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
        changed |= self._replaced(new, code, now, project.root)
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
        hint = " (if the run writes that, name it in --generates)" * may_be_output
        return reason + hint if reason else self._changed_on_target(new, earlier, now)

    def _replaced(self, new: Record, code: Code, now: Code, root: str) -> set[str]:
        """Its unsaved files that now differ. One that is moved or linked into place keeps its old time."""
        before, is_source = (
            self._table(code.marks),
            globs.named_by(new.request.cwd, globs.wanted(new.request.sources)),
        )
        own = before if new.has_files_elsewhere else before.keys() & now.unsaved
        paths = tuple(path for path in own if not is_source(f"{root}/{path}"))
        marks = self._look(new, "marks", root, paths=paths) if paths else {}
        return {path for path in paths if marks[path] != before[path]}

    def _changed_on_target(self, new: Record, earlier: Record, now: Code) -> str | None:
        if new.snapshot or not new.has_files_elsewhere:
            return None
        differing, found = self._await(self._runtime.targets.compare(replace(new, code=now)))
        newer = (path for path, at in found["times"].items() if at > earlier.started_at)
        return _changed({*differing, *newer}, " on its target")

    def _changed_outputs(self, new: Record, earlier: Record) -> str | None:
        if earlier.dir and not self._look(new if keeps_dir_there(earlier) else None, "exists", earlier.dir):
            return f"{os.path.relpath(earlier.dir, new.request.cwd)} is missing"
        theirs = as_launched(earlier := replace(earlier, request=new.request))
        is_left_out = globs.left_out(theirs.cwd, theirs.generates)
        folder = str(self._runtime.store.folder(earlier.run_id))
        noted = results.read(folder)["generated"] if theirs.generates else {}
        for pattern in globs.wanted(theirs.generates):
            if (found := self._files(earlier, pattern)) is None:
                return f"{pattern} is missing"
            if pattern not in noted:
                return "the outputs of the last run are not known"
            before, now = (
                {path: stamp for path, stamp in each.items() if not is_left_out(path)}
                for each in (noted[pattern], found)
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


def _unreadable(stamps: dict[str, str | None]) -> str | None:
    paths = [path for path, stamp in stamps.items() if stamp is None]
    return f"no file can be read at {some_of(paths, 3)}" if paths else None
