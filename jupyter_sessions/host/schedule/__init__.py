"""What waits, and for what: needs, queues, sweeps and watches."""
