"""Whether Linux has killed something for a lack of memory."""

from __future__ import annotations

import os

from .tree import read

CGROUPS = "/sys/fs/cgroup"


def oom_kills() -> int | None:
    """The number of out-of-memory kills in our cgroup, or else on the machine. None if unknown."""
    files = ["/proc/vmstat"]
    for line in os.fsdecode(read("/proc/self/cgroup")).splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers == "memory":
            files.insert(0, f"{CGROUPS}/memory{path}/memory.oom_control")
        elif not controllers:
            files.insert(0, f"{CGROUPS}{path}/memory.events")
    for words in (read(file).split() for file in files):
        if b"oom_kill" in words:
            return int(words[words.index(b"oom_kill") + 1])
    return None
