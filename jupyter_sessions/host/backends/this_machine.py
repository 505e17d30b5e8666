"""The base of the backends whose holders run on this machine."""

from __future__ import annotations

import asyncio
import secrets
from collections.abc import Sequence

from ...holder import tree
from ...holder.stop import Stop, describe_survivors
from ...output.log import Dropped, LogReader
from ...wire.errors import not_whole, stop_failed
from ...wire.limits import DATA_BLOCK_BYTES
from ...wire.states import Exit, Leftover
from .base import Handle, Launch


class LocalBackend:
    name: str

    def __init__(self) -> None:
        self._boot_id = tree.boot_id()

    def new_handle(self) -> Handle:
        return {"backend": self.name, "token": secrets.token_hex(6), "bootId": self._boot_id}

    @staticmethod
    async def read_stream(handle: Handle, launch: Launch, name: str, offset: int) -> bytes:
        def read() -> bytes:
            stream = LogReader(str(launch.folder), name)
            stream.refresh()
            return (
                stream.read(offset, min(stream.end, offset + DATA_BLOCK_BYTES))
                if offset < stream.end
                else b""
            )

        try:
            return await asyncio.to_thread(read)
        except Dropped:
            why = "its beginning was dropped. Redirect it to a file, or raise c.SessionsApp.max_log_bytes"
            raise not_whole(launch.request.name or "", name, why) from None

    async def stop_daemons(self, handle: Handle, launch: Launch, exit: Exit, grace: float) -> None:
        if handle["bootId"] == self._boot_id and (left := await asyncio.to_thread(_end, launch, exit, grace)):
            raise stop_failed(f"{describe_survivors(left)}.")


def has_daemons(run_id: str, known: Sequence[Leftover]) -> bool:
    """Whether anything that an ended run left is alive. A daemon may have forked, and ended, since."""
    return any(tree.is_alive(each["pid"], each["started"]) for each in known) or bool(
        tree.members(None, run_id)
    )


def _end(launch: Launch, exit: Exit, grace: float) -> list[int]:
    """End a run's daemons, and return the pids that survived.

    The recorded pids are searched too, since a daemon may have cleared the run's id from its environment.
    """
    known = {(each["pid"], each["started"]) for each in exit.background}

    def members() -> list[tree.Entry]:
        heads = [entry for pid, started in known if (entry := tree.find(pid, started))]
        below = (entry for head in heads for entry in tree.members(head.pid))
        found = list(dict.fromkeys([*heads, *below, *tree.members(None, launch.run_id)]))
        known.update((entry.pid, entry.started) for entry in found)
        return found

    is_over = Stop(members, 0, term_seconds=grace).finish()
    return [] if is_over else [entry.pid for entry in members()]
