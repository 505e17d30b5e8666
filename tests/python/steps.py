"""What the tests of Python jobs share."""


def gated(path, value=None):
    """A function that returns `value` once there is a file at `path`."""

    def wait():
        import time

        while not path.exists():
            time.sleep(0.01)
        return value

    return wait


def calls_kept(sandbox):
    return {*sandbox.sessions.glob("stores/0/calls/*"), *sandbox.sessions.glob("stores/0/inputs/*")}
