"""Starting a program without a fork of Python, which takes twice as long as a short command does.

`os.posix_spawn` cannot give the terminal to the new process before it runs. glibc's can, from 2.35.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import resource
import sys
from collections.abc import Iterable, Iterator

from .channel import Message

_libc = ctypes.CDLL(None)
IS_AVAILABLE = sys.platform == "linux" and hasattr(_libc, "posix_spawn_file_actions_addtcsetpgrp_np")
_SETPGROUP, _SETSIGDEF, _SETSID = 0x02, 0x04, 0x80
_Opaque = ctypes.c_long * 64  # Larger than each of glibc's structures.

Limits = dict[int, tuple[int, int]]


def resource_limits(limits: Message) -> Limits:
    """Convert the requested resource limits, leaving out any that this system lacks."""
    kinds = (
        (getattr(resource, f"RLIMIT_{name}", None), pair)
        for name, pair in limits.get("resources", {}).items()
    )
    return {kind: (_limit(soft), _limit(hard)) for kind, (soft, hard) in kinds if kind is not None}


def _limit(value: float | None) -> int:
    return resource.RLIM_INFINITY if value is None else int(value)


def spawn(launch: Message, terminal: int | None, streams: list[int], signals: Iterable[int]) -> int | None:
    """Start the command and return its pid, or None if a fork is needed.

    `signals` are reset to their defaults. Raises OSError.
    """
    limits = launch["limits"] or {}
    others = {
        kind: pair for kind, pair in resource_limits(limits).items() if pair != resource.getrlimit(kind)
    }
    nice = os.getpriority(os.PRIO_PROCESS, 0)
    can_borrow = all(_can_borrow(kind, *pair) for kind, pair in others.items())
    if not (IS_AVAILABLE and can_borrow and limits.get("nice", nice) == nice):
        return None
    argv, env = _strings(launch["argv"]), _strings(list(map("=".join, launch["env"].items())))
    actions, attributes, defaults, pid = _Opaque(), _Opaque(), _Opaque(), ctypes.c_int()
    _libc.posix_spawn_file_actions_init(actions)
    _libc.posix_spawnattr_init(attributes)
    try:
        for number in signals:
            _libc.sigaddset(defaults, number)
        _libc.posix_spawnattr_setsigdefault(attributes, defaults)
        _libc.posix_spawnattr_setflags(attributes, _SETSIGDEF | (_SETSID if terminal is None else _SETPGROUP))
        if terminal is not None:
            _libc.posix_spawn_file_actions_addtcsetpgrp_np(actions, terminal)
        for target, fd in enumerate(streams):
            _libc.posix_spawn_file_actions_adddup2(actions, fd, target)
        with _borrowed(launch["cwd"], limits.get("umask"), others):
            error = _libc.posix_spawn(ctypes.byref(pid), argv[0], actions, attributes, argv, env)
    finally:
        _libc.posix_spawn_file_actions_destroy(actions)
    if error:
        raise OSError(error, os.strerror(error), launch["argv"][0])
    return pid.value


def _can_borrow(kind: int, soft: int, hard: int) -> bool:
    """Whether we can safely take on this limit for a moment, so that the new process inherits it."""
    is_valid = hard == resource.getrlimit(kind)[1] and (hard < 0 or 0 <= soft <= hard)
    return is_valid and (kind == resource.RLIMIT_CORE or (kind == resource.RLIMIT_NOFILE and soft >= 64))


def _strings(texts: list[str]) -> ctypes.Array[ctypes.c_char_p]:
    encoded = os.fsencode("\0".join(texts)).split(b"\0") if texts else []  # One call, not one for each.
    if len(encoded) != len(texts):
        raise ValueError("embedded null byte")
    return (ctypes.c_char_p * (len(encoded) + 1))(*encoded)


@contextlib.contextmanager
def _borrowed(cwd: str, umask: int | None, limits: Limits) -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        os.chdir(cwd)
        undo.callback(os.chdir, "/")
        if umask is not None:
            undo.callback(os.umask, os.umask(int(umask)))
        for kind, pair in limits.items():
            undo.callback(resource.setrlimit, kind, resource.getrlimit(kind))
            resource.setrlimit(kind, pair)
        yield
