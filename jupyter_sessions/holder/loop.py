"""The loop that keeps one command: its output, input, deadline, stop and exit.

It never waits for a host. The exit is reported once, after the last output and, on a stop, the last
descendant.
"""

from __future__ import annotations

import contextlib
import math
import os
import selectors
import signal
import socket
import time

from ..output.log import LogWriter
from . import channel, exit_file, leftovers, results, torn, tree
from .capture import Capture
from .channel import Message
from .child import Child, interrupt_foreground, set_size
from .host_connection import HostConnection
from .input import Input
from .listener import Listener
from .memory import oom_kills
from .output import Output
from .stop import Stop, describe_survivors

# After the command's exit, for a `tee` to write its last lines and a `nohup` to get going.
LINGER_SECONDS = 0.1
BUSY_SECONDS = 1  # How much longer they get while they are at work, or waiting for the CPU or the disk.
HANG_UP_SECONDS = 0.25  # A process that survives its hang-up this long counts as left running.
REPEAT_HANG_UP_SECONDS = 0.25  # The wait before SIGHUP is repeated. Most shells have ended by then.

WITH_THE_SERVER = "Its server ended, and no job outlives the terminado backend. Run it again."
INPUT_CUT_OFF = "The command line that piped its input ended before that input did."
OUT_OF_MEMORY = "The out-of-memory killer struck while it ran. Give it more memory, or have it use less."
READ, WRITE = selectors.EVENT_READ, selectors.EVENT_WRITE


class HolderLoop:
    """Keeps one command. `run` alternates between doing what is due and waiting on its fds."""

    def __init__(
        self,
        launch: Message,
        child: Child,
        exit_fd: int,
        terminal: tuple[int, int] | None,
        listener: Listener | None,
    ) -> None:
        """`terminal` is the master and the slave.

        Later hosts connect through `listener`. With none, the command ends with its first host.
        """
        self._launch, self._child, self._exit_fd, self._listener = launch, child, exit_fd, listener
        self._master = terminal[0] if terminal else None
        self._slave = terminal[1] if terminal else None
        self._outputs = [terminal[0]] if terminal else child.pipes[:2]
        input_fd = terminal[0] if terminal else next(iter(child.pipes[2:]), None)
        for fd in [*self._outputs, *child.pipes]:
            os.set_blocking(fd, False)
        self._input = Input(input_fd, self._slave, self._acknowledge)
        self._output: Output | None = None  # None while parked: the previous shell still owns the log.
        self._started = tree.look_up(child.pid)
        self._deadline = math.inf if launch["timeout"] is None else time.monotonic() + launch["timeout"]
        self._ending: Stop | None = None
        self._reason = "exited"
        self._cause: str | None = None
        self._oom_kills = oom_kills()
        self._hung_up: dict[tree.Entry, str] | None = None  # The leftovers that were sent SIGHUP.
        self._linger_ends = self._patience_ends = self._next_hang_up = math.inf
        self._host: HostConnection | None = None
        self._selector = selectors.DefaultSelector()
        self._watched: object = None
        if not launch["parked"]:
            self._open_log()

    def run(self, host: socket.socket) -> None:
        self._greet(host)
        while not self._advance():
            self._flush()
            self._wait()
        self._finish()

    # The loop

    def _wait(self) -> None:
        host, output = self._host, self._output
        if self._listener:
            self._listener.renew_if_asked()
        self._watch()
        due = min(self._ending.due, self._next_hang_up) if self._ending else self._deadline
        if output:
            due = min(due, output.due, self._linger_ends, output.capture.due if output.capture else due)
        if host:
            due = min(due, host.due)
        for key, events in self._selector.select(max(0, min(due - time.monotonic(), 3600))):
            if not events & READ:
                continue
            if output and key.fd in output.fds:
                output.read(key.fd)
            elif host and key.fd == host.fd:
                self._receive()
            elif key.fd == self._child.wake_fd:
                self._reap()
            elif self._listener and key.fd == self._listener.socket.fileno():
                self._accept()

    def _watch(self) -> None:
        host, outputs = self._host, self._output.wanted if self._output else None
        state = (
            host,
            host and host.is_blocked,
            outputs and tuple(outputs),
            self._input.is_blocked,
            self._listener and self._listener.socket,
        )
        if state == self._watched:
            return
        wanted = dict.fromkeys([*(outputs or ()), self._child.wake_fd], READ)
        if self._listener:
            wanted[self._listener.socket.fileno()] = READ
        if host:
            wanted[host.fd] = READ | WRITE if host.is_blocked else READ
        if outputs is not None and self._input.is_blocked and self._input.fd is not None:
            wanted[self._input.fd] = wanted.get(self._input.fd, 0) | WRITE
        self._unwatch()
        for fd, events in wanted.items():
            self._selector.register(fd, events)
        self._watched = state

    def _unwatch(self) -> None:
        for fd in list(self._selector.get_map()):
            self._selector.unregister(fd)
        self._watched = None

    def _advance(self) -> bool:
        """Do what is due. True once the exit can be reported."""
        child, now = self._child, time.monotonic()
        if self._output:
            self._input.write()
            self._output.commit()
            self._check_reader(self._output.capture)
        if now >= self._deadline:
            self._deadline = math.inf
            self._stop("timeout", self._launch["grace"])
        if now >= self._next_hang_up:
            self._repeat_hang_up()
        ending = self._ending
        if ending is None:
            over = child.ended and (child.alone or self._has_lingered(now))
        elif child.ended and child.alone:
            over, ending.due = True, math.inf
        else:
            if now >= ending.due:
                ending.advance(command_ended=child.ended)
            over = child.ended and (ending.is_over or ending.is_stuck)
            if ending.is_stuck and not child.ended:
                self._ending, self._reason = None, "exited"
                self._send({"type": "stuck"})
        return over and self._output is not None

    def _check_reader(self, capture: Capture | None) -> None:
        """Stop the command if its input's source has died, since end of file would hide the cut."""
        has_gone = capture is not None and capture.has_just_lost_its_reader()
        is_piped = self._input.has_begun and not self._launch["echo"]
        if has_gone and is_piped and self._input.fd is not None and not self._child.ended:
            self._cause = INPUT_CUT_OFF
            self._stop("stopped", self._launch["grace"])

    @property
    def _is_running(self) -> bool:
        """Whether the command is still running.

        As with `subprocess.run`, a captured run lasts while any process can write to its streams.
        """
        output, child = self._output, self._child
        return not child.ended or bool(output and output.capture and output.fds and not child.alone)

    def _has_lingered(self, now: float) -> bool:
        """Deal with processes that outlive the command: wait, send SIGHUP, wait again. True when done."""
        if self._is_running:
            return False
        if self._linger_ends == math.inf:
            self._linger_ends = now + LINGER_SECONDS
            self._patience_ends = self._linger_ends + BUSY_SECONDS
        if now < self._linger_ends:
            return False
        if self._hung_up is not None or self._launch["interactive"]:
            return True
        members = self._members()
        if now < self._patience_ends and any(tree.is_busy(entry.pid) for entry in members):
            self._linger_ends = now + BUSY_SECONDS / 20
            return False
        self._hung_up = leftovers.heads(members)
        if not self._hung_up or self._slave is None:
            return True
        with contextlib.suppress(OSError):
            os.killpg(self._child.pid, signal.SIGHUP)
            os.killpg(self._child.pid, signal.SIGCONT)
            self._linger_ends = now + HANG_UP_SECONDS
            os.tcsetpgrp(self._slave, self._child.root)  # Otherwise our exit would send a second SIGHUP.
        return now >= self._linger_ends

    def _reap(self) -> None:
        had_ended = self._child.ended
        self._child.reap()
        # Where we adopt no orphans, a later child that ends is only our own `ps`.
        if self._child.ended and self._ending and (self._child.adopts_orphans or not had_ended):
            self._ending.due = 0

    def _finish(self) -> None:
        assert self._output is not None
        self._child.reap()
        survivors = [entry.pid for entry in self._members()] if self._ending and self._ending.is_stuck else []
        self._output.close(f"\r\n[{describe_survivors(survivors)}]\r\n".encode() if survivors else b"")
        self._input.fail_all("the process ended before it had read it")
        code = os.waitstatus_to_exitcode(self._child.status)
        if self._reason == "exited" and code in (-signal.SIGKILL, 128 + signal.SIGKILL):
            self._cause = OUT_OF_MEMORY if oom_kills() != self._oom_kills else None
        exit: Message = {
            "exitCode": code if code >= 0 else None,
            "signal": -code if code < 0 else None,
            "endReason": self._reason,
            "endedAt": int(time.time() * 1000),
            "lostBytes": self._output.log.lost,
            "unwrittenBytes": self._output.log.unwritten,
            "cause": self._cause,
        }
        if self._reason == "lost":
            exit.update(exitCode=None, signal=None, cause=WITH_THE_SERVER)
        if self._output.capture:
            exit["streamBytes"] = self._output.capture.close()
        if self._hung_up:
            exit["background"] = leftovers.fates(self._hung_up, self._members())
        if self._child.used and not self._launch["wrapped"]:  # srun's usage is not the job's.
            exit["used"] = self._child.used
        if files := self._launch["files"]:
            results.note(self._launch["folder"], **files)
        ends = torn.ends(self._launch["folder"], ["log", *exit.get("streamBytes", ())])
        exit_file.write(self._exit_fd, {**exit, "ends": ends})
        last = {"end": self._output.log.end, "ledger": self._input.ledger, "survivors": survivors}
        self._send({"type": "exit", **last, **exit})
        self._selector.close()
        if self._host:
            self._host.close(flush=True)
        else:  # A host would sync it, along with others.
            torn.sync(self._launch["folder"])

    # Stopping

    def _stop(self, reason: str, grace: float) -> None:
        self._reap()  # A command that has just ended by itself keeps its own result.
        if self._ending:
            self._ending.hurry(grace)
        elif self._is_running:
            self._reason = reason
            self._begin_ending(grace)
            if self._launch["interactive"]:
                self._signal({self._foreground(), self._child.pid}, signal.SIGHUP)
                self._next_hang_up = time.monotonic() + REPEAT_HANG_UP_SECONDS
            else:
                self._signal({self._foreground()}, signal.SIGINT)

    def _repeat_hang_up(self) -> None:
        """Repeat SIGHUP to a bash at its prompt, which can miss one that arrives while it draws it."""
        self._next_hang_up = time.monotonic() + REPEAT_HANG_UP_SECONDS
        pid = self._child.pid
        if self._input.is_taken_key_by_key and self._foreground() == pid and tree.program_of(pid) == "bash":
            self._next_hang_up = math.inf
            self._signal({pid}, signal.SIGHUP)

    def _kill(self, reason: str = "stopped") -> None:
        self._reap()
        if self._is_running and not self._ending:
            self._reason = reason
        (self._ending or self._begin_ending(0)).kill()

    def _begin_ending(self, grace: float) -> Stop:
        self._linger_ends = math.inf
        self._ending = Stop(self._members, grace)
        return self._ending

    def _members(self) -> list[tree.Entry]:
        child = self._child
        return tree.members(child.root, None if child.adopts_orphans else self._launch["runId"], child.pid)

    def _foreground(self) -> int:
        with contextlib.suppress(OSError):
            group = 0 if self._master is None else os.tcgetpgrp(self._master)
            if group not in (0, self._child.root):
                return group
        return self._child.pid

    def _signal(self, groups: set[int], number: int) -> None:
        if self._child.ended:
            return
        for group in groups:
            with contextlib.suppress(OSError):
                master = self._master if number == signal.SIGINT else None
                if master is None or os.tcgetpgrp(master) != group or not interrupt_foreground(master):
                    os.killpg(group, number)
                os.killpg(group, signal.SIGCONT)

    # The host

    def _greet(self, host: socket.socket) -> None:
        self._host = HostConnection(host)
        self._send(
            {
                "type": "hello",
                "version": channel.VERSION,
                "pid": self._child.pid,
                "started": self._started and self._started.started,
                "root": self._child.root,
                "shell": self._launch["shell"],
                "terminal": None if self._slave is None else os.ttyname(self._slave),
            }
        )

    def _accept(self) -> None:
        assert self._listener is not None
        with contextlib.suppress(OSError):
            host, _ = self._listener.socket.accept()
            self._receive()  # The last host may have sent input just before it died.
            self._drop_host()
            self._greet(host)

    def _drop_host(self) -> None:
        if self._host is None:
            return
        self._unwatch()
        self._host.close()
        self._host = None
        self._input.forget_host()
        if self._output is None:  # No record names a parked shell, so no later host would find it.
            self._output = Output(LogWriter(os.devnull, 1), [])
            self._kill()
        elif self._listener is None:
            self._kill("lost")

    def _send(self, message: Message) -> None:
        if self._host:
            self._host.send(message)

    def _acknowledge(self, ack: Message) -> None:
        if self._host:
            self._host.acknowledge(ack)

    def _flush(self) -> None:
        if self._host:
            self._host.flush(self._output.log if self._output else None, self._reason == "timeout")
            if not self._host.is_open:
                self._receive()

    def _receive(self) -> None:
        if self._host:
            for message in self._host.receive():
                self._handle(message)
            if not self._host.is_open:
                self._drop_host()

    def _handle(self, message: Message) -> None:
        kind = message["type"]
        if kind == "write":
            self._input.add(message)
            if self._output:
                self._input.write()
                self._output.expect_echo()
        elif kind == "resize" and self._master is not None:
            with contextlib.suppress(OSError):
                set_size(self._master, message["cols"], message["rows"])
        elif kind == "stop":
            self._stop("stopped", message["grace"])
        elif kind == "kill":
            self._kill()
        elif kind == "signal":
            self._signal({self._foreground()}, message["number"])
        elif kind == "consumed" and self._output:
            self._unwatch()  # This may close a pipe that the selector watches.
            self._output.on_consumed(message["name"], message["offset"], close=message["close"])
        elif kind == "limit" and self._output:
            self._output.log.set_cap(message["maxLogBytes"])
        elif kind == "resume" and self._output is None:
            self._input.ledger.update(message["ledger"])
            self._open_log()

    def _open_log(self) -> None:
        launch = self._launch
        capture = Capture(launch, self._outputs) if launch["capture"] else None
        log = LogWriter(launch["folder"], launch["maxLogBytes"], keeps_unread=launch.get("hasMetrics", False))
        self._output = Output(log, self._outputs, capture)
