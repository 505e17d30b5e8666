"""Input on its way to a remote run. Each has a client and a seq, so it is safe to resend after a drop."""

from __future__ import annotations

import asyncio
import itertools
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ....holder.channel import Message
from ....holder.input import record_seq
from ..base import Ack


@dataclass
class _Input:
    data: str
    client: str
    seq: int
    ack: asyncio.Future[Ack]
    times_sent: int = 0


class Outbox:
    def __init__(self, send: Callable[[Message, bytes], None], *, is_exact: bool) -> None:
        """`is_exact` is for a captured run, whose input may stand for any bytes."""
        self._is_exact = is_exact
        self.ledger: dict[str, int] = {}
        self._send = send
        self._inherited: Mapping[str, int] = {}
        self._waiting: dict[int, _Input] = {}
        self._ids = itertools.count()
        self._own_client = f"host-{secrets.token_hex(8)}"

    @property
    def is_empty(self) -> bool:
        return not self._waiting

    def inherit(self, ledger: Mapping[str, int]) -> None:
        """Take over the previous shell's ledger, which the new remote session does not have."""
        self._inherited, self.ledger = ledger, dict(ledger)

    def add(self, data: str, client: str | None, seq: int | None, *, send: bool) -> asyncio.Future[Ack]:
        key, ack = next(self._ids), asyncio.get_running_loop().create_future()
        if client is None or seq is None:
            client, seq = self._own_client, key
        self._waiting[key] = _Input(data, client, seq, ack)
        if send:
            self._send_one(key)
        return ack

    def send_all(self) -> None:
        for key in list(self._waiting):
            self._send_one(key)

    def on_ack(self, message: Message) -> None:
        item = self._waiting.pop(message["id"], None)
        if item is None:
            return
        ack = Ack(error=message["error"])
        if item.client != self._own_client and ack.error is None:
            # If we sent it twice, "duplicate" refers to our own resend, so hide that from the client.
            ack = Ack(message["duplicate"] and item.times_sent < 2, message["last"])
            record_seq(self.ledger, item.client, message["last"])
        if not item.ack.done():
            item.ack.set_result(ack)

    def fail_all(self, reason: str) -> None:
        for key, item in list(self._waiting.items()):
            doubt = ", though it may have arrived" if item.times_sent else ""
            self.on_ack({"id": key, "error": reason + doubt})

    def _send_one(self, key: int) -> None:
        item = self._waiting[key]
        if item.seq <= self._inherited.get(item.client, -1):
            self.on_ack({"id": key, "duplicate": True, "last": self.ledger.get(item.client), "error": None})
            return
        item.times_sent += 1
        header = {"type": "write", "id": key, "client": item.client, "seq": item.seq}
        self._send(header, item.data.encode(errors="surrogatepass" if self._is_exact else "replace"))
