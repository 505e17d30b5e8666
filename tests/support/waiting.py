"""Waiting for something that sends no event."""

import shutil
import time

import psutil
import pytest

DEADLINE = 30  # Only a failing test waits this long.


def eventually(check, what="the condition", timeout=DEADLINE):
    """The first true value of `check()`."""
    deadline = time.monotonic() + timeout
    while not (value := check()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}"
        time.sleep(0.02)
    return value


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def need(program):
    """The program's path. Without it the test is skipped, which CI counts as a failure."""
    return shutil.which(program) or pytest.skip(f"{program} is not installed")
