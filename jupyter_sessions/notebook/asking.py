"""Answering a run's prompt through the kernel's own input box, where no live terminal is drawn.

An answer reaches only the prompt that it was typed for.
"""

from __future__ import annotations

import _thread
import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any

from ..client import prompts
from ..client.run import Run
from ..model.errors import SessionError
from ..model.replies import Wire
from .threads import start_thread

MOVED_ON = "That question is no longer being asked. Press Enter in its box to go on to the next."
NOT_SENT = "That answer was not sent, since it was for an earlier question."


class _NoLongerAsked(BaseException):
    """Not an Exception, which ipykernel would swallow while it waits for the reply."""


class InputBox:
    def __init__(self, kernel: Any, run: Run, say: Callable[[str], None]) -> None:
        self._kernel, self._run, self._say = kernel, run, say

    def ask(self, prompt: Wire, next_screen: Callable[[], Wire]) -> None:
        """Ask for input until it is given or the run ends, calling `next_screen` on a thread meanwhile.

        A kernel cannot remove a box, and a second box would take keys meant for the first. So if the prompt
        is answered elsewhere, we say so, and do not send what is then entered.
        """
        has_moved_on = threading.Event()

        def is_over() -> bool:
            screen = next_screen()
            now = screen["prompt"]
            if now and not (prompts.is_same_prompt(prompt, now) or has_moved_on.is_set()):
                has_moved_on.set()
                self._say(MOVED_ON)
            return bool(screen["session"]["status"] == "exited" or screen["turnEnded"])

        try:
            with _until(is_over), _watching_replies(self._kernel.session) as messages:
                question = prompt["text"] or f"Input for {self._run.name}: "
                text = (self._kernel.getpass if prompt["secret"] else self._kernel.raw_input)(question)
        except EOFError:
            self._run.type("\x04")
        except _NoLongerAsked:
            pass
        else:
            is_stale = has_moved_on.is_set() or _is_for_an_earlier_box(messages)
            if (is_stale or not prompts.answer(self._run, prompt, text)) and text:
                self._say(NOT_SENT)


def _is_for_an_earlier_box(messages: dict[str, Any]) -> bool:
    """Whether the reply answers an earlier box. Most front ends say which request they answer."""
    parent = messages["input_reply"]["parent_header"] if "input_reply" in messages else {}
    ours = messages["input_request"]["header"]["msg_id"]
    return parent.get("msg_type") == "input_request" and parent["msg_id"] != ours


_WITHDRAW = getattr(signal, "SIGUSR1", signal.SIGTERM)  # Windows has no SIGUSR1.


@contextlib.contextmanager
def _until(is_over: Callable[[], bool]) -> Iterator[None]:
    done = threading.Event()

    def withdraw(*_: object) -> None:
        if not done.is_set():
            raise _NoLongerAsked

    def watch() -> None:
        with contextlib.suppress(SessionError):
            while not done.is_set():
                if is_over() and not done.is_set():
                    _thread.interrupt_main(_WITHDRAW)  # Only our handler is called; no signal is sent.
                    return

    before = signal.signal(_WITHDRAW, withdraw)
    try:
        start_thread("session-prompt", watch)
        yield
    finally:
        done.set()
        signal.signal(_WITHDRAW, before)


@contextlib.contextmanager
def _watching_replies(session: Any) -> Iterator[dict[str, Any]]:
    """Record the kernel's last message of each type, since ipykernel takes any reply for any request."""
    messages: dict[str, Any] = {}

    def noting(call: Callable[..., Any]) -> Callable[..., Any]:
        def noted(*args: Any, **kwargs: Any) -> Any:
            message = call(*args, **kwargs)
            messages[message["msg_type"]] = message
            return message

        return noted

    session.msg, session.deserialize = noting(session.msg), noting(session.deserialize)
    try:
        yield messages
    finally:
        del session.msg, session.deserialize
