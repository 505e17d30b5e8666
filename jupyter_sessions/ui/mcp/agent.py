"""The front end for an agent. It shows nothing, and keeps what the client says for the reply."""

from __future__ import annotations

from ...client.front_end import FrontEnd

SIZE = (120, 30)


class AgentFrontEnd(FrontEnd):
    prefix = "jupyter sessions"
    can_type = False  # Keeps commands from opening a pager or an editor.
    is_attended = False
    can_attach = False
    puts_python_first = False  # The server may be installed apart from the project.

    def __init__(self) -> None:
        self.said: list[str] = []

    def size(self) -> tuple[int, int]:
        return SIZE

    def say(self, sentence: str) -> None:
        self.said.append(sentence)

    def _show_nothing(self, *args: object, **options: object) -> None:
        """Do nothing: each tool reads the output itself."""

    follow = watch = show_turn = show_bundle = report_missing = _show_nothing
