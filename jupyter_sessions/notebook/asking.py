"""Answering a run's prompt through the kernel's own input box, where no live terminal is drawn."""

from __future__ import annotations

import _thread
import contextlib
import signal
import threading
from typing import Any

from ..client.run import Run
from ..client.transport import Wire
from ..model.errors import SessionError


class _NoLongerAsked(BaseException):
    """Not an Exception, which ipykernel would swallow while it waits for the reply."""


def ask(kernel: Any, run: Run, prompt: Wire) -> None:
    """The box is withdrawn if the run ends first, so that the cell does not wait for a pointless answer."""
    answered = threading.Event()

    def withdraw(*_: object) -> None:
        if not answered.is_set():
            raise _NoLongerAsked

    def watch() -> None:
        with contextlib.suppress(SessionError):
            while not answered.is_set():
                if run.wait(0.5)["exited"] and not answered.is_set():
                    _thread.interrupt_main(signal.SIGUSR1)  # Only our handler is called; no signal is sent.
                    return

    watcher = threading.Thread(target=watch, name="session-prompt", daemon=True)
    before = signal.signal(signal.SIGUSR1, withdraw)
    try:
        watcher.start()
        question = prompt["text"] or f"Input for {run.name}: "
        answer = (kernel.getpass if prompt["secret"] else kernel.raw_input)(question)
        answered.set()
        if not run.refresh().exit:
            run.send(answer)
    except EOFError:
        run.type("\x04")
    except _NoLongerAsked:
        pass
    finally:
        answered.set()
        signal.signal(signal.SIGUSR1, before)
