"""The shells that we can start, and how each is told what to run."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from ...wire import replies
from ...wire.create import CreateRequest
from ...wire.errors import ApiError
from . import preludes
from .base import Launch

NAMES = {"bash": "Bash", "zsh": "Zsh", "fish": "fish", "sh": "sh", "dash": "Dash"}

# Under -i these shells ignore SIGTERM, go on with `a; b` after Ctrl-C, and then exit with 0.
STOPPABLE = "set +m; trap 'exit 130' INT; trap 'exit 143' TERM; "
# Where dash would end at an error such as `${UNSET:?}`, under -i it gives a prompt. sh may be another shell.
_PRELUDES = {"fish": "", **dict.fromkeys(("sh", "dash"), f"set +i 2>/dev/null || :; {STOPPABLE}")}
# Linux refuses one argument of 128 KiB, which 44,000 CJK characters are.
MAX_ARGUMENT_BYTES = 100_000

# Programs that still count as a shell if the session's shell execs them.
_ANY_SHELL = re.compile(r"(?:(?:a|ba|da|fi|c|tc|k|mk|z|xon|pw)?sh|nu|elvish|busybox)(?:[-.\d].*)?")

_NO_RC_FILES = {"bash": ["--norc"], "zsh": ["-f"], "fish": ["--no-config"]}
_STRICT = {"bash": ["-e", "-o", "pipefail"], "zsh": ["-e", "-o", "pipefail"], "sh": ["-e"], "dash": ["-e"]}


@dataclass(frozen=True)
class Shell:
    id: str
    path: str

    def quote(self, word: str) -> str:
        if self.id == "fish":
            return "'" + word.replace("\\", "\\\\").replace("'", "\\'") + "'"
        return shlex.quote(word)

    def evaluate(self, text: str) -> str:
        # The space keeps a leading dash from being an option. fish's `eval` gives 0 if no step could start.
        return f"eval {self.quote(('true; ' if self.id == 'fish' else ' ') + text)}"

    def source(self, path: Path | str) -> str:
        return f"{'source' if self.id == 'fish' else '.'} {self.quote(str(path))}"


def _find(shell_id: str) -> Shell | None:
    own = os.environ.get("SHELL", "")
    if shell_id == "auto":
        return (_find(name) if (name := os.path.basename(own)) in NAMES else None) or _find("posix")
    if shell_id == "posix":
        return _find("bash") or _find("sh")
    if shell_id not in NAMES:
        return None
    path = shutil.which(own) if os.path.basename(own) == shell_id else None
    path = path or shutil.which(shell_id)
    return Shell(shell_id, os.path.abspath(path)) if path else None


def at(program: str) -> Shell | None:
    """The known shell whose executable is `program`, if any."""
    shell, path = _find(os.path.basename(program)), shutil.which(program)
    return shell if shell and path and os.path.samefile(shell.path, path) else None


def is_shell(program: str) -> bool:
    return _ANY_SHELL.fullmatch(program) is not None


def available() -> list[replies.Shell]:
    names = {"auto": "Your own shell", **NAMES}
    return [{"id": key, "name": name, "supportsLogin": True} for key, name in names.items() if _find(key)]


def find(shell_id: str) -> Shell:
    """Find a shell by id, or raise. `auto` is the user's shell if we know it; `posix` is bash, else sh."""
    if shell := _find(shell_id):
        return shell
    known = ", ".join(shell["id"] for shell in available())
    message = f'The shell "{shell_id}" is not available on this host. Install it, or use one of: {known}.'
    raise ApiError(400, "Invalid terminal shell", "SHELL_NOT_FOUND", message)


def for_request(request: CreateRequest) -> Shell:
    """Choose a request's shell. With --rc, a zsh user gets zsh, since their setup is in .zshrc."""
    if request.rc and request.shell == "posix" and (own := find("auto")).id == "zsh":
        return own
    return find(request.shell)


def argv(shell: Shell, launch: Launch) -> list[str]:
    request = launch.request
    rc_files = request.rc or (request.tty if request.rc_files is None else request.rc_files)
    words = [shell.path]
    if not rc_files and not request.login_shell:
        words += _NO_RC_FILES.get(shell.id, [])
    if request.login_shell:
        words.append("-l")
    setup = preludes.setup(shell.id, launch.setup, shell.evaluate, has_terminal=request.tty)
    if request.command is None:
        own = f"{setup}exec {' '.join(map(shell.quote, words))} -i"
        return [shell.path, "-c", own] if setup else [*words, "-i"]
    # After a syntax error outside `eval`, fish 3.6 exits with 0, and dash under -i gives a prompt.
    needs_eval = shell.id == "fish" or (rc_files and shell.id in ("sh", "dash"))
    command = shell.evaluate(request.command) if needs_eval else request.command
    command = preludes.given_size(shell.id, request.env or {}) + setup + command
    strict = _STRICT.get(shell.id, []) if request.script else []
    if len(encoded := os.fsencode(command)) > MAX_ARGUMENT_BYTES // (5 if request.rc else 1):
        path = launch.folder / "command"
        path.touch(0o600)
        path.write_bytes(encoded)
        command = shell.source(path)
    if request.rc and shell.id in preludes.READS_RC_FILES:
        return _after_rc_files(shell, command, strict, launch)
    if request.rc and shell.id == "fish":
        return _after_fish_config(shell, words, command, launch)
    if rc_files:
        strict = [*strict, "-i"]
        command = _PRELUDES.get(shell.id, STOPPABLE) + command
    # A shell would take a command that starts with a dash for its own options.
    return [*words, *strict, "-c", f" {command}" if command[0] in "-+" else command]


def _after_rc_files(shell: Shell, command: str, strict: list[str], launch: Launch) -> list[str]:
    """The argv that reads rc files and then runs the command.

    It runs in a subshell, as a script, because an interactive shell would carry on after an error.
    """
    options = f"set {' '.join(strict)}; " if strict else ""
    has_terminal = launch.request.tty
    reading = preludes.rc_files(shell.id, _given(launch), has_terminal=has_terminal)
    text = f"set +m\n{reading}{STOPPABLE}({options}{shell.evaluate(command)})"
    words = [shell.path, *_NO_RC_FILES[shell.id], "-i", "-c"]
    if has_terminal:
        return [*words, text]
    # Hide stderr while the shell starts, or it would complain that it has no terminal.
    return ["/bin/sh", "-c", 'exec "$@" 9>&2 2>/dev/null', "sh", *words, f"exec 2>&9 9>&-\n{text}"]


def _after_fish_config(shell: Shell, words: list[str], command: str, launch: Launch) -> list[str]:
    has_terminal, marker = launch.request.tty, str(launch.folder / "began")
    outer, first = preludes.around_fish(_given(launch), shlex.quote(marker), has_terminal=has_terminal)
    streams = "" if has_terminal else " </dev/fd/8 >&9 8<&- 9>&-"  # fish's `read` would ignore `<&8`.
    text = f"true >{shell.quote(marker)}\n{first}{shell.evaluate(command)}{streams}"
    return ["/bin/sh", "-c", STOPPABLE + outer, "sh", *words, "-i", "-c", text]


def _given(launch: Launch) -> dict[str, str | None]:
    return {**(launch.request.env or {}), **({"PORT": str(launch.port)} if launch.port else {})}
