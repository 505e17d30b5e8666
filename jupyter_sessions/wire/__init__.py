"""Requests, replies, frames and errors: plain data, with no I/O."""
