"""The local copy of a remote log, from which a new host can tell where to resume.

Remote and local offsets differ by a shift that only a gap changes. So the shift is stored, and never the
position.
"""

from __future__ import annotations

import contextlib
import os

from ....holder import torn
from ....output.log import LogWriter
from ..base import Handle, Launch


class Mirror:
    def __init__(self, handle: Handle, launch: Launch) -> None:
        self._path = launch.folder / f"{handle['token']}.shift"
        if self._path.exists():
            torn.without_last_zeros(str(launch.folder))
        self._log = LogWriter(
            str(launch.folder), launch.max_log_bytes, keeps_unread=bool(launch.request.metrics)
        )
        self._earlier = 0  # Bytes missed before this host started, or dropped by the remote log's cap.
        try:
            shift, *earlier = map(int, self._path.read_text("ascii").split())
            self._shift, self._earlier = shift, sum(earlier)
        except (OSError, ValueError):
            self._set_shift(-self._log.end)  # After a restart, the log starts with the earlier shells'.
        self.far_end = self._log.end + self._shift

    @property
    def end(self) -> int:
        return self._log.end

    @property
    def missing(self) -> int:
        """How many bytes of the remote output the copy lacks."""
        return self._earlier + self._log.unwritten

    def append(self, far_start: int, data: bytes) -> None:
        if far_start > self.far_end:
            self._earlier += far_start - self.far_end
            missed = f"{far_start - self.far_end:,} bytes of output are missing here"
            self._log.append(f"\x1b[0m\r\n[{missed}: the far log's cap dropped them.]\r\n".encode())
            self._set_shift(far_start - self._log.end)
        self._log.append(data)
        self.far_end = far_start + len(data)
        if not self._log.lost and self.far_end - self._log.end != self._shift:  # Our own disk was full.
            self._set_shift(self.far_end - self._log.end)

    def close(self) -> int:
        """Close the log, and return how many bytes at its end could not be written."""
        self._log.close()
        return self._log.lost

    def _set_shift(self, shift: int) -> None:
        self._shift = shift
        with contextlib.suppress(OSError):
            fd = os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o600)
            try:
                os.write(fd, f"{shift:<24}{self.missing:<24}".encode())  # In place, in case the disk is full.
            finally:
                os.close(fd)
