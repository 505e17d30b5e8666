"""The loop that keeps one command: its output, input, deadline, stop and exit.

It never waits for a host. A holder runs it as a process of its own; the terminado backend runs it on a
thread of the server. The exit is reported once, after the last output and, on a stop, the last descendant.
"""

from __future__ import annotations

import contextlib
import math
import os
import selectors
import signal
import socket
import time
from collections.abc import Callable

from ..output.log import LogWriter
from . import channel, exit_file, tree
from .channel import Message
from .child import Child, set_size
from .ending import Ending
from .inbox import Inbox
from .intake import Intake

# After the command's exit, for a `tee` to write its last lines and a `nohup` to get going.
LINGER_SECONDS = 0.1
FAREWELL_SECONDS = 1  # For a host to take the last messages. It can also read the exit file.

READ, WRITE = selectors.EVENT_READ, selectors.EVENT_WRITE


class Keeper:
    def __init__(
        self,
        launch: Message,
        child: Child,
        exit_fd: int,
        terminal: tuple[int, int] | None,
        listener: socket.socket | None = None,
    ) -> None:
        """`terminal` is the master and the slave. Later hosts connect through `listener`."""
        self._launch, self._child, self._exit_fd, self._listener = launch, child, exit_fd, listener
        self._master = terminal[0] if terminal else None
        self._slave = terminal[1] if terminal else None
        self._outputs = [terminal[0]] if terminal else child.pipes[:2]
        input_fd = terminal[0] if terminal else next(iter(child.pipes[2:]), None)
        for fd in [*self._outputs, *child.pipes]:
            os.set_blocking(fd, False)
        self._inbox = Inbox(input_fd, self._slave, self._send)
        self._intake: Intake | None = None  # None while parked: the shell before ours still has the log.
        self._started = tree.look_up(child.pid)
        self._deadline = math.inf if launch["timeout"] is None else time.monotonic() + launch["timeout"]
        self._ending: Ending | None = None
        self._reason = "exited"
        self._linger_ends = math.inf
        self._host: socket.socket | None = None
        self._unpacker = channel.Unpacker()
        self._unsent = bytearray()
        self._told_end = -1
        self._selector = selectors.DefaultSelector()
        self._watched: dict[int, int] = {}
        if not launch["parked"]:
            self._open_log()

    def run(self, host: socket.socket) -> None:
        self._greet(host, {})
        while not self._advance():
            self._flush()
            self._wait()
        self._finish()

    # The loop

    def _wait(self) -> None:
        readers: dict[int, Callable[[], object]] = {self._child.wake_fd: self._reap}
        if self._listener:
            readers[self._listener.fileno()] = self._accept
        if self._host:
            readers[self._host.fileno()] = self._receive
        wanted = dict.fromkeys([*readers, *(self._intake.fds if self._intake else ())], READ)
        if self._child.ended and self._child.status is None:
            del wanted[self._child.wake_fd]  # Its reporter is gone, so it is readable for ever.
        if self._host and self._unsent:
            wanted[self._host.fileno()] |= WRITE
        if self._intake and self._inbox.is_blocked and self._inbox.fd is not None:
            wanted[self._inbox.fd] = wanted.get(self._inbox.fd, 0) | WRITE
        self._watch(wanted)

        due = self._ending.due if self._ending else self._deadline
        if self._intake:
            due = min(due, self._intake.due, self._linger_ends)
        for key, events in self._selector.select(max(0, min(due - time.monotonic(), 3600))):
            if events & READ and key.fd in readers:
                readers[key.fd]()
            elif events & READ and self._intake and key.fd in self._intake.fds:
                self._intake.read(key.fd)

    def _watch(self, wanted: dict[int, int]) -> None:
        if wanted == self._watched:
            return
        for fd in self._watched:
            self._selector.unregister(fd)
        for fd, events in wanted.items():
            self._selector.register(fd, events)
        self._watched = wanted

    def _advance(self) -> bool:
        """Do what is due. True once the exit can be reported."""
        child, now = self._child, time.monotonic()
        if self._intake:
            self._inbox.write()
            self._intake.commit()
        if now >= self._deadline:
            self._deadline = math.inf
            self._stop("timeout", self._launch["grace"])
        ending = self._ending
        if ending is None:
            over = child.ended and (child.alone or now >= self._linger_ends)
        elif child.ended and child.alone:
            over, ending.due = True, math.inf
        else:
            if now >= ending.due:
                ending.advance(command_ended=child.ended)
            over = child.ended and (ending.is_over or ending.is_stuck)
            if ending.is_stuck and not child.ended:
                self._ending, self._reason = None, "exited"
                self._send({"type": "stuck"})
        return over and self._intake is not None

    def _reap(self) -> None:
        had_ended = self._child.ended
        self._child.reap()
        if self._child.ended:
            if self._ending:
                if self._child.adopts_orphans or not had_ended:  # Else it was the `ps` of our own last scan.
                    self._ending.due = 0
            elif self._child.status is None:
                self._reason = "lost"
                self._begin_ending(0).kill()
            elif self._linger_ends == math.inf:
                self._linger_ends = time.monotonic() + LINGER_SECONDS

    def _finish(self) -> None:
        assert self._intake is not None
        self._child.reap()
        self._intake.close()
        self._inbox.fail_all("the process ended before it had read it")
        status = self._child.status
        code = None if status is None else os.waitstatus_to_exitcode(status)
        exit = {
            "exitCode": code if code is not None and code >= 0 else None,
            "signal": -code if code is not None and code < 0 else None,
            "endReason": self._reason,
            "endedAt": int(time.time() * 1000),
            "lostBytes": self._intake.log.lost,
        }
        exit_file.write(self._exit_fd, exit)
        self._send({"type": "exit", "end": self._intake.log.end, "ledger": self._inbox.ledger, **exit})
        self._selector.close()
        if self._host:
            with self._host, contextlib.suppress(OSError):
                self._host.settimeout(FAREWELL_SECONDS)
                self._host.sendall(self._unsent)

    # Stopping

    def _stop(self, reason: str, grace: float) -> None:
        if self._ending:
            self._ending.hurry(grace)
        elif not self._child.ended:
            self._reason = reason
            self._begin_ending(grace)
            if self._launch["interactive"]:
                self._signal({self._foreground(), self._child.pid}, signal.SIGHUP)
            else:
                self._signal({self._foreground()}, signal.SIGINT)

    def _kill(self) -> None:
        if not (self._ending or self._child.ended):
            self._reason = "stopped"
        (self._ending or self._begin_ending(0)).kill()

    def _begin_ending(self, grace: float) -> Ending:
        self._linger_ends = math.inf
        self._ending = Ending(self._members, grace)
        return self._ending

    def _members(self) -> list[tree.Entry]:
        child = self._child
        if child.ended and child.status is None:
            return tree.members(None, self._launch["runId"])
        return tree.members(child.root, None if child.adopts_orphans else self._launch["runId"])

    def _foreground(self) -> int:
        with contextlib.suppress(OSError):
            if self._master is not None and (group := os.tcgetpgrp(self._master)) not in (
                0,
                self._child.root,
            ):
                return group
        return self._child.pid

    def _signal(self, groups: set[int], number: int) -> None:
        for group in groups if not self._child.ended else ():
            with contextlib.suppress(OSError):
                os.killpg(group, number)
                os.killpg(group, signal.SIGCONT)

    # The host

    def _greet(self, host: socket.socket, more: Message) -> None:
        host.setblocking(False)
        self._host, self._unpacker, self._told_end = host, channel.Unpacker(), -1
        self._send(
            {
                "type": "hello",
                "version": channel.VERSION,
                "pid": self._child.pid,
                "started": self._started and self._started.started,
                "root": self._child.root,
                "shell": self._launch["shell"],
                "terminal": None if self._slave is None else os.ttyname(self._slave),
                **more,
            }
        )

    def _accept(self) -> None:
        assert self._listener is not None
        with contextlib.suppress(OSError):
            host, _ = self._listener.accept()
            self._receive()  # The last host may have sent input just before it died.
            self._drop_host()
            self._greet(host, {"memo": self._launch["memo"]})

    def _drop_host(self) -> None:
        if self._host is None:
            return
        self._watch({})
        self._host.close()
        self._host = None
        self._unsent.clear()
        self._inbox.forget_host()
        if self._intake is None:  # No record names a parked shell, so no later host would find it.
            self._intake = Intake(LogWriter(os.devnull, 1), [])
            self._kill()

    def _send(self, message: Message) -> None:
        if self._host:
            self._unsent += channel.pack(message)

    def _flush(self) -> None:
        if self._host is None:
            return
        try:
            if self._unsent:
                del self._unsent[: self._host.send(self._unsent)]
            # Only the latest end matters, so a host that is not reading is not told of each.
            if self._intake and not self._unsent and self._intake.log.end != self._told_end:
                self._told_end = self._intake.log.end
                self._send({"type": "output", "end": self._told_end})
                del self._unsent[: self._host.send(self._unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self._receive()
            self._drop_host()

    def _receive(self) -> None:
        while self._host:
            try:
                data = self._host.recv(65536)
            except BlockingIOError:
                return
            except OSError:
                data = b""
            if not data:
                self._drop_host()
            for message in self._unpacker.feed(data):
                self._obey(message)
            if data.endswith(b"\n") and len(data) < 65536:
                return

    def _obey(self, message: Message) -> None:
        kind = message["type"]
        if kind == "write":
            self._inbox.add(message)
            if self._intake:
                self._inbox.write()
                self._intake.expect_echo()
        elif kind == "resize" and self._master is not None:
            with contextlib.suppress(OSError):
                set_size(self._master, message["cols"], message["rows"])
        elif kind == "stop":
            self._stop("stopped", message["grace"])
        elif kind == "kill":
            self._kill()
        elif kind == "signal":
            self._signal({self._foreground()}, message["number"])
        elif kind == "limit" and self._intake:
            self._intake.log.set_cap(message["maxLogBytes"])
        elif kind == "resume" and self._intake is None:
            self._inbox.ledger.update(message["ledger"])
            self._open_log()

    def _open_log(self) -> None:
        self._intake = Intake(LogWriter(self._launch["folder"], self._launch["maxLogBytes"]), self._outputs)
