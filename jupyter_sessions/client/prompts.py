"""A run that asks for input where nobody can type. It gets end of file, and never hangs in silence."""

from __future__ import annotations

import contextlib
import sys
import time

from ..display.status import printable
from ..model.errors import SessionError
from .run import Run
from .session import Session, SessionFailed
from .transport import Wire

CHECK_SECONDS = 0.5
MAX_ENDS_OF_FILE = 4  # For one prompt. A program that is still there after these will never go on.


class Unattended:
    def __init__(self, run: Run, *, ends_open_input: bool = False) -> None:
        """Standard input that was left open may be for somebody's `send`, so by default it stays open."""
        self._run, self._ends_open_input = run, ends_open_input
        self._checked = time.monotonic()
        self._asked: str | None = None
        self._ends_of_file = 0

    def check(self) -> None:
        if time.monotonic() - self._checked >= CHECK_SECONDS:
            self._checked = time.monotonic()
            self.answer(self._run.screen(lines=1))

    def answer(self, screen: Wire) -> None:
        run, prompt = self._run, screen["prompt"]
        if prompt is None or screen["hasKeyboard"]:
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
