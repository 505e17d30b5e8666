"""A session's state in words."""

from __future__ import annotations

import shlex
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..wire.errors import some_of
from ..wire.replies import Tone, Wire
from ..wire.states import EndReason, Exit, Result, signal_name

SYMBOLS = {"good": "✔", "bad": "✖", "live": "●", "waiting": "◌", "quiet": "■"}


@dataclass(frozen=True)
class Status:
    word: str
    tone: Tone
    detail: str = ""


_BY_READINESS: dict[str | None, tuple[str, Tone]] = {
    None: ("running", "live"),
    "waiting": ("starting", "waiting"),
    "late": ("not ready", "bad"),
    "ready": ("ready", "live"),
}


def exit_of(session: Wire) -> Exit | None:
    return Exit.from_wire(session) if session["endReason"] else None


def status_of(session: Wire) -> Status:
    exit = exit_of(session)
    if exit is None:
        return _until_the_end(session)
    if not session["hasStarted"] and exit.succeeded:
        return Status("up to date", "good")
    if not session["hasStarted"]:
        return Status("not started", "quiet" if exit.reason is EndReason.STOPPED else "bad")
    how = "" if exit.code is None else f"exit code {exit.code}"
    how = signal_name(exit.signal) if exit.signal else how
    if tally := session["sweep"]:
        how = f"{tally['counts'].get('succeeded', 0):,} of {tally['total']:,} succeeded"
    if exit.result is Result.FAILED:
        return Status("killed" if exit.signal else "failed", "bad", how)
    if exit.succeeded:
        return Status("ended as expected" if exit.code else "succeeded", "good", how)
    if exit.reason is EndReason.STOPPED:
        return Status("stopped", "quiet", how if tally else "")
    return Status("timed out" if exit.reason is EndReason.TIMEOUT else "lost", "bad")


def overall_status(session: Wire) -> Status:
    """Like `status_of`, except that a group stands as its members do, once it or any of them has come up."""
    members = session["members"] or []
    live = [each for each in members if each["phase"] != "ended"]
    if not (members and session["result"] and (live or session["result"] == Result.SUCCEEDED)):
        return status_of(session)
    detail = ", ".join(f"{each['name']} {each['word']}" for each in members)
    tones = {"live" if each["word"] == "watching" else each["tone"] for each in members}
    if "bad" in tones:
        return Status("degraded" if live else "failed", "bad", detail)
    if len(live) == len(members) and tones <= {"live", "waiting"}:
        return (
            Status("starting", "waiting", detail) if "waiting" in tones else Status("running", "live", detail)
        )
    return Status("partly running", "waiting", detail) if live else Status("stopped", "quiet", detail)


def _until_the_end(session: Wire) -> Status:
    remote = session["remote"] or {}
    if session["awaitsChange"]:
        return Status("watching", "waiting", f"for {session['waitingFor']}")
    if session["phase"] == "pending" and remote.get("state") not in ("queued", "held", "disconnected"):
        return Status("pending", "waiting", f"waiting for {session['waitingFor']}")
    if session["unreachable"]:
        return Status("unreachable", "bad", "its holder is alive, and does not answer")
    if session["phase"] == "stopping":
        return Status("stopping", "waiting")
    if (tally := session["sweep"]) and remote.get("state") not in ("queued", "disconnected"):
        failed = _failed_jobs(tally)
        detail = f"{ended_jobs(tally):,} of {tally['total']:,}" + f", {failed:,} failed" * bool(failed)
        if tally["held"]:
            return Status("held", "waiting", f"{some_of(tally['held'], 3)} changed")
        return Status("paused", "waiting", detail) if tally["paused"] else Status("running", "live", detail)
    if remote.get("state") in ("queued", "held", "disconnected"):
        return Status(remote["state"], "waiting", remote.get("detail") or "")
    if session["phase"] == "starting":
        return Status("starting", "waiting")
    return Status(*_BY_READINESS[session["readiness"]], remote.get("detail") or "")


def is_finished(session: Wire) -> bool:
    """Whether a cell that shows this run is final, since no watch will replace it."""
    return bool(session["status"] == "exited" and not session["watched"])


def has_failed(session: Wire) -> bool:
    """Whether a run failed or never started. A stop is no failure; a sweep fails with its first job."""
    if session["members"] and (overall := overall_status(session)) != status_of(session):
        return overall.tone == "bad"
    is_stop = session["result"] == Result.STOPPED and session["hasStarted"]
    is_bad = session["result"] not in (None, Result.SUCCEEDED) and not is_stop
    return is_bad or bool(session["sweep"] and _failed_jobs(session["sweep"]))


def _failed_jobs(tally: Wire) -> int:
    return sum(tally["counts"].get(state, 0) for state in ("failed", "timed out", "lost"))


def ended_jobs(tally: Wire) -> int:
    return sum(
        count
        for state, count in tally["counts"].items()
        if state not in ("pending", "running", "not started")
    )


def remarks(session: Wire, *, plain: bool = False, is_reused: bool = False) -> list[str]:
    """Sentences that add to a session's status, such as its cause and notices."""
    notices = [each for each in session["notices"] if not (is_reused and each.startswith("Run again, "))]
    found = [session["cause"]] if session["cause"] else []
    if session.get("sweep") and session["sweep"]["held"]:
        found.append(why_held(session))
    if count := session["unwrittenBytes"]:
        found.append(f"{size(count)} of its output could not be written to its log. {why_unwritten(session)}")
    if session["watched"] and session["phase"] == "ended" and session["listed"]:
        found.append("It runs again when its files change, until it is stopped.")
    return [*found, *about_leftovers(session, session["name"], plain=plain), *notices]


def why_held(session: Wire) -> str:
    return (
        f"Its waiting jobs are held, since {some_of(session['sweep']['held'], 3)} changed. Put that back, or "
        f"go on with the new code: `queue {shlex.quote(session['name'])} --resume`. To edit during a sweep, "
        f"start it with --snapshot.{' Its target must have the same code.' * bool(session.get('on'))}"
    )


def why_unwritten(session: Wire) -> str:
    there = ", or did the target's log drop it while disconnected" if session["on"] else ""
    return f"Is the disk full{there}?"


def about_leftovers(session: Wire, key: str, *, plain: bool = False) -> Iterator[str]:
    """Sentences on what a run left in the background. `key` is the name or id that finds it."""
    stop = f"stop --daemons {shlex.quote(key)}"
    sentences = {
        "hung-up": "Hung up in the background as the command ended: {}. "
        "End the command with `wait`, or use `%session start`.",
        "left-running": "It has left running: {}. `{}` ends that.",
        "stopped": "Its daemons have been stopped: {}.",
    }
    for fate, sentence in sentences.items():
        found = [each for each in session.get("background", ()) if each["fate"] == fate]
        if names := [each["name"] + f" (pid {each['pid']})" * (not plain) for each in found]:
            yield sentence.format(", ".join(names), stop)


def seconds_of(session: Wire, now_ms: float | None = None) -> float:
    if not session["hasStarted"]:
        return 0.0
    end: float = session["endedAt"] or now_ms or time.time() * 1000
    earlier: int = session["sweep"]["earlierMs"] if session["sweep"] else 0
    return (earlier + max(0.0, end - float(session["startedAt"]))) / 1000


def duration(seconds: float) -> str:
    if seconds < 59.5:
        return f"{seconds:.1f} s" if seconds < 9.95 else f"{seconds:.0f} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest} s"
    hours, minutes = divmod(minutes, 60)
    return f"{hours} h {minutes} min" if hours < 48 else f"{hours // 24} days"


def size(count: float) -> str:
    for unit in ("bytes", "kB", "MB"):
        if count < 999.5:
            return f"{count:.0f} {unit}" if count >= 10 or unit == "bytes" else f"{count:.1f} {unit}"
        count /= 1000
    return f"{count:.1f} GB"


def printable(text: str) -> str:
    """Make text safe to show on one line, with no control characters."""
    return "".join(c if c.isprintable() or c == "\u200d" else " " if c.isspace() else "?" for c in text)


def one_line(session: Wire, *, plain: bool = False, note: str = "") -> str:
    status = overall_status(session)
    elapsed = (
        duration(seconds_of(session)) if session["hasStarted"] and not (plain or session["members"]) else ""
    )
    parts = [session["name"], status.word, status.detail, elapsed]
    links = session["urls"][:3] if session["status"] == "running" and not plain else []
    parts += [*links, *remarks(session, plain=plain, is_reused=bool(note)), note]
    return printable(f"{SYMBOLS[status.tone]} {' · '.join(filter(None, parts))}")


def joined(session: Wire, differs: Sequence[str], *, plain: bool) -> str:
    """The message for a caller who joined an existing run."""
    if session["phase"] == "pending":
        state = f"is waiting for {session['waitingFor']}"
    elif plain or not session["hasStarted"]:
        state = "had already been started"
    else:
        state = f"started {duration(max(0, time.time() - session['startedAt'] / 1000))} ago"
    return printable(f'Joined "{session["name"]}", which {state}. {difference(differs)}'.rstrip())


def difference(differs: Sequence[str]) -> str:
    return f"Its environment differs from yours in {some_of(differs)}." if differs else ""


def not_started(session: Wire) -> str:
    """A sentence on why a run never started, which names the run once."""
    name, cause = f'"{session["name"]}"', str(session["cause"] or "")
    return cause if cause.startswith(name) else f"{name} did not start. {cause}".rstrip()
