"""The small processes that a host starts. They use the standard library alone."""
