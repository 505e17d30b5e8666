"""Answering a run's prompt through the kernel's own input box, where no live terminal is drawn.

An answer reaches only the prompt that it was typed for.
"""

from __future__ import annotations

import _thread
import contextlib
import contextvars
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any

from ..client import prompts
from ..client.run import Run
from ..client.transport import Wire
from ..model.errors import SessionError

NOT_SENT = "That answer was not sent, since it may have been meant for an earlier question."


class _NoLongerAsked(BaseException):
    """Not an Exception, which ipykernel would swallow while it waits for the reply."""


class InputBox:
    def __init__(self, kernel: Any, run: Run, say: Callable[[str], None]) -> None:
        self._kernel, self._run, self._say = kernel, run, say
        self._abandoned = 0  # Boxes that we stopped waiting for. A front end may still show them.

    def ask(self, prompt: Wire, next_screen: Callable[[], Wire]) -> None:
        """It stops waiting once that prompt has gone. Until then, `next_screen` is called on a thread."""
        try:
            with _while_asked(prompt, next_screen), _watching_replies(self._kernel.session) as messages:
                question = prompt["text"] or f"Input for {self._run.name}: "
                text = (self._kernel.getpass if prompt["secret"] else self._kernel.raw_input)(question)
        except EOFError:
            self._run.type("\x04")
        except _NoLongerAsked:
            self._abandoned += 1
        else:
            if self._is_for_an_earlier_box(messages) or not prompts.answer(self._run, prompt, text):
                self._say(NOT_SENT)

    def _is_for_an_earlier_box(self, messages: dict[str, Any]) -> bool:
        """Most front ends say which request they answer. With one that does not, we take no chance."""
        parent = messages["input_reply"]["parent_header"] if "input_reply" in messages else {}
        if parent.get("msg_type") == "input_request":
            return bool(parent["msg_id"] != messages["input_request"]["header"]["msg_id"])
        is_in_doubt, self._abandoned = self._abandoned > 0, 0
        return is_in_doubt


@contextlib.contextmanager
def _while_asked(prompt: Wire, next_screen: Callable[[], Wire]) -> Iterator[None]:
    done = threading.Event()

    def withdraw(*_: object) -> None:
        if not done.is_set():
            raise _NoLongerAsked

    def watch() -> None:
        with contextlib.suppress(SessionError):
            while not done.is_set():
                screen = next_screen()
                is_over = screen["session"]["status"] == "exited" or screen["turnEnded"]
                has_moved_on = screen["prompt"] and not prompts.is_same_prompt(prompt, screen["prompt"])
                if (is_over or has_moved_on) and not done.is_set():
                    _thread.interrupt_main(signal.SIGUSR1)  # Only our handler is called; no signal is sent.
                    return

    before = signal.signal(signal.SIGUSR1, withdraw)
    try:
        run = contextvars.copy_context().run
        threading.Thread(target=run, args=(watch,), name="session-prompt", daemon=True).start()
        yield
    finally:
        done.set()
        signal.signal(signal.SIGUSR1, before)


@contextlib.contextmanager
def _watching_replies(session: Any) -> Iterator[dict[str, Any]]:
    """The kernel's last message of each type. ipykernel itself takes any reply for any request."""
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
