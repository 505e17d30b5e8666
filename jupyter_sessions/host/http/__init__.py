"""The host's routes, inside a Jupyter server or standing alone."""
