"""A time may have a unit, wherever one is taken."""

from datetime import timedelta

import pytest
from traitlets import TraitError

import jupyter_sessions as js
from jupyter_sessions.client.errors import UsageError
from jupyter_sessions.host.settings import Settings
from jupyter_sessions.ui.commands import verbs
from jupyter_sessions.wire import times
from tests.support.steps import IDLE


def test_units():
    texts = ["90", "90s", "1.5m", "2h", "7d", "1e3"]
    assert list(map(times.parse, texts)) == [90, 90, 90, 7200, 604_800, 1000]


@pytest.mark.parametrize("text", ["", "m", "-1h", "5ms", "1w", "infs", "nan", "1h30m", "2H"])
def test_what_is_no_time_is_refused(text):
    with pytest.raises(ValueError, match="such as 90s"):
        times.parse(text)


def test_in_options_and_settings():
    args = verbs.parse("js", ["run", "--timeout", "2h", "--grace", "3", "--ready-timeout", "1m", "build"])
    assert (args.timeout, args.grace, args.ready_timeout) == (7200, 3, 60)
    settings = Settings(idle_timeout="15m", retention_days="12h", keep_alive_limit=5)
    assert (settings.idle_timeout, settings.retention_days, settings.keep_alive_limit) == (900, 0.5, 5)
    assert Settings(retention_days="7").retention_days == 7
    with pytest.raises(TraitError, match='idle_timeout: "soon"'):
        Settings(idle_timeout="soon")


def test_in_python_and_in_an_action(inside, standalone):
    inside.write("jupyter-sessions.toml", f"[actions.slow]\ncommand = '{IDLE}'\ntimeout = '0.002m'")
    jobs = [js.start("slow"), js.start(command=IDLE, timeout=timedelta(milliseconds=100), grace="1m")]
    assert [each.end_reason for each in js.wait_all(jobs, "1h")] == ["timeout"] * 2
    with js.start(command=IDLE, name="idle") as job:
        with pytest.raises(js.SessionTimeout, match=r"after 0\.06 s"):
            job.wait("0.001m")
        with pytest.raises(UsageError, match='"soon" is not'):
            job.stop("soon")
