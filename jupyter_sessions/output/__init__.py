"""The log, and what is read out of it: replays, terminal queries and rendered text."""
