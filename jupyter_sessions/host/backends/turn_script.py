"""The file that a shell sources to take a turn.

Typing the command itself would break on `!`, on tabs, and on a command that reads its input. The file
prints an invisible mark before the command and another, with the status, after it. The second also comes
from the shell's prompt hook, since Ctrl-C or an error abandons the file. Both go to the terminal, whatever
`exec >log` has done, and the second gives a `tee` there a moment to catch up.

`set -e` and `set -x` are on only while the command runs: a turn's end notes them, and the next turn
restores them.
"""

from __future__ import annotations

import re

from ...output.replay import TURN_MARK
from . import turn_hooks
from .shells import Shell

SHELLS = ("bash", "zsh", "fish")

# `{ ...; } 2>/dev/null` keeps a line out of the trace, and `&& :` keeps its status from `set -e`.
_END = "{ _js_end && :; set +x; _js_return && :; } 2>/dev/null"
_POSIX = r"""
{{ _js_status=${{_js_failed:-$?}} _js_options=${{_js_options-}}$-; set +ex; }} 2>/dev/null
_js_turn={nonce} _js_failed=
_js_return() {{ return $_js_status; }}
_js_end() {{
  _js_status=$?
  [ -n "${{_js_turn-}}" ] || return $_js_status
  _js_options=$_js_left$-
  set +e
  _js_unhook
  [ -t 1 ] || sleep 0.1
  printf '\033]7770;%s;end;%s\007' "$_js_turn" "$_js_status" >/dev/tty
  _js_turn=
  return $_js_status
}} 2>/dev/null
_js_hook='{end}'
{hooks}
printf '\033[{rows}A\r\033[J%s\n\033]7770;%s;begin\007' {shown} "$_js_turn" >/dev/tty
_js_left=
[[ $_js_options != *x* ]] ||
  printf '%s\n' "{{ set -x; _js_return && :; }} 2>/dev/null; $(<{body})" >|{body}
[[ $_js_options != *e* ]] || set -e
_js_return && :
. {body}
{end}
"""

_FISH = r"""
set -g _js_status $status
set -g _js_turn {nonce}
function _js_return
  return $_js_status
end
function _js_end --on-event fish_postexec
  set -l code $status
  test -z "$_js_turn"; or printf '\033]7770;%s;end;%s\007' $_js_turn $code
  set -g _js_turn ''
  set -q fish_trace; and set -g _js_trace $fish_trace; and set -e fish_trace
  return $code
end
printf '\033[{rows}A\r\033[J%s\n\033]7770;%s;begin\007' {shown} $_js_turn
if set -q _js_trace[1]
  printf '%s\n' "set -g fish_trace $_js_trace" (cat {body}) >{body}
  set -e _js_trace
end
_js_return
source {body}
"""


def script(shell_id: str, nonce: str, command: str, body_path: str, rows: int) -> str:
    """Build a turn's script. It redraws the `rows` of the line that sourced it to show the command."""
    shell = Shell(shell_id, "")
    shown = re.sub(r"[\x00-\x08\x0b-\x1f\x7f]", "?", "$ " + command.strip("\n").replace("\n", "\n> "))
    template = _FISH if shell_id == "fish" else _POSIX
    return template.format(
        nonce=nonce,
        rows=rows,
        hooks="" if shell_id == "fish" else turn_hooks.text(shell_id, command),
        end=_END,
        shown=shell.quote(shown),
        body=shell.quote(body_path),
    )


def keys(shell_id: str, script_path: str) -> str:
    """The keys that source the script.

    Ctrl-E and Ctrl-U clear a half-typed line, and the leading space keeps ours out of the history.
    """
    return f"\x05\x15 {Shell(shell_id, '').source(script_path)}\r"


def rows_of_keys(shell_id: str, script_path: str, column: int, cols: int) -> int:
    """How many rows the typed line fills, if it starts at `column`, counted from 1."""
    return 1 + (column + len(keys(shell_id, script_path).strip("\x05\x15\r")) - 2) // cols


def marks(nonce: str) -> re.Pattern[bytes]:
    """A pattern for a turn's begin and end marks. Group 1 is the end mark's status."""
    return re.compile(re.escape(TURN_MARK + nonce).encode() + rb";(?:begin|end;(\d{1,3}))\x07")
