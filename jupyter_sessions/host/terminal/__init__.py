"""A run's terminal as its viewers meet it: views, waits and turns."""
