"""`python -m jupyter_sessions.runner VERSION DIGEST`. The digest only makes other calls other commands."""

import sys

from . import other_python
from .job import main

sys.exit(other_python(sys.argv[1]) or main())
