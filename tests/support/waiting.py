"""Waiting for something that sends no event."""

import shutil
import time

import psutil
import pytest

DEADLINE = 30  # Only a failing test waits this long.


def eventually(check, what="the condition", timeout=DEADLINE):
    """The first true value of `check()`."""
    began = time.monotonic()
    while not (value := check()):
        waited = time.monotonic() - began
        assert waited < timeout, f"Gave up waiting for {what}"
        time.sleep(min(0.01 + waited / 10, 0.2))  # Or long waits would slow the tests beside them.
    return value


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def need(program):
    """The program's path. Without it the test is skipped, which CI counts as a failure."""
    return shutil.which(program) or pytest.skip(f"{program} is not installed")
