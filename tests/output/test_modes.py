import pytest

from jupyter_sessions.output.modes import STEP_BYTES, Modes, in_force
from tests.output.test_reading import log_of


def sequences(codes):
    return b"".join(b"\x1b" + code.encode() for code in codes.split())


@pytest.mark.parametrize(
    ("printed", "left"),
    [
        ("[?1049h [?1h [?25l [?2004h", "[?1h [?25l [?1049h [?2004h"),
        ("[?25l [?25h [?25l", "[?25l"),
        ("[?25h [?25l [?25h [?1049l", ""),
        ("[?1006;1000h [?1002h", "[?1002h [?1006h"),
        ("[?1049h [?47l [?1002h [?1000l", ""),
        ("[?1049h [?1h c [?2004h", "[?2004h"),
        ("[?1049h [?1h [?25l [!p", "[?1049h"),
        ("[?2031h [?2026h [?;h [1h", ""),
    ],
)
def test_the_last_change_of_each_mode_counts(printed, left):
    assert in_force(sequences(printed)) == sequences(left)
    modes = b""
    for code in printed.split():
        modes = in_force(sequences(code), modes)
    assert modes == sequences(left)


@pytest.mark.parametrize("before_the_border", range(9))
def test_a_mode_is_found_across_two_steps(tmp_path, before_the_border):
    data = b"x" * (STEP_BYTES - before_the_border) + b"\x1b[?1049h" + b"x" * STEP_BYTES
    modes = Modes(log_of(tmp_path, data).log, 0)
    modes.step()
    modes.step()
    assert modes.at(len(data)) == "\x1b[?1049h"


def test_modes_are_forgotten_where_the_cap_dropped_unread_output(tmp_path):
    data = b"\x1b[?1049h" + b"x" * 3 * STEP_BYTES
    log = log_of(tmp_path, data).log
    modes = Modes(log, 0)
    modes.step()
    log_of(tmp_path, b"\x1b[?1049l" + b"x" * STEP_BYTES, cap=STEP_BYTES // 2)
    log.refresh()
    assert modes.at(log.end) == ""
    modes.step()
    assert modes.at(log.end) == ""
