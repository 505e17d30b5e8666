"""`read`, the timeout of `send`, and `with`."""

import dataclasses
import os
import re
import signal

import pytest

import jupyter_sessions as js
from jupyter_sessions.output import notices
from tests.support.cli import Cli
from tests.support.hosts import ForkedStandalone
from tests.support.waiting import DEADLINE, eventually, is_running

pytestmark = pytest.mark.usefixtures("inside")

NOT_READING = "stty -echo; echo deaf; until [ -e go ]; do sleep 0.05; done; {}"


def read_to_the_end(session, cursor=None):
    text = ""
    while True:
        result = session.read(cursor, DEADLINE)
        text, cursor = text + result.text, result.cursor
        if result.ended:
            return text


class TestOnOneHost:
    @pytest.fixture
    def sandbox(self, shared_sandbox):
        return shared_sandbox

    def test_read_gives_each_piece_once_as_plain_text(self):
        job = js.start(command=r"stty -echo; printf '\e[31mred\e[0m \303'; read; printf '\251\n'; read")
        first = job.read(timeout=DEADLINE)
        assert (first.text, first.ended) == ("red ", False)
        assert (
            job.read(first.cursor) == job.read(first.cursor, 0.05) == js.ReadResult("", first.cursor, False)
        )
        job.send("")
        job.wait_for("\n")
        second = js.get(job.id).read(first.cursor, None)
        assert second.text == "é\n"
        job.stop()
        last = job.read(second.cursor)
        assert last.ended and job.read(last.cursor, DEADLINE) == js.ReadResult("", last.cursor, True)
        with pytest.raises(dataclasses.FrozenInstanceError):
            last.text = ""

    def test_read_gives_all_of_a_long_output(self):
        result = js.run(command="seq 400000", quiet=True).read()
        assert result.ended and result.text == "".join(f"{n}\n" for n in range(1, 400_001))

    def test_read_waits_for_a_pending_run(self, inside, api):
        inside.write(
            "jupyter-sessions.toml", '[actions]\na = "read"\nb = {command = "echo b", needs = ["a"]}'
        )
        api.post("actions/run", cwd=str(inside.project), actionId="b")
        pending = js.get("b")
        assert (pending.phase, pending.read().text, pending.read().ended) == ("pending", "", False)
        eventually(lambda: js.get("a").phase == "running")
        js.get("a").send("")
        assert read_to_the_end(pending) == "b\n"

    def test_a_cursor_goes_on_through_a_shells_restart(self):
        shell = js.shell()
        shell.exec("echo one-$((1))")
        before = shell.read()
        shell.restart().exec("echo two-$((2))")
        after = shell.read(before.cursor).text
        assert "one-1" in before.text and "one-1" not in after and "two-2" in after

    @pytest.mark.parametrize("cursor", [-1, "next", 1.5])
    def test_a_wrong_cursor_is_refused(self, cursor):
        with pytest.raises(js.SessionError, match="no cursor of this run"):
            js.run(command="true").read(cursor)

    def test_the_cursor_of_another_run_is_refused(self, monkeypatch):
        job = js.run(command="echo one")
        old = job.run_id
        monkeypatch.setattr("jupyter_sessions.client.reading._mark", lambda run: 1 + (run.id == old))
        cursor = job.read().cursor
        with pytest.raises(js.SessionError, match="no cursor of this run"):
            job.restart().read(cursor)

    def test_send_gives_up_and_says_what_is_still_on_its_way(self, inside):
        job = js.start(command=NOT_READING.format("head -n 2001 | wc -c"))
        job.wait_for("deaf")
        with pytest.raises(
            js.SessionTimeout, match=r"not reading its input\. All of this is waiting"
        ) as late:
            job.send("\n".join(["x" * 99] * 2000), timeout=0.3)
        assert late.value.session == job
        with pytest.raises(js.SessionTimeout, match="All of this is waiting"):
            job.send("more", timeout=0.3)
        inside.write("go", "")
        assert job.wait(DEADLINE).output(1) == "200005\n"

    def test_send_of_several_parts_says_which_were_not_sent(self):
        # No loop, since bash goes on after a Ctrl-C that comes just as one of its commands ends.
        job = js.start(command="stty -echo; echo deaf; exec sleep 600")
        job.wait_for("deaf")
        with pytest.raises(js.SessionTimeout, match=r"first 262,144 .* other 37,856 were not sent"):
            job.send("line\n" * 60_000, enter=False, timeout=0.3)
        job.press("ctrl-c", timeout=DEADLINE)
        assert job.wait(DEADLINE).signal == signal.SIGINT

    def test_timeout_holds_behind_another_threads_send(self, later):
        job = js.start(command=NOT_READING.format("true"))
        job.wait_for("deaf")
        first = later(job.send, "line\n" * 40_000)
        eventually(lambda: job._run._typists)
        with pytest.raises(js.SessionTimeout, match="None of this was sent"):
            job.send("more", timeout=0.3)
        job.stop(grace=0)
        assert isinstance(first.exception(DEADLINE), js.SessionError)
        assert not job._run._typists

    def test_the_send_verb_has_a_timeout(self, inside):
        js.start(command=NOT_READING.format("true"), name="job").wait_for("deaf")
        result = Cli(inside)("send", "--timeout", "0.3", "job", *["line\n" * 20_000] * 2, code=124)
        assert "not reading its input" in result.stderr

    def test_with_stops_it_on_any_way_out(self):
        with pytest.raises(KeyError), js.start(command="sleep 300") as job:
            pid = job.pid
            raise KeyError
        assert job.end_reason == "stopped" and not is_running(pid)
        with js.run(command="true") as done:
            done.close(purge=True)
        assert done.succeeded


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_read_goes_on_exactly_across_a_restart_of_the_host(inside, standalone, later, how):
    job = js.start(command="seq 50000; until [ -e go ]; do sleep 0.05; done; seq 50001 100000")
    job.wait_for("50000\n")
    first = job.read()
    rest = later(read_to_the_end, job, first.cursor)
    getattr(standalone, how)()
    inside.write("go", "")
    assert first.text + rest.result(DEADLINE) == "".join(f"{n}\n" for n in range(1, 100_001))


def test_read_says_how_much_the_cap_took(inside):
    inside.configure(SessionsApp={"max_log_bytes": 8192})
    ForkedStandalone(inside).start()
    job = js.start(command="echo first; read; seq 20000", tty=False)
    first = job.read(timeout=DEADLINE)
    job.send("")
    notice, _, kept = job.wait().read(first.cursor).text.lstrip("\n").partition("\n")
    count = int(re.fullmatch(notices.DROPPED, notice)[1].replace(",", ""))
    assert kept == "".join(f"{n}\n" for n in range(1, 20_001))[count:]


def test_a_long_send_to_a_suspended_host_does_not_hang(standalone):
    job = js.start(command="sleep 300")
    os.kill(standalone.process.pid, signal.SIGSTOP)
    with pytest.raises(js.SessionTimeout, match="host is suspended"):
        job.send("é" * 250_000, timeout=0.3)
