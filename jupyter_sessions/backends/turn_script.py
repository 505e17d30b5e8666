"""The file that a shell sources to take a turn.

Typing the command itself would break on `!`, on tabs, and on a command that reads its input. The file
prints an invisible mark before the command and another, with the status, after it. The second also comes
from the shell's prompt hook, since Ctrl-C or an error abandons the file. Both go to the terminal, whatever
`exec >log` has done, and the second gives a `tee` there a moment to catch up.
"""

from __future__ import annotations

import re

from ..output.replay import TURN_MARK
from .shells import Shell

SHELLS = ("bash", "zsh", "fish")

_POSIX = r"""
_js_turn={nonce}
_js_end() {{
  local code=$?
  [ -z "${{_js_turn-}}" ] || {{
    [ -t 1 ] || sleep 0.1
    printf '\033]7770;%s;end;%s\007' "$_js_turn" "$code" >/dev/tty
  }}
  _js_turn=
  return $code
}}
{hook}
printf '\033[{rows}A\r\033[J%s\n\033]7770;%s;begin\007' {shown} "$_js_turn" >/dev/tty
. {body}
_js_end
"""
_HOOKS = {
    # Through a variable: PROMPT_COMMAND may be exported, to a shell that lacks the function.
    "bash": r"""_js_hook=_js_end
[[ ${PROMPT_COMMAND-} == *_js_hook* ]] || PROMPT_COMMAND='${_js_hook-}'$'\n'${PROMPT_COMMAND-}""",
    "zsh": "precmd_functions=(_js_end ${precmd_functions:#_js_end})",
}
_FISH = r"""
set -g _js_turn {nonce}
function _js_end --on-event fish_postexec
  set -l code $status
  test -z "$_js_turn"; or printf '\033]7770;%s;end;%s\007' $_js_turn $code
  set -g _js_turn ''
  return $code
end
printf '\033[{rows}A\r\033[J%s\n\033]7770;%s;begin\007' {shown} $_js_turn
source {body}
_js_end
"""


def script(shell_id: str, nonce: str, command: str, body_path: str, rows: int) -> str:
    """It replaces the `rows` of the line that sourced it with the command, so that views see what runs."""
    shell = Shell(shell_id, "")
    shown = re.sub(r"[\x00-\x08\x0b-\x1f\x7f]", "?", "$ " + command.strip("\n").replace("\n", "\n> "))
    template = _FISH if shell_id == "fish" else _POSIX
    return template.format(
        nonce=nonce,
        rows=rows,
        hook=_HOOKS.get(shell_id),
        shown=shell.quote(shown),
        body=shell.quote(body_path),
    )


def keys(shell_id: str, script_path: str) -> str:
    """Ctrl-E and Ctrl-U clear a half-typed line, and the space keeps ours out of the history."""
    return f"\x05\x15 {Shell(shell_id, '').source(script_path)}\r"


def rows_of_keys(shell_id: str, script_path: str, column: int, cols: int) -> int:
    """How many rows the typed line fills, if it starts at `column`, counted from 1."""
    return 1 + (column + len(keys(shell_id, script_path).strip("\x05\x15\r")) - 2) // cols


def marks(nonce: str) -> re.Pattern[bytes]:
    """Matches either mark. Group 1 is the status, in the second."""
    return re.compile(re.escape(TURN_MARK + nonce).encode() + rb";(?:begin|end;(\d{1,3}))\x07")
