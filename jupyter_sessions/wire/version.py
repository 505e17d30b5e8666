"""The version of this release, and of what its clients, hosts and relays say to each other."""

RELEASE = "0.2.0"

# Both sides must have the same. Raise it in a release whose requests an earlier host would misread or ignore.
PROTOCOL = 2

# Our clients put this before each route, so that a host of another protocol has no such route.
PROTOCOL_PATH = f"protocol/{PROTOCOL}/"
