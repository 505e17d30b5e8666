"""The phases of a run, as one table. Nothing else decides which phase follows which.

pending --> starting --> running --> stopping --> ended
   |           |            |                       ^
   +-----------+------------+-----------------------+
"""

from __future__ import annotations

from enum import Enum, auto

from ..wire.states import Phase


class Event(Enum):
    START = auto()  # What it waited for has happened.
    STARTED = auto()  # It has a process.
    NOT_STARTED = auto()  # Its host died before it had a process.
    RESTART = auto()  # A shell is to be replaced.
    STOP = auto()
    STOP_FAILED = auto()  # Its process outlasted SIGKILL.
    END = auto()


TRANSITIONS: dict[Phase, dict[Event, Phase]] = {
    Phase.PENDING: {
        Event.START: Phase.STARTING,
        Event.END: Phase.ENDED,
    },
    Phase.STARTING: {
        Event.STARTED: Phase.RUNNING,
        Event.NOT_STARTED: Phase.PENDING,
        Event.STOP: Phase.STOPPING,
        Event.END: Phase.ENDED,
    },
    Phase.RUNNING: {
        Event.RESTART: Phase.STARTING,
        Event.STOP: Phase.STOPPING,
        Event.END: Phase.ENDED,
    },
    Phase.STOPPING: {
        Event.STARTED: Phase.STOPPING,  # The stop came during the start, and can now be carried out.
        Event.STOP: Phase.STOPPING,
        Event.STOP_FAILED: Phase.RUNNING,
        Event.END: Phase.ENDED,
    },
    Phase.ENDED: {
        Event.RESTART: Phase.STARTING,
    },
}

# A run in one of these has a process, or is about to. It takes a `max_sessions` place, its id and its action.
ACTIVE = frozenset({Phase.STARTING, Phase.RUNNING, Phase.STOPPING})


def allows(phase: Phase, event: Event) -> bool:
    return event in TRANSITIONS[phase]


def after(phase: Phase, event: Event) -> Phase:
    """The next phase. Raises KeyError if the phase does not allow the event, which is a bug."""
    return TRANSITIONS[phase][event]
