"""`%load_ext jupyter_sessions`. It starts nothing, and leaves the client's imports to the first magic."""

from __future__ import annotations

from typing import Any

from IPython.core.completer import CompletionContext, SimpleCompletion, SimpleMatcherResult, context_matcher

from .magics import SessionMagics
from .transforms import protect


def load(shell: Any) -> None:
    shell.register_magics(SessionMagics)
    if protect not in shell.input_transformers_cleanup:  # `%reload_ext` calls this again.
        shell.input_transformers_cleanup.insert(0, protect)
        shell.Completer.custom_matchers.append(context_matcher(priority=100)(_complete))


def _complete(context: CompletionContext) -> SimpleMatcherResult:
    _, found, line = context.text_until_cursor.partition("%session ")
    if not found:
        return {"completions": []}
    from .completion import complete

    # IPython starts a new word after a colon, and replaces only that. With no match, it offers files.
    words = complete(line, context.token)
    return {"completions": [SimpleCompletion(word) for word in words], "suppress": bool(words)}
