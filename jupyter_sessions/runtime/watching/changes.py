"""What has changed since a run's start, sorted into edits and its own outputs."""

from __future__ import annotations

import contextlib
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import psutil

from ...model.states import now_ms
from ..registry import Registry
from ..session import Session
from ..watched_files import Snapshot
from . import blame
from .blame import CLOCK_MS, Change, Span, Verdict

# How long a run goes on after a change that is in doubt.
JOB_PATIENCE_MS, SERVICE_PATIENCE_MS = 10_000, 1000


@dataclass
class WatchState:
    """What one watch has found out, from run to run."""

    outputs: set[str] = field(default_factory=set)
    streaks: Counter[str] = field(default_factory=Counter)  # The streak of each file that caused this run.
    on_trial: set[str] = field(default_factory=set)
    echoes: int = 0  # Reruns in a row caused only by other watches' outputs.


@dataclass
class SortedChanges:
    edits: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    is_due: bool = False  # A rerun is due.
    streaks: Counter[str] = field(default_factory=Counter)  # The streaks to carry into the next run.


def sort(
    sessions: Registry, run: Session, state: WatchState, before: Snapshot, now: Snapshot, written: set[str]
) -> SortedChanges:
    """Classify the files that changed. `written` are those that the run has open for writing."""
    request, ended = run.record.request, run.exit.at if run.exit else None
    needs = run.record.schedule.steps.values() if run.record.schedule else ()
    plan = [each for each in [*filter(None, map(sessions.runs.get, needs)), run] if each.record.has_started]
    spans, earlier = _spans(plan), _spans([each for step in plan for each in _run_before(sessions, step)])
    commands: dict[str, str] = {}
    for step in (each.record.request for each in plan):
        commands[step.cwd] = f"{commands.get(step.cwd, '')}\n{step.command}"
    began = min((span.start for span in spans), default=ended or 0)
    suffixes = {os.path.splitext(path)[1] for path in before.keys() - state.outputs}
    found, waited = SortedChanges(), 0
    by_verdict = {Verdict.EDIT: found.edits, Verdict.DOUBT: found.doubts, Verdict.OUTPUT: found.outputs}
    for path in sorted(path for path in {*before, *now} if before.get(path) != now.get(path)):
        at, whole = now.get(path, 0) // 1_000_000, os.path.normpath(os.path.join(request.cwd, path))
        is_during_it = began - CLOCK_MS <= at <= (ended or at)
        if path in state.outputs and (is_during_it or path not in now):
            continue
        is_repeat = path in before and blame.is_repeat(at, spans, before[path] // 1_000_000, earlier)
        change = Change(
            is_new=path not in before,
            is_written=whole in written or blame.is_redirected_to(whole, commands),
            is_repeat=is_repeat,
            looks_like_a_source=os.path.splitext(path)[1] in suffixes or not suffixes,
            is_in_a_quick_run=ended is not None and ended - began < blame.QUICK_MS,
            streak=state.streaks[path],
            is_on_trial=path in state.on_trial,
        )
        verdict = blame.verdict(change) if is_during_it else Verdict.EDIT
        by_verdict[verdict].append(path)
        found.streaks[path] = 1 + change.streak * is_repeat
        waited = max(waited, now_ms() - at) if verdict is Verdict.DOUBT else waited
    patience = SERVICE_PATIENCE_MS if request.is_service else JOB_PATIENCE_MS
    found.is_due = bool(found.edits or (found.doubts and (ended or waited >= patience)))
    return found


def _run_before(sessions: Registry, run: Session) -> list[Session]:
    """The last run before this one, if any. A file that it left alone is not written by each run."""
    alike = sessions.named_like(run.record.request)
    return [each for each in alike if each is not run and each.record.has_started][:1]


def _spans(runs: Sequence[Session]) -> list[Span]:
    started = (each for each in runs if each.record.has_started)
    return [Span(each.name, each.record.started_at, each.exit.at if each.exit else None) for each in started]


def open_for_writing(pid: int | None) -> set[str]:
    """The files that a process tree has open for writing, such as a log. Linux only. Blocks."""
    found: set[str] = set()
    with contextlib.suppress(psutil.Error):
        for process in [top := psutil.Process(pid), *top.children(recursive=True)] if pid else ():
            with contextlib.suppress(psutil.Error):
                found.update(each.path for each in process.open_files() if getattr(each, "mode", "r") != "r")
    return found
