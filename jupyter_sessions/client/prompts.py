"""A run that asks for input where nobody can type. It gets end of file, and never hangs in silence."""

from __future__ import annotations

import contextlib
import sys
import time

from ..display.status import printable
from ..wire.errors import SessionError
from ..wire.replies import Wire
from . import blocking
from .run import Run
from .session import Session, SessionFailed

CHECK_SECONDS = 0.5
STILL_SECONDS = 2  # How long output must pause before each check for a program that awaits keys.
QUIET_TRIES = 10
MAX_ENDS_OF_FILE = 4  # The limit per prompt. A program that ignores this many will never go on.
LET_IT_RUN = (
    "If it was working, let it run with `run --stdin` (in Python, stdin=True), "
    "or with `start --stdin` and `wait --timeout`."
)


class Unattended:
    """Answers a run's prompts with end of file, and stops a run that keeps asking."""

    def __init__(self, run: Run, *, ends_open_input: bool = False) -> None:
        """Open standard input stays open, for a later `send`, unless `ends_open_input` is set."""
        self._run, self._ends_open_input = run, ends_open_input
        self._checked = time.monotonic()
        self._asked: str | None = None
        self._ends_of_file = 0
        self._version, self._still_since = "", time.monotonic()
        self._idle_checks = 0

    def check(self) -> None:
        if time.monotonic() - self._checked >= CHECK_SECONDS:
            self._checked = time.monotonic()
            self.answer(self._run.screen(lines=1))

    def answer(self, screen: Wire) -> None:
        run, prompt = self._run, screen["prompt"]
        if screen["hasKeyboard"]:
            return
        if prompt is None or not prompt["certain"]:
            self._check_for_keys(screen)
        if prompt is None:
            return
        if prompt["text"] != self._asked:
            self._asked, self._ends_of_file = prompt["text"], 0
        self._ends_of_file += 1
        waiting = f'"{run.name}" is waiting for input at "{printable(prompt["text"].strip())}"'
        if screen["session"]["stdin"] and not self._ends_open_input:
            if self._ends_of_file == 1:
                print(f"{waiting}. Use `send` or `attach` to answer.", file=sys.stderr, flush=True)
        elif self._ends_of_file <= MAX_ENDS_OF_FILE:
            with contextlib.suppress(SessionError):  # It may just have ended.
                run.type("\x04")
        elif prompt["certain"]:
            run.stop()
            raise SessionFailed(f"{waiting}, and nobody can type here. It was stopped.", Session(run))
        elif self._ends_of_file == MAX_ENDS_OF_FILE + 1:
            print(f"It seems that {waiting}, and nobody can type here.", file=sys.stderr, flush=True)

    def _check_for_keys(self, screen: Wire) -> None:
        """Detect an editor or menu that polls for keys. Send it end of file, and stop it if it stays idle."""
        run, now = self._run, time.monotonic()
        if screen["version"] != self._version:
            self._version, self._still_since = screen["version"], now
        if now - self._still_since < STILL_SECONDS or not screen["session"]["tty"]:
            return
        self._idle_checks = self._idle_checks + 1 if run.screen(lines=0, keys=1)["waitsForKeys"] else 0
        self._still_since, waiting = time.monotonic(), f'"{run.name}" is waiting for keys'
        if screen["session"]["stdin"] and not self._ends_open_input:
            if self._idle_checks == 1:
                print(f"{waiting}. Use `send --key` or `attach`.", file=sys.stderr, flush=True)
        elif self._idle_checks == 1:
            with contextlib.suppress(SessionError):
                run.type("\x04")
        elif self._idle_checks:
            run.stop()
            message = f"{waiting}, it seems, and nobody can type here. It was stopped. {LET_IT_RUN}"
            raise SessionFailed(message, Session(run))


def is_same_prompt(asked: Wire, now: Wire | None) -> bool:
    return now is not None and (now["text"], now["inputs"]) == (asked["text"], asked["inputs"])


def answer(run: Run, asked: Wire, text: str) -> bool:
    """Type an answer, unless the prompt has changed, and return whether it was typed.

    No part of the answer reaches a later prompt.
    """
    screen = _once_quiet(run)
    if not is_same_prompt(asked, screen["prompt"]):
        return False
    if text and screen["readsKeys"]:  # It may want one key, as `read -n1` does, or be a line editor.
        run.send(text[0], enter=False)
        screen = _once_quiet(run)
        line = "".join(span[0] for span in screen["lines"][-1]) if screen["lines"] else ""
        still_asked = (asked["text"].rstrip(), (asked["text"] + text[0]).rstrip())
        if not screen["readsKeys"] or line.rstrip() not in still_asked:
            return True
        text = text[1:]
    run.send(text)
    return True


def _once_quiet(run: Run) -> Wire:
    """Fetch the screen once the output has paused, since only then does the host detect a prompt."""
    screen = run.screen(lines=1)
    for _ in range(QUIET_TRIES):
        if screen["prompt"] or screen["readsKeys"] or run.exit:
            break
        blocking.sleep(0.1)
        screen = run.screen(lines=1)
    return screen
