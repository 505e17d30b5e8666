"""The log's cap, a full disk, and what may be on the disk at all."""

import os
import resource
import stat

import pytest

from jupyter_sessions.store.paths import default_paths
from jupyter_sessions.wire.errors import SessionError
from tests.support.hosts import Standalone
from tests.support.steps import (
    IDLE,
    details,
    ending,
    holder_of,
    listed,
    prompted,
    refusal,
    started,
    try_create,
)
from tests.support.waiting import eventually

CAP = 2**20
NO_LIMIT = resource.RLIM_INFINITY


def fill_disk(pid, room):
    """Past `room` bytes in a file, its writes are cut short and then fail, as they do on a full disk."""
    if not hasattr(resource, "prlimit"):
        pytest.skip("prlimit needs Linux")
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (room, NO_LIMIT))


def log_size(sandbox):
    while True:
        paths = sorted(sandbox.sessions.glob("stores/0/runs/*/*.log"))
        try:
            sizes = [path.stat().st_size for path in reversed(paths)]  # So that it was all there at once.
        except FileNotFoundError:
            continue
        return sum(sizes)


def test_a_flood_stays_within_the_cap_and_readers_are_told_what_was_dropped(threaded, inside):
    api = threaded(max_log_bytes=CAP).api
    key = api.command("read x; yes 0123456789 | head -n 2000000; echo end", tty=False)
    with api.socket() as stalled:
        stalled.attach(key)
        api.post(f"{key}/input", input="\n")
        while api.post(f"{key}/wait", timeout=0.01)["timedOut"]:
            assert log_size(inside) <= CAP
        seen = [stalled.until("snapshot")]  # On a busy machine, the cap overtakes it more than once.
        while not seen[-1].get("endReason"):
            seen.append(stalled.receive())
        text = "".join(frame.get("history") or frame.get("d", "") for frame in seen)
        assert text.endswith("0123456789\nend\n")
        assert stalled.attach(key, q=5)["t"] == "snapshot"
    assert CAP * 7 // 8 <= log_size(inside) <= CAP
    for form in ("text", "raw"):
        reply = api.request("GET", f"{key}/output", format=form)
        assert int(reply.headers["X-Dropped-Bytes"]) == 22_000_004 - log_size(inside)
        assert "earlier bytes were dropped" in reply.text.partition("\n")[0] and reply.text.endswith("end\n")
    assert api.output(key, lines=1) == "end\n" and api.wait(key, "end")


def test_a_full_disk_neither_kills_nor_blocks_a_job_and_the_log_marks_the_gap(threaded, inside):
    api = threaded().api
    key = started(
        api, "echo ready; read x; seq 200000; touch flooded; read x; echo after; read x; seq 9; exit 3"
    )
    holder = holder_of(api, key).pid
    fill_disk(holder, 1000)
    api.post(f"{key}/input", input="\r")
    eventually((inside.project / "flooded").exists)
    fill_disk(holder, NO_LIMIT)
    api.post(f"{key}/input", input="\r")
    api.wait(key, "after\n")
    assert api.output(key).count("bytes of output are missing here") == 1
    fill_disk(holder, 1000)
    api.post(f"{key}/input", input="\r")
    assert ending(api.wait(key)) == (3, None, "exited")
    assert api.output(key).splitlines()[-1].startswith("[29 bytes of output are missing here")


def test_a_host_that_cannot_write_goes_on_and_the_next_learns_each_exit(standalone):
    api = standalone.api
    key = api.command("read x; exit 3")
    api.request("DELETE", api.command("true"))  # It answers once the store has caught up.
    fill_disk(standalone.process.pid, 0)
    reply = try_create(api)
    assert (
        refusal(reply) == (400, "Failed to spawn terminal")
        and "could not be written" in reply.json["message"]
    )
    api.post(f"{key}/input", input="\r")
    assert api.wait(key)["exitCode"] == 3
    assert "Could not write" in eventually(lambda: api.get("host")["problems"])[0]
    standalone.kill()
    assert ending(details(standalone.start().api, key)) == (3, None, "exited")
    assert listed(api) == [key]


def test_no_environment_value_reaches_the_disk_a_log_or_a_reply(sandbox):
    host = Standalone(sandbox, env={"OF_THE_HOST": "secret-1"}).start()
    api, given = host.api, {"env": {"GIVEN": "secret-2"}, "baseEnv": {"PATH": os.defpath, "B": "secret-3"}}
    keys = [api.command(IDLE, **given), api.command(IDLE), prompted(api, **given)]
    api.post(f"{keys[2]}/restart")
    sandbox.write("jupyter-sessions.toml", f"[actions.a]\ncommand = '{IDLE}'\nenv = {{ A = 'secret-4' }}")
    replies = [api.post("actions/run", cwd=api.cwd, actionId="a", **given)]
    for env in ({"A": "secret-5\0"}, {"A": "secret-6\ud800"}, {"A": "secret-7" * 99_999}, {"secret-8=": ""}):
        replies.append(try_create(api, env=env).json)
    host.kill()
    host.start()
    replies += [api.post(f"{keys[0]}/rerun"), api.get("history"), *(details(api, key) for key in keys)]
    replies.append(holder_of(api, keys[1]).as_dict(["cmdline", "environ"]))
    host.stop()
    stored = (path for path in sandbox.root.rglob("*") if sandbox.project not in path.parents)
    files = [path for path in stored if path.is_file() and not path.is_symlink()]  # Links lead to memory.
    assert len(files) > 8 and [path for path in files if b"secret-" in path.read_bytes()] == []
    assert "secret-" not in str(replies)


def test_a_store_is_private_whatever_the_umask(inside, threaded):
    umask = os.umask(0)
    try:
        api = threaded().api
        api.wait(api.command(f"echo {'界' * 44_000}"))
        api.delete(prompted(api))
        api.command(IDLE)
    finally:
        os.umask(umask)
    modes = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in inside.sessions.glob("*/**/*")}
    assert modes == {(True, 0o700), (False, 0o600)}


def test_a_folder_of_another_users_or_a_link_is_refused(inside, monkeypatch):
    place = default_paths()
    place.prepare()
    with monkeypatch.context() as patch, pytest.raises(SessionError, match="not a folder of your own"):
        patch.setattr(os, "getuid", lambda: os.geteuid() + 1)
        place.prepare()
    place.local.rename(inside.home / "moved")
    place.local.symlink_to(inside.home / "moved")
    with pytest.raises(SessionError, match="not a folder of your own"):
        place.prepare()
