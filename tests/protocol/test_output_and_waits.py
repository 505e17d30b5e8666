import http.client
from unittest.mock import Mock

import psutil
import pytest

from tests.support.steps import IDLE, ending, prompted, python, refusal, started
from tests.support.waiting import eventually


def test_output_is_text_unless_raw_is_asked_for(api):
    key = api.command(r"printf '\033[31mred\033[0m\n10%%\r99%%\nlast\n'")
    api.wait(key)
    assert api.output(key) == "red\n99%\nlast\n"
    assert api.output(key, format="raw") == "\x1b[31mred\x1b[0m\r\n10%\r99%\r\nlast\r\n"
    assert api.output(key, lines=2) == "99%\nlast\n"
    assert api.output(key, lines=1, format="raw") == "last\r\n"
    assert api.output(key, lines=0) == ""
    for query in ({"format": "html"}, {"lines": -1}, {"lines": "all"}):
        assert api.request("GET", f"{key}/output", **query).status == 400


def test_narrowing_the_terminal_does_not_garble_a_bar_that_keeps_its_width(api):
    bar = r"for n in 1 2 3; do printf '\r%099d' $n; done"
    key = started(api, f"stty -echo; echo ready; {bar}; read x; {bar}", cols=100)
    api.post(f"{key}/resize", cols=90, rows=24)
    api.post(f"{key}/input", input="\r")
    api.wait(key)
    assert api.output(key) == api.output(key, lines=5) == f"ready\n{3:099}\n"


def test_a_shells_text_is_rendered_at_the_width_that_each_part_had(standalone):
    api = standalone.api
    key = prompted(api, cols=30)
    # Two rows of text, which are then erased: at any other width, too much or too little would go.
    wrapped = r"echo kept; printf '%0*d\n\033[2A\033[J' $n 0; echo also; echo wait$((1+1)); read"
    api.post(f"{key}/input", input=f"for n in 60 400 40; do {wrapped}; done\r")
    since = 0
    for cols in (200, 20, 500):
        since = api.wait(key, "wait2", since=since)["q"]
        api.post(f"{key}/resize", cols=cols, rows=24)
        api.post(f"{key}/input", input="\r")
    api.post(f"{key}/stop")
    standalone.stop()
    standalone.start()
    for text in (api.output(key), api.output(key, lines=100)):
        assert "kept\nalso\nwait2\n\n" * 2 + "kept\nalso\nwait2\n" in text


def test_the_last_lines_of_an_ended_run_keep_a_broken_last_character(api):
    api.wait(key := api.command(r"printf 'caf\351'"))
    assert api.output(key, lines=5) == api.output(key) == "caf\ufffd\n"


@pytest.mark.parametrize("cause", ["a purge", "a failing disk"])
def test_a_download_that_is_cut_short_does_not_pass_for_the_whole(threaded, monkeypatch, caplog, cause):
    api = threaded().api
    api.wait(key := api.command("head -c 20000000 /dev/zero", tty=False))
    connection = http.client.HTTPConnection(api.host)
    connection.sock = api.connect()
    connection.request("GET", f"/api/terminal/{key}/output?format=raw")
    with connection.getresponse() as response:
        assert response.read(1)
        if cause == "a purge":
            api.delete(key, purge=1)
        else:
            monkeypatch.setattr(
                "jupyter_sessions.output.log.LogReader.read", Mock(side_effect=OSError("EIO"))
            )
        with pytest.raises(http.client.IncompleteRead):
            response.read()
    connection.close()
    api.get("host")  # By now it has logged.
    assert ("EIO" in caplog.text) is (cause == "a failing disk")
    caplog.clear()


def test_a_long_log_is_streamed_whole(api):
    key = api.command("seq 200000", name='<b>"a\r\nname')
    api.wait(key)
    reply = api.request("GET", f"{key}/output")
    assert reply.text.split() == [str(number) for number in range(1, 200_001)]
    assert reply.headers["Transfer-Encoding"] == "chunked"
    assert reply.headers["Content-Disposition"].startswith('attachment; filename="b_a_name_')
    assert api.output(key, lines=5000).split()[0] == "195001"


def test_a_wait_matches_plain_text_across_chunks_and_escapes(api, later):
    key = started(api, r"stty -echo; printf 'ready Lis\033['; read x; printf '1mten\033[0ming'; read x")
    waiting = later(api.wait, key, "Listening")
    api.post(f"{key}/input", input="\r")
    assert waiting.result().items() >= {"match": "Listening", "exited": False, "timedOut": False}.items()


def test_a_wait_looks_from_the_start_or_from_since(api):
    key = started(api, "echo step 1; echo ready; read x; echo step 2; echo step 3; read x")
    q = api.post(f"{key}/input", input="\r")["q"]
    assert api.wait(key, regex=r"^step \d$")["match"] == "step 1"
    second = api.wait(key, regex=r"step \d", since=q)
    assert second["match"] == "step 2"
    assert api.wait(key, regex=r"step \d", since=second["q"])["match"] == "step 3"
    assert api.output(key, since=q).split("\n")[1] == "step 2"


def test_a_wait_after_a_restart_looks_only_at_the_new_shell(api):
    key = prompted(api)
    api.post(f"{key}/restart")
    assert not api.post(f"{key}/wait", text="atease", timeout=0)["matched"]
    assert api.post(f"{key}/wait", text="atease", timeout=0, since=0)["matched"]


@pytest.mark.parametrize("pattern", [{}, {"text": "never"}, {"regex": "never"}])
def test_time_or_an_exit_ends_any_wait(api, later, pattern):
    key = api.command("read x; exit 4")
    reply = api.post(f"{key}/wait", timeout=0.01, **pattern)
    assert (reply["timedOut"], reply["matched"], reply["exited"]) == (True, False, False)
    waiting = later(api.post, f"{key}/wait", **pattern)
    api.post(f"{key}/input", input="\r")
    reply = waiting.result()
    assert (reply["timedOut"], reply["matched"], reply["exited"]) == (False, False, True)
    assert ending(reply) == (4, None, "exited")


def test_a_wait_finds_what_an_ended_run_printed_last(api):
    key = api.command("seq 50000; printf done")
    api.wait(key)
    assert api.wait(key, "done").items() >= {"exited": True, "exitCode": 0}.items()


def test_a_bad_wait_is_refused(api):
    key = api.command(IDLE)
    assert refusal(api.request("POST", f"{key}/wait", {"regex": "("})) == (400, "Invalid regex")
    assert refusal(api.request("POST", f"{key}/wait", {"regex": "a", "text": "a"})) == (400, "Invalid wait")


def test_a_regex_that_never_ends_stalls_nothing_else(api, later, shared_host):
    key = started(api, python("print('a' * 64 + '! ready'); input()"))
    waiting = later(api.request, "POST", f"{key}/wait", {"regex": "(a+)+$"})
    host = psutil.Process(shared_host.process.pid)
    eventually(
        lambda: waiting.done() or any("matcher" in " ".join(each.cmdline()) for each in host.children())
    )
    assert api.wait(key, "ready")["matched"]
    assert waiting.result().json["code"] == "REGEX_TOO_SLOW"


def test_a_wait_whose_caller_has_gone_leaves_nothing(api, shared_host):
    key, body = api.command(IDLE), '{"regex": "never"}'
    host = psutil.Process(shared_host.process.pid)
    with api.connect() as connection:
        head = f"POST /api/terminal/{key}/wait HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}"
        connection.sendall(f"{head}\r\n\r\n{body}".encode())
        eventually(host.children, "the matcher to start")
    eventually(lambda: not host.children(), "the matcher to end")
