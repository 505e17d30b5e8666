"""The version of this release, and what its host can do."""

RELEASE = "0.1.0"

# What a host can do beyond the first release. A client never sends an option that its host would ignore.
FEATURES = (
    "phases",
    "again",
    "sameEnv",
    "private",
    "gaps",
    "read",
    "startedBy",
    "requestId",
    "slurm",
    "screens",
    "capture",
    "rc",
    "daemons",
    "queues",
    "sources",
    "onExit",
    "info",
    "checks",
    "logs",
    "watch",
)
