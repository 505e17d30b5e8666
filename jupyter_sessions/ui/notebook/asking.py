"""Answering a run's prompt through the kernel's own input box, where no live terminal is drawn.

An answer reaches only the prompt that it was typed for. We send the request ourselves, since the kernel's
`raw_input` cannot be called off when the run ends, and takes any reply for any request.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from typing import Any

from ...client import blocking, prompts
from ...client.run import Run
from ...wire.replies import Wire

MOVED_ON = "That question is no longer being asked. Press Enter in its box to go on to the next."
NOT_SENT = "That answer was not sent, since it was for an earlier question."
LEFT_OPEN = "That question is no longer being asked. Press Enter in its box to close it."
REFRESH_MS = 250  # How often the run's output is shown while the box is open.
END_OF_FILE = "\x04"


def can_ask(kernel: Any) -> bool:
    """Whether this call has the thread of a cell to itself: the main one, or a subshell's."""
    subshell = kernel.get_parent("shell").get("header", {}).get("subshell_id")
    is_subshell = threading.current_thread().name == f"subshell-{subshell}"
    return blocking.has_main_thread() or (is_subshell and blocking.blocks_its_thread())


class InputBox:
    def __init__(self, kernel: Any, run: Run, say: Callable[[str], None]) -> None:
        self._kernel, self._run, self._say = kernel, run, say

    def ask(self, prompt: Wire, refresh: Callable[[], Wire]) -> None:
        """Ask for input until it is given or the run ends, calling `refresh` for its screen meanwhile.

        A kernel cannot remove a box, and a second box would take keys meant for the first. So if the prompt
        is answered elsewhere, we say so, and do not send what is then entered.
        """
        request, has_moved_on = self._request(prompt), False
        while (reply := self._receive(REFRESH_MS)) is None:
            screen = refresh()
            if screen["session"]["status"] == "exited" or screen["turnEnded"]:
                self._say(LEFT_OPEN)
                return
            if screen["prompt"] and not (prompts.is_same_prompt(prompt, screen["prompt"]) or has_moved_on):
                has_moved_on = True
                self._say(MOVED_ON)
        text, parent = reply["content"].get("value", ""), reply["parent_header"]
        # Most front ends say which request they answer.
        is_stale = has_moved_on or (parent.get("msg_type") == "input_request" and parent["msg_id"] != request)
        if text == END_OF_FILE and not is_stale:
            self._run.type(END_OF_FILE)
        elif (is_stale or not prompts.answer(self._run, prompt, text)) and text:
            self._say(NOT_SENT)

    def _request(self, prompt: Wire) -> str:
        """Open a box, and return the request's id."""
        kernel = self._kernel
        sys.stdout.flush()
        sys.stderr.flush()
        while self._receive(0):  # Replies to boxes that were left open.
            pass
        content = {"prompt": prompt["text"] or f"Input for {self._run.name}: ", "password": prompt["secret"]}
        parent, client = kernel.get_parent("shell"), kernel._parent_ident["shell"]
        message = kernel.session.send(kernel.stdin_socket, "input_request", content, parent, ident=client)
        return str(message["header"]["msg_id"])

    def _receive(self, wait_ms: int) -> Any:
        socket = self._kernel.stdin_socket
        return self._kernel.session.recv(socket)[1] if socket.poll(wait_ms) else None
