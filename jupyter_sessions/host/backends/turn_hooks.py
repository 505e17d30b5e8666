"""The hooks that end a turn of bash or zsh: at the prompt, at Ctrl-C, and at a failure under `set -e`.

The last is an ERR trap. The user's own is joined to it only for a *strict* turn: one that begins under
`set -e`, or whose text sets it.
"""

from __future__ import annotations

import re

_SHARED = r"""
_js_wraps= _js_lent=
[[ $_js_options != *e* ]] || _js_strict=1
_js_note() { _js_status=$?; return $_js_status; }
_js_unhook() {
  [ -z "$_js_wraps" ] || unset -f trap
  [ -z "$_js_lent" ] || set +E
}
_js_chain() {
  local first='{ _js_note && :; } 2>/dev/null'
  # Unlike a command, `case` leaves `$?` and the statuses of a pipe as they are for the user's trap.
  [[ -z $1 ]] || first='case $((_js_status=$?))$_js_left$_js_lent${BASH_SUBSHELL-} in *e*|*E[1-9]*) ;; *) '
  [[ $1 == *_js_status* || ( -n $1 && -z $_js_strict ) ]] || builtin trap "$first$1
    ${1:+esac}
    $2" ERR
}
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


def text(shell_id: str, command: str) -> str:
    """The shell text that sets the hooks for this command's turn."""
    strict, sourcing = ("1" if each.search(command) else "" for each in (_SETS_ERREXIT, _SOURCES_A_FILE))
    parts = [f"_js_strict={strict} _js_sourcing={sourcing}", _SHARED, _HOOKS[shell_id]]
    if _SETS_ERROR_TRAP.search(command) and not _OWN_TRAP[shell_id].search(command):
        parts.append(_TRAP_WRAPPER)
    if _SETS_ERRTRACE.search(command):  # Then `set -E` is the user's own, and stays on.
        parts.append("_js_lent=")
    return "".join(parts)
