import re

import pytest

from tests.support.steps import IDLE, action, details, ending, prompted, python, started, try_create
from tests.support.waiting import eventually


def numbers(last):
    return "".join(f"{number}\r\n" for number in range(1, last + 1))


def settle(socket):
    """Return once the host has dealt with every frame sent so far."""
    socket.send("ping")
    socket.until("pong")


def test_a_session_that_exited_at_once_can_be_attached(api):
    key = api.command("echo quick; exit 7", cols=100, rows=30, purpose=action())
    api.wait(key)
    with api.socket() as socket:
        snapshot = socket.attach(key, cols=10, rows=10, mode="interactive")
    expected = {"t": "snapshot", "v": 3, "s": key, "history": "quick\r\n", "status": "exited", "exitCode": 7}
    settings = {"signal": None, "mode": "command", "purpose": action(), "cols": 100, "rows": 30}
    assert snapshot.items() >= {**expected, **settings}.items()


def test_q_starts_at_zero_and_rises_with_each_event(api):
    key = api.command("read x; seq 50000; exit 1")
    with api.socket() as socket:
        assert socket.attach(key, cols=10, rows=10)["q"] == 0
        socket.send("write", s=key, d="\r")
        assert ending(socket.until("exit")) == (1, None, "exited")
    qs = [frame["q"] for frame in socket.frames]
    assert qs == sorted(set(qs)) and socket.text() == "\r\n" + numbers(50_000)
    assert details(api, key).items() >= {"q": qs[-1], "cols": 80}.items()


def test_one_socket_serves_many_sessions_and_one_session_many_sockets(api):
    runs = {name: try_create(api, f"read x; seq -f {name}%g 9000").json["runId"] for name in "abc"}
    with api.socket() as first, api.socket() as second:
        for run in runs.values():
            first.attach(run)
            second.attach(run)
        for run in runs.values():
            first.send("write", s=run, d="\r")
        for socket in (first, second):
            assert {socket.until("exit")["s"] for _ in runs} == set(runs.values())
            for name, run in runs.items():
                assert socket.text(run).split() == [f"{name}{number}" for number in range(1, 9001)]


def test_a_resume_from_any_event_gives_exactly_what_followed(api):
    key = prompted(api)
    with api.socket() as first:
        first.attach(key)
        for _ in range(2):
            api.post(f"{key}/exec", command="echo é")
            api.post(f"{key}/restart")
        api.post(f"{key}/stop")
        first.until("exit")

    def stream(frames):
        return "".join(frame.get("d", f"<{frame['t']} {frame['q']}>") for frame in frames)

    assert [frame["history"] for frame in first.frames if frame["t"] == "restarted"] == ["", ""]
    for index, frame in enumerate(first.frames[:-1]):
        with api.socket() as second:
            assert second.attach(key, q=frame["q"]) == {"t": "resumed", "v": 3, "s": key, "q": frame["q"]}
            second.until("exit")
        assert stream(second.frames[1:]) == stream(first.frames[index + 1 :])


def test_a_q_from_the_future_gets_a_snapshot(api):
    with api.socket() as socket:
        assert socket.attach(api.command(IDLE), q=10**9)["t"] == "snapshot"


def test_a_view_that_stalls_holds_nobody_up_and_misses_nothing(api):
    key = api.command("read x; seq 600000")
    with api.socket() as stalled:
        stalled.attach(key)
        api.post(f"{key}/input", input="\r")
        api.wait(key)
        api.delete(key)
        assert stalled.until("error")["code"] == "CLOSED"
    assert stalled.frames[-2]["t"] == "exit" and stalled.text() == "\r\n" + numbers(600_000)


def test_history_is_at_most_512_kib_unless_more_is_asked_for(api):
    key = api.command(python(r"for n in range(9000): print('\x1b[31;1m' + '界' * 30, n)"))
    api.wait(key)
    with api.socket() as socket:
        usual, more = socket.attach(key), socket.attach(key, historyBytes=4 * 1024 * 1024)
    assert usual["truncated"] and 511 * 1024 <= len(usual["history"].encode()) <= 512 * 1024
    assert not more["truncated"] and more["history"].count("界" * 30) == 9000
    assert more["history"].endswith(usual["history"])


def drawn(api, key, **options):
    with api.socket() as socket:
        snapshot = socket.attach(key, **options)
    return snapshot["modes"] + snapshot["history"]


def test_a_snapshot_has_the_screen_and_the_modes_however_long_ago_they_were_set(api):
    key = api.shell(shell="sh")
    program = r"print('\x1b[?1049h\x1b[?1h\x1b[Htitle' + '\x1b[9Hx' * 1_000_000, 6 * 7)"
    api.post(f"{key}/input", input=python(program + "; input()") + "\r")
    api.wait(key, "x 42")
    assert re.search(r"(?s)\?1049h.*title.*x 42.*\?1h", drawn(api, key))
    assert drawn(api, key, historyBytes=0) == "\x1b[?1h\x1b[?1049h"
    api.post(f"{key}/restart", shell="sh")
    assert "?1049h" not in drawn(api, key, historyBytes=0)


def test_the_live_output_follows_a_snapshot_with_no_gap(api):
    key = api.command("seq 200000; echo ready; seq 200001 400000")
    api.wait(key, "ready")
    with api.socket() as socket:
        if socket.attach(key)["status"] == "running":
            socket.until("exit")
    seen = [int(word) for word in re.findall(r"\d+", re.sub(r"\x1b\[\d+C|\r|ready", "", socket.text()))]
    assert len(seen) > 10_000 and seen == list(range(seen[0], 400_001))


def test_a_focus_report_that_a_replay_causes_is_not_typed(api):
    key = started(api, r"printf '\033[?1004h'; echo ready; read -r x; printf 'got %q.' $x; read x")
    with api.socket() as typist, api.socket() as late:
        typist.attach(key)
        typist.send("write", s=key, d="a", seq=1)
        typist.until("ack")
        late.attach(key)
        late.send("write", s=key, d="\x1b[O", seq=1)
        late.until("ack")
        typist.send("write", s=key, d="\x1b[I")
        typist.send("write", s=key, d="\r")
        assert api.wait(key, regex=r"got (.*)\.")["match"] == r"got $'a\E[I'."


def test_split_characters_are_joined_and_invalid_bytes_replaced(api):
    key = started(api, r"stty -echo; printf 'ready\347\225'; read x; printf '\214\377!\347'")
    with api.socket() as socket:
        assert socket.attach(key)["history"] == "ready"
        socket.send("write", s=key, d="\r")
        socket.until("exit")
    assert socket.text() == "ready界\ufffd!\ufffd"


def test_attaching_twice_is_one_view_and_detaching_ends_it(api):
    key = started(api, "stty -echo; echo ready; cat")
    with api.socket() as socket:
        for name in (details(api, key)["runId"], key, key):
            socket.attach(name)
        assert details(api, key)["views"] == 1
        socket.send("write", s=key, d="once\r")
        socket.read_until("once")
        socket.send("detach", s=key)
        socket.send("write", s=key, d="unseen\r")
        api.wait(key, "unseen")
        settle(socket)
        assert (socket.text().count("once"), "unseen" in socket.text()) == (1, False)
        assert details(api, key)["views"] == 0
        socket.attach(key)
    eventually(lambda: details(api, key)["views"] == 0)


@pytest.mark.parametrize("code", ["CLOSED", "KILLED", "SUPERSEDED"])
def test_a_session_that_leaves_the_list_evicts_only_its_own_views(api, code):
    key, other = api.command(IDLE, purpose=action()), api.command("cat")
    with api.socket() as socket:
        socket.attach(key)
        socket.attach(other)
        if code == "CLOSED":
            api.delete(key)
        elif code == "KILLED":
            api.post("force-kill", sessionId=key)
        else:
            api.post(f"{key}/stop")
            api.command(IDLE, purpose=action())
        assert socket.until("error").items() >= {"s": key, "code": code, "fatal": True}.items()
        assert socket.frames[-2]["t"] == "exit"
        socket.send("write", s=other, d="still here")
        socket.read_until("still here", other)


def test_attach_checks_the_session_and_its_folder(api, folder):
    key = api.command(IDLE)
    with api.socket() as socket:
        assert socket.attach("nobody").items() >= {"code": "SESSION_NOT_FOUND", "fatal": True}.items()
        for cwd in ("/", "a\0b"):
            assert socket.attach(key, cwd=cwd).items() >= {"code": "CWD_MISMATCH", "fatal": True}.items()
        assert socket.attach(key, cwd=f"{folder}/../{folder.name}")["t"] == "snapshot"


def test_the_view_that_typed_last_sets_the_size(api):
    key = started(api, "echo ready; while read x; do echo $x $(stty size); done")
    with api.socket() as wide, api.socket() as narrow, api.socket() as watcher:
        wide.attach(key)
        watcher.attach(key, readOnly=True)
        wide.send("resize", s=key, cols=150, rows=50)
        settle(wide)
        narrow.attach(key)
        narrow.send("resize", s=key, cols=50, rows=10)
        settle(narrow)
        assert details(api, key)["cols"] == 150
        narrow.send("write", s=key, d="narrow\r")
        api.wait(key, "narrow 10 50")
        for kind in ("write", "resize"):
            watcher.send(kind, s=key, d="watcher\r", cols=9, rows=9)
            assert watcher.until("error").items() >= {"code": "BAD_INPUT", "fatal": False}.items()
        wide.send("write", s=key, d="wide\r")
        api.wait(key, "wide 50 150")
    assert "watcher" not in api.output(key)


def test_a_paced_view_waits_for_seen_and_skips_ahead_when_far_behind(api):
    key = started(api, "stty -echo; echo ready; read x; seq 2000; read x; seq 300000; echo end; read x")
    with api.socket() as socket:
        socket.attach(key, window=1024, historyBytes=100)
        api.post(f"{key}/input", input="\r")
        api.wait(key, "2000")
        settle(socket)
        assert len(socket.text()) <= 2048
        while not socket.text().endswith("2000\r\n"):
            socket.send("seen", s=key, q=max(frame.get("q", 0) for frame in socket.frames))
            socket.receive()
        assert socket.text() == "ready\r\n" + numbers(2000)
        api.post(f"{key}/input", input="\r")
        api.wait(key, "end\n")
        socket.send("seen", s=key, q=2**53)
        assert socket.until("snapshot")["history"].endswith("300000\r\nend\r\n")


def test_a_paced_view_gets_the_rest_and_the_exit_before_it_is_evicted(api):
    key = api.command("read x; seq 5000")
    with api.socket() as socket:
        socket.attach(key, window=1024)
        api.post(f"{key}/input", input="\r")
        api.wait(key)
        api.delete(key)
        socket.until("error")
    assert socket.frames[-2]["t"] == "exit" and socket.text() == "\r\n" + numbers(5000)


def test_a_view_without_output_gets_only_the_exit(api):
    key = started(api, "echo ready; read x; seq 1000")
    with api.socket() as socket:
        socket.attach(key, output=False)
        api.post(f"{key}/input", input="\r")
        socket.until("exit")
    assert [frame["t"] for frame in socket.frames] == ["snapshot", "exit"] and socket.text() == ""


def test_a_subscriber_hears_of_each_change_to_the_list(api):
    api.command(IDLE, sessionId="old")
    with api.socket() as socket:
        socket.send("subscribe")
        assert [each["sessionId"] for each in socket.until("sessions")["sessions"]] == ["old"]
        api.command(IDLE, sessionId="new")
        assert socket.until("session")["session"].items() >= {"sessionId": "new", "listed": True}.items()
        api.delete("new")
        while (session := socket.until("session")["session"])["listed"]:
            pass
        assert session["endReason"] == "stopped"
