"""A run on another machine. Only the remote host can end it: a lost connection never does."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ....holder import results, tree
from ....holder.capture import READER_SECONDS
from ....holder.channel import Message
from ....tasks import Tasks
from ....wire.data import STREAMS
from ....wire.errors import ApiError, stop_failed
from ....wire.states import Exit, now_ms
from ..addresses import declared_ports, own_port
from ..base import Ack, Files, Handle, Launch, Listener, Prompt, Usage
from .connection import Connection, Dropped
from .diagnosis import Unreachable
from .forwards import Forwards
from .home import Homecoming
from .mirror import Mirror
from .outbox import Outbox
from .protocol import far_key
from .tunnels import Streams

INPUT_SECONDS = 10  # How long input waits for a connection. Any later, it would surprise whoever typed it.
QUESTION_SECONDS = 3  # The most to wait for a reply that only describes the run.
STOP_TRIES = 3


class FarFiles:
    def __init__(self, connection: Connection, handle: Handle) -> None:
        self._connection, self._run = connection, handle["farRun"]
        self.folder: str = handle["farFolder"]

    async def write(self, name: str, text: str) -> None:
        try:
            await self._connection.call("file", farRun=self._run, name=name, text=text)
        except (ApiError, Dropped) as error:
            raise OSError(str(error).rstrip(".") or self._connection.problem) from None

    def remove(self, name: str) -> None:
        self._connection.send({"type": "file", "farRun": self._run, "name": name, "text": None})


class FarProcess:
    def __init__(
        self, connection: Connection, handle: Handle, launch: Launch, tasks: Tasks, job: Message | None
    ) -> None:
        """`job` is the remote host's own `remote` field, if it runs this through Slurm."""
        self.pid: int | None = None  # The remote pid would mean another process here.
        self.memo: Mapping[str, Any] | None = None
        self.ledger: Mapping[str, int] = {}
        self.machine: str | None = handle.get("machine")
        self.files: Files | None = FarFiles(connection, handle) if "farRun" in handle else None
        self._connection, self._handle, self._launch, self._tasks = connection, handle, launch, tasks
        self._key, self._job = far_key(handle), job
        self._listener: Listener | None = None
        self._mirror: Mirror | None = None  # None while parked.
        self._outbox = Outbox(self._send, is_exact=launch.request.capture)
        self._forwards = Forwards(launch.run_id, self._forward)
        self._size = {"cols": launch.request.cols, "rows": launch.request.rows}
        self._foreground_job: int | None = None
        self._owed_stop: Message | None = None
        self._owed_signal: tuple[Message, int | None] | None = None  # An unconfirmed signal, and its job.
        self._signal_is_due = False
        self._signal_ids = itertools.count()
        self._has_new_input = False  # Since the last drop.
        self._input_timeout: asyncio.TimerHandle | None = None
        self._exit: Exit | None = None
        self._home = Homecoming(connection, handle, launch)
        self._copying: tuple[Exit, asyncio.Task[None]] | None = None  # It has ended there, and not yet here.
        self._is_killed = False
        self._ended_or_dropped = asyncio.Event()
        self._consumed: dict[str, Message] = {}  # The last report for each stream, to resend after a drop.
        if launch.request.reader_pid:
            tasks.start(self._watch_reader(launch.request.reader_pid))
        if not launch.parked:
            self.resume({})

    @property
    def _is_reached(self) -> bool:
        connection = self._connection
        return connection.is_up and connection.machine == self._handle.get("machine", connection.machine)

    @property
    def _problem(self) -> str:
        """A sentence on why the run cannot be reached."""
        connection = self._connection
        if not connection.is_up:
            return connection.problem
        where, machine = connection.command.destination, self._handle["machine"]
        return f"{where} now leads to {connection.machine}, but this runs on {machine}"

    # Process

    def listen(self, listener: Listener) -> None:
        self._listener = listener
        self._report_output()
        self._report_state()
        if self._exit is not None:
            listener.on_exit(self, self._exit)

    def write(self, data: str, client: str | None, seq: int | None) -> asyncio.Future[Ack]:
        is_up, self._has_new_input = self._is_reached, True
        ack = self._outbox.add(data, client, seq, send=is_up and self._mirror is not None)
        if self._exit is not None:
            self._outbox.fail_all("the process has ended")
        elif not is_up:
            self._connection.try_now()
            self._start_input_timeout()
        return ack

    def resize(self, cols: int, rows: int) -> None:
        self._size = {"cols": cols, "rows": rows}
        self._send({"type": "resize", **self._size})

    def signal(self, number: int) -> None:
        order = {"type": "signal", "number": number, "id": next(self._signal_ids)}
        self._owed_signal, self._signal_is_due = (order, self._foreground_job), True
        if self._is_reached:
            self._send_owed_signal()
        else:
            self._connection.try_now()

    async def stop(self, grace: float | None) -> None:
        cause = "The connection keeps dropping"
        route = "POST force-kill" if grace is None else f"POST {self._key}/stop"
        body = {"sessionId": self._key} if grace is None else {"grace": grace}
        self._owed_stop = {"type": route, "body": body}
        self._is_killed |= grace is None
        if self._copying and self._exit is None:
            self._on_far_exit(self._copying[0])
        for _ in range(STOP_TRIES):
            if self._exit is not None:
                return
            try:
                await self._connection.call(route, body=body)
            except Dropped:
                continue
            except Unreachable as error:
                cause = error.cause
                break
            except ApiError as error:
                if error.status != 404:  # Somebody there has closed it, which its follower reports.
                    raise
            if self._mirror is None:
                return
            if not self._is_reached:
                cause = self._problem
            elif self._exit is None:
                self._ended_or_dropped.clear()
                await self._ended_or_dropped.wait()
        if self._exit is None and grace is None:
            # A force-kill gives up, so that a machine that is gone for good is not listed for ever.
            self._end(Exit.lost(f"{cause}, so it was given up. It may still be running there."))
        elif self._exit is None:
            message = f"{cause}. It will be stopped once the connection is back. A force-kill gives it up."
            raise stop_failed(message, owed=True)

    def resume(self, ledger: Mapping[str, int]) -> None:
        self._outbox.inherit(ledger)
        self._mirror = Mirror(self._handle, self._launch)
        self._connection.follow(self._key, self)

    def foreground_job(self) -> int | None:
        return self._foreground_job

    async def usage(self) -> Usage | None:
        reply = await self._get(f"sessions/{self._key}")
        return None if reply.get("cpuSeconds") is None else Usage(reply["cpuSeconds"], reply["memoryBytes"])

    async def ports(self) -> set[int]:
        declared = declared_ports(self._launch)
        reply = await self._ask("ports", key=self._key, expected=[self._far_port(port) for port in declared])
        found = set(reply.get("ports", ()))
        return found | {port for port in declared if self._far_port(port) in found}

    def note_consumed(self, name: str, offset: int | None, *, close: bool) -> None:
        body = {"name": name, "offset": offset, "close": close}
        self._consumed[name] = {"type": f"POST {self._key}/consumed", "body": body}
        self._connection.send(self._consumed[name])

    async def _watch_reader(self, pid: int) -> None:
        """Tell the remote holder once the local reader has died, which it cannot see for itself."""
        reader = tree.look_up(pid)
        while reader and self._exit is None and tree.is_alive(pid, reader.started):
            await asyncio.sleep(READER_SECONDS)
        for name in STREAMS if self._exit is None else ():
            self.note_consumed(name, None, close=False)

    async def prompt(self, *, closely: bool = False) -> Prompt | None:
        reply = await self._get(f"{self._key}/screen", lines=1, keys=int(closely))
        if reply.get("waitsForKeys"):
            return Prompt(False, line_mode=False, echo=False, is_idle=True)
        asked = reply.get("prompt")
        return asked and Prompt(asked["certain"] or None, line_mode=True, echo=not asked["secret"])

    async def detach(self) -> None:
        if self._mirror is None:  # No record names a parked shell, so no later host would find it.
            self._release()
        self._listener = None
        self._stop_following("the host is shutting down")
        await self._forwards.close()

    # Follower

    def on_connect(self) -> None:
        assert self._mirror is not None
        if not self._is_reached:  # That machine's host would say that it knows no such run.
            self._report_state()
            return
        self._cancel_input_timeout()
        self._send({"type": "follow", "offset": self._mirror.far_end})
        self._send({"type": "resize", **self._size})
        self._outbox.send_all()
        for owed in filter(None, [*self._consumed.values(), self._owed_stop]):
            self._connection.send(owed)
        self._report_state()

    def on_disconnect(self) -> None:
        self._signal_is_due = True
        if self._has_new_input and not self._outbox.is_empty:  # Reconnect now, before the input times out.
            self._connection.try_now()
        self._has_new_input = False
        self._ended_or_dropped.set()
        self._start_input_timeout()
        self._report_state()

    def on_message(self, message: Message, data: bytes) -> None:
        assert self._mirror is not None
        kind = message["type"]
        if kind == "output":
            self._mirror.append(message["offset"], data)
            self._report_output()
        elif kind == "ack":
            self._outbox.on_ack(message)
        elif kind == "foreground":
            self._foreground_job = message["group"]
            self._send_owed_signal()
        elif kind == "signalled":
            if self._owed_signal is not None and self._owed_signal[0]["id"] == message["id"]:
                self._owed_signal = None
        elif kind == "job":
            self._job = message["remote"]
            self._report_state()
        elif kind == "exit":
            exit = Exit.from_wire(message)
            self._handle.update({"edited": message["edited"]} if message.get("edited") else {})
            if self._launch.request.names_files and "results" in message:
                results.write(str(self._launch.folder), message["results"])
            self._on_far_exit(replace(exit, at=min(exit.at - self._connection.clock_lead_ms, now_ms())))

    def _on_far_exit(self, exit: Exit) -> None:
        """The run ends here once its results are home. Until then, a later host hears of the exit again."""

        async def bring_home() -> None:
            ending = await self._home.finish(exit)
            self._copying = None
            self._end(ending)

        if not self._home.has_work:
            self._end(exit)
        elif self._is_killed:
            self._end(self._home.given_up(exit, "It was force-killed."))
        elif self._copying is None:
            self._copying = exit, self._tasks.start(bring_home())
            self._report_state()

    def _send(self, message: Message, data: bytes = b"") -> None:
        self._connection.send({**message, "run": self._key}, data)

    def _send_owed_signal(self) -> None:
        """Send the pending signal, unless another job has come to the foreground meanwhile."""
        if self._owed_signal is None or not self._signal_is_due:
            return
        order, job = self._owed_signal
        if job == self._foreground_job:
            self._signal_is_due = False
            self._send(order)
        else:
            self._owed_signal = None

    async def _ask(self, kind: str, **fields: Any) -> Message:
        """Query the remote host about this run. Returns {} if there is no answer."""
        if self._is_reached and self._exit is None:
            with contextlib.suppress(ApiError, Dropped, TimeoutError):
                async with asyncio.timeout(QUESTION_SECONDS):
                    return await self._connection.call(kind, **fields)
        return {}

    async def _get(self, path: str, **query: object) -> Message:
        reply: Message = json.loads((await self._ask(f"GET {path}", query=query)).get("data", "{}"))
        return reply

    def _far_port(self, port: int) -> int:
        """Map a port to the remote one, which differs if our pick for `port = "auto"` was taken there."""
        return self._handle.get("farPort") or port if port == self._launch.port else port

    def _forward(self, streams: Streams, port: int) -> None:
        address = self._job.get("address") if self._job else "localhost"
        if self._connection.tunnels is None or address is None or not self._is_reached:
            streams[1].close()
        else:
            self._connection.tunnels.open(streams, address, port)

    def _report_output(self) -> None:
        if self._listener is None or self._mirror is None:
            return
        self._listener.on_output(self._mirror.end)
        known = len(self._forwards.local)
        for port in [*declared_ports(self._launch), *map(own_port, self._listener.urls)]:
            if port is not None and self._exit is None:
                # Over ssh to this very machine, we would take the port from the service itself.
                self._forwards.add(self._far_port(port), keep_number=not self._handle.get("sharesOurPorts"))
        if len(self._forwards.local) != known:
            self._report_state()

    def _report_state(self) -> None:
        if self._listener is None:
            return
        where, job = self._connection.command.destination, self._job or {}
        state, detail = job.get("state", "running"), f"{where}, {job['detail']}" if job else where
        if self._copying and self._exit is None:
            state, detail = "running", f"{where}, copying its results back"
        if self._exit is not None:
            state = "ended"
        elif not self._is_reached:
            state, detail = "disconnected", self._problem
        local = self._forwards.local if self._exit is None else {}
        named = [*local, *declared_ports(self._launch)]
        forwards = {str(port): local[far] for port in named if (far := self._far_port(port)) in local}
        job_id = {"jobId": job["jobId"]} if "jobId" in job else {}
        self._listener.on_remote({"state": state, "detail": detail, "forwards": forwards, **job_id})

    def _start_input_timeout(self) -> None:
        def give_up() -> None:
            self._input_timeout = None
            self._outbox.fail_all(f"{self._connection.command.destination} is disconnected")

        # Piped input never times out.
        if self._input_timeout is None and self._launch.request.reader_pid is None:
            self._input_timeout = asyncio.get_running_loop().call_later(INPUT_SECONDS, give_up)

    def _cancel_input_timeout(self) -> None:
        if self._input_timeout is not None:
            self._input_timeout.cancel()
            self._input_timeout = None

    def _stop_following(self, reason: str) -> int:
        """Stop following the run, and return how many bytes are missing from the end of its log."""
        self._connection.unfollow(self._key)
        if self._copying:
            self._copying[1].cancel()
        self._cancel_input_timeout()
        self._outbox.fail_all(reason)
        self._ended_or_dropped.set()
        return self._mirror.close() if self._mirror else 0

    def _release(self) -> None:
        self._connection.release(self._key, self._handle.get("machine", self._connection.machine))

    def _end(self, exit: Exit) -> None:
        lost = exit.lost_bytes + self._stop_following("the process has ended")
        unwritten = exit.unwritten_bytes + (self._mirror.missing if self._mirror else 0)
        self._exit = replace(exit, lost_bytes=lost, unwritten_bytes=unwritten)
        self.ledger = self._outbox.ledger
        self._tasks.start(self._forwards.close())
        if self._listener is not None:
            self.listen(self._listener)
        self._release()
