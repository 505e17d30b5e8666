"""One run's life: admitting, starting, stopping and adopting it."""
