"""Starting the standalone host for a store whose host has gone with work left to start.

While there is such work, a file beside the sockets says how. The nursery and each holder check it
as they end.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import time

from .exit_file import is_held

FILE_NAME = "takeover.json"


def start_host(folder: str, patience: float = 0) -> bool:
    """Start a host if one is needed, and return whether we did.

    `patience` is how many seconds the last host gets to release the store.
    """
    path, deadline = os.path.join(folder, FILE_NAME), time.monotonic() + patience
    with contextlib.suppress(OSError, ValueError):
        while os.path.exists(path) and is_held(os.path.join(folder, "host.lock")):
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.05)
        with open(path, "rb") as file:
            if os.fstat(file.fileno()).st_uid != os.getuid():  # It is a link into a shared folder.
                return False
            how = json.load(file)
        for number in (signal.SIGCHLD, signal.SIGINT):  # The host would inherit SIG_IGN.
            signal.signal(number, signal.SIG_DFL)
        log = os.open(how["log"], os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        subprocess.Popen(
            how["argv"],
            env=how["env"],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd="/",
            start_new_session=True,
        )
        return True
    return False
