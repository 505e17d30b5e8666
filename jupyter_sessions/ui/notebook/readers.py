"""Programs that show a kernel's output, and ignore a display's updates."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from typing import Any

from ...client.output import Download
from ...client.run import Run
from ...display import status
from ...display.cell import Bundle
from ...display.options import DisplayOptions
from ...output.plain import PlainText
from .live import LiveDisplay


def is_voila() -> bool:
    return "VOILA_REQUEST_URL" in os.environ or os.environ.get("SERVER_SOFTWARE", "").startswith("voila")


@functools.cache
def only_prints() -> bool:
    """Whether jupyter console or `papermill --log-output` started this kernel. Neither says so itself."""
    words = _command_line(os.getppid())
    programs = {os.path.basename(word).replace("_", "-") for word in words[:3]}
    return "jupyter-console" in programs or ("papermill" in programs and "--log-output" in words)


def _command_line(pid: int) -> list[str]:
    """Read it from /proc where there is one, to spare each kernel's first run the import of psutil."""
    with contextlib.suppress(OSError), open(f"/proc/{pid}/cmdline", "rb") as file:
        return os.fsdecode(file.read()).split("\0")
    import psutil

    with contextlib.suppress(psutil.Error):
        return psutil.Process(pid).cmdline()
    return []


class PrintedDisplay(LiveDisplay):
    """Prints the output as it comes, and then the status line, all as plain text."""

    def __init__(self, shell: Any, run: Run, display: DisplayOptions, turn: str | None = None) -> None:
        super().__init__(shell, run, display, turn)
        self._plain, self._q, self._last = PlainText(), 0, "\n"
        self._bundle_of_turn: Bundle | None = None

    def show(self, bundle: Bundle | None = None) -> None:
        self._bundle_of_turn = bundle
        if bundle is None and not self.display.quiet:
            with self._publishing:
                download = Download(self.run, raw=True, since=self._q)
                for text in filter(None, map(self._plain.feed, download)):
                    print(text, end="", flush=True)
                    self._last = text[-1]
                self._q = download.q or 0

    def stay_live(self) -> None:
        if self._bundle_of_turn is not None:
            print(self._bundle_of_turn["text/plain"])
        elif self.screen is not None:
            display = self.display
            line = status.one_line(self.screen["session"], plain=display.plain, note=display.note)
            print("\n" * (self._last != "\n") + line)
        sys.stdout.flush()
