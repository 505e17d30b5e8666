"""`--in`, `--out` and `--err`: Python variables as a command's streams."""

from __future__ import annotations

import keyword
from argparse import Namespace
from collections.abc import Callable, Mapping
from typing import Any

from ...client.errors import UsageError
from ...client.session import Session
from ...wire.data import STREAMS
from ...wire.errors import ApiError, SessionError, did_you_mean


class Variables:
    def __init__(self, args: Namespace, user_ns: dict[str, Any], local_ns: Mapping[str, Any]) -> None:
        """Check the variables, and set the `capture` and `input` options in `args` that they imply.

        Those to be filled are deleted, so that no earlier result is mistaken for one that never comes.
        """
        self._namespace = user_ns
        self._wanted = {
            stream: name for stream in STREAMS if (name := getattr(args, stream, None)) is not None
        }
        for name in self._wanted.values():
            if not name.isidentifier() or keyword.iskeyword(name):
                raise UsageError(f'"{name}" cannot be the name of a variable.')
        if self._wanted and args.verb == "start" and args.python:
            raise UsageError("--out and --err need `run`. After `start`, call `js.get(NAME).result()`.")
        if self._wanted and args.verb == "start":
            raise UsageError("--out and --err need `run`. After `start --capture`, read `.wait().stdout`.")
        if len(set(self._wanted.values())) < len(self._wanted):
            raise UsageError("--out and --err need two variables. To merge the streams, use `2>&1`.")
        self._result = self._wanted.pop("stdout", None) if args.python else None
        if self._result and self._result not in args.command.names:  # It keeps a value that the cell reads.
            user_ns.pop(self._result, None)
        if self._wanted:
            args.capture = True
        if (name := getattr(args, "input_variable", None)) is not None:
            known = {**user_ns, **local_ns}
            if name not in known:
                raise UsageError(f'There is no variable "{name}" for --in.{did_you_mean(name, known)}')
            if known[name] is None:
                raise UsageError(f'The variable "{name}" for --in is None.')
            args.input = known[name]
        for stale in set(self._wanted.values()) - {name}:  # The input is kept until the run has had it.
            user_ns.pop(stale, None)

    def fill(self, session: Session, say: Callable[[str], None], *, has_failed: bool = False) -> None:
        """Set the variables, and delete any that cannot be set."""
        if self._result and session.succeeded:
            self._namespace[self._result] = session.result()
        for name in self._wanted.values():
            self._namespace.pop(name, None)
        for stream, name in self._wanted.items():
            try:
                data: bytes = getattr(session, stream)
            except SessionError as error:
                # The run's own failure is the better error. Under --no-check, `session` may be a failed need.
                if has_failed or (isinstance(error, ApiError) and error.code == "NOT_CAPTURED"):
                    return
                raise
            self._namespace[name] = text = data.decode(errors="replace")
            if "\ufffd" in text and text.encode() != data:
                say(f"Its {stream} is not UTF-8, so `{name}` has some bytes replaced. `.{stream}` is exact.")
