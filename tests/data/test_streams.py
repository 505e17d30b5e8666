"""Captured runs, from Python."""

import io
import os
import random
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import jupyter_sessions as js
from tests.support.waiting import eventually

EVERY_BYTE = bytes(range(256)) * 9
pytestmark = pytest.mark.usefixtures("inside")


def run(command, **options):
    return js.run(command=command, quiet=True, **options)


def test_streams_are_apart_and_exact():
    done = run("cat; printf warned >&2", input=EVERY_BYTE)
    assert (done.stdout, done.stderr) == (EVERY_BYTE, b"warned")
    assert "warned" in done.output()


def test_input_may_be_text_bytes_a_path_or_a_file(sandbox):
    large = random.Random(0).randbytes(9_000_000)
    (path := sandbox.project / "in put").write_bytes(large)
    given = [
        ("é\r\n\x04\x03", "é\r\n\x04\x03".encode()),
        ("", b""),
        (path, large),
        (io.BytesIO(large), large),
    ]
    for source, expected in [*given, (io.StringIO("é"), "é".encode()), (bytearray(b"\0"), b"\0")]:
        assert run("cat", input=source).stdout == expected


@pytest.mark.parametrize(("source", "says"), [(3, "not a int"), (pd.DataFrame(), "to_csv"), (["a"], "list")])
def test_other_input_is_refused_before_anything_runs(source, says):
    with pytest.raises(js.SessionError, match=says):
        run("cat", input=source)
    assert js.list_sessions() == []


def test_a_non_blocking_file_is_not_cut_short():
    reading, writing = os.pipe()
    os.set_blocking(reading, False)
    with open(reading, "rb") as source, open(writing, "wb", buffering=0) as sink:
        sink.write(b"part")
        with pytest.raises(js.SessionError, match="could not be read"):
            run("cat", input=source)


def test_a_captured_start_gets_end_of_file():
    assert js.start(command="wc -c", capture=True).wait().stdout.strip() == b"0"


def test_arguments_beside_a_command_are_refused():
    with pytest.raises(js.ApiError, match="Only an action takes args"):
        js.run(None, "absent", command="ls")


def test_a_dataframe_goes_through_sort_and_back():
    frame = pd.DataFrame({"name": ["é, x", 'b "q"', "a\tb"], "value": [0.1 + 0.2, -1e-300, 3.0]})
    done = run("sort -r", input=frame.to_csv(header=False), env={"LC_ALL": "C"})
    back = pd.read_csv(io.BytesIO(done.stdout), names=frame.columns, index_col=0)
    assert list(back.index) == [2, 1, 0] and back.sort_index().equals(frame)


def test_input_is_nowhere_in_the_store_once_the_command_has_it(sandbox):
    assert run("wc -c", input="hunter2").stdout.strip() == b"7"

    def is_gone():
        files = [
            os.path.join(folder, name) for folder, _, names in os.walk(sandbox.sessions) for name in names
        ]
        return not any(b"hunter2" in read(file) for file in files)

    def read(file):
        try:
            with open(file, "rb") as opened:
                return opened.read()
        except OSError:
            return b""

    eventually(is_gone)


def test_one_command_on_several_inputs_gives_each_its_own_result(sandbox):
    command = "touch began-$$; until [ $(ls | wc -l) -ge 4 ]; do sleep 0.02; done; cat"
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda text: run(command, input=text).stdout, "abcd")) == [
            b"a",
            b"b",
            b"c",
            b"d",
        ]


def test_once_compares_the_input():
    first = run("cat", input="a", once=True)
    assert run("cat", input="a", once=True).run_id == first.run_id
    assert run("cat", input="b", once=True).stdout == b"b"
    assert not run("cat", once=True).adopted


def test_a_run_cannot_be_restarted_without_its_input():
    with pytest.raises(js.ApiError, match="was not kept"):
        run("cat", input="a").restart()


def test_input_waits_with_its_run_for_the_needs(sandbox):
    sandbox.write(
        "jupyter-sessions.toml", '[actions]\nfirst = "echo noise"\nup = {command = "tr a b", needs = "first"}'
    )
    assert js.run("up", input="aa", quiet=True).stdout == b"bb"


def test_what_a_background_writer_adds_is_waited_for():
    assert run("(sleep 0.5; echo late) & echo early", capture=True).stdout == b"early\nlate\n"


def test_a_run_that_waits_for_a_background_writer_can_time_out():
    assert run("sleep 600 &", capture=True, timeout=0.3, check=False).end_reason == "timeout"


def test_a_stream_that_is_not_there_or_not_whole_is_an_error():
    with pytest.raises(js.SessionError, match="--capture"):
        _ = run("echo").stdout
    job = js.start(command="echo begun; read x; echo $x", capture=True, stdin=True, quiet=True)
    with pytest.raises(js.SessionError, match="not ended"):
        _ = job.stdout
    job.send("typed")
    assert job.wait().stdout == b"begun\ntyped\n"
