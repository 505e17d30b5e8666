"""A run's code: which of a project's files it is, and in which repository and Python. Does blocking I/O."""
