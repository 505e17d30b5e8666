"""Keeping IPython's own rewriting away from the text of our magics."""

from __future__ import annotations

import re

_ENDS_IN_QUESTION = re.compile(r"(\s*(?:[\w.,\[\] ]+=\s*)?)%session[ \t]+(\S.*\?)\s*", re.DOTALL)


def protect(lines: list[str]) -> list[str]:
    """Rewrite our magics as calls, since IPython takes a final `?` for help and strips `>>> ` from cells."""
    first = next((index for index, line in enumerate(lines) if line.strip()), 0)
    if lines and lines[first].lstrip().startswith("%%"):
        name, _, line = lines[first].strip().partition(" ")
        if name != "%%session":
            return lines
        return [f"get_ipython().run_cell_magic('session', {line!r}, {''.join(lines[first + 1 :])!r})\n"]
    out: list[str] = []
    start = 0  # Where the current logical line began.
    for line in lines:
        out.append(line)
        if line.endswith("\\\n"):
            continue
        if found := _ENDS_IN_QUESTION.fullmatch("".join(out[start:]).replace("\\\n", " ")):
            before = "".join(out[:start])
            if not (before.count('"""') % 2 or before.count("'''") % 2):
                out[start:] = [f"{found[1]}get_ipython().run_line_magic('session', {found[2]!r})\n"]
        start = len(out)
    return out


# Terminal IPython then judges the text as typed, and so goes on reading the body of a `%%session`.
vars(protect)["has_side_effects"] = True
