"""What a host does besides running things: expiry, purging, recovery and shutdown."""
