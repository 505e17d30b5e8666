"""What an admin can set. Both kinds of host read it from `c.SessionsApp`."""

from __future__ import annotations

from traitlets import Bool, Enum, Integer
from traitlets.config import Configurable

from ..time_traits import TimeTrait

MIB = 1024 * 1024


class Settings(Configurable):
    backend = Enum(
        ["holder", "terminado"],
        default_value="holder",
        help="`holder` keeps each process alive without the server; with `terminado` none outlives it.",
    ).tag(config=True)
    max_sessions = Integer(256, min=0, help="The most sessions that may be running or starting.").tag(
        config=True
    )
    max_log_bytes = Integer(
        256 * MIB, min=4096, help="The most output kept of a run. The newest is kept."
    ).tag(config=True)
    retention_bytes = Integer(1024 * MIB, min=0, help="The most output kept of all ended runs together.").tag(
        config=True
    )
    retention_days = TimeTrait(30, unit="d", help="How long an ended run's log is kept.").tag(config=True)
    retention_listed = Integer(200, min=0, help="The most ended runs of a project that the list shows.").tag(
        config=True
    )
    idle_timeout = TimeTrait(
        0, help="Seconds with no input, output or touch after which a session is closed. 0 is never."
    ).tag(config=True)
    keep_alive_limit = TimeTrait(
        None,
        help="For how many seconds a job counts as server activity. None is no limit, and 0 turns that off.",
    ).tag(config=True)
    on_shutdown = Enum(
        ["keep", "stop"],
        default_value="keep",
        help="`keep` leaves commands and busy shells running and closes idle shells; `stop` stops them all.",
    ).tag(config=True)
    proxy_links = Bool(
        None,
        allow_none=True,
        help="Link to services through jupyter-server-proxy. None does so under JupyterHub, if it is there.",
    ).tag(config=True)
    standalone_idle_seconds = TimeTrait(
        60, help="How long the standalone host stays with no client and nothing running."
    ).tag(config=True)
