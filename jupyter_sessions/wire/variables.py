"""The environment variables that hosts, holders and clients share."""

DIR_VARIABLE = "JUPYTER_SESSIONS_DIR"  # Set by the user, to keep the stores elsewhere.
SOCKET_VARIABLE = "JUPYTER_SESSIONS_SOCKET"  # Set by a host, so that what it starts can find it.
RUN_VARIABLE = "JUPYTER_SESSION_ID"  # Marks each of a run's processes with its run id.
CALL_VARIABLE, VALUE_VARIABLE = "JUPYTER_SESSION_CALL", "JUPYTER_SESSION_VALUE"  # A Python job's two files.
