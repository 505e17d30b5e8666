"""Options that keep an ssh from prompting, and from hiding why it failed.

ssh passes none of its options on to the ssh that reaches a jump host. With no terminal, that one would
answer each password prompt with an empty line, and such attempts can lock an account. So it is run
through `bin/ssh`, which runs this file as a script, with the standard library alone.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Sequence

SSH_VARIABLE, PYTHON_VARIABLE = "JUPYTER_SESSIONS_SSH", "JUPYTER_SESSIONS_PYTHON"
STAND_IN = os.path.join(os.path.dirname(os.path.abspath(__file__)), "bin", "ssh")

_FLAGS = "46AaCfGgKkMNnqsTtVvXxYy"  # The options that take no value.


def with_errors_shown(args: Sequence[str]) -> list[str]:
    """Add options that keep ssh's errors visible, and remove -q. ssh uses the first value of an option, and
    with ControlPersist it discards a jump host's messages.
    """
    return ["-oLogLevel=INFO", "-oControlPersist=no", *_without_quiet(args)]


def _without_quiet(args: Sequence[str]) -> Iterator[str]:
    """Remove -q from ssh's options, but not from the remote command."""
    words, has_destination = iter(args), False
    for word in words:
        option = re.fullmatch(f"-([{_FLAGS}]*)(.*)", word, re.DOTALL)
        if word == "--" or (option is None and has_destination):
            yield from (word, *words)
        elif option is None:
            has_destination = True
            yield word
        elif rest := option[1].replace("q", "") + option[2]:
            yield f"-{rest}"
            if len(option[2]) == 1:
                yield next(words, "")


def argv0() -> str:
    """The argv[0] for ssh, which it runs unquoted for a ProxyJump.

    If our stand-in's path would need quoting, plain "ssh" finds it on PATH.
    """
    return STAND_IN if re.fullmatch(r"[\w./+-]+", STAND_IN) else "ssh"


if __name__ == "__main__":
    os.execv(os.environ[SSH_VARIABLE], [argv0(), "-oBatchMode=yes", *with_errors_shown(sys.argv[1:])])
