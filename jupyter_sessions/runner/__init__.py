"""The program that a Python job runs. It loads a call, makes it, and stores what came of it.

A call's file is several pickles with one memo, then a pickled header, then 8 bytes with the header's
offset. A value's file is two pickles: None or a traceback, and then the value or the exception.
"""

import sys

ARGUMENTS = f" -P -m {__name__} "  # In a job's command, between Python's path and its version.
PYTHON = "{}.{}".format(*sys.version_info)


def other_python(wanted: str) -> str | None:
    """Why this Python cannot load a call that the `wanted` version pickled, if it cannot."""
    problem = f"This job needs Python {wanted}, like its caller, and {sys.executable} is Python {PYTHON}."
    return None if wanted == PYTHON else problem
