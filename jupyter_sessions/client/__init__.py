"""Finding a host and talking to it."""
