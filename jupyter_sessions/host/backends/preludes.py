"""Shell text that runs before a command: the user's rc files, and the project's `setup`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence

_RC_FILES = {
    "bash": ["/etc/bash.bashrc", "~/.bash_profile" if sys.platform == "darwin" else "~/.bashrc"],
    "zsh": ["${ZDOTDIR:-~}/.zshenv", "/etc/zshrc", "/etc/zsh/zshrc", "${ZDOTDIR:-~}/.zshrc"],
}
READS_RC_FILES = tuple(_RC_FILES)
RC_ENDED = "An rc file ended the shell, so the command did not run."
SETUP_FAILED = "The setup failed, so the command did not run."
_QUIET = "</dev/null >&2"  # What runs first must not take a command's data, nor add to it.


def rc_files(shell_id: str, given: Mapping[str, str | None], *, has_terminal: bool) -> str:
    """Shell text that reads the user's rc files, ignoring any `exec zsh` in them.

    It needs an interactive shell, since most rc files do nothing in any other. The folder and the `given`
    variables are put back afterwards, by name, since other users can read a command line.
    """
    names = _variables(given)
    keeping = "".join(f" _js_given_{name}=${{{name}-}}" for name in names)
    restoring = "".join(
        f"unset {name}\n"
        if given[name] is None
        else f'[ "${{{name}-}}" = "$_js_given_{name}" ] || export {name}="$_js_given_{name}"\n'
        for name in names
    )
    reading = "; ".join(f"if [ -r {file} ]; then . {file}; fi" for file in _RC_FILES[shell_id])
    return f"""trap 'echo "{RC_ENDED}" >&2; builtin exit 1' EXIT
exec() {{ :; }}
_js_folder=$PWD{keeping}
{{ {reading}; }} {"" if has_terminal else _QUIET}
unset -f exec; trap - EXIT
[ "$PWD" = "$_js_folder" ] || builtin cd "$_js_folder" || builtin exit 1
{restoring}"""


def around_fish(given: Mapping[str, str | None], marker: str, *, has_terminal: bool) -> tuple[str, str]:
    """Do for fish what `rc_files` does. Returns sh's text that starts fish as "$@", and fish's first lines.

    fish reads its configuration before any text of ours, so sh notes what to put back. With no terminal,
    the command's own input and output wait on descriptors 8 and 9. `marker` is a quoted path: if fish never
    makes that file, its configuration ran another program in its place.
    """
    names = _variables(given)
    keeping = "".join(f' _js_given_{name}="${{{name}-}}"' for name in names)
    restoring = "".join(
        f"set -e -g {name}\n"
        if given[name] is None
        else f'test "${name}" = "$_js_given_{name}"; or set -gx {name} $_js_given_{name}\n'
        for name in names
    )
    outer = f"""_js_folder="$PWD"{keeping} "$@" {"" if has_terminal else f"8<&0 9>&1 {_QUIET}"}
status=$?
[ -e {marker} ] || {{ echo "{RC_ENDED}" >&2; exit 1; }}
exit $status"""
    copies = " ".join(["_js_folder", *(f"_js_given_{name}" for name in names)])
    return outer, f"builtin cd $_js_folder; or exit\n{restoring}set -e {copies}\n"


def _variables(names: Iterable[str]) -> list[str]:
    """The names that a shell can have as variables."""
    return [name for name in names if name.isascii() and name.isidentifier()]


def setup(shell_id: str, texts: Sequence[str], evaluate: Callable[[str], str], *, has_terminal: bool) -> str:
    """Shell text that runs the setup and exits at its first failure.

    It uses a trap where it can, since `set -e` would also apply inside `conda`.
    """
    if not texts:
        return ""
    steps = [f"{evaluate(text)} {'' if has_terminal else _QUIET}" for text in texts]
    if shell_id == "fish":
        return "".join(f"{step}; or exit\n" for step in steps)
    if shell_id in ("sh", "dash"):
        return f"_js_options=$-; set -e; {'; '.join(steps)}; case $_js_options in *e*) ;; *) set +e; esac\n"
    failing = f"""trap '_js_status=$?; echo "{SETUP_FAILED}" >&2; exit $_js_status' ERR"""
    checked = (f"{step}; [ $? = 0 ]" for step in steps)  # zsh's own errors in an `eval` skip the trap.
    return "\n".join([failing, *checked, "trap - ERR", ""])


def given_size(shell_id: str, env: Mapping[str, str | None]) -> str:
    """Shell text that restores the user's COLUMNS and LINES, which bash and zsh overwrite."""
    sizes = [f"{name}={value}" for name in ("COLUMNS", "LINES") if (value := env.get(name) or "").isdecimal()]
    if not sizes or shell_id not in ("bash", "zsh"):
        return ""
    return f"{'shopt -u checkwinsize; ' * (shell_id == 'bash')}export {' '.join(sizes)}; "
