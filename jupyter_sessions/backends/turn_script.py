"""The file that a shell sources to take a turn.

Typing the command itself would break on `!`, on tabs, and on a command that reads its input. The file
prints an invisible mark before the command and another, with the status, after it. The second also comes
from the shell's prompt hook, since Ctrl-C or an error abandons the file. Both go to the terminal, whatever
`exec >log` has done, and the second gives a `tee` there a moment to catch up.

`set -e` and `set -x` are on only while the command runs: a turn's end notes them, and the next turn
restores them. Under `set -e`, a trap turns a failure into the end of the turn. The user's own
ERR trap is changed only for a *strict* turn: one that begins under `set -e`, or whose text sets it.
"""

from __future__ import annotations

import re

from ..output.replay import TURN_MARK
from .shells import Shell

SHELLS = ("bash", "zsh", "fish")

# `{ ...; } 2>/dev/null` keeps a line out of the trace, and `&& :` keeps its status from `set -e`.
_END = "{ _js_end && :; set +x; _js_return && :; } 2>/dev/null"
_POSIX = r"""
{{ _js_status=${{_js_failed:-$?}} _js_options=${{_js_options-}}$-; set +ex; }} 2>/dev/null
_js_turn={nonce} _js_failed= _js_wraps= _js_lent= _js_strict={strict} _js_sourcing={sourcing}
[[ $_js_options != *e* ]] || _js_strict=1
_js_return() {{ return $_js_status; }}
_js_note() {{ _js_status=$?; return $_js_status; }}
_js_end() {{
  _js_status=$?
  [ -n "${{_js_turn-}}" ] || return $_js_status
  _js_options=$_js_left$-
  set +e
  [ -z "$_js_wraps" ] || unset -f trap
  [ -z "$_js_lent" ] || set +E
  [ -t 1 ] || sleep 0.1
  printf '\033]7770;%s;end;%s\007' "$_js_turn" "$_js_status" >/dev/tty
  _js_turn=
  return $_js_status
}} 2>/dev/null
_js_chain() {{
  local first='{{ _js_note && :; }} 2>/dev/null'
  # Unlike a command, `case` leaves `$?` and the statuses of a pipe as they are for the user's trap.
  [[ -z $1 ]] || first='case $((_js_status=$?))$_js_left$_js_lent${{BASH_SUBSHELL-}} in *e*|*E[1-9]*) ;; *) '
  [[ $1 == *_js_status* || ( -n $1 && -z $_js_strict ) ]] || builtin trap "$first$1
    ${{1:+esac}}
    $2" ERR
}}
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
_HOOKS = {
    # The prompt's hook is a variable: PROMPT_COMMAND may be exported, to a shell that lacks the function.
    # Any ERR trap changes when a function's own fires, so ours is set only where `set -e` may come on.
    # Only `set -E` takes the trap into functions. While we lend it, the user's trap stays out of subshells.
    # Each `return` of the trap leaves one function or file, whose caller then fails in its turn.
    "bash": r"""
[[ ${PROMPT_COMMAND-} == *_js_hook* ]] || PROMPT_COMMAND='eval "${_js_hook-}"'$'\n'${PROMPT_COMMAND-}
_js_fails() {
  [[ $_js_turn && $BASH_SUBSHELL = 0 && $-$_js_left = *e* ]] && set +e && _js_left=e && (( $1 > 1 ))
}
_js_trap() {
  eval "set -- $(builtin trap -p ERR)"
  if [[ ! $_js_strict$_js_sourcing && ${3-_js_note} == *_js_note* ]]; then
    builtin trap - ERR
    return
  fi
  _js_chain "${3-}" '{ _js_fails ${#BASH_SOURCE[@]} && return $_js_status; } 2>/dev/null'
}
[[ $- == *E* ]] || _js_lent=E
set -E
_js_trap
[[ $_js_strict || ! $_js_lent ]] || { set +E; _js_lent=; }
""",
    # An interrupt abandons every file and function at once. It also spoils `$?`, which `_js_failed` keeps.
    "zsh": r"""
precmd_functions=(_js_end ${precmd_functions:#_js_end})
(( $+functions[TRAPINT] )) || TRAPINT() { { _js_leave 130; return 130; } 2>/dev/null; }
_js_leave() {
  [[ -n $_js_turn && $ZSH_SUBSHELL = 0 && -o errexit ]] || return
  _js_status=$1 _js_failed=$1
  _js_return && :
  _js_end || :
}
_js_trap() {
  local -a words=(${(z)"$(builtin trap)"})
  local own=${(Q)words[${words[(I)(|Z)ERR]:/0/1}-1]}
  (( $+functions[TRAPZERR] )) ||
    _js_chain "$own" '{ _js_leave $_js_status && set +x && kill -INT $$; } 2>/dev/null'
}
_js_trap
""",
}
# A strict command's own `trap ... ERR` would replace ours. For that turn alone, this puts ours behind it.
_TRAP_WRAPPER = """[[ -z $_js_strict ]] || { _js_wraps=1; trap() { {
  [[ -z ${ZSH_VERSION-} ]] || setopt local_options posix_traps
  builtin trap "$@" 2>&3 && { (( ${BASH_SUBSHELL-$ZSH_SUBSHELL} )) || _js_trap; }
} 3>&2 2>/dev/null; }; }
"""
_SETS_ERREXIT = re.compile(r"\bset(?:\s+[-+]\w+)*\s+-\w*e|\b(?i:err_?exit)\b")
_SOURCES_A_FILE = re.compile(r"(?<![^\s;&|({])(?:source|\.)\s")
_SETS_ERRTRACE = re.compile(r"\bset(?:\s+[-+]\w+)*\s+-\w*E|\berrtrace\b")
_SETS_ERROR_TRAP = re.compile(r"^[^#\n]*\sZ?ERR\b", re.MULTILINE)
# A trap that belongs to the function that sets it, which would then be the wrapper.
_OWN_TRAP = {
    "bash": re.compile(r"\bRETURN\b"),
    "zsh": re.compile(r"(?s)^(?=.*\bEXIT\b).*(\(\)|\bfunction\b)"),
}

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
        strict="1" if _SETS_ERREXIT.search(command) else "",
        sourcing="1" if _SOURCES_A_FILE.search(command) else "",
        hooks=_hooks(shell_id, command) if shell_id in _HOOKS else "",
        end=_END,
        shown=shell.quote(shown),
        body=shell.quote(body_path),
    )


def _hooks(shell_id: str, command: str) -> str:
    is_wrapped = _SETS_ERROR_TRAP.search(command) and not _OWN_TRAP[shell_id].search(command)
    hooks = _HOOKS[shell_id] + (_TRAP_WRAPPER if is_wrapped else "")
    return hooks + ("_js_lent=" if _SETS_ERRTRACE.search(command) else "")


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
