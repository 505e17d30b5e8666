"""`%load_ext jupyter_sessions`. It starts nothing, and leaves the client's imports to the first magic."""

from __future__ import annotations

from typing import Any

from IPython.core import completer

from .magics import SessionMagics
from .transforms import protect


def load(shell: Any) -> None:
    shell.register_magics(SessionMagics)
    if protect not in shell.input_transformers_cleanup:  # `%reload_ext` calls this again.
        shell.input_transformers_cleanup.insert(0, protect)
        _add_completer(shell)


def _add_completer(shell: Any) -> None:
    if hasattr(completer, "context_matcher"):
        shell.Completer.custom_matchers.append(completer.context_matcher(priority=100)(_match))
    else:  # Colab's IPython 7 has only this older way, which cannot hide Python's own names.
        shell.set_hook("complete_command", lambda _, at: _words(at.text_until_cursor, at.symbol), re_key=".")


def _match(context: completer.CompletionContext) -> completer.SimpleMatcherResult:
    words = _words(context.text_until_cursor, context.token)
    return {"completions": [completer.SimpleCompletion(word) for word in words], "suppress": bool(words)}


def _words(text: str, token: str) -> list[str]:
    _, found, line = text.partition("%session ")
    if not found:
        return []
    from ..commands.completion import complete

    # IPython starts a new word after a colon, and replaces only that. With no match, it offers files.
    return complete(line, token, is_magic=True)
